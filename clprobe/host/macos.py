"""macOS: Apple's framework is the loader and the only driver."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

from clprobe.host.records import Gpu, Host, Registration

assert sys.platform != "win32"

SHELL = "sh"
LOADER = ""
MAY_MISS_DRIVERS = False


def registrations(variables: Mapping[str, str]) -> list[Registration]:
    return [Registration("", "the system's OpenCL library", kind="loader")]


def showing_only(libraries: Sequence[str], new_folder: Callable[[], str] | None) -> dict[str, str | None]:
    return {}


def gpus() -> list[Gpu]:
    return []


def inspect(unloadable: Iterable[str]) -> Host:
    import platform

    from clprobe.host import records, ulimits

    described = records.describe_system(f"macOS {platform.mac_ver()[0]}".strip())
    return Host(os_name="macos", lists_gpus=False, system=described, tight_ulimits=tuple(ulimits.tight()))


def is_administrator() -> bool:
    return os.geteuid() == 0


def watcher() -> None:
    return None
