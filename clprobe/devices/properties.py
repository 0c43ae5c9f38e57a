"""Every platform and device property, by section. A new property is one row here."""
# ruff: noqa: E501
# fmt: off

from typing import NamedTuple

from clprobe.devices import decoders as d
from clprobe.devices import symbols as s


class Property(NamedTuple):
    name: str
    code: int
    label: str
    decode: d.Decoder
    # When it may be asked: alternatives split by "|", each a list of parts that must all
    # hold. A part is a lowest version, "<" and a version, an extension, "gpu",
    # or another property that must be true.
    condition: str = ""
    unit: str = ""  # "B" is shown in KiB, MiB and so on, "hex" in base 16


P = Property
VERSIONED = "3.0 | cl_khr_extended_versioning"
UUID = "3.1 | cl_khr_device_uuid"
LUID = "CL_DEVICE_LUID_VALID_KHR"  # without it, NVIDIA returns leftover memory
DOT = "3.1 | cl_khr_integer_dot_product"
SPIRV = "3.1 | cl_khr_spirv_queries"
MULTI_DEVICE = "cl_khr_command_buffer_multi_device"
IMG_SAFETY = "cl_img_safety_mechanisms"
NV = "cl_nv_device_attribute_query"
AMD = "cl_amd_device_attribute_query"
AMD_GPU = "gpu cl_amd_device_attribute_query"
INTEL = "cl_intel_device_attribute_query"
USM = "cl_intel_unified_shared_memory | cl_intel_unified_shared_memory_preview"
AVC = "cl_intel_device_side_avc_motion_estimation"
ARM = "cl_arm_scheduling_controls"

WIDTHS_SECTION = "Vector widths"
EXTENSIONS_SECTION = "Extensions"

PLATFORM_SECTIONS = {
    "Platform": (
        P("CL_PLATFORM_NAME", 0x0902, "Name", d.text),
        P("CL_PLATFORM_VENDOR", 0x0903, "Vendor", d.text),
        P("CL_PLATFORM_VERSION", 0x0901, "Version", d.text),
        P("CL_PLATFORM_NUMERIC_VERSION", 0x0906, "Numeric version", d.version, VERSIONED),
        P("CL_PLATFORM_PROFILE", 0x0900, "Profile", d.text),
        P("CL_PLATFORM_ICD_SUFFIX_KHR", 0x0920, "Extension function suffix", d.text, "cl_khr_icd"),
        P("CL_PLATFORM_HOST_TIMER_RESOLUTION", 0x0905, "Host timer resolution", d.number, "2.1", "ns"),
        P("CL_PLATFORM_MAX_KEYS_AMD", 0x403C, "Max metadata keys (AMD)", d.number, "cl_amd_object_metadata"),
        P("CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR", 0x2044, "External memory handles", d.Choices(s.MEMORY_HANDLES, "I"), "cl_khr_external_memory"),
        P("CL_PLATFORM_SEMAPHORE_TYPES_KHR", 0x2036, "Semaphore types", d.Choices(s.SEMAPHORE_TYPES, "I"), "cl_khr_semaphore"),
        P("CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR", 0x2037, "Semaphore import handles", d.Choices(s.SEMAPHORE_HANDLES, "I"), "cl_khr_external_semaphore"),
        P("CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR", 0x2038, "Semaphore export handles", d.Choices(s.SEMAPHORE_HANDLES, "I"), "cl_khr_external_semaphore"),
        P("CL_PLATFORM_COMMAND_BUFFER_CAPABILITIES_KHR", 0x0908, "Command buffers", d.Bits(s.PLATFORM_COMMAND_BUFFER), MULTI_DEVICE),
        P("CL_PLATFORM_SVM_TYPE_CAPABILITIES_KHR", 0x0909, "SVM types", d.svm_types, "cl_khr_unified_svm"),
        P("CL_PLATFORM_EXTENSIONS", 0x0904, "Extensions", d.words),
        P("CL_PLATFORM_EXTENSIONS_WITH_VERSION", 0x0907, "Extension versions", d.named_versions, VERSIONED),
    ),
}

