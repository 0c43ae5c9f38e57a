"""Finds the drivers that .icd files and variables register, as a loader on Linux does."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from clprobe.common.files import read_text
from clprobe.common.problems import InputError
from clprobe.host.cpu_extra import ONLY_PYOPENCLS
from clprobe.host.files import files_in, system_root
from clprobe.host.records import Registration
from clprobe.host.variables import FILENAMES, VENDOR_PATH, VENDORS

SYSTEM_FOLDER = "etc/OpenCL/vendors"
_LONGEST_LINE = 4096


class IcdSearch(NamedTuple):
    """Of one loader in one process."""

    conda_prefix: Path | None = None  # conda's loader reads a folder in its environment
    bundled_folder: Path | None = None  # the wheel's loader reads this one too
    locate: Callable[[Path], Path] = Path  # where we find a file that the process names

    def setting(self, variables: Mapping[str, str]) -> Path:
        """The folder, .icd file or library that the loader starts from."""
        folder = Path(variables.get(VENDOR_PATH) or (self.conda_prefix or system_root()) / SYSTEM_FOLDER)
        chosen = variables.get(VENDORS)
        if not chosen:
            return folder
        is_bare_icd = chosen.endswith(".icd") and "/" not in chosen
        return (
            folder / chosen if is_bare_icd and os.path.exists(self.locate(folder / chosen)) else Path(chosen)
        )

    def names_one_driver(self, variables: Mapping[str, str]) -> bool:
        return bool(variables.get(VENDORS)) and not os.path.isdir(self.locate(self.setting(variables)))

    def registrations(self, variables: Mapping[str, str]) -> list[Registration]:
        setting, chosen = self.setting(variables), variables.get(VENDORS, "")
        bundled: list[Registration] = []
        if not self.names_one_driver(variables):
            listed = self.read_folder(setting)
            # conda's ocl-icd-system package links the system's folder into the environment's.
            listed += self.read_folder(setting / "ocl-icd-system") if self.conda_prefix else []
            if self.bundled_folder and variables.get("CLPROBE_BUNDLED") != "0":
                bundled = self.read_folder(self.bundled_folder)
                if variables.get("CLPROBE_BUNDLED") != ONLY_PYOPENCLS:  # the extra `cpu` has it as a checker
                    bundled = [icd for icd in bundled if "liboclgrind" not in icd.library]
        elif chosen.endswith(".icd"):
            listed = [self.read_icd(setting)]
        else:
            listed = [self._registered(VENDORS, chosen)]
        named = [
            self._registered(FILENAMES, name) for name in variables.get(FILENAMES, "").split(":") if name
        ]
        return listed + named + bundled

    def read_folder(self, folder: Path) -> list[Registration]:
        names = (path.name for path in files_in(self.locate(folder)) if path.suffix == ".icd")
        return [self.read_icd(folder / name) for name in names]

    def read_icd(self, named: Path) -> Registration:
        """Loaders take the first line as it stands. `library` is what the file means, even if they can't."""
        source, path = str(named), self.locate(named)
        try:
            if path.exists() and not path.is_file():
                raise InputError("it is not a regular file")
            with path.open("rb") as file:
                line = os.fsdecode(file.readline(_LONGEST_LINE)).removesuffix("\n")
                has_extra_lines = bool(file.read(1))
            lines = [text.strip() for text in read_text(path).split("\n") if text.strip()]
        except OSError as error:
            reason = str(error.strerror)
            return Registration(source, "", defect="icd-unreadable", detail=reason, error_number=error.errno)
        except InputError as error:
            return Registration(source, "", defect="icd-unreadable", detail=str(error))
        if not (meant := next((re.split(r"\s+#", text)[0] for text in lines if text[0] != "#"), "")):
            return Registration(source, "", defect="icd-empty", has_other_text=bool(lines))
        icd = replace(self._registered(source, meant), has_extra_lines=has_extra_lines)
        if line != meant:
            icd = Registration(source, meant[:_LONGEST_LINE], defect="icd-malformed", detail=_flaw(line))
        return replace(icd, has_other_text=lines != [meant])

    def _registered(self, source: str, library: str) -> Registration:
        bundled = self.bundled_folder
        # The wheel's loader finds a bare name in its own folder.
        if bundled and (bundled / library).parent == bundled and os.path.isfile(bundled / library):
            return Registration(source, str(bundled / library), bundled=True)
        return Registration(source, library)


@cache
def of_pyopencl() -> IcdSearch:
    spec = PathFinder.find_spec("pyopencl")
    if not spec or not spec.origin:
        return IcdSearch()
    bundled = Path(spec.origin).with_name(".libs")
    return IcdSearch(None if os.path.isdir(bundled) else conda_prefix_of(bundled), bundled)


def conda_prefix_of(path: Path, locate: Callable[[Path], Path] = Path) -> Path | None:
    return next((folder for folder in path.parents[:5] if os.path.isdir(locate(folder / "conda-meta"))), None)


def _flaw(line: str) -> str:
    if line.startswith(("\ufeff", "\udcff\udcfe", "\udcfe\udcff")):
        return "a byte order mark"
    if not line.strip():
        return "a blank first line"
    if "\r" in line:
        return "a Windows line end (CRLF)"
    return "spaces around the name" if line != line.strip() else "a first line that is not a file name"
