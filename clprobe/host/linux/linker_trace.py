"""Reads the trace of glibc's dynamic linker, to find the libraries that a driver asked for and did not get.

It is only for our own children: the linker writes to a descriptor that a program may reuse.
"""

import re
from pathlib import Path

from clprobe.host.vendors import library_stem

# With LD_DEBUG=files each request has a line, and so has each library that is then loaded or found loaded.
_EVENT = re.compile(
    r"\tfile=(?P<asked>.+?) \[\d+\];  (?:needed|(?P<by_dlopen>dynamically loaded)) by (?P<by>.+) \[\d+\]$"
    r"|\tfile=(?P<mapped>.+?) \[\d+\];  generating link map"
    r"|\topening file=(?P<opened>.+?) \[\d+\];",
    re.MULTILINE,
)
_NOT_A_DRIVER = re.compile(r"/numpy[./]")  # it looks for libraries that it can do without


def missing(trace: Path) -> dict[str, str] | None:
    """None where the linker wrote nothing, as musl's does not."""
    texts = [file.read_text(errors="surrogateescape") for file in trace.parent.glob(f"{trace.name}.*")]
    return missing_in("\n".join(texts)) if texts else None


def missing_in(text: str) -> dict[str, str]:
    """Each with the dlopen that it was for."""
    asked: dict[str, str] = {}
    found, last_asked, last_opened = set(), "", ""
    for event in _EVENT.finditer(text):
        if event["asked"]:
            last_asked, last_opened = event["asked"], event["asked"] if event["by_dlopen"] else last_opened
            if not _NOT_A_DRIVER.search(event["by"]):
                asked[last_asked] = last_opened
        elif event["mapped"]:
            found.add(event["mapped"])
        elif library_stem(event["opened"]) == library_stem(last_asked):
            found.add(last_asked)  # it was loaded before, under another name
    files = {Path(name).name for name in found}  # a driver may try several folders for one library
    return {
        name: opened
        for name, opened in asked.items()
        if name not in found and ("/" not in name or Path(name).name not in files)
    }