DEVICE_SECTIONS = {
    "Identity": (
        P("CL_DEVICE_NAME", 0x102B, "Name", d.text),
        P("CL_DEVICE_BOARD_NAME_AMD", 0x4038, "Board name (AMD)", d.text, AMD),
        P("CL_DEVICE_TYPE", 0x1000, "Type", d.Bits(s.DEVICE_TYPE)),
        P("CL_DEVICE_VENDOR", 0x102C, "Vendor", d.text),
        P("CL_DEVICE_VENDOR_ID", 0x1001, "Vendor ID", d.number, unit="hex"),
        P("CL_DEVICE_PCIE_ID_AMD", 0x4034, "PCIe device ID (AMD)", d.number, AMD_GPU, "hex"),
        P("CL_DEVICE_ID_INTEL", 0x4251, "Device ID (Intel)", d.number, INTEL, "hex"),
        P("CL_DEVICE_IP_VERSION_INTEL", 0x4250, "IP version (Intel)", d.number, INTEL, "ip"),
        P("CL_DEVICE_GFXIP_MAJOR_AMD", 0x404A, "Graphics IP, major (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_GFXIP_MINOR_AMD", 0x404B, "Graphics IP, minor (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", 0x4000, "Compute capability, major (NVIDIA)", d.number, NV),
        P("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", 0x4001, "Compute capability, minor (NVIDIA)", d.number, NV),
        P("CL_DEVICE_VERSION", 0x102F, "Version", d.text),
        P("CL_DEVICE_NUMERIC_VERSION", 0x105E, "Numeric version", d.version, VERSIONED),
        P("CL_DRIVER_VERSION", 0x102D, "Driver version", d.text),
        P("CL_DEVICE_PROFILE", 0x102E, "Profile", d.text),
        P("CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED", 0x1072, "Latest conformance test passed", d.text, "3.0"),
        P("CL_DEVICE_AVAILABLE", 0x1027, "Available", d.boolean),
        P("CL_DEVICE_UUID_KHR", 0x106A, "UUID", d.uuid, UUID),
        P("CL_DRIVER_UUID_KHR", 0x106B, "Driver UUID", d.uuid, UUID),
        P("CL_DEVICE_LUID_VALID_KHR", 0x106C, "LUID is valid", d.boolean, UUID),
        P("CL_DEVICE_LUID_KHR", 0x106D, "LUID", d.luid, LUID),
        P("CL_DEVICE_NODE_MASK_KHR", 0x106E, "Node mask", d.number, LUID, "hex"),
        P("CL_DEVICE_PCI_BUS_INFO_KHR", 0x410F, "PCI address", d.pci, "cl_khr_pci_bus_info"),
        P("CL_DEVICE_TOPOLOGY_AMD", 0x4037, "PCI address (AMD)", d.amd_topology, AMD_GPU),
        P("CL_DEVICE_PCI_DOMAIN_ID_NV", 0x400A, "PCI domain (NVIDIA)", d.number, NV),
        P("CL_DEVICE_PCI_BUS_ID_NV", 0x4008, "PCI bus (NVIDIA)", d.number, NV),
        P("CL_DEVICE_PCI_SLOT_ID_NV", 0x4009, "PCI slot (NVIDIA)", d.number, NV),
    ),
    "Compiler": (
        P("CL_DEVICE_COMPILER_AVAILABLE", 0x1028, "Compiler available", d.boolean),
        P("CL_DEVICE_LINKER_AVAILABLE", 0x103E, "Linker available", d.boolean, "1.2"),
        P("CL_DEVICE_OPENCL_C_VERSION", 0x103D, "OpenCL C version", d.text, "1.1"),
        P("CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR", 0x105F, "OpenCL C numeric version", d.version, "cl_khr_extended_versioning"),
        P("CL_DEVICE_OPENCL_C_ALL_VERSIONS", 0x1066, "OpenCL C versions", d.named_versions, "3.0"),
        P("CL_DEVICE_OPENCL_C_FEATURES", 0x106F, "OpenCL C features", d.named_versions, "3.0"),
        P("CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT", 0x4230, "C++ for OpenCL version", d.version, "cl_ext_cxx_for_opencl"),
        P("CL_DEVICE_IL_VERSION", 0x105B, "Intermediate languages", d.words, "2.1 | cl_khr_il_program"),
        P("CL_DEVICE_ILS_WITH_VERSION", 0x1061, "Intermediate language versions", d.named_versions, VERSIONED),
        P("CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS", 0x12B9, "SPIR-V instruction sets", d.words, SPIRV),
        P("CL_DEVICE_SPIRV_EXTENSIONS", 0x12BA, "SPIR-V extensions", d.words, SPIRV),
        P("CL_DEVICE_SPIRV_CAPABILITIES", 0x12BB, "SPIR-V capabilities", d.numbers("I"), SPIRV),
        P("CL_DEVICE_SPIR_VERSIONS", 0x40E0, "SPIR versions", d.words, "cl_khr_spir"),
        P("CL_DEVICE_BUILT_IN_KERNELS", 0x103F, "Built-in kernels", d.semicolon_list, "1.2"),
        P("CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION", 0x1062, "Built-in kernel versions", d.named_versions, VERSIONED),
    ),
    "Compute units": (
        P("CL_DEVICE_MAX_COMPUTE_UNITS", 0x1002, "Compute units", d.number),
        P("CL_DEVICE_MAX_CLOCK_FREQUENCY", 0x100C, "Max clock frequency", d.number, unit="MHz"),
        P("CL_DEVICE_COMPUTE_UNITS_BITFIELD_ARM", 0x40BF, "Core mask (Arm)", d.number, "cl_arm_core_id", "hex"),
        P("CL_DEVICE_JOB_SLOTS_ARM", 0x41E0, "Job slot mask (Arm)", d.number, "cl_arm_job_slot_selection", "hex"),
        P("CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD", 0x4040, "SIMDs per compute unit (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_SIMD_WIDTH_AMD", 0x4041, "SIMD width (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD", 0x4042, "SIMD instruction width (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_NUM_SLICES_INTEL", 0x4252, "Slices (Intel)", d.number, INTEL),
        P("CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL", 0x4253, "Sub-slices per slice (Intel)", d.number, INTEL),
        P("CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL", 0x4254, "EUs per sub-slice (Intel)", d.number, INTEL),
        P("CL_DEVICE_NUM_THREADS_PER_EU_INTEL", 0x4255, "Threads per EU (Intel)", d.number, INTEL),
        P("CL_DEVICE_FEATURE_CAPABILITIES_INTEL", 0x4256, "Features (Intel)", d.Bits(s.INTEL_FEATURES), INTEL),
        P("CL_DEVICE_REGISTERS_PER_BLOCK_NV", 0x4002, "Registers per block (NVIDIA)", d.number, NV),
        P("CL_DEVICE_CORE_TEMPERATURE_ALTERA", 0x40F3, "Core temperature (Altera)", d.signed, "cl_altera_device_temperature", "C"),
        P("CL_DEVICE_PARTITION_MAX_SUB_DEVICES", 0x1043, "Max sub-devices", d.number, "1.2"),
        P("CL_DEVICE_PARTITION_PROPERTIES", 0x1044, "Partition types", d.Choices(s.PARTITIONS, "n"), "1.2"),
        P("CL_DEVICE_PARTITION_AFFINITY_DOMAIN", 0x1045, "Affinity domains", d.Bits(s.AFFINITY), "1.2"),
        P("CL_DEVICE_PARTITION_TYPES_EXT", 0x4055, "Partition types (fission)", d.Choices(s.PARTITIONS, "Q"), "cl_ext_device_fission"),
        P("CL_DEVICE_AFFINITY_DOMAINS_EXT", 0x4056, "Affinity domains (fission)", d.Choices(s.AFFINITY_EXT, "Q"), "cl_ext_device_fission"),
    ),
    "Work-groups": (
        P("CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS", 0x1003, "Max work-item dimensions", d.number),
        P("CL_DEVICE_MAX_WORK_ITEM_SIZES", 0x1005, "Max work-item sizes", d.numbers("N")),
        P("CL_DEVICE_MAX_WORK_GROUP_SIZE", 0x1004, "Max work-group size", d.number),
        P("CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD", 0x4031, "Max work-group size (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD", 0x4030, "Preferred work-group size (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE", 0x1067, "Preferred work-group multiple", d.number, "3.0"),
        P("CL_DEVICE_WARP_SIZE_NV", 0x4003, "Warp size (NVIDIA)", d.number, NV),
        P("CL_DEVICE_WAVEFRONT_WIDTH_AMD", 0x4043, "Wavefront width (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT", 0x1065, "Non-uniform work-groups", d.boolean, "3.0"),
        P("CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT", 0x1068, "Work-group collectives", d.boolean, "3.0"),
        P("CL_DEVICE_MAX_NUM_SUB_GROUPS", 0x105C, "Max sub-groups per work-group", d.number, "2.1"),
        P("CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS", 0x105D, "Sub-groups progress independently", d.boolean, "2.1"),
        P("CL_DEVICE_SUB_GROUP_SIZES_INTEL", 0x4108, "Sub-group sizes (Intel)", d.numbers("N"), "cl_intel_required_subgroup_size"),
        P("CL_DEVICE_MAX_NAMED_BARRIER_COUNT_KHR", 0x2035, "Max named barriers", d.number, "cl_khr_subgroup_named_barrier"),
    ),
    WIDTHS_SECTION: (
        P("CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR", 0x1006, "Preferred, char", d.number),
        P("CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR", 0x1036, "Native, char", d.number, "1.1"),
        P("CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT", 0x1007, "Preferred, short", d.number),
        P("CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT", 0x1037, "Native, short", d.number, "1.1"),
        P("CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT", 0x1008, "Preferred, int", d.number),
        P("CL_DEVICE_NATIVE_VECTOR_WIDTH_INT", 0x1038, "Native, int", d.number, "1.1"),
        P("CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG", 0x1009, "Preferred, long", d.number),
        P("CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG", 0x1039, "Native, long", d.number, "1.1"),
        P("CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF", 0x1034, "Preferred, half", d.number, "1.1"),
        P("CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF", 0x103C, "Native, half", d.number, "1.1"),
        P("CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT", 0x100A, "Preferred, float", d.number),
        P("CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT", 0x103A, "Native, float", d.number, "1.1"),
        P("CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE", 0x100B, "Preferred, double", d.number),
        P("CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE", 0x103B, "Native, double", d.number, "1.1"),
    ),
    "Arithmetic": (
        P("CL_DEVICE_HALF_FP_CONFIG", 0x1033, "Half precision", d.Bits(s.FP_CONFIG), "cl_khr_fp16"),
        P("CL_DEVICE_SINGLE_FP_CONFIG", 0x101B, "Single precision", d.Bits(s.FP_CONFIG)),
        P("CL_DEVICE_DOUBLE_FP_CONFIG", 0x1032, "Double precision", d.Bits(s.FP_CONFIG), "1.2 | cl_khr_fp64 | cl_amd_fp64 | cl_APPLE_fp64_basic_ops"),
        P("CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR", 0x1073, "Integer dot product inputs", d.Bits(s.DOT_PRODUCT), DOT),
        P("CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR", 0x1074, "Accelerated dot products, 8-bit", d.dot_product_acceleration, DOT),
        P("CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR", 0x1075, "Accelerated dot products, packed", d.dot_product_acceleration, DOT),
    ),
    "Memory": (
        P("CL_DEVICE_GLOBAL_MEM_SIZE", 0x101F, "Global memory", d.number, unit="B"),
        P("CL_DEVICE_GLOBAL_FREE_MEMORY_AMD", 0x4039, "Free global memory (AMD)", d.kibibytes, AMD_GPU, "B"),
        P("CL_DEVICE_MAX_MEM_ALLOC_SIZE", 0x1010, "Largest allocation", d.number, unit="B"),
        P("CL_DEVICE_ERROR_CORRECTION_SUPPORT", 0x1024, "Error correction", d.boolean),
        P("CL_DEVICE_ADDRESS_BITS", 0x100D, "Address width", d.number, unit="bits"),
        P("CL_DEVICE_ENDIAN_LITTLE", 0x1026, "Little-endian", d.boolean),
        P("CL_DEVICE_HOST_UNIFIED_MEMORY", 0x1035, "Memory shared with the host", d.boolean, "1.1"),
        P("CL_DEVICE_INTEGRATED_MEMORY_NV", 0x4006, "Integrated memory (NVIDIA)", d.boolean, NV),
        P("CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD", 0x4044, "Memory channels (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD", 0x4045, "Banks per channel (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD", 0x4046, "Bank width (AMD)", d.number, AMD_GPU, "B"),
        P("CL_DEVICE_GLOBAL_MEM_CACHE_TYPE", 0x101C, "Cache type", d.Choice(s.CACHE_TYPE)),
        P("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", 0x101E, "Cache size", d.number, unit="B"),
        P("CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE", 0x101D, "Cache line", d.number, unit="B"),
        P("CL_DEVICE_LOCAL_MEM_TYPE", 0x1022, "Local memory type", d.Choice(s.LOCAL_TYPE)),
        P("CL_DEVICE_LOCAL_MEM_SIZE", 0x1023, "Local memory", d.number, unit="B"),
        P("CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD", 0x4047, "Local memory per unit (AMD)", d.number, AMD_GPU, "B"),
        P("CL_DEVICE_LOCAL_MEM_BANKS_AMD", 0x4048, "Local memory banks (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", 0x1020, "Max constant buffer", d.number, unit="B"),
        P("CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD", 0x4033, "Preferred constant buffer (AMD)", d.number, AMD_GPU, "B"),
        P("CL_DEVICE_MAX_CONSTANT_ARGS", 0x1021, "Max constant arguments", d.number),
        P("CL_DEVICE_MAX_PARAMETER_SIZE", 0x1017, "Max size of kernel arguments", d.number, unit="B"),
        P("CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE", 0x104D, "Max global variable", d.number, "2.0", "B"),
        P("CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE", 0x1054, "Preferred total of global variables", d.number, "2.0", "B"),
        P("CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT", 0x1069, "Generic address space", d.boolean, "3.0"),
        P("CL_DEVICE_MEM_BASE_ADDR_ALIGN", 0x1019, "Base address alignment", d.number, unit="bits"),
        P("CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE", 0x101A, "Min data type alignment", d.number, unit="B"),
        P("CL_DEVICE_MEMORY_CAPABILITIES_IMG", 0x40D8, "Allocation kinds (Imagination)", d.Bits(s.IMG_MEMORY), "cl_img_mem_properties"),
        P("CL_DEVICE_SAFETY_MEM_SIZE_IMG", 0x40DC, "Safety memory (Imagination)", d.number, IMG_SAFETY, "B"),
        P("CL_DEVICE_PAGE_SIZE_QCOM", 0x40A1, "Page size (Qualcomm)", d.number, "cl_qcom_ext_host_ptr", "B"),
        P("CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM", 0x40A0, "External memory padding (Qualcomm)", d.number, "cl_qcom_ext_host_ptr", "B"),
    ),
    "Shared memory": (
        P("CL_DEVICE_SVM_CAPABILITIES", 0x1053, "Shared virtual memory", d.Bits(s.SVM), "2.0 | cl_amd_svm"),
        P("CL_DEVICE_SVM_TYPE_CAPABILITIES_KHR", 0x1077, "SVM types", d.svm_types, "cl_khr_unified_svm"),
        P("CL_DEVICE_WORKGROUP_PROTECTION_SVM_CAPABILITIES_IMG", 0x40DA, "Protected SVM (Imagination)", d.Bits(s.SVM), IMG_SAFETY),
        P("CL_DEVICE_SVM_CAPABILITIES_ARM", 0x40B6, "Shared virtual memory (Arm)", d.Bits(s.SVM), "cl_arm_shared_virtual_memory"),
        P("CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL", 0x4190, "Host USM (Intel)", d.Bits(s.USM), USM),
        P("CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL", 0x4191, "Device USM (Intel)", d.Bits(s.USM), USM),
        P("CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL", 0x4192, "Single-device USM (Intel)", d.Bits(s.USM), USM),
        P("CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL", 0x4193, "Cross-device USM (Intel)", d.Bits(s.USM), USM),
        P("CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL", 0x4194, "System USM (Intel)", d.Bits(s.USM), USM),
        P("CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR", 0x204F, "External memory handles", d.Choices(s.MEMORY_HANDLES, "I"), "cl_khr_external_memory"),
        P("CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR", 0x2052, "Handles with linear images", d.Choices(s.MEMORY_HANDLES, "I"), "cl_khr_external_memory"),
        P("CL_DEVICE_NUM_P2P_DEVICES_AMD", 0x4088, "Peer-to-peer devices (AMD)", d.number, "cl_amd_copy_buffer_p2p"),
        P("CL_DEVICE_P2P_DEVICES_AMD", 0x4089, "Peer-to-peer handles (AMD)", d.numbers("N"), "cl_amd_copy_buffer_p2p", "hex"),
    ),
    "Atomics": (
        P("CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES", 0x1063, "Atomic operations", d.Bits(s.ATOMICS), "3.0"),
        P("CL_DEVICE_ATOMIC_FENCE_CAPABILITIES", 0x1064, "Atomic fences", d.Bits(s.ATOMICS), "3.0"),
        P("CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT", 0x4233, "Half-precision atomics", d.Bits(s.FP_ATOMICS), "cl_ext_float_atomics"),
        P("CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT", 0x4231, "Single-precision atomics", d.Bits(s.FP_ATOMICS), "cl_ext_float_atomics"),
        P("CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT", 0x4232, "Double-precision atomics", d.Bits(s.FP_ATOMICS), "cl_ext_float_atomics"),
        P("CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT", 0x1058, "Preferred alignment, SVM", d.number, "2.0", "B"),
        P("CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT", 0x1059, "Preferred alignment, global", d.number, "2.0", "B"),
        P("CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT", 0x105A, "Preferred alignment, local", d.number, "2.0", "B"),
        P("CL_DEVICE_MAX_ATOMIC_COUNTERS_EXT", 0x4032, "Max atomic counters", d.number, "cl_ext_atomic_counters_32 | cl_ext_atomic_counters_64"),
    ),
    "Images": (
        P("CL_DEVICE_IMAGE_SUPPORT", 0x1016, "Image support", d.boolean),
        P("CL_DEVICE_MAX_SAMPLERS", 0x1018, "Max samplers", d.number),
        P("CL_DEVICE_MAX_READ_IMAGE_ARGS", 0x100E, "Max read images", d.number),
        P("CL_DEVICE_MAX_WRITE_IMAGE_ARGS", 0x100F, "Max write images", d.number),
        P("CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS", 0x104C, "Max read-write images", d.number, "2.0"),
        P("CL_DEVICE_IMAGE_MAX_BUFFER_SIZE", 0x1040, "Max 1D image from a buffer", d.number, "1.2", "pixels"),
        P("CL_DEVICE_IMAGE_MAX_ARRAY_SIZE", 0x1041, "Max images in an array", d.number, "1.2"),
        P("CL_DEVICE_IMAGE2D_MAX_WIDTH", 0x1011, "Max 2D width", d.number, unit="pixels"),
        P("CL_DEVICE_IMAGE2D_MAX_HEIGHT", 0x1012, "Max 2D height", d.number, unit="pixels"),
        P("CL_DEVICE_IMAGE3D_MAX_WIDTH", 0x1013, "Max 3D width", d.number, unit="pixels"),
        P("CL_DEVICE_IMAGE3D_MAX_HEIGHT", 0x1014, "Max 3D height", d.number, unit="pixels"),
        P("CL_DEVICE_IMAGE3D_MAX_DEPTH", 0x1015, "Max 3D depth", d.number, unit="pixels"),
        P("CL_DEVICE_IMAGE_PITCH_ALIGNMENT", 0x104A, "Pitch alignment", d.number, "2.0 | cl_khr_image2d_from_buffer", "pixels"),
        P("CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT", 0x104B, "Base address alignment", d.number, "2.0 | cl_khr_image2d_from_buffer", "pixels"),
        P("CL_DEVICE_PLANAR_YUV_MAX_WIDTH_INTEL", 0x417E, "Max planar YUV width (Intel)", d.number, "cl_intel_planar_yuv", "pixels"),
        P("CL_DEVICE_PLANAR_YUV_MAX_HEIGHT_INTEL", 0x417F, "Max planar YUV height (Intel)", d.number, "cl_intel_planar_yuv", "pixels"),
        P("CL_DEVICE_ME_VERSION_INTEL", 0x407E, "Motion estimation version (Intel)", d.number, "cl_intel_advanced_motion_estimation"),
        P("CL_DEVICE_AVC_ME_VERSION_INTEL", 0x410B, "AVC estimation version (Intel)", d.number, AVC),
        P("CL_DEVICE_AVC_ME_SUPPORTS_TEXTURE_SAMPLER_USE_INTEL", 0x410C, "AVC estimation with samplers (Intel)", d.boolean, AVC),
        P("CL_DEVICE_AVC_ME_SUPPORTS_PREEMPTION_INTEL", 0x410D, "AVC estimation preemption (Intel)", d.boolean, AVC),
    ),
    "Pipes": (
        P("CL_DEVICE_PIPE_SUPPORT", 0x1071, "Pipe support", d.boolean, "3.0"),
        P("CL_DEVICE_MAX_PIPE_ARGS", 0x1055, "Max pipe arguments", d.number, "2.0"),
        P("CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS", 0x1056, "Max active reservations", d.number, "2.0"),
        P("CL_DEVICE_PIPE_MAX_PACKET_SIZE", 0x1057, "Max packet", d.number, "2.0", "B"),
    ),
    "Queues": (
        P("CL_DEVICE_QUEUE_PROPERTIES", 0x102A, "Queue properties", d.Bits(s.QUEUE)),
        P("CL_DEVICE_QUEUE_ON_HOST_PROPERTIES", 0x102A, "Host queue properties", d.Bits(s.QUEUE), "2.0"),
        P("CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES", 0x1070, "Device-side enqueue", d.Bits(s.ENQUEUE), "3.0"),
        P("CL_DEVICE_WORKGROUP_PROTECTION_DEVICE_ENQUEUE_CAPABILITIES_IMG", 0x40DB, "Protected enqueue (Imagination)", d.Bits(s.ENQUEUE), IMG_SAFETY),
        P("CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES", 0x104E, "Device queue properties", d.Bits(s.QUEUE), "2.0"),
        P("CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE", 0x104F, "Preferred device queue", d.number, "2.0", "B"),
        P("CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE", 0x1050, "Max device queue", d.number, "2.0", "B"),
        P("CL_DEVICE_MAX_ON_DEVICE_QUEUES", 0x1051, "Max device queues", d.number, "2.0"),
        P("CL_DEVICE_MAX_ON_DEVICE_EVENTS", 0x1052, "Max device events", d.number, "2.0"),
        P("CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL", 0x418B, "Queue families (Intel)", d.queue_families, "cl_intel_command_queue_families"),
        P("CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD", 0x404C, "Asynchronous queues (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD", 0x404D, "Max real-time queues (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD", 0x404E, "Max real-time compute units (AMD)", d.number, AMD_GPU),
        P("CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR", 0x12A9, "Command buffers", d.Bits(s.COMMAND_BUFFER), "cl_khr_command_buffer"),
        P("CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR", 0x12AA, "Command buffers require", d.Bits(s.QUEUE), "cl_khr_command_buffer"),
        P("CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR", 0x129A, "Command buffers allow", d.Bits(s.QUEUE), "cl_khr_command_buffer"),
        P("CL_DEVICE_COMMAND_BUFFER_NUM_SYNC_DEVICES_KHR", 0x12AB, "Devices to synchronize with", d.number, MULTI_DEVICE),
        P("CL_DEVICE_COMMAND_BUFFER_SYNC_DEVICES_KHR", 0x12AC, "Their handles", d.numbers("N"), MULTI_DEVICE, "hex"),
        P("CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR", 0x12B0, "Mutable dispatch", d.Bits(s.MUTABLE_DISPATCH), "cl_khr_command_buffer_mutable_dispatch"),
        P("CL_DEVICE_SEMAPHORE_TYPES_KHR", 0x204C, "Semaphore types", d.Choices(s.SEMAPHORE_TYPES, "I"), "cl_khr_semaphore"),
        P("CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR", 0x204D, "Semaphore import handles", d.Choices(s.SEMAPHORE_HANDLES, "I"), "cl_khr_external_semaphore"),
        P("CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR", 0x204E, "Semaphore export handles", d.Choices(s.SEMAPHORE_HANDLES, "I"), "cl_khr_external_semaphore"),
    ),
    "Execution": (
        P("CL_DEVICE_EXECUTION_CAPABILITIES", 0x1029, "Runs", d.Bits(s.EXECUTION)),
        P("CL_DEVICE_PRINTF_BUFFER_SIZE", 0x1049, "printf buffer", d.number, "1.2", "B"),
        P("CL_DEVICE_PROFILING_TIMER_RESOLUTION", 0x1025, "Profiling timer resolution", d.number, unit="ns"),
        P("CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR", 0x1076, "Kernel clocks", d.Bits(s.KERNEL_CLOCK), "cl_khr_kernel_clock"),
        P("CL_DEVICE_PROFILING_TIMER_OFFSET_AMD", 0x4036, "Profiling timer offset (AMD)", d.number, AMD, "ns"),
        P("CL_DEVICE_PREFERRED_INTEROP_USER_SYNC", 0x1048, "Prefers user sync for interop", d.boolean, "1.2"),
        P("CL_DEVICE_NUM_SIMULTANEOUS_INTEROPS_INTEL", 0x4105, "Simultaneous interops (Intel)", d.number, "cl_intel_simultaneous_sharing"),
        P("CL_DEVICE_SIMULTANEOUS_INTEROPS_INTEL", 0x4104, "Interop combinations (Intel)", d.numbers("I"), "cl_intel_simultaneous_sharing", "interop"),
        P("CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV", 0x4005, "Kernel time limit (NVIDIA)", d.boolean, NV),
        P("CL_DEVICE_GPU_OVERLAP_NV", 0x4004, "Copies overlap kernels (NVIDIA)", d.boolean, NV),
        P("CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV", 0x4007, "Copy engines (NVIDIA)", d.number, NV),
        P("CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD", 0x4049, "Thread trace (AMD)", d.boolean, AMD_GPU),
        P("CL_DEVICE_TERMINATE_CAPABILITY_KHR", 0x2031, "Context termination", d.Bits(s.TERMINATE), "2.0 cl_khr_terminate_context"),
        P("CL_DEVICE_TERMINATE_CAPABILITY_KHR_1x", 0x200F, "Context termination (1.x code)", d.Bits(s.TERMINATE), "<2.0 cl_khr_terminate_context"),
        P("CL_DEVICE_CONTROLLED_TERMINATION_CAPABILITIES_ARM", 0x41EE, "Kernel termination (Arm)", d.Bits(s.ARM_TERMINATION), "cl_arm_controlled_kernel_termination"),
        P("CL_DEVICE_SCHEDULING_CONTROLS_CAPABILITIES_ARM", 0x41E4, "Scheduling controls (Arm)", d.Bits(s.ARM_SCHEDULING), ARM),
        P("CL_DEVICE_SUPPORTED_REGISTER_ALLOCATIONS_ARM", 0x41EB, "Register allocations (Arm)", d.numbers("i"), ARM),
        P("CL_DEVICE_MAX_WARP_COUNT_ARM", 0x41EA, "Max warps (Arm)", d.number, ARM),
    ),
    EXTENSIONS_SECTION: (
        P("CL_DEVICE_EXTENSIONS", 0x1030, "Extensions", d.words),
        P("CL_DEVICE_EXTENSIONS_WITH_VERSION", 0x1060, "Extension versions", d.named_versions, VERSIONED),
    ),
}

PLATFORM = {row.name: row for rows in PLATFORM_SECTIONS.values() for row in rows}
DEVICE = {row.name: row for rows in DEVICE_SECTIONS.values() for row in rows}
