"""Examines a program on Windows, with its variables and its loader."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

assert sys.platform == "win32"

from clprobe.common.problems import Problem
from clprobe.devices.selection import Selector
from clprobe.doctor.examination import Report
from clprobe.doctor.facts import SYSTEM_LOADER
from clprobe.doctor.program import examination, rules
from clprobe.doctor.program.examination import Findings, InSession, Subject
from clprobe.doctor.program.records import Loading, Program, ProgramDriver
from clprobe.host import variables
from clprobe.host.operating_system import OS
from clprobe.host.vendors import library_stem
from clprobe.host.windows import dlls, watching
from clprobe.host.windows.watching import Seen, Watched
from clprobe.worker.faults import describe_end

_DLL_NOT_FOUND = 0xC0000135
_FUNCTION_NOT_FOUND = 0xC0000139


def examine(in_session: InSession, selector: Selector, subject: Subject) -> tuple[Report, list[Problem]]:
    watched = (
        watching.look_at(subject.pid)
        if subject.pid
        else watching.run(subject.words, subject.output_to_stderr)
    )
    ours = variables.in_force()
    program = _described(watched, subject.shown, ours)
    # A library that another process names is never loaded with more rights than that process may have.
    is_exact = bool(subject.words) or not (program.is_another_users or OS.is_administrator())
    theirs = ours if program.variables is None else program.variables
    taken = {name: theirs.get(name) for name in (variables.LISTED if is_exact else variables.HARMLESS)}

    with _variables({**taken, "CLPROBE_BUNDLED": "0"}):
        work = partial(
            examination.examine_and_list, selector=selector, program=program, shell=ours, is_exact=is_exact
        )
        findings, problems = in_session(work, Findings(Report()))
    system = findings.report.system_loader
    program = examination.with_loader(program, system.path if system else "")
    shell = None
    if program.differences:
        shell, _ = in_session(partial(examination.listing_through, loader=SYSTEM_LOADER, settings={}), None)
    unseen = (
        [] if is_exact else ["the effect of its loader and its user: only its harmless variables were tried"]
    )
    program = replace(program, platforms=findings.platforms, unseen=(*program.unseen, *unseen))
    comparison = rules.Comparison(
        program=program,
        host=OS.inspect(()),
        problems=tuple(problems),
        system_loader=system,
        shell_platforms=shell,
        retries=findings.retries,
    )
    return replace(findings.report, program=program), rules.diagnose(comparison)


@contextmanager
def _variables(values: Mapping[str, str | None]) -> Iterator[None]:
    before = dict(os.environ)
    for name, value in values.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _loader_of(seen: Seen) -> str | None:
    """A wheel's copy has a hash in its name."""
    loaders = (
        path for path in seen.libraries or () if re.fullmatch(r"opencl(-[0-9a-f]+)?\.dll", library_stem(path))
    )
    return next(loaders, None)


def _described(watched: Watched, command: Sequence[str], ours: Mapping[str, str]) -> Program:
    # Launchers often try OpenCL first, so of those that used it the last counts.
    seen = next(filter(_loader_of, reversed(watched.seen)), watched.seen[0])
    ourselves = watching.look_at_self()
    changed = variables.differences(seen.variables, ours)
    differences = list(changed.values())
    is_another_users = seen.user != ourselves.user
    differences += [f"it runs as {seen.user}"] if seen.user and is_another_users else []
    differences += ["it runs as a service"] if seen.is_service and not ourselves.is_service else []
    unseen = (
        ["its variables, as it belongs to another user or is protected"] if seen.variables is None else []
    )
    unseen.append(
        "the libraries that it loaded"
        if seen.libraries is None
        else "the libraries that it looked for in vain"
    )
    program = Program(
        name=seen.file or "the program",
        pid=seen.pid,
        user=seen.user,
        variables=seen.variables,
        loader=_loader_of(seen),
        drivers=tuple(_drivers(seen, ours)),
        differences=tuple(differences),
        unseen=tuple(unseen),
        command=tuple(command),
        changed=tuple(changed),
        is_another_users=is_another_users,
        is_windows_service=seen.is_service,
        libraries_are_known=seen.libraries is not None,
    )
    return _with_ending(program, watched)


def _drivers(seen: Seen, ours: Mapping[str, str]) -> Iterator[ProgramDriver]:
    loaded = {os.path.normcase(path) for path in seen.libraries or ()}
    for icd in OS.registrations(
        {**(ours if seen.variables is None else seen.variables), "CLPROBE_BUNDLED": "0"}
    ):
        names = {os.path.normcase(os.path.realpath(icd.library))}
        names |= (
            set()
            if os.path.isabs(icd.library)
            else {path for path in loaded if library_stem(path) == icd.library.lower()}
        )
        state: Loading = "unknown" if seen.libraries is None else "loaded" if names & loaded else "not-loaded"
        yield ProgramDriver(icd.source, icd.library, state)


def _with_ending(program: Program, watched: Watched) -> Program:
    status = watched.status
    if watched.was_interrupted:
        return replace(program, ending="interrupted")
    if status is None:
        return program
    if status == _DLL_NOT_FOUND and (missing := dlls.missing_file(program.name)).lower() == "opencl.dll":
        program = replace(program, missing_loaders=(missing,))
    if (
        status == _FUNCTION_NOT_FOUND
        and program.loader
        and dlls.lacks_a_function(program.loader, program.name)
    ):
        program = replace(program, loader_error="it lacks a function that the program needs")
    kind, words = describe_end(status)
    if kind == "crashed":
        return replace(program, ending="crashed", signal=words)
    return replace(program, ending="exited", status=status)
