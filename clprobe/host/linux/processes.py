"""What /proc tells of another process. Reading it disturbs nothing."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from clprobe.host import variables
from clprobe.host.files import link_of


@dataclass(frozen=True, kw_only=True)
class Process:
    pid: int
    name: str = ""  # its file, or else its short name
    user: int
    group: int
    groups: tuple[int, ...]
    capabilities: int
    variables: Mapping[str, str] | None = None  # the listed ones that it started with
    mounts: str = ""  # names its view of the files; empty if that cannot be read
    restraints: tuple[str, ...]  # whatever else takes rights from it
    service: str
    is_user_service: bool


class Glimpse(NamedTuple):
    """What changes when a process runs another program. Quick to take, as that may last a millisecond."""

    environment: bytes | None
    called: str  # the first word of its command line
    mounts: str
    file: str


def glimpse(pid: int) -> Glimpse | None:
    """None for a process that has ended, or is between two programs."""
    folder = f"/proc/{pid}"
    environment, mounts, file = (
        _bytes(f"{folder}/environ"),
        link_of(f"{folder}/ns/mnt"),
        link_of(f"{folder}/exe"),
    )
    words = _bytes(f"{folder}/cmdline")  # last, so that all of the above is of a living process
    return Glimpse(environment, os.fsdecode(words.partition(b"\0")[0]), mounts, file) if words else None


def status_of(pid: int) -> dict[str, str]:
    """Empty for a process that is gone."""
    return dict(
        re.findall(
            r"^(Tgid|PPid|NSpid|[UG]id|Groups|CapEff|Seccomp|NoNewPrivs):(.*)", _text(pid, "status"), re.M
        )
    )


def read(pid: int) -> Process | None:
    """None for one that has ended."""
    status, groups = status_of(pid), _text(pid, "cgroup")
    namespaces = (link_of(f"/proc/{pid}/ns/{kind}") for kind in ("user", "net", "pid", "ipc"))
    restraints = (*namespaces, _identity(f"/proc/{pid}/root"), _text(pid, "attr/current"))
    now = glimpse(pid)
    if not status or not now:
        return None
    service = re.search(r"/([^/\n]+\.service)$", groups, re.MULTILINE)
    process = Process(
        pid=pid,
        user=int(status["Uid"].split()[1]),
        group=int(status["Gid"].split()[1]),
        groups=tuple(map(int, status["Groups"].split())),
        capabilities=int(status["CapEff"], 16),
        restraints=(*restraints, status.get("Seccomp", ""), status.get("NoNewPrivs", "")),
        service=service[1] if service else "",
        is_user_service="/user@" in groups,
    )
    return as_glimpsed(process, now)


def as_glimpsed(process: Process, seen: Glimpse) -> Process:
    listed = None
    if seen.environment is not None:
        # Khronos's loader cuts OCL_ICD_FILENAMES up in place, which leaves pieces without a name.
        text = re.sub(r"\0(?=[^\0=]+\0)", ":", os.fsdecode(seen.environment))
        # Of two with one name, the first counts.
        pairs = (entry.partition("=") for entry in reversed(text.split("\0")))
        listed = dict(sorted({name: value for name, _, value in pairs if name in variables.LISTED}.items()))
    # Without its file, only the short name is shown: a title that a process gives itself may hold arguments.
    name = seen.file.removesuffix(" (deleted)") or _text(process.pid, "comm").strip()
    return replace(process, name=name, variables=listed, mounts=seen.mounts)


def _bytes(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return None


def _text(pid: int | str, name: str) -> str:
    return os.fsdecode(_bytes(f"/proc/{pid}/{name}") or b"")


def _identity(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}"


def libraries(pid: int) -> tuple[str, ...] | None:
    """Those that it has loaded now. None if that cannot be read."""
    lines = _text(pid, "maps").splitlines()
    paths = ("/" + line.partition(" /")[2].removesuffix(" (deleted)") for line in lines if ".so" in line)
    return tuple(dict.fromkeys(paths)) if lines else None


def newest_pid() -> int:
    return int(_text(".", "loadavg").rpartition(" ")[2] or 0)


def hold_root(pid: int) -> list[int]:
    """Descriptors that keep its view of the files readable after it has ended. The first is its root."""
    descriptors: list[int] = []
    try:
        for name in ("root", "ns/mnt"):
            descriptors.append(os.open(f"/proc/{pid}/{name}", os.O_RDONLY))
    except OSError:
        release(descriptors)
        return []
    return descriptors


def release(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())
