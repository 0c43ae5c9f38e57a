"""What /proc tells of another process. Reading it disturbs nothing."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

assert sys.platform != "win32"

import pwd

from clprobe.common.problems import InputError
from clprobe.host import ulimits
from clprobe.host.files import link_of
from clprobe.host.linux.nodes import group_name
from clprobe.host.linux.units import unit_of
from clprobe.host.processes import Process, Rights


class ProcessSnapshot(NamedTuple):
    """What changes when a process runs another program. Quick to take, as that may last a millisecond."""

    environment: bytes | None
    mounts: str  # names its view of the files
    file: str
    folder: str
    words: tuple[str, ...]


def snapshot(pid: int) -> ProcessSnapshot | None:
    """None for a process that has ended, or is between two programs."""
    environment = _bytes(f"/proc/{pid}/environ")
    mounts, file, folder = (link_of(f"/proc/{pid}/{name}") for name in ("ns/mnt", "exe", "cwd"))
    words = _text(pid, "cmdline")  # last, so that all of the above is of a living process
    if not words:
        return None
    return ProcessSnapshot(environment, mounts, file, folder, tuple(words.removesuffix("\0").split("\0")))


def status_of(pid: int) -> dict[str, str]:
    """Empty for a process that is gone."""
    wanted = r"^(State|Threads|Tgid|PPid|NSpid|[UG]id|Groups|CapEff|Seccomp|NoNewPrivs):\s*?(\S.*|$)"
    return dict(re.findall(wanted, _text(pid, "status"), re.MULTILINE))


def read(pid: int, taken: ProcessSnapshot) -> Process | None:
    """None for one that has ended since the snapshot was taken."""
    status, groups, limits = status_of(pid), _text(pid, "cgroup"), _text(pid, "limits")
    namespaces = [link_of(f"/proc/{pid}/ns/{kind}") for kind in ("mnt", "user", "net", "pid", "ipc")]
    restraints = (*namespaces, _identity(f"/proc/{pid}/root"), _text(pid, "attr/current"))
    if not status or (taken.mounts and not link_of(f"/proc/{pid}/ns/mnt")):
        return None
    rights = Rights(
        user=int(status["Uid"].split()[1]),
        group=int(status["Gid"].split()[1]),
        groups=tuple(map(int, status["Groups"].split())),
        capabilities=int(status["CapEff"], 16),
        restraints=(*restraints, status.get("Seccomp", ""), status.get("NoNewPrivs", "")),
    )
    environment, parent = parse_environment(taken.environment), int(status["PPid"])
    return Process(
        pid=pid,
        parent=parent,
        # Without its file, only the short name is shown: a title that it gives itself may hold arguments.
        name=taken.file.removesuffix(" (deleted)") or _text(pid, "comm").strip(),
        environment=environment,
        folders=(taken.folder,) if taken.folder else (),
        ulimits=ulimits.tight_in(limits),
        rights=rights,
        service=unit_of(groups, environment or {}, pid, parent),
        is_user_service="/user@" in groups,
    )


def with_names(process: Process) -> Process:
    """Looking names up is slow, so `read` does not."""
    if not (rights := process.rights):
        return process
    groups = tuple(map(group_name, sorted({rights.group, *rights.groups})))
    return replace(process, user=user_name(rights.user), groups=groups)


def ourselves() -> Process:
    """With the variables that clprobe got: Python adds LC_CTYPE to its own."""
    taken = snapshot(os.getpid())
    if not taken or not (process := read(os.getpid(), taken)):
        raise InputError("watching a program needs /proc")
    return with_names(process)


def parse_environment(data: bytes | None) -> dict[str, str] | None:
    """None too where the process has written its title over it."""
    if data is None or (data and b"=" not in data):
        return None
    # Khronos's loader cuts OCL_ICD_FILENAMES up in place, which leaves pieces without a name.
    text = re.sub(r"\0(?=[^\0=]+\0)", ":", os.fsdecode(data))
    pairs = (entry.partition("=") for entry in reversed(text.split("\0")))  # of two alike, the first counts
    return {name: value for name, sign, value in pairs if name and sign}


def user_name(number: int) -> str:
    with suppress(KeyError):
        return pwd.getpwuid(number).pw_name
    return str(number)


def libraries(pid: int) -> tuple[str, ...] | None:
    """Those that it has loaded now. None if that cannot be read."""
    lines = _text(pid, "maps").splitlines()
    paths = ("/" + line.partition(" /")[2].removesuffix(" (deleted)") for line in lines if ".so" in line)
    return tuple(dict.fromkeys(paths)) if lines else None


def newest_pid() -> int:
    return int(_text(".", "loadavg").rpartition(" ")[2] or 0)


def _bytes(path: str) -> bytes | None:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.readall()
    return None


def _text(pid: int | str, name: str) -> str:
    return os.fsdecode(_bytes(f"/proc/{pid}/{name}") or b"")


def _identity(path: str) -> str:
    with suppress(OSError):
        status = os.stat(path)
        return f"{status.st_dev}:{status.st_ino}"
    return ""
