"""A driver's registration, and finding those in .icd files as pyopencl's loader would on Linux."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from clprobe.common.files import read_text
from clprobe.common.problems import InputError
from clprobe.host.files import files_in, system_root
from clprobe.host.records import Registration
from clprobe.host.variables import FILENAMES, VENDOR_PATH, VENDORS

SYSTEM_FOLDER = "etc/OpenCL/vendors"

_LONGEST_LINE = 4096


def vendors_setting(variables: Mapping[str, str] = os.environ) -> Path:
    """The folder, .icd file or library that the loader starts from."""
    folder = Path(variables.get(VENDOR_PATH) or (conda_prefix() or system_root()) / SYSTEM_FOLDER)
    chosen = variables.get(VENDORS)
    if not chosen:
        return folder
    in_folder = chosen.endswith(".icd") and "/" not in chosen and os.path.exists(folder / chosen)
    return folder / chosen if in_folder else Path(chosen)


@cache
def bundled_folder() -> Path | None:
    spec = PathFinder.find_spec("pyopencl")
    return Path(spec.origin).parent / ".libs" if spec and spec.origin else None


def conda_prefix() -> Path | None:
    """Where pyopencl comes from conda, its loader reads a folder in that environment."""
    bundled = bundled_folder()
    if not bundled or os.path.isdir(bundled):
        return None
    return next((folder for folder in bundled.parents[:5] if os.path.isdir(folder / "conda-meta")), None)


def registrations(variables: Mapping[str, str] = os.environ) -> list[Registration]:
    setting, chosen, bundled = vendors_setting(variables), variables.get(VENDORS), bundled_folder()
    extra: list[Registration] = []
    if not chosen or os.path.isdir(setting):
        # conda's ocl-icd-system package links the system's folder into the environment's.
        listed = read_folder(setting) + (read_folder(setting / "ocl-icd-system") if conda_prefix() else [])
        if bundled and variables.get("CLPROBE_BUNDLED") != "0":
            extra = read_folder(bundled)
    elif chosen.endswith(".icd"):
        listed = [read_icd(setting)]
    else:
        listed = [_registered(VENDORS, chosen)]
    named = [_registered(FILENAMES, name) for name in variables.get(FILENAMES, "").split(":") if name]
    return listed + named + extra


def read_folder(folder: Path) -> list[Registration]:
    return [read_icd(path) for path in files_in(folder) if path.suffix == ".icd"]


def read_icd(path: Path) -> Registration:
    """Loaders take the first line as it stands. `library` is what the file means, even if they can't."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("it is not a regular file")
        with path.open("rb") as file:
            line = os.fsdecode(file.readline(_LONGEST_LINE)).removesuffix("\n")
            has_extra_lines = bool(file.read(1))
        meant = next((text.strip() for text in read_text(path).split("\n") if text.strip()), "")
    except OSError as error:
        return Registration(
            str(path), "", defect="icd-unreadable", detail=str(error.strerror), error_number=error.errno
        )
    except InputError as error:
        return Registration(str(path), "", defect="icd-unreadable", detail=str(error))
    if not meant:
        return Registration(str(path), "", defect="icd-empty")
    if line != meant:
        return Registration(str(path), meant[:_LONGEST_LINE], defect="icd-malformed", detail=_flaw(line))
    return replace(_registered(str(path), meant), has_extra_lines=has_extra_lines)


def _flaw(line: str) -> str:
    if line.startswith(("\ufeff", "\udcff\udcfe", "\udcfe\udcff")):
        return "a byte order mark"
    if not line.strip():
        return "a blank first line"
    if "\r" in line:
        return "a Windows line end (CRLF)"
    return "spaces around the name" if line != line.strip() else "a first line that is not a file name"


def _registered(source: str, library: str) -> Registration:
    bundled = bundled_folder()
    # The wheel's loader finds a bare name in its own folder.
    if bundled and (bundled / library).parent == bundled and os.path.isfile(bundled / library):
        return Registration(source, str(bundled / library), bundled=True)
    return Registration(source, library)
