"""Describes a watched program from its traces, its /proc and its files. It loads nothing."""

import grp
import os
import pwd
import re
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

assert sys.platform != "win32"

from clprobe.doctor.program.records import Loading, Node, Program, ProgramDriver
from clprobe.host import icd_files, variables, vendors
from clprobe.host.files import below, files_in, system_root
from clprobe.host.linux import distribution, nodes, processes
from clprobe.host.linux.processes import Process
from clprobe.host.linux.watching import Seen, Watched
from clprobe.host.variables import FILENAMES, VENDORS
from clprobe.host.vendors import library_stem
from clprobe.worker.faults import signal_name

_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_SHELL_ADDS = 128  # to the number of the signal that ended its command


def is_loader(library: str) -> bool:
    """A wheel's copy has a hash in its name."""
    return re.fullmatch(r"libOpenCL(-[0-9a-f]+)?", library_stem(library)) is not None


def main_process(watched: Watched) -> Seen:
    """The one that came furthest with OpenCL; of equals the last, as launchers often try it first."""

    def progress(seen: Seen) -> tuple[bool, bool]:
        return any(map(is_loader, _loaded(seen))), any(is_loader(name) for name, _ in _requests(seen))

    best = max(reversed(watched.seen), key=progress)
    sandboxed = [seen for seen in watched.seen if seen.root]
    return best if any(progress(best)) else sandboxed[-1] if sandboxed else watched.seen[0]


def process_of(watched: Watched, seen: Seen, ourselves: Process) -> Process | None:
    """None if it was seen only before it ran the program, when it was still its launcher."""
    programs = seen.history.programs if seen.history else ()
    # A program may change its title, so what counts is that it is not called as an earlier one.
    if seen.glimpse and (seen.glimpse.called in programs[-1:] or _is_its_own(watched, seen, programs)):
        return processes.as_glimpsed(seen.process or watched.seen[0].process or ourselves, seen.glimpse)
    if seen is watched.seen[0] and len(programs) <= 1:  # then it has what we gave it
        return replace(ourselves, pid=seen.pid, name=programs[0] if programs else "")
    return None


def _is_its_own(watched: Watched, seen: Seen, programs: Sequence[str]) -> bool:
    others = [name for other in watched.seen if other.history for name in other.history.programs]
    return not programs or (seen.glimpse is not None and seen.glimpse.called not in others)


def describe(
    watched: Watched, seen: Seen, process: Process | None, ourselves: Process, command: Sequence[str]
) -> Program:
    loader = next(filter(is_loader, reversed(_loaded(seen))), None)
    root = seen.root_folder
    own_variables = process.variables if process else None
    programs = seen.history.programs if seen.history else command[:1]
    asked, found = [name for name, _ in _requests(seen)], seen.history.found if seen.history else ()
    program = Program(
        name=process.name if process and process.name else programs[-1] if programs else "the program",
        pid=seen.pid,
        variables=own_variables,
        loader=loader,
        missing_loaders=()
        if loader or any(map(is_loader, found))
        else tuple(dict.fromkeys(filter(is_loader, asked))),
        loader_error=seen.history.opencl_error if seen.history else "",
        drivers=tuple(
            _drivers(
                seen,
                loader,
                registrations(root, ourselves.variables or {} if own_variables is None else own_variables),
            )
        ),
        command=tuple(command),
        libraries_are_known=bool(seen.history or seen.libraries),
    )
    program = _with_ending(program, watched, is_launched=seen is not watched.seen[0])
    if process:
        program = _with_process(program, process, ourselves, root)
    return replace(program, unseen=tuple(_unseen(program, process, seen)))


def _loaded(seen: Seen) -> tuple[str, ...]:
    return seen.history.loaded if seen.history else seen.libraries or ()


def _requests(seen: Seen) -> tuple[tuple[str, str], ...]:
    return seen.history.requests if seen.history else ()


def _with_ending(program: Program, watched: Watched, is_launched: bool) -> Program:
    status = watched.status
    if status is None:
        return program
    if watched.was_interrupted:
        return replace(program, ending="interrupted")
    number = status - _SHELL_ADDS if is_launched and status - _SHELL_ADDS in _CRASHES else -status
    if number <= 0:
        return replace(program, ending="exited", status=status)
    return replace(program, ending="crashed" if number in _CRASHES else "killed", signal=signal_name(number))


