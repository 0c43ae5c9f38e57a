"""Reads the trace of glibc's dynamic linker: which libraries a process asked for, and which it got."""

import re
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from clprobe.host.vendors import library_stem

# With LD_DEBUG=files each request has a line, and so has each library that is then loaded or found loaded.
_EVENT = re.compile(
    r"\tfile=(?P<asked>.+?) \[\d+\];  (?:needed|dynamically loaded) by (?P<by>.+) \[\d+\]$"
    r"|\tfile=(?P<mapped>.+?) \[\d+\];  generating link map"
    r"|\topening file=(?P<opened>.+?) \[\d+\];"
)
# pyopencl's loader and numpy look for libraries that they can do without.
_NOT_A_DRIVER = re.compile(r"/numpy[./]")


class LinkerTrace(NamedTuple):
    requests: tuple[tuple[str, str], ...]  # a library's name, and the file that asked for it
    loaded: tuple[str, ...]  # paths
    programs: tuple[str, ...]  # what the process has run, one after the other, each as it was called
    found: tuple[str, ...]  # the names of those that exist, even if the program never came to start
    opencl_error: str  # the linker's words where a loader lacks a function or a version


def history(text: str) -> LinkerTrace:
    events = filter(None, map(_EVENT.search, text.split("\n")))
    requests = tuple((event["asked"], event["by"]) for event in events if event["asked"])
    # A program that lacks a library never gets control, but it has asked.
    started = re.findall(r"\ttransferring control: (.*)|;  needed by ((?!.*\.so[.\d]* \[).*) \[\d+\]", text)
    programs = tuple(name for name, _ in groupby(ran or asked for ran, asked in started))
    loaded = tuple(re.findall(r"\tcalling init: (.*)", text))
    found = tuple(re.findall(r"\tfile=(.+?) \[\d+\];  generating link map", text))
    # A failed dlsym is logged in the same words, but without a version.
    error = re.search(
        r"undefined symbol: cl\w+, version OPENCL_[\d.]+|version `OPENCL_[\d.]+' not found", text
    )
    return LinkerTrace(requests, loaded, programs, found, error[0] if error else "")


def tracing(trace: Path) -> dict[str, str | None]:
    return {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(trace)}


def missing(trace: Path) -> tuple[str, ...] | None:
    """None where the linker wrote nothing, as musl's and Apple's do not."""
    files = list(trace.parent.glob(f"{trace.name}.*"))  # one for each process
    if not files:
        return None
    return in_trace("\n".join(file.read_text(errors="surrogateescape") for file in files))


def in_trace(text: str) -> tuple[str, ...]:
    asked, got, last = [], set(), ""
    for event in filter(None, map(_EVENT.search, text.split("\n"))):
        if event["mapped"]:
            got.add(event["mapped"])
        elif event["opened"]:
            if library_stem(event["opened"]) == library_stem(last):  # loaded before, under another name
                got.add(last)
        elif not _NOT_A_DRIVER.search(event["by"]):
            asked.append(event["asked"])
        last = event["asked"] or ""
    # A driver may try several names or folders for one library.
    stems = {_stem(name) for name in got}
    return tuple(
        name
        for name in dict.fromkeys(asked)
        if name not in got and not ("/" in name and _stem(name) in stems)
    )


def _stem(path: str) -> str:
    return path.rpartition("/")[2]
