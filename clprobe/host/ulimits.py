"""The ulimits under which drivers fail through no fault of their own."""

import re
import sys
from collections.abc import Mapping

# By the option of ulimit: the resource, its name in /proc, the value below which it gets in the way,
# and the unit that ulimit shows.
_LIMITS = {
    "-v": ("RLIMIT_AS", "address space", 32 << 30, 1024),  # NVIDIA's driver reserves far more than it uses
    "-d": ("RLIMIT_DATA", "data size", 2 << 30, 1024),
    "-n": ("RLIMIT_NOFILE", "open files", 256, 1),
    "-u": ("RLIMIT_NPROC", "processes", 512, 1),
    "-f": ("RLIMIT_FSIZE", "file size", 64 << 20, 1024),
    "-t": ("RLIMIT_CPU", "cpu time", 600, 1),
}


def tight() -> list[str]:
    """Our own, as the commands that would set them."""
    return as_commands(_only_tight(_ours()))


def on_memory(buffers: int = 0) -> str:
    """Our own in words, or nothing. `buffers` are bytes that must fit beside the driver."""
    limits = {option: limit for option, limit in _ours().items() if option in ("-v", "-d")}
    return " and ".join(f"`{limit}`" for limit in as_commands(_only_tight(limits, buffers)))


def _ours() -> dict[str, int]:
    limits: dict[str, int] = {}
    if sys.platform != "win32":
        import resource

        limits = {option: resource.getrlimit(getattr(resource, row[0]))[0] for option, row in _LIMITS.items()}
    return limits


def tight_in(text: str) -> dict[str, int]:
    """From a process's `limits` in /proc."""
    limits = dict(re.findall(r"^Max (\S+(?: \S+)?) +(\d+) ", text, re.MULTILINE))
    return _only_tight({option: int(limits.get(row[1], -1)) for option, row in _LIMITS.items()})


def _only_tight(limits: Mapping[str, int], more: int = 0) -> dict[str, int]:
    return {option: limit for option, limit in limits.items() if 0 <= limit < _LIMITS[option][2] + more}


def as_commands(limits: Mapping[str, int]) -> list[str]:
    return [f"ulimit {option} {limit // _LIMITS[option][3]}" for option, limit in limits.items()]
