"""What clprobe knows about GPU vendors."""

import ntpath
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Vendor:
    key: str
    title: str
    pci_id: int
    words: str  # matches the vendor strings of its devices
    boinc: str = ""


VENDORS = (
    Vendor("nvidia", "NVIDIA", 0x10DE, r"nvidia", "nvidia"),
    # Whole words, as "Corporation" contains "ati".
    Vendor("amd", "AMD", 0x1002, r"\b(amd|ati)\b|advanced micro devices|authenticamd", "ati"),
    Vendor("intel", "Intel", 0x8086, r"\bintel\b|genuineintel", "intel_gpu"),
    Vendor("apple", "Apple", 0x106B, r"\bapple\b", "apple_gpu"),
    Vendor("arm", "Arm", 0x13B5, r"\barm\b"),
    Vendor("qualcomm", "Qualcomm", 0x5143, r"qualcomm"),
    Vendor("broadcom", "Broadcom", 0x14E4, r"broadcom"),
)
PACK_PLATFORM = "OpenCLOn12"  # of Microsoft's compatibility pack, which offers every card a second time
SOFTWARE_ADAPTER = "Microsoft Basic Render Driver"
ON_CHIP = ("arm", "qualcomm", "apple", "broadcom")


def named(name: str) -> Vendor | None:
    name = name.strip().casefold()
    return next((vendor for vendor in VENDORS if name and name in (vendor.key, vendor.boinc)), None)


def identify(vendor_string: str = "", pci_id: int | None = None) -> Vendor | None:
    by_words = (vendor for vendor in VENDORS if re.search(vendor.words, vendor_string, re.IGNORECASE))
    return next(by_words, None) or next((vendor for vendor in VENDORS if vendor.pci_id == pci_id), None)


@dataclass(frozen=True)
class Library:
    """A driver library that is often installed without being registered."""

    name: str
    icd: str
    vendor: str = ""


LIBRARIES = (
    Library("libnvidia-opencl.so.1", "nvidia.icd", "nvidia"),
    Library("libamdocl64.so", "amdocl64.icd", "amd"),
    Library("/opt/rocm/lib/libamdocl64.so", "amdocl64.icd", "amd"),
    Library("/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so", "intel.icd", "intel"),
    Library("/usr/lib64/intel-opencl/libigdrcl.so", "intel.icd", "intel"),
    Library("/usr/lib/intel-opencl/libigdrcl.so", "intel.icd", "intel"),
    Library("/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl_legacy1.so", "intel_legacy1.icd", "intel"),
    *(
        Library(name, "mali.icd", "arm")
        for name in ("libmali.so", "libmali.so.1", "libMali.so", "libMaliOpenCL.so.1")
    ),
    Library("libOpenCL_adreno.so", "adreno.icd", "qualcomm"),
    Library("libRusticlOpenCL.so.1", "rusticl.icd"),
    Library("libpocl.so.2", "pocl.icd"),
)


WINDOWS_LIBRARIES = (
    *(Library(name, "", "nvidia") for name in ("nvopencl64.dll", "nvopencl.dll")),
    Library("amdocl64.dll", "", "amd"),
    Library("igdrcl64.dll", "", "intel"),
)


# The parts that drivers open while they run, and cannot do without. They look for many others too.
_NEEDED_PARTS = re.compile(
    r"lib(nvidia-(nvvm|ptxjit|gpucomp|compiler)|cuda$|amd_comgr|hsa-runtime|hsakmt"
    r"|igc$|igdfcl|opencl-clang|pocl-devices-(pthread|cpu))"
)


def is_needed_part(library: str) -> bool:
    return _NEEDED_PARTS.match(library_stem(library)) is not None


def library_stem(path: str) -> str:
    if path.lower().endswith(".dll"):
        return ntpath.basename(path).lower()
    return path.rpartition("/")[2].partition(".so")[0]


def known_library(path: str) -> Library | None:
    known, stem = (*LIBRARIES, *WINDOWS_LIBRARIES), library_stem(path)
    return next((library for library in known if library_stem(library.name) == stem), None)


def of_library(path: str) -> str:
    """The key of the GPU vendor whose driver this is, or nothing."""
    library = known_library(path)
    return library.vendor if library else ""


def is_loader(path: str) -> bool:
    """A wheel's copy has a hash in its name."""
    return re.fullmatch(r"libOpenCL(-[0-9a-f]+)?|opencl(-[0-9a-f]+)?\.dll", library_stem(path)) is not None
