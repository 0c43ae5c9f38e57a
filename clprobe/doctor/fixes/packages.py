"""What distributions call the packages that fixes install."""

from clprobe.host.records import Distribution

# Only names that were confirmed. NVIDIA's depend on the driver's version and repository.
_BY_FAMILY = {
    "pocl": {"debian": "pocl-opencl-icd", "fedora": "pocl", "arch": "pocl", "conda": "pocl"},
    # The bundled PoCL links each kernel against libgcc and libc.
    "linker": {"debian": "binutils gcc libc6-dev", "fedora": "binutils gcc", "arch": "binutils gcc"},
    "loader": {"debian": "ocl-icd-libopencl1", "fedora": "ocl-icd", "arch": "ocl-icd", "conda": "ocl-icd"},
    "loader-link": {"debian": "ocl-icd-opencl-dev", "fedora": "ocl-icd-devel", "arch": "ocl-icd"},
    "intel": {
        "debian": "intel-opencl-icd",
        "fedora": "intel-compute-runtime",
        "arch": "intel-compute-runtime",
    },
    "rocm": {"fedora": "rocm-opencl", "arch": "rocm-opencl-runtime"},
    "rusticl": {"debian": "mesa-opencl-icd", "fedora": "mesa-libOpenCL", "arch": "opencl-mesa"},
    "nvidia": {"arch": "opencl-nvidia"},
}
# Where a release of Debian or Ubuntu differs, by its code name. Empty: it has no such package.
_BY_RELEASE = {
    "intel": {"trixie": ""},
    "intel-legacy": {
        **dict.fromkeys(("bookworm", "jammy", "noble"), "intel-opencl-icd"),  # from before the split
        **dict.fromkeys(("sid", "questing", "resolute"), "intel-opencl-icd-legacy"),
    },
    "rocm": dict.fromkeys(("trixie", "forky", "sid", "questing", "resolute"), "rocm-opencl-icd"),
    # Their Mesa is from before 23.1, and offers a Radeon only through Clover.
    "rusticl": dict.fromkeys(("bullseye", "bookworm", "focal", "jammy"), ""),
}


def names(need: str, distribution: Distribution) -> tuple[str, ...]:
    usual = _BY_FAMILY.get(need, {}).get(distribution.family, "")
    return tuple(_BY_RELEASE.get(need, {}).get(distribution.release, usual).split())
