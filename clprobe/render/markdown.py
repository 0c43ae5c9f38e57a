"""`doctor --report`: Markdown to paste into a bug report, with nothing that names a person or machine."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from clprobe import __version__
from clprobe.common.problems import Problem
from clprobe.common.text import format_bytes
from clprobe.doctor.examination import Report
from clprobe.host import identity
from clprobe.host.files import system_root
from clprobe.host.variables import BUILD_OPTIONS, listed
from clprobe.program.records import Program
from clprobe.program.replay.sources import code_behind_errors
from clprobe.render import doctor, privacy, program
from clprobe.render.document import Block, Cell, Line, Table, plain, verdict
from clprobe.render.problems import problems
from clprobe.render.secret_options import without_secrets


def report(examination: Report, watched: Program | None, findings: Sequence[Problem]) -> Iterator[Line]:
    variables = examination.system.variables if examination.system else {}
    calls = watched.calls if watched else None
    of_program = program.sections(watched, examination) if watched else {}
    has_platforms = bool(watched and watched.tested.platforms)
    sections: dict[str, Iterable[Block]] = {
        "System": [Table(doctor.system_rows(examination.system))],
        "Loaders": [Table(doctor.loader_rows(examination, with_platforms=not has_platforms))],
        "Drivers": list(_drivers(examination)),
        "Cards": [Table(list(map(doctor.card_row, examination.gpus)))],
        "Devices": [Table(list(_devices(examination)))],
        "Variables": [Line(f"{name}={value}") for name, value in variables.items()],
        **{title: [Table(rows)] for title, rows in of_program.items()},
        "Remarks": [Line(remark) for remark in examination.remarks],
        "Findings": [
            *problems(findings, are_spaced=True),
            Line(),
            doctor.closing(findings, program.what_was_checked(watched, findings) if watched else "").line,
        ],
    }
    names = identity.read(system_root())
    environments = [variables, *([watched.reach.variables or {}, listed()] if watched else [])]
    options = [
        value for environment in environments for value in map(environment.get, BUILD_OPTIONS) if value
    ]
    options += dict.fromkeys(build.options for build in calls.builds) if calls else []
    code = "\n".join(code_behind_errors(build) for build in (calls.builds if calls else ()) if build.error)
    if watched and watched.reach.user:
        names = replace(names, users=names.users | {watched.reach.user})
    yield Line(f"### OpenCL report from clprobe {__version__}")
    for title, blocks in sections.items():
        text = "\n".join(line for block in blocks for line in plain(block)).strip("\n") or "none"
        text = privacy.without_names(without_secrets(text, options, code), names, _public(examination))
        # Nothing in a fenced block is markup, and only as long a fence can end it.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        lines = ["", f"**{title}**", "", f"{fence}text", *text.split("\n"), fence]
        yield from (Line(line, verbatim=True) for line in lines)


def _drivers(examination: Report) -> Iterator[Block]:
    yield Table([[*doctor.driver_row(driver), ", ".join(driver.versions)] for driver in examination.drivers])
    for driver in examination.drivers:
        yield from (Line(f"{os.path.basename(driver.library)} printed: {line}") for line in driver.printed)


def _devices(examination: Report) -> Iterator[list[Cell]]:
    for result in examination.results:
        device = result.device
        memory = format_bytes(device.memory) if device.memory else "memory unknown"
        yield [
            verdict(result.ok),
            device.title,
            f"{device.kind}, {memory}, {device.version}, driver {device.driver_version}",
        ]
        if limits := examination.limits.get(device.id):
            sizes = f"buffers of {format_bytes(limits.max_buffer_size)}"
            sizes += f", {format_bytes(limits.local_memory)} of local memory"
            features = f"{'' if limits.has_fp64 else 'no '}fp64, {'' if limits.has_images else 'no '}images"
            yield ["", "", f"work-groups of {limits.max_work_group_size:,}, {sizes}, {features}"]


def _public(examination: Report) -> Iterator[str]:
    """The names of products. Many machines have a default user called after one, such as nvidia or ubuntu."""
    if examination.system:
        yield examination.system.os
    yield from (gpu.kernel_driver for gpu in examination.gpus)
    yield from (platform for driver in examination.drivers for platform in driver.platforms)
    yield from (result.device.name for result in examination.results)
