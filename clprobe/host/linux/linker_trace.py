"""Reads the trace of glibc's dynamic linker: which libraries a process asked for, and which it got."""

import re
from pathlib import Path

from clprobe.host.vendors import library_stem

OUTPUT = "LD_DEBUG_OUTPUT"
# With LD_DEBUG=files each request has a line, and so has each library that is then loaded or found loaded.
_EVENT = re.compile(
    r"\tfile=(?P<asked>.+?) \[\d+\];  (?:needed|(?P<by_dlopen>dynamically loaded)) by (?P<by>.+) \[\d+\]$"
    r"|\tfile=(?P<mapped>.+?) \[\d+\];  generating link map"
    r"|\topening file=(?P<opened>.+?) \[\d+\];"
    r"|\tcalling init: (?P<loaded>.*)"
    r"|\ttransferring control: (?P<started>.*)"
    r"|\t(?P<ending>calling fini:) +\["
    # A failed dlsym is logged in the same words, but without a version.
    r"|(?P<error>undefined symbol: cl\w+, version OPENCL_[\d.]+|version `OPENCL_[\d.]+' not found)"
    r"|\t(?P<broken>[^\t]+): error: (?:version|symbol) lookup error: "
    r"(?P<why>(?!.*OPENCL_).*(?:not found|, version [^ ]+).*?)(?: \(\w+\))?$",
    re.MULTILINE,
)
# pyopencl's loader and numpy look for libraries that they can do without.
_NOT_A_DRIVER = re.compile(r"/numpy[./]")


class LinkerTrace:
    """Of one process. The dictionaries are ordered sets, so a trace of any length takes little memory."""

    def __init__(self, text: str = "") -> None:
        self.programs: list[str] = []  # that it has run one after the other, each as it was called
        self.opened: dict[tuple[str, str], None] = {}  # a name given to dlopen, and the file that gave it
        self.loaded: dict[str, None] = {}  # paths
        self.opencl_error = ""  # the linker's words where a loader lacks a function or a version
        self.has_ended = False  # through exit(), so no program without a trace came after the last one
        self.asked: dict[str, str] = {}  # each name, and the dlopen that it was for
        self._errors: dict[str, tuple[str, str]] = {}
        self._found: set[str] = set()
        self._last_asked = self._last_opened = ""
        self.add(text)

    def add(self, lines: str) -> None:
        for event in _EVENT.finditer(lines):
            if event["asked"]:
                self._add_request(event["asked"], event["by"], bool(event["by_dlopen"]))
            elif event["mapped"]:
                self._found.add(event["mapped"])
            elif event["opened"] and library_stem(event["opened"]) == library_stem(self._last_asked):
                self._found.add(self._last_asked)  # it was loaded before, under another name
            elif event["loaded"]:
                self.loaded[event["loaded"]] = None
            elif event["started"]:
                self._add_program(event["started"])
            elif event["broken"]:
                self._errors.setdefault(self._last_opened, (event["broken"], event["why"]))
            self.has_ended |= bool(event["ending"])
            self.opencl_error = self.opencl_error or event["error"] or ""

    def _add_request(self, name: str, asker: str, is_dlopen: bool) -> None:
        self._last_asked, self._last_opened = name, name if is_dlopen else self._last_opened
        if not _NOT_A_DRIVER.search(asker):
            self.asked[name] = self._last_opened
        if is_dlopen:
            self.opened[name, asker] = None
        elif not re.search(r"\.so[.\d]*$", asker):
            self._add_program(asker)  # one that lacks a library never gets control, but it has asked

    def _add_program(self, name: str) -> None:
        if self.programs[-1:] != [name]:
            self.programs.append(name)
            self.has_ended = False

    @property
    def load_errors(self) -> dict[str, tuple[str, str]]:
        lacking = {
            self.asked[name]: (name, "it was not found") for name in self.missing if self.asked[name] != name
        }
        return lacking | self._errors

    @property
    def missing(self) -> tuple[str, ...]:
        # A driver may try several folders for one library.
        files = {Path(name).name for name in self._found}
        lacking = (name for name in self.asked if name not in self._found)
        return tuple(name for name in lacking if "/" not in name or Path(name).name not in files)


def tracing(trace: Path) -> dict[str, str]:
    return {"LD_DEBUG": "files", OUTPUT: str(trace)}


def missing(trace: Path) -> dict[str, str] | None:
    """Each with the dlopen that it was for. None where the linker wrote nothing, as musl's does not."""
    texts = [file.read_text(errors="surrogateescape") for file in trace.parent.glob(f"{trace.name}.*")]
    whole = LinkerTrace("\n".join(texts))
    return {name: whole.asked[name] for name in whole.missing} if texts else None