def registrations(root: Path, environment: Mapping[str, str]) -> list[tuple[str, str]]:
    """The source and library of each driver that a loader finds below this root."""
    setting, chosen = icd_files.vendors_setting(environment), environment.get(VENDORS, "")
    place = below(root, setting.absolute())
    files = [setting / path.name for path in files_in(place)] if os.path.isdir(place) else [setting]
    found = [
        (str(path), icd_files.read_icd(below(root, path.absolute())).library)
        for path in files
        if path.suffix == ".icd"
    ]
    found += [(VENDORS, chosen)] if not found and not os.path.isdir(place) else []
    found += [(FILENAMES, name) for name in environment.get(FILENAMES, "").split(":")]
    # Another user may link an .icd file to one that only we can read.
    return [(source, library) for source, library in found if ".so" in library]


def _drivers(
    seen: Seen, loader: str | None, registered: Sequence[tuple[str, str]]
) -> Iterator[ProgramDriver]:
    asked = [
        name
        for name, by in _requests(seen)
        if by == loader and not re.match(r"lib(c|dl|pthread)\.so|ld-", name)
    ]
    # Its loader may read another folder, as conda's and Flatpak's do.
    others = asked if seen.history else [path for path in _loaded(seen) if vendors.known_library(path)]
    for source, library in registered:
        yield ProgramDriver(source, library, _state(seen, library))
    known = {library_stem(library) for _, library in registered}
    for library in dict.fromkeys(others):
        if library_stem(library) not in known:
            yield ProgramDriver("", library, _state(seen, library))


def _state(seen: Seen, library: str) -> Loading:
    is_asked = any(name == library for name, _ in _requests(seen))
    stems = {library_stem(library), library_stem(os.path.realpath(library))}
    is_there = any(library_stem(path) in stems for path in _loaded(seen))
    if seen.history:
        return "not-loaded" if not is_asked else "loaded" if is_there else "failed"
    return "unknown" if seen.libraries is None else "loaded" if is_there else "not-loaded"


def _with_process(program: Program, process: Process, ourselves: Process, root: Path) -> Program:
    user = user_name(process.user)
    theirs, ours = process.variables, ourselves.variables or {}
    changed = variables.differences(theirs, ours)
    differences = list(changed.values())
    groups, our_groups = ({each.group, *each.groups} for each in (process, ourselves))
    if process.user != ourselves.user:
        differences.append(f"it runs as {user}")
    elif our_groups - groups:
        differences.append(
            f"it lacks the groups {', '.join(map(nodes.group_name, sorted(our_groups - groups)))}"
        )
    sandbox = None
    if process.mounts not in ("", ourselves.mounts):
        marks = [
            kind
            for kind in distribution.marked_containers(root)
            if kind not in distribution.marked_containers(Path("/"))
        ]
        sandbox = marks[0] if marks else "unknown"
        differences.append("it has a view of the files of its own")
    return replace(
        program,
        user=user,
        groups=tuple(map(nodes.group_name, sorted(groups))),
        sandbox=sandbox,
        service=process.service if process.service not in ("", ourselves.service) else None,
        nodes=tuple(gpu_nodes(root, process)),
        differences=tuple(differences),
        changed=tuple(changed),
        is_user_service=process.is_user_service,
        is_another_users=process.user != ourselves.user,
    )


def gpu_nodes(root: Path, process: Process) -> Iterator[Node]:
    top = below(root, system_root().absolute())
    for path in nodes.of_gpus(top):
        try:
            status, has_list = path.stat(), "system.posix_acl_access" in os.listxattr(path)
        except OSError:
            continue
        if nodes.vendor_of(system_root(), path.name) is not None:
            is_allowed = process.user == 0 or nodes.mode_allows(
                status, process.user, (process.group, *process.groups)
            )
            yield Node(
                f"/{path.relative_to(top)}",
                nodes.group_name(status.st_gid),
                can_open=is_allowed or (None if has_list else False),
                user_is_member=_is_member(process.user, status.st_gid),
            )


def _is_member(user: int, group: int) -> bool:
    try:
        return user_name(user) in grp.getgrgid(group).gr_mem
    except KeyError:
        return False


def user_name(number: int) -> str:
    try:
        return pwd.getpwuid(number).pw_name
    except KeyError:
        return str(number)


def _unseen(program: Program, process: Process | None, seen: Seen) -> Iterator[str]:
    if not process:
        yield "its variables, user and files, as it ended too quickly"
    elif process.variables is None:
        yield "its variables and files, as it belongs to another user or is protected"
    if not program.libraries_are_known:
        yield "the libraries that it loaded"
    elif not seen.history:
        yield "the libraries that it looked for in vain, or has unloaded again"
