"""Reads and works as another process would, and never with more rights for what that one names."""

import dataclasses
import importlib
import io
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

assert sys.platform != "win32"

from clprobe.host.files import below
from clprobe.host.icd_files import IcdSearch, conda_prefix_of
from clprobe.host.linux import distribution, nodes, processes, units
from clprobe.host.processes import FoundFiles, HelperFailed, Imitation, Process, Rights


def files_of(process: Process, variables: Mapping[str, str], folder: str, loader: str | None) -> FoundFiles:
    root = process.root or Path("/")

    def locate(path: Path) -> Path:
        return below(root, Path(folder, path))

    with _reading_as(process.rights):
        # The loader of a wheel reads the system's folder, in a conda environment too.
        prefix = conda_prefix_of(Path(loader), locate) if loader and "site-packages" not in loader else None
        registrations = IcdSearch(prefix, locate=locate).registrations(variables)
        snap = {"snap"} if distribution.is_confined_snap(root, variables) else set()
    files = nodes.device_files(root, process.rights, process.user or "") if process.rights else ()
    containers = set(distribution.marked_containers(root)) - set(distribution.marked_containers(Path("/")))
    return FoundFiles(
        [icd for icd in registrations if ".so" in icd.library],
        tuple(units.with_denials(process, files)) if process.rights else None,
        min(containers | snap, default="unknown") if process.root else None,
    )


@contextmanager
def _reading_as(rights: Rights | None) -> Iterator[None]:
    """Another user may link an .icd file to one that only root can read."""
    if not rights or not rights.user or os.geteuid():
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(rights.groups)
        os.setegid(rights.group)
        os.seteuid(rights.user)
    except OSError:  # root without that right, as in a user namespace, has no rights over other users' files
        pass
    try:
        yield
    finally:
        with suppress(OSError):
            os.seteuid(0)
            os.setegid(group)
            os.setgroups(groups)


def of(process: Process, was_started_by_us: bool) -> Imitation:
    theirs, ours = process.rights, processes.ourselves().rights
    return between(theirs, ours) if theirs and ours else Imitation(is_exact=False)


def between(theirs: Rights, ours: Rights) -> Imitation:
    their_groups, our_groups = ({rights.group, *rights.groups} for rights in (theirs, ours))
    is_same_user = (theirs.user, their_groups) == (ours.user, our_groups)
    takes_user = not is_same_user and ours.user == 0 and _can_run_clprobe(theirs)
    has_our_groups = takes_user or (theirs.user == ours.user and their_groups >= our_groups)
    loses_capabilities = takes_user and theirs.user != 0
    has_our_capabilities = loses_capabilities or not ours.capabilities & ~theirs.capabilities
    return Imitation(
        has_our_groups and has_our_capabilities and theirs.restraints == ours.restraints, takes_user
    )


def _can_run_clprobe(rights: Rights) -> bool:
    """Its user cannot where clprobe or Python lies in root's home."""
    check = "import os, sys; sys.exit(not all(os.access(path, os.R_OK) for path in sys.argv[1:]))"
    try:
        tried = subprocess.run(
            [sys.executable, "-I", "-S", "-c", check, __file__, *filter(os.path.exists, sys.path[1:])],
            user=rights.user,
            group=rights.group,
            extra_groups=rights.groups,
            env={},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return False
    return tried.returncode == 0


def run_as(process: Process, work: Callable[[], Any]) -> Any:
    """In a helper process, which loads no driver itself. Only records come back."""
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(1)  # a fork would keep the locks that they hold
    reading, writing = os.pipe()
    if not (helper := os.fork()):
        status = 1
        try:
            _become(process)
            with open(writing, "wb") as pipe:
                pickle.dump(work(), pipe)
            status = 0
        finally:
            os._exit(status)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            data = pipe.read()
    except KeyboardInterrupt:
        os.kill(helper, signal.SIGTERM)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(helper, 0)[1])
    if status:
        raise HelperFailed(f"clprobe's helper process ended with status {status}")
    try:
        return _RecordReader(io.BytesIO(data)).load()
    except (EOFError, pickle.UnpicklingError) as error:
        raise HelperFailed(f"clprobe's helper process failed: {error}") from None


def _become(process: Process) -> None:
    os.environ.clear()
    os.environ.update(process.environment or {})
    tempfile.tempdir = None
    if rights := process.rights:
        os.chdir("/")
        os.setgroups(rights.groups)
        os.setgid(rights.group)
        os.setuid(rights.user)
    with suppress(OSError):
        os.chdir(next(iter(process.folders), "."))


class _RecordReader(pickle.Unpickler):
    """The helper has talked to another user's libraries, so it may send nothing that runs code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("clprobe.") and name.isidentifier():
            kind = getattr(importlib.import_module(module), name, None)
            if isinstance(kind, type) and dataclasses.is_dataclass(kind):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is not a record")
