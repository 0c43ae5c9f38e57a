"""`doctor --report`: Markdown to paste into a bug report, with nothing that names a person or machine."""

import getpass
import os
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from clprobe import __version__
from clprobe.common.problems import Problem
from clprobe.common.text import format_bytes
from clprobe.doctor.examination import Report
from clprobe.render import doctor
from clprobe.render.document import Block, Cell, Line, Table, plain, verdict

_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|(?<=GPU-)[0-9a-f-]{8,}", re.IGNORECASE)
_ANY_HOME = re.compile(r"(?:/home|/Users|[A-Z]:\\Users)[/\\][^/\\\s:]+")


def report(examination: Report, findings: Sequence[Problem]) -> Iterator[Line]:
    variables = examination.system.variables if examination.system else {}
    sections: dict[str, Iterable[Block]] = {
        "System": [Table(doctor.system_rows(examination.system))],
        "Loaders": [Table(doctor.loader_rows(examination))],
        "Drivers": [
            Table(
                [[*doctor.driver_row(driver), ", ".join(driver.versions)] for driver in examination.drivers]
            )
        ],
        "Cards": [
            Line(f"{gpu.title}, kernel module {gpu.kernel_driver or 'none'}") for gpu in examination.gpus
        ],
        "Devices": [Table(list(_devices(examination)))],
        "Variables": [Line(f"{name}={value}") for name, value in variables.items()],
        "Findings": [*doctor.findings(findings), Line(), doctor.closing(findings).piped or Line()],
    }
    yield Line(f"### OpenCL report from clprobe {__version__}")
    for title, blocks in sections.items():
        text = _anonymous("\n".join(line for block in blocks for line in plain(block)).strip("\n")) or "none"
        # Nothing in a fenced block is markup, and only as long a fence can end it.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        lines = ["", f"**{title}**", "", f"{fence}text", *text.split("\n"), fence]
        yield from (Line(line, verbatim=True) for line in lines)


def _devices(examination: Report) -> Iterator[list[Cell]]:
    for result in examination.results:
        device = result.device
        memory = format_bytes(device.memory) if device.memory else "memory unknown"
        yield [
            verdict(result.ok),
            device.title,
            f"{device.type}, {memory}, {device.version}, driver {device.driver_version}",
        ]


def _anonymous(text: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    for folder in filter(None, (home, home and os.path.realpath(home))):
        text = re.sub(rf"{re.escape(folder)}(?![\w-])", "~", text)
    text = _UUID.sub("<uuid>", _ANY_HOME.sub("~", text))
    names = {platform.node(): "<host>", platform.node().partition(".")[0]: "<host>"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "<user>"
    for name, mask in names.items():
        if name not in ("", "root", "localhost"):
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", mask, text)
    return text
