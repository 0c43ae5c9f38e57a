"""The environment variables that matter to OpenCL. The values of others are never shown."""

import os
import re
from collections.abc import Mapping

FILENAMES = "OCL_ICD_FILENAMES"
VENDORS = "OCL_ICD_VENDORS"
VENDOR_PATH = "OPENCL_VENDOR_PATH"

# Each with the vendor whose devices it filters.
HIDING = {
    "CUDA_VISIBLE_DEVICES": "nvidia",
    "ROCR_VISIBLE_DEVICES": "amd",
    "GPU_DEVICE_ORDINAL": "amd",
    "ZE_AFFINITY_MASK": "intel",
    "POCL_DEVICES": "",
}
_HARMLESS_WHEN_EMPTY = ("GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")
MEAN_NO_CARD = ("", "-1", "NoDevFiles")  # Slurm sets the last
# Drivers add these options to every build.
BUILD_OPTIONS = (
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
    "CLOVER_EXTRA_BUILD_OPTIONS",
    "OCLGRIND_BUILD_OPTIONS",
    "POCL_EXTRA_BUILD_FLAGS",
)
# Workarounds that stay set after their cause has gone.
OVERRIDING = (
    *BUILD_OPTIONS,
    "CUDA_FORCE_PTX_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "HSA_OVERRIDE_GFX_VERSION",
    "MESA_LOADER_DRIVER_OVERRIDE",
    "NEOReadDebugKeys",
    "POCL_LLVM_CPU_NAME",
    "POCL_MAX_WORK_GROUP_SIZE",
)
# These decide which libraries a process loads.
LOADING = (
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "OCL_ICD_FILENAMES",
    "OCL_ICD_VENDORS",
    "OPENCL_LAYERS",
    "OPENCL_VENDOR_PATH",
)
# These name no file and no compiler option, so they can be taken from any process.
HARMLESS = (
    *HIDING,
    "HSA_ENABLE_SDMA",
    "HSA_OVERRIDE_GFX_VERSION",
    "OCL_ICD_DEFAULT_PLATFORM",
    "OCL_ICD_PLATFORM_SORT",
    "ROC_ENABLE_PRE_VEGA",
    "RUSTICL_ENABLE",
    "RUSTICL_FEATURES",
)
_FOR_ANY_PROGRAM = ("CONDA_PREFIX", "TMPDIR", "XDG_CACHE_HOME")  # a program may put its own files there
_OTHERS = (
    "CUDA_CACHE_PATH",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NVIDIA_VISIBLE_DEVICES",
    "OverrideGpuAddressSpace",
    "POCL_CACHE_DIR",
)
LISTED = tuple(sorted({*OVERRIDING, *LOADING, *HARMLESS, *_FOR_ANY_PROGRAM, *_OTHERS}))
# Every program has these, so they are shown only where they differ from this shell's.
SHOWN = (*LISTED, "HOME", "PATH")
# Of shells, of the recorder, and of the Python that runs clprobe. They stay ours in any environment.
_OURS = re.compile(
    r"_|SHLVL|(OLD)?PWD|LD_AUDIT|LD_DEBUG(_OUTPUT)?|GLIBC_TUNABLES"
    r"|_NO_DEBUG_HEAP|SYSTEMROOT|(PYTHON|CLPROBE_|=).*"
)
_OF_DRIVERS = re.compile(r"(POCL|OCLGRIND|RUSTICL|CL_CONFIG|OCL_ICD|HSA)_.*")


def matters_only_to_opencl(name: str) -> bool:
    """A rerun may change these. Another might send the program's output to the user's real file."""
    return (name in LISTED and name not in _FOR_ANY_PROGRAM) or _OF_DRIVERS.fullmatch(name) is not None


def hiding(environment: Mapping[str, str]) -> dict[str, str]:
    """Those of HIDING that are in effect, with their values."""
    given = {name: environment[name] for name in HIDING if name in environment}
    return {name: value for name, value in given.items() if value.strip() or name not in _HARMLESS_WHEN_EMPTY}


def listed(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """One that we know nothing about may hold a secret, unless it is a switch."""
    return {
        name: value if name in LISTED or re.fullmatch(r"(?i)\d{0,4}|true|false", value) else "<hidden>"
        for name, value in sorted(environment.items())
        if name in LISTED or _OF_DRIVERS.fullmatch(name)
    }


def overriding(environment: Mapping[str, str]) -> list[str]:
    """Those of OVERRIDING that are set, and a driver's own that we know nothing about."""
    return [name for name in listed(environment) if name in OVERRIDING or name not in LISTED]


def differing(theirs: Mapping[str, str], ours: Mapping[str, str]) -> list[str]:
    names = {*theirs, *ours}
    return sorted(name for name in names if theirs.get(name) != ours.get(name) and not _OURS.fullmatch(name))


def changed(environment: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    """None removes a variable."""
    return {name: value for name, value in {**environment, **changes}.items() if value is not None}


def shareable(environment: Mapping[str, str]) -> dict[str, str]:
    """Without the variables that may hold a secret."""
    kept = (*SHOWN, "LANG", "CLPROBE_SYSROOT", "CLPROBE_BUNDLED")
    return {name: value for name, value in environment.items() if name in kept}
