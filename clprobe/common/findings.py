"""Every problem that clprobe can report. docs/troubleshooting.md and docs/json.md tell more of each."""

from enum import Flag, auto
from typing import NamedTuple


class Trait(Flag):
    ALLOWABLE = auto()  # by `check --allow`
    DEADLY = auto()  # it takes down every process that loads the driver
    BREAKS_DEVICES = auto()  # it can make a listed device fail, and not only keep one out of the list
    SUSPECTED = auto()  # a rule suspects it, and an experiment may prove it
    CPU_ONLY = auto()  # it never keeps a GPU away
    SPOILING = auto()  # for a baseline: a card was slower than it can be, or devices or results are missing


class Finding(NamedTuple):
    meaning: str
    traits: Trait = Trait(0)


ALLOWABLE, DEADLY, BREAKS_DEVICES, SUSPECTED, CPU_ONLY, SPOILING = Trait

FINDINGS = {
    # Registration
    "no-driver": Finding("no driver is registered", ALLOWABLE | CPU_ONLY),
    "driver-unregistered": Finding("a driver is installed, but not registered", ALLOWABLE),
    "driver-disabled": Finding("the registry switches a driver off", ALLOWABLE),
    "driver-duplicate": Finding("a driver is registered twice", ALLOWABLE),
    "drivers-hidden": Finding("a variable points away from the registered drivers", ALLOWABLE),
    "icd-folder-unread": Finding("the loader does not read a driver's folder", ALLOWABLE),
    "icd-misnamed": Finding("a file's name does not end in .icd", ALLOWABLE),
    "icd-empty": Finding("an .icd file names no library", ALLOWABLE),
    "icd-unreadable": Finding("an .icd file cannot be read", ALLOWABLE),
    "icd-malformed": Finding("an .icd file holds more than a library's name", ALLOWABLE),
    "registry-value-wrong": Finding("a driver's registry value has the wrong type", ALLOWABLE),
    "loaders-disagree": Finding("the system's loader sees other platforms", ALLOWABLE),
    "system-loader-missing": Finding("the system has no loader", ALLOWABLE),
    "loader-unusable": Finding("pyopencl's loader does not load", ALLOWABLE),
    # Libraries and variables
    "library-missing": Finding("a registered library is not there", ALLOWABLE),
    "library-dependency-missing": Finding("a driver needs a library that is not there", ALLOWABLE),
    "library-wrong-architecture": Finding("a driver is for another processor", ALLOWABLE),
    "library-unloadable": Finding("a driver's library cannot be loaded", ALLOWABLE),
    "library-not-icd": Finding("a registered library is not a driver", ALLOWABLE),
    "library-is-loader": Finding("a registered library is a loader", ALLOWABLE),
    "library-shadowed": Finding("a variable brings in a library that breaks a driver", ALLOWABLE),
    "library-off-path": Finding("a driver's library is not on the library path", ALLOWABLE),
    "layer-broken": Finding("an OpenCL layer breaks a driver", ALLOWABLE),
    "variable-harmful": Finding("a variable breaks a driver", ALLOWABLE),
    "variable-needed": Finding("a driver needs a variable", ALLOWABLE),
    "devices-hidden": Finding("a variable hides devices", ALLOWABLE | SUSPECTED),
    "cache-unusable": Finding("a driver cannot use its cache folder", ALLOWABLE),
    "pocl-cache-unusable": Finding("PoCL cannot use its cache folder", ALLOWABLE | SUSPECTED | CPU_ONLY),
    "rusticl-disabled": Finding("RUSTICL_ENABLE names no Mesa driver with a device", ALLOWABLE | SUSPECTED),
    "rusticl-missing": Finding("RUSTICL_ENABLE is set, but rusticl is not installed", ALLOWABLE),
    # Drivers that load
    "driver-crashed": Finding("a driver crashed", ALLOWABLE | DEADLY),
    "driver-hung": Finding("a driver gave no answer", ALLOWABLE | DEADLY),
    "driver-exited": Finding("a driver ended the process", ALLOWABLE | DEADLY),
    "driver-failed": Finding("a driver returned an error", ALLOWABLE),
    "driver-crashed-at-exit": Finding("a driver crashed as the process ended", ALLOWABLE),
    "driver-hung-at-exit": Finding("a driver hung as the process ended", ALLOWABLE),
    "driver-exited-at-exit": Finding("a driver changed the exit status", ALLOWABLE),
    "drivers-conflict": Finding("drivers fail together in one process", ALLOWABLE | DEADLY),
    "driver-no-platform": Finding("a driver offers no platform", ALLOWABLE),
    "platform-empty": Finding("a platform has no devices", ALLOWABLE),
    # Devices and cards
    "no-compiler": Finding("a device has no compiler", ALLOWABLE),
    "no-linker": Finding("PoCL cannot link kernels", ALLOWABLE),
    "built-ins-missing": Finding("Mesa cannot link built-in functions", ALLOWABLE),
    "device-busy": Finding("another process keeps us from the device", ALLOWABLE),
    "device-failed": Finding("a device cannot build or run a kernel", ALLOWABLE),
    "wrong-result": Finding("a device computes incorrectly", ALLOWABLE),
    "no-working-device": Finding("no device can run a kernel"),
    "below-limit": Finding("a card is far slower than its hardware allows", SPOILING),
    "device-shared": Finding("another process computes on the card", ALLOWABLE | SPOILING),
    "link-narrowed": Finding("the PCIe link has too few lanes", ALLOWABLE | SPOILING),
    "link-errors": Finding("the PCIe link repeats many transfers", ALLOWABLE | SPOILING),
    "memory-errors": Finding("a card counts uncorrected memory errors", ALLOWABLE),
    "corrected-errors": Finding("a card corrected memory errors during the run", ALLOWABLE),
    "card-lost": Finding("a card has left the bus", ALLOWABLE),
    "card-needs-reset": Finding("NVIDIA's driver asks for a reset of a card", ALLOWABLE),
    "card-xid": Finding("NVIDIA's driver reported a hardware fault", ALLOWABLE),
    "card-state-unknown": Finding("a card's state could not be read", ALLOWABLE),
    "memory-mostly-untested": Finding("most of a card's memory could not be had", ALLOWABLE),
    "throttling": Finding("a card is slowed by heat or power", ALLOWABLE | SPOILING),
    "gpu-duplicate": Finding("one card is listed under two platforms", ALLOWABLE),
    "gpu-limited": Finding("another driver would offer more of this GPU", ALLOWABLE),
    "gpu-unserved": Finding("a GPU has no working device", ALLOWABLE),
    "gpu-driver-lacks-opencl": Finding("a graphics driver came without OpenCL", ALLOWABLE),
    "device-node-denied": Finding("a GPU's device file cannot be opened", ALLOWABLE | BREAKS_DEVICES),
    "device-node-missing": Finding("a GPU's device file is not there", ALLOWABLE | BREAKS_DEVICES),
    "nvidia-version-mismatch": Finding(
        "NVIDIA's library and kernel module differ", ALLOWABLE | BREAKS_DEVICES
    ),
    "intel-legacy": Finding("an Intel GPU needs an older runtime", ALLOWABLE),
    "wsl": Finding("the GPU has no OpenCL device under WSL", ALLOWABLE),
    "in-service": Finding("a driver offers nothing to a Windows service", ALLOWABLE),
    # The user's program
    "program-failed": Finding("the program crashed or gave a status other than 0"),
    "program-loader-missing": Finding("the program found no loader"),
    "program-loader-old": Finding("the program's loader lacks a function"),
    "program-lacks-devices": Finding("this shell has devices that the program lacks"),
    "program-lacks-drivers": Finding("this shell has drivers that the program lacks"),
    "program-lacks-nodes": Finding("the program's sandbox lacks device files"),
    "variable-differs": Finding("a driver works only with a variable as this shell has it"),
    "program-breaks-driver": Finding("a library of the program keeps a driver from loading"),
    "program-build-failed": Finding("one of the program's builds failed"),
    "program-call-failed": Finding("one of the program's calls failed"),
    "program-used-released": Finding("the program used an object after releasing it"),
    "program-device-lacks": Finding("the program most likely needs what its device lacks"),
    "program-got-no-gpu": Finding("the program asked for a GPU, and got none"),
    "program-ran-no-kernel": Finding("the program listed devices, and ran no kernel"),
    "program-slow-device": Finding("the program left a faster card idle"),
    "program-mostly-compiling": Finding("the program spent most of its time compiling"),
    "program-kernel-bug": Finding("one of the program's kernels has a race or a bad access"),
    "program-driver-fault": Finding("a driver goes wrong on a sound launch or source"),
    "program-launch-differs": Finding("a launch gives another result elsewhere"),
    "program-makes-nan": Finding("a launch turns finite inputs into NaN"),
    "program-unchecked": Finding("--verify could not check some kernels"),
    "program-needs-change": Finding("the program works after one change"),
    "program-first-platform": Finding("the program's first platform has no GPU"),
    "program-skips-drivers": Finding("the program did not load a registered driver"),
    "program-no-opencl": Finding("the program did not load OpenCL"),
    "program-unseen": Finding("clprobe could see too little of the program"),
    # Any command
    "no-device": Finding("no device matches, so nothing is left to check"),
    "cpu-fallback": Finding("a CPU stands in for a GPU", ALLOWABLE | SPOILING),
    "host-trouble": Finding("the host ran out of something", ALLOWABLE),
    "deadline-passed": Finding("the deadline passed, so the run is unfinished"),
    "interrupted": Finding("a signal came, so the run is unfinished"),
    "internal-error": Finding("clprobe has a bug, so the run is unfinished"),
    "bad-usage": Finding("the command line is wrong"),
    "bad-input": Finding("a file cannot be read or written"),
    # info, autoconf and build
    "property-unavailable": Finding("a device does not have that property"),
    "opencl-failed": Finding("a trivial kernel does not work"),
    "bad-options": Finding("a trivial kernel does not work with these options"),
    "probe-crashed": Finding("a probe crashed the driver"),
    "probe-timed-out": Finding("a probe hung the driver"),
    "probe-undecided": Finding("a probe has no answer"),
    "probe-needs-option": Finding("a probe would pass with a further option"),
    "advertised-but-fails": Finding("an advertised feature does not work"),
    "works-unadvertised": Finding("a feature works, but is not advertised"),
    "undefine-refused": Finding("the driver refuses -U"),
    "logs-unwritable": Finding("the logs could not be written"),
    "cache-unwritable": Finding("a binary could not be kept"),
    "build-failed": Finding("a file does not build"),
    "kernel-missing": Finding("a required kernel does not exist"),
    "no-kernels": Finding("a file has no kernel"),
    "kernel-cannot-launch": Finding("a kernel builds, but cannot be launched"),
    "error-in-log": Finding("a build passed with an error in its log"),
    "depfile-incomplete": Finding("an include could not be followed"),
    "strict": Finding("--strict met a warning"),
    "driver-left-out": Finding("a broken driver could not be asked", SPOILING),
    # selftest, check and diff
    "selftest-failed": Finding("self-tests failed"),
    "selftest-undecided": Finding("self-tests could not be run", SPOILING),
    "selftest-untested": Finding("a test fails that the baseline did not run", ALLOWABLE),
    "not-in-baseline": Finding("the baseline lacks a device, or all its tests", ALLOWABLE),
    "baseline-device-missing": Finding("a device of the baseline is not there"),
    "driver-differs": Finding("the driver is not that of the baseline", ALLOWABLE),
    "baseline-doubtful": Finding("the baseline is of a shared or slow card", ALLOWABLE),
    "check-failed": Finding("it only sums up the checks"),
    "snapshots-differ": Finding("the snapshots differ"),
    "node-failed": Finding("a node sent no usable snapshot"),
    "nodes-missing": Finding("fewer or more nodes answered than expected"),
}


def having(trait: Trait) -> set[str]:
    return {name for name, finding in FINDINGS.items() if trait in finding.traits}
