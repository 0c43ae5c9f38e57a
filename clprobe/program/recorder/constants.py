"""The numbers of OpenCL that the recorder and its reader use."""

from typing import Literal

from clprobe.devices.properties import DEVICE
from clprobe.devices.symbols import IMAGE_TYPES

CONSTANTS = {
    # The properties of a device that need no extension.
    **{name: row.code for name, row in DEVICE.items() if row.code < 0x1080 and not name.endswith("_KHR")},
    **{name: code for code, name in IMAGE_TYPES.items()},
    "CL_COMPLETE": 0,
    "CL_MEM_READ_WRITE": 1 << 0,
    "CL_MEM_HOST_WRITE_ONLY": 1 << 7,
    "CL_MEM_HOST_NO_ACCESS": 1 << 9,
    "CL_DEVICE_NOT_FOUND": -1,
    "CL_PLATFORM_VERSION": 0x0901,
    "CL_PLATFORM_NAME": 0x0902,
    "CL_DEVICE_PLATFORM": 0x1031,
    "CL_CONTEXT_DEVICES": 0x1081,
    "CL_CONTEXT_PLATFORM": 0x1084,
    "CL_MEM_TYPE": 0x1100,
    "CL_MEM_FLAGS": 0x1101,
    "CL_MEM_SIZE": 0x1102,
    "CL_MEM_CONTEXT": 0x1106,
    "CL_IMAGE_FORMAT": 0x1110,
    "CL_IMAGE_ELEMENT_SIZE": 0x1111,
    "CL_SAMPLER_NORMALIZED_COORDS": 0x1152,
    "CL_SAMPLER_ADDRESSING_MODE": 0x1153,
    "CL_SAMPLER_FILTER_MODE": 0x1154,
    "CL_PROGRAM_SOURCE": 0x1164,
    "CL_PROGRAM_BUILD_LOG": 0x1183,
    "CL_KERNEL_FUNCTION_NAME": 0x1190,
    "CL_KERNEL_NUM_ARGS": 0x1191,
    "CL_KERNEL_WORK_GROUP_SIZE": 0x11B0,
    "CL_KERNEL_COMPILE_WORK_GROUP_SIZE": 0x11B1,
    "CL_KERNEL_LOCAL_MEM_SIZE": 0x11B2,
    "CL_EVENT_COMMAND_EXECUTION_STATUS": 0x11D3,
    "CL_BUFFER_CREATE_TYPE_REGION": 0x1220,
}
# What a program asks a device before it refuses it, and the need behind each question.
Need = Literal["doubles", "svm", "images", "version", "c_version", "extension", "buffer", "memory"]
NEEDS: dict[str, Need] = {
    "CL_DEVICE_DOUBLE_FP_CONFIG": "doubles",
    "CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE": "doubles",
    "CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE": "doubles",
    "CL_DEVICE_SVM_CAPABILITIES": "svm",
    "CL_DEVICE_IMAGE_SUPPORT": "images",
    "CL_DEVICE_VERSION": "version",
    "CL_DEVICE_OPENCL_C_VERSION": "c_version",
    "CL_DEVICE_EXTENSIONS": "extension",
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE": "buffer",
    "CL_DEVICE_GLOBAL_MEM_SIZE": "memory",
}
