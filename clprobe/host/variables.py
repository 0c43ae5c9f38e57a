"""The environment variables that matter to OpenCL. Nothing else of the environment is kept or shown."""

import os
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
HARMLESS_WHEN_EMPTY = ("GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")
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
)
_OTHERS = (
    "CONDA_PREFIX",
    "CUDA_CACHE_PATH",
    "HSA_ENABLE_SDMA",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NVIDIA_VISIBLE_DEVICES",
    "OCL_ICD_DEFAULT_PLATFORM",
    "OCL_ICD_FILENAMES",
    "OCL_ICD_PLATFORM_SORT",
    "OCL_ICD_VENDORS",
    "OPENCL_LAYERS",
    "OPENCL_VENDOR_PATH",
    "OverrideGpuAddressSpace",
    "POCL_CACHE_DIR",
    "POCL_MAX_WORK_GROUP_SIZE",
    "ROC_ENABLE_PRE_VEGA",
    "RUSTICL_ENABLE",
    "RUSTICL_FEATURES",
    "TMPDIR",
    "XDG_CACHE_HOME",
)


LISTED = tuple(sorted((*HIDING, *OVERRIDING, *_OTHERS)))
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


def in_force() -> dict[str, str]:
    return {name: os.environ[name] for name in LISTED if name in os.environ}


def differences(theirs: Mapping[str, str] | None, ours: Mapping[str, str]) -> dict[str, str]:
    """By name, each with the difference in words."""

    def shown(environment: Mapping[str, str], name: str) -> str:
        return repr(environment[name]) if name in environment else "not set"

    if theirs is None:
        return {}
    changed = (name for name in LISTED if theirs.get(name) != ours.get(name))
    return {name: f"{name} is {shown(theirs, name)}; here it is {shown(ours, name)}" for name in changed}
