"""Why a DLL does not load. Windows gives one error for the file itself and for any that it needs."""

import os
import sys
from contextlib import suppress

import pefile

_MACHINES = {0x14C: "32-bit x86", 0x8664: "64-bit x86-64", 0xAA64: "64-bit Arm", 0x1C4: "32-bit Arm"}
_IMPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
_PARTS_OF_WINDOWS = ("api-ms-", "ext-ms-")  # names that stand for no file


def foreign_architecture(path: str) -> str:
    """Empty if it is ours, or unknown."""
    ours, theirs = _machine(sys.executable), _machine(path)
    return _MACHINES.get(theirs, f"machine type {theirs:#x}") if theirs and theirs != ours else ""


def _machine(path: str) -> int:
    with suppress(OSError, pefile.PEFormatError), pefile.PE(path, fast_load=True) as file:
        return int(file.FILE_HEADER.Machine)
    return 0


def missing_file(path: str) -> str:
    """The file itself, or a DLL that it needs, also through those beside it. Empty if all are there."""
    its_folder = os.path.dirname(path)
    system = os.environ.get("SYSTEMROOT", "")
    folders = [its_folder, os.path.join(system, "System32"), system, "", *os.get_exec_path()]
    waiting, seen = [path], set()
    while waiting:
        name = waiting.pop()
        if name.lower() in seen or name.lower().startswith(_PARTS_OF_WINDOWS):
            continue
        seen.add(name.lower())
        paths = (os.path.join(folder, name) for folder in folders)
        if not (found := next(filter(os.path.isfile, paths), None)):
            return name
        if name == path or os.path.dirname(found) == its_folder:
            waiting += _imports(found)
    return ""


def _imports(path: str) -> list[str]:
    with suppress(OSError, pefile.PEFormatError), pefile.PE(path, fast_load=True) as file:
        file.parse_data_directories([_IMPORTS], import_dllnames_only=True)
        return [os.fsdecode(entry.dll) for entry in getattr(file, "DIRECTORY_ENTRY_IMPORT", ())]
    return []


def lacks_a_function(library: str, program: str) -> bool:
    with (
        suppress(OSError, pefile.PEFormatError),
        pefile.PE(library) as offering,
        pefile.PE(program) as asking,
    ):
        offered = {
            symbol.name
            for symbol in getattr(getattr(offering, "DIRECTORY_ENTRY_EXPORT", None), "symbols", ())
        }
        name = os.fsencode(os.path.basename(library).lower())
        entries = (
            entry for entry in getattr(asking, "DIRECTORY_ENTRY_IMPORT", ()) if entry.dll.lower() == name
        )
        return any(function.name not in offered for entry in entries for function in entry.imports)
    return False
