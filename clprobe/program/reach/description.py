"""Describes the user's program from what was seen of its processes. It loads nothing."""

import os
from collections.abc import Iterator, Mapping, Sequence

from clprobe.common.text import counted
from clprobe.host import ulimits, variables, vendors
from clprobe.host.processes import FoundFiles, Process, Watched
from clprobe.host.records import Registration
from clprobe.host.vendors import is_loader, library_stem
from clprobe.program.reach.records import Loading, ProgramDriver, Reach


def main_process(watched: Watched) -> Process:
    """The one that came furthest with OpenCL; of equals the last, as launchers often try it first."""

    def progress(process: Process) -> tuple[bool, ...]:
        uses_opencl = _uses_opencl(process)
        has_asked = bool(process.loader_error) or any(map(is_loader, (*process.missing, *process.found)))
        return (
            uses_opencl,
            uses_opencl and (process.was_cut_short or bool(process.status)),
            has_asked and not uses_opencl,
            bool(process.root),
        )

    first, best = watched.processes[0], max(reversed(watched.processes), key=progress)
    if any(progress(best)):
        return best
    return next((process for process in watched.processes if process.is_running), first)


def _uses_opencl(process: Process) -> bool:
    return any(is_loader(path) or vendors.known_library(path) for path in process.libraries or ())


def working_folder(process: Process) -> str:
    """The one that its relative paths meant. It may have left it since, but a shell has noted it in PWD."""
    environment = process.environment or {}
    named = (entry for name in variables.LOADING for entry in environment.get(name, "").split(os.pathsep))
    relative = [path for path in (*named, *(process.libraries or ())) if path and not os.path.isabs(path)]
    folders = [*process.folders, *filter(os.path.isabs, [environment.get("PWD", "")])]

    used = {os.path.dirname(path) for path in process.libraries or ()}

    def fit(folder: str) -> tuple[int, int]:
        paths = [os.path.realpath(os.path.join(folder, path)) for path in relative]
        return len(used.intersection(paths)), sum(map(os.path.exists, paths))

    return max(folders, key=fit, default=os.path.abspath(os.sep))


def loader_of(process: Process, folder: str) -> str | None:
    loader = next(filter(is_loader, reversed(process.libraries or ())), None)
    return loader and os.path.join(folder, loader)


def describe(
    watched: Watched, process: Process, files: FoundFiles, ourselves: Process, command: Sequence[str]
) -> Reach:
    loader = loader_of(process, working_folder(process))
    theirs, ours = process.environment, ourselves.environment or {}
    changed = [] if theirs is None else variables.differing(theirs, ours)
    return Reach(
        name=process.name or next(iter(command), "the program"),
        pid=process.pid,
        user=process.user,
        groups=process.groups,
        variables=None if theirs is None else variables.listed(theirs),
        sandbox=files.container,
        service=process.service if process.service not in ("", ourselves.service) else None,
        loader=loader,
        missing_loaders=() if loader or process.loader_error else tuple(filter(is_loader, process.missing)),
        drivers=tuple(_drivers(process, files.registrations)),
        nodes=files.device_files,
        differences=(
            *_variable_differences(changed, theirs or {}, ours),
            *_other_differences(process, ourselves),
        ),
        unseen=tuple(_unseen(process)),
        changed=tuple(changed),
        flatpak_id=(theirs or {}).get("FLATPAK_ID", "").lstrip("-"),
        ulimits=tuple(ulimits.as_commands(process.ulimits)),
        other_environments=tuple(dict.fromkeys(_other_environments(watched, theirs))),
        is_user_service=process.is_user_service,
        is_windows_service=process.is_windows_service,
        is_another_users=process.user != ourselves.user and (process.is_running or process.user is not None),
        libraries=process.libraries,
        may_be_missed=bool(command)
        and any(other.is_running or not other.has_all_libraries for other in watched.processes),
    )


def _other_environments(watched: Watched, examined: Mapping[str, str] | None) -> Iterator[str]:
    for other in filter(_uses_opencl, watched.processes):
        if examined is not None and other.environment is not None:
            names = variables.differing(variables.listed(other.environment), variables.listed(examined))
            yield from [f"{other.name} also used OpenCL, with another {' and '.join(names)}"] if names else []


def _variable_differences(
    names: Sequence[str], theirs: Mapping[str, str], ours: Mapping[str, str]
) -> Iterator[str]:
    def shown(environment: Mapping[str, str], name: str) -> str:
        return repr(environment[name]) if name in environment else "not set"

    shown_names = [name for name in names if name in variables.SHOWN]
    yield from (f"{name} is {shown(theirs, name)}; here it is {shown(ours, name)}" for name in shown_names)
    if others := len(names) - len(shown_names):
        yield counted(others, "other variable")


def _other_differences(process: Process, ourselves: Process) -> Iterator[str]:
    if process.user and process.user != ourselves.user:
        yield f"it runs as {process.user}"
    elif lacking := [group for group in ourselves.groups if process.user and group not in process.groups]:
        yield f"it lacks the groups {', '.join(lacking)}"
    if process.is_windows_service and not ourselves.is_windows_service:
        yield "it runs as a service"
    if process.root:
        yield "it runs in a sandbox and sees different files"
    if process.folders and (folder := working_folder(process)) not in ourselves.folders:
        yield f"it runs in the folder {folder}"
    for limit in ulimits.as_commands(dict(process.ulimits.items() - ourselves.ulimits.items())):
        yield f"it runs under `{limit}`"


def _unseen(process: Process) -> Iterator[str]:
    if process.environment is None and not process.is_running and not process.user:
        yield "its variables, user and files, as it ended too quickly"
    elif process.environment is None:
        yield "its variables and files, as it belongs to another user or is protected"
    if process.libraries is None:
        yield "the libraries that it loaded"
    elif process.opened is None:
        yield "the libraries that it could not find, or has unloaded again"


def _drivers(process: Process, registered: Sequence[Registration]) -> Iterator[ProgramDriver]:
    yield from (ProgramDriver(icd.source, icd.library, _state(process, icd.library)) for icd in registered)
    # Its loader may read another folder, as Flatpak's does.
    others = [name for name, opener in process.opened or () if is_loader(opener)]
    if process.opened is None:
        others = list(filter(vendors.known_library, process.libraries or ()))
    layers = (process.environment or {}).get("OPENCL_LAYERS", "").split(os.pathsep)
    known = {library_stem(name) for name in (*layers, *(icd.library for icd in registered))}
    for library in dict.fromkeys(others):
        if library_stem(library) not in known:
            yield ProgramDriver("", library, _state(process, library))


def _state(process: Process, library: str) -> Loading:
    if any(_is_same_file(library, path, process) for path in process.libraries or ()):
        return "loaded"
    if process.opened is not None:
        return "failed" if any(name == library for name, _ in process.opened) else "not-loaded"
    return "not-loaded" if process.has_all_libraries else "unknown"


def _is_same_file(named: str, loaded: str, process: Process) -> bool:
    if os.path.isabs(named) and not process.root:
        return len({os.path.normcase(os.path.realpath(path)) for path in (named, loaded)}) == 1
    return library_stem(loaded) in (library_stem(named), library_stem(os.path.realpath(named)))
