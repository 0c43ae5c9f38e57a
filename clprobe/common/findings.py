"""The id of every problem that clprobe can report. docs/troubleshooting.md and docs/json.md explain them."""


def _ids(words: str) -> frozenset[str]:
    return frozenset(words.split())


# By `check --allow`.
ALLOWABLE = _ids("""
    no-driver driver-unregistered driver-disabled driver-duplicate drivers-hidden icd-folder-unread
    icd-misnamed icd-empty icd-unreadable icd-malformed registry-value-wrong loaders-disagree
    system-loader-missing loader-unusable library-missing library-dependency-missing
    library-wrong-architecture library-unloadable library-not-icd library-is-loader library-shadowed
    library-off-path layer-broken variable-harmful variable-needed devices-hidden cache-unusable
    pocl-cache-unusable rusticl-disabled rusticl-missing driver-crashed driver-hung driver-exited
    driver-failed driver-crashed-at-exit driver-hung-at-exit driver-exited-at-exit drivers-conflict
    driver-no-platform platform-empty no-compiler no-linker built-ins-missing device-busy device-failed
    wrong-result device-shared link-narrowed link-errors memory-errors corrected-errors card-lost
    card-needs-reset card-xid card-state-unknown memory-mostly-untested throttling gpu-duplicate
    gpu-limited gpu-unserved gpu-driver-lacks-opencl device-node-denied device-node-missing
    nvidia-version-mismatch intel-legacy wsl in-service cpu-fallback host-trouble selftest-untested
    not-in-baseline driver-differs baseline-doubtful
""")
# The others that `check` reports, and why they cannot be allowed.
UNALLOWABLE = {
    "no-device": "no device matches, so nothing is left to check",
    "deadline-passed": "the deadline passed, so the run is unfinished",
    "interrupted": "a signal came, so the run is unfinished",
    "internal-error": "clprobe has a bug, so the run is unfinished",
    "check-failed": "it only sums up the checks",
}
_OF_PROGRAMS = _ids("""
    program-failed program-loader-missing program-loader-old program-lacks-devices program-lacks-drivers
    program-lacks-nodes variable-differs program-breaks-driver program-build-failed program-call-failed
    program-used-released program-device-lacks program-got-no-gpu program-ran-no-kernel
    program-slow-device program-mostly-compiling program-kernel-bug program-driver-fault
    program-launch-differs program-makes-nan program-unchecked program-needs-change
    program-first-platform program-skips-drivers program-no-opencl program-unseen
""")
_OF_OTHER_COMMANDS = _ids("""
    no-working-device below-limit bad-usage bad-input property-unavailable opencl-failed bad-options
    probe-crashed probe-timed-out probe-undecided probe-needs-option advertised-but-fails
    works-unadvertised undefine-refused logs-unwritable cache-unwritable build-failed kernel-missing
    no-kernels kernel-cannot-launch error-in-log depfile-incomplete strict driver-left-out
    selftest-failed selftest-undecided baseline-device-missing snapshots-differ node-failed
    nodes-missing
""")
FINDINGS = ALLOWABLE | set(UNALLOWABLE) | _OF_PROGRAMS | _OF_OTHER_COMMANDS

# They take down every process that loads the driver.
DEADLY = _ids("driver-crashed driver-hung driver-exited drivers-conflict")
# They can make a listed device fail, and not only keep one out of the list.
BREAKS_DEVICES = _ids("device-node-denied device-node-missing nvidia-version-mismatch")
# A rule suspects them, and an experiment may prove them.
SUSPECTED = _ids("devices-hidden pocl-cache-unusable rusticl-disabled")
# They never keep a GPU away.
CPU_ONLY = _ids("no-driver pocl-cache-unusable")
# They spoil a baseline: a card was slower than it can be, or devices or results are missing.
SPOILING = _ids("""
    below-limit device-shared link-narrowed link-errors throttling cpu-fallback driver-left-out
    selftest-undecided
""")
