"""Asks glibc's linker why a library did not load, by repeating the load with the program's libraries first.

The linker only lists and links here, as for `ldd -r`: it starts neither the program nor a library.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress

from clprobe.host.processes import Process
from clprobe.host.variables import changed
from clprobe.host.vendors import library_stem
from clprobe.program.ending import Ending
from clprobe.program.reach.records import Reach, Shadowing

_LISTING = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
_ERROR = re.compile(r"version `[^']+' not found.*|undefined symbol: .*")
_OF_A_LOADER = re.compile(
    r"undefined symbol: cl[A-Z]\w+(, version OPENCL_[\d.]+)?|version `OPENCL_[\d.]+' not found"
)
_DEPENDENCY = re.compile(r"^\t(\S+) => (.+) \(0x", re.MULTILINE)
# The statuses with which the linker ends a process: for a version, and for a symbol.
_NO_VERSION, _NO_SYMBOL = 1, 127
_MOST_LOADS = 20
_LISTING_S = 20


def loader_error(process: Process, reach: Reach, ending: Ending, folder: str) -> str:
    """The linker's words where the program, or a library that it could not load, needs a later loader."""
    loader = next((path for name, path in process.found.items() if library_stem(name) == "libOpenCL"), None)
    if not loader or not ending.is_failure:
        return ""
    was_ended_by_linker = process.was_cut_short and ending.status in (_NO_VERSION, _NO_SYMBOL)
    search_path = os.path.dirname(loader) or "."  # a loader with no name of its own would be loaded twice
    drivers = {driver.library for driver in reach.drivers}
    users = [path for name, _, path in _failed_loads(process) if name not in drivers]
    for user in [*[process.name] * was_ended_by_linker, *users][:_MOST_LOADS]:
        if error := _OF_A_LOADER.search(_listing(process, folder, user, loader, search_path)):
            return error[0]
    return ""


def shadowings(process: Process, reach: Reach, ending: Ending, folder: str) -> Iterator[Shadowing]:
    """A missing function does not keep a driver from loading. It ends the process once it is called."""
    was_ended_by_linker = process.was_cut_short and ending.status == _NO_SYMBOL
    for driver in reach.drivers:
        path = process.found.get(driver.library)
        parts = [part for _, asker, part in _failed_loads(process) if asker == path]
        suspects = [path] if path and (driver.state == "failed" or was_ended_by_linker) else []
        for library in [*suspects, *parts][:_MOST_LOADS]:
            yield from (Shadowing(driver, *found) for found in _shadowing(process, folder, library))


def _failed_loads(process: Process) -> list[tuple[str, str, str]]:
    """The name, the file that asked for it, and the path."""
    found = (
        (name, asker, process.found[name]) for name, asker in process.opened or () if name in process.found
    )
    return [(name, asker, path) for name, asker, path in found if path not in (process.libraries or ())]


def _shadowing(process: Process, folder: str, library: str) -> Sequence[tuple[str, str]]:
    """The first of the program's files with which the library has an error that it has not in this shell."""
    alone = _listing(process, folder, library)
    needed = {library_stem(name): os.path.realpath(path) for name, path in _DEPENDENCY.findall(alone)}
    for path in (os.path.join(folder, path) for path in process.found.values()):
        if needed.get(library_stem(path), os.path.realpath(path)) != os.path.realpath(path):
            errors = _ERROR.findall(_listing(process, folder, library, path))
            if new := [error for error in errors if error not in alone]:
                return [(path, " ".join(new[0].split()))]
    return []


def _listing(
    process: Process, folder: str, file: str, first: str | None = None, search_path: str = ""
) -> str:
    searched = os.pathsep.join(filter(None, [search_path, os.environ.get("LD_LIBRARY_PATH")]))
    linker = next(
        (path for path in process.found.values() if library_stem(path).startswith("ld-linux")), None
    )
    # LD_PRELOAD cannot hold a path with a space or a colon, so the linker gets an open file.
    with (
        suppress(OSError, subprocess.TimeoutExpired),
        open(os.path.join(folder, first or file), "rb") as opened,
    ):
        preload = first and (f"/proc/self/fd/{opened.fileno()}" if re.search("[ :]", first) else first)
        listed = subprocess.run(
            [linker or "", os.path.join(folder, file)],
            env=changed(
                os.environ, {**_LISTING, "LD_PRELOAD": preload, "LD_LIBRARY_PATH": searched, "LD_AUDIT": None}
            ),
            cwd=folder,
            pass_fds=[opened.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_LISTING_S,
        )
        return os.fsdecode(listed.stdout)
    return ""
