"""Works in the surroundings of another process, and never with more rights than it has."""

import dataclasses
import importlib
import io
import os
import pickle
import pwd
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from clprobe.host import variables
from clprobe.host.linux.processes import Process

assert sys.platform != "win32"

Result = TypeVar("Result")

# All that a process of another user gets of our own environment, beside the listed variables.
_PASSED_ON = ("PATH", "LANG", "CLPROBE_SYSROOT", "CLPROBE_BUNDLED")


class Surroundings(NamedTuple):
    variables: Mapping[str, str]  # all the listed ones that are set
    user: Process | None = None  # whose user and groups to take; None keeps ours
    folder: str | None = None
    is_exact: bool = (
        True  # else only its harmless variables were taken, and its own loader must not be loaded
    )


def of(process: Process, ourselves: Process) -> Surroundings | None:
    """None where a fair picture would need libraries that it names, and we have rights that it lacks."""
    if process.variables is None:
        return None
    is_same_user = _credentials(process) == _credentials(ourselves)
    takes_user = not is_same_user and ourselves.user == 0 and _can_run_clprobe(process)
    keeps_capabilities = not takes_user or process.user == 0
    has_no_more_rights = (
        (
            is_same_user
            or takes_user
            or (process.user == ourselves.user and _credentials(process) >= _credentials(ourselves))
        )
        and not (keeps_capabilities and ourselves.capabilities & ~process.capabilities)
        and (process.mounts, process.restraints) == (ourselves.mounts, ourselves.restraints)
    )
    user, ours = process if takes_user else None, ourselves.variables or {}
    if has_no_more_rights:
        return Surroundings(process.variables, user, f"/proc/{process.pid}/cwd")
    if any(process.variables.get(name, ours.get(name)) != ours.get(name) for name in variables.LOADING):
        return None
    harmless = {
        name: value
        for name, value in process.variables.items()
        if name in variables.HARMLESS or value == ours.get(name)
    }
    return Surroundings(harmless, user, is_exact=False)


def _credentials(process: Process) -> set[tuple[str, int]]:
    return {("user", process.user), *(("group", group) for group in (process.group, *process.groups))}


def _can_run_clprobe(process: Process) -> bool:
    """Its user cannot where clprobe or Python lies in root's home."""
    check = "import os, sys; sys.exit(not all(os.access(path, os.R_OK) for path in sys.argv[1:]))"
    try:
        tried = subprocess.run(
            [sys.executable, "-I", "-S", "-c", check, __file__, *filter(os.path.exists, sys.path[1:])],
            user=process.user,
            group=process.group,
            extra_groups=process.groups,
            env={},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return False
    return tried.returncode == 0


def run_in(surroundings: Surroundings, work: Callable[[], Result]) -> Result | None:
    """In a fork, which loads no driver itself. None if that died. Call it while there is only one thread."""
    reading, writing = os.pipe()
    helper = os.fork()
    if not helper:
        try:
            _enter(surroundings)
            with open(writing, "wb") as pipe:
                pickle.dump(work(), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            data = pipe.read()
    except KeyboardInterrupt:
        os.kill(helper, signal.SIGTERM)
        raise
    finally:
        os.waitpid(helper, 0)
    try:
        result: Result = _RecordReader(io.BytesIO(data)).load()
    except (EOFError, pickle.UnpicklingError):
        return None
    return result


def _enter(surroundings: Surroundings) -> None:
    folder, process = surroundings.folder, surroundings.user
    for name in variables.LISTED if not process else list(os.environ):
        if name not in _PASSED_ON:
            os.environ.pop(name, None)
    os.environ.update(surroundings.variables)
    if process:
        os.chdir("/")
        with suppress(KeyError):
            os.environ["HOME"] = pwd.getpwuid(process.user).pw_dir
        os.setgroups(process.groups)
        os.setgid(process.group)
        os.setuid(process.user)
    with suppress(OSError):  # for relative paths in its variables
        os.chdir(folder or ".")


class _RecordReader(pickle.Unpickler):
    """The helper has talked to another user's libraries, so it may send nothing that runs code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("clprobe.") and name.isidentifier():
            kind = getattr(importlib.import_module(module), name, None)
            if isinstance(kind, type) and dataclasses.is_dataclass(kind):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is not a record")
