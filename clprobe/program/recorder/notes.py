"""What the recorder noted of each process: its program, and the libraries that it asked for and got."""

import os
from dataclasses import dataclass, field
from typing import Any

from clprobe.host.vendors import library_stem

_TEXTS_OF_AN_EVENT = 4


@dataclass(frozen=True, kw_only=True)
class ProcessNote:
    pid: int  # as it knows itself
    name: str
    uses_opencl: bool = False
    has_ended: bool = False  # through exit()
    is_fork: bool = False
    has_forked: bool = False  # and the fork has loaded a library or made a call
    libraries: tuple[str, ...] = ()
    has_all_libraries: bool = True
    opened: tuple[tuple[str, str], ...] = ()  # each name given to dlopen, and the file that gave it
    found: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()


def note_of(process: Any) -> ProcessNote:
    """From an entry of layout.PROCESS. libraries.c says what the events mean."""
    log = process.log.ljust(min(process.log_used, 1 << 20), b"\0")[: process.log_used]
    texts = os.fsdecode(log).split("\0")
    events = list(zip(*[iter(texts)] * _TEXTS_OF_AN_EVENT, strict=False))
    dropped = {request for event, _, _, request in events if event == "dropped"}
    loads = [(name, path, opened) for event, name, path, opened in events if event == "loaded"]
    # A name may lead to a file that is loaded already. The linker then tells nothing more.
    stems = {library_stem(text) for name, path, _ in loads for text in (name, path)}
    asked = (name for event, name, _, _ in events if event in ("opened", "needed"))
    return ProcessNote(
        pid=process.pid,
        name=os.fsdecode(process.name).removesuffix(" (deleted)"),
        uses_opencl=bool(process.uses_opencl),
        has_ended=bool(process.has_ended),
        is_fork=bool(process.is_fork),
        has_forked=bool(process.has_forked),
        libraries=tuple(dict.fromkeys(path for _, path, opened in loads if opened not in dropped)),
        has_all_libraries=not process.log_is_full,
        opened=tuple((name, asker) for event, name, asker, _ in events if event == "opened"),
        found={name or path: path for name, path, _ in loads},
        missing=tuple(dict.fromkeys(name for name in asked if library_stem(name) not in stems)),
    )
