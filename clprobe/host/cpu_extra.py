"""Intel's CPU runtime, which the extra `cpu` installs. Its wheel registers nothing that a loader reads."""

import os
import sys
import sysconfig
from collections.abc import Mapping, Sequence

from clprobe.host.records import Registration

ONLY_PYOPENCLS = "pyopencl"  # as CLPROBE_BUNDLED, it leaves the drivers that pyopencl's programs get
_FILE = ("Library", "bin", "intelocl64.dll") if sys.platform == "win32" else ("lib", "libintelocl.so")
# Found at once, as sysconfig is not safe for threads.
_SCHEMES = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
_PLACES = [os.path.join(sysconfig.get_path("data", scheme), *_FILE) for scheme in _SCHEMES]
_LIBRARY = next(filter(os.path.isfile, _PLACES), None)


def _is_the_runtime(library: str) -> bool:
    return _LIBRARY is not None and os.path.isfile(library) and os.path.samefile(library, _LIBRARY)


def added_to(found: Sequence[Registration], variables: Mapping[str, str]) -> list[Registration]:
    library = _LIBRARY if variables.get("CLPROBE_BUNDLED") not in ("0", ONLY_PYOPENCLS) else None
    if not library or any(_is_the_runtime(icd.library) for icd in found):
        return list(found)
    return [*found, Registration("intel-opencl-rt", library, bundled=True, kind="wheel")]


def safe_folder(library: str) -> str | None:
    """Where a child must work that loads this library; None for any other driver.

    The runtime takes libraries and its settings file, cl.cfg, from the working folder, at any time.
    """
    return os.path.dirname(os.path.abspath(library)) if _is_the_runtime(library) else None
