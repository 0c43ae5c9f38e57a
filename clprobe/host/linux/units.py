"""The systemd unit of a process, and the device files that it denies."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from clprobe.host.processes import DeviceFile, Process

# Desktops and systemd-run make up a new name for each start, so an edit would be lost.
_TRANSIENT = ("app-", "run-", "dbus-")
# How /proc/devices calls the files, by the start of their path.
_GROUPS = {
    "/dev/dri": ["drm"],
    "/dev/kfd": ["kfd"],
    "/dev/mali": ["misc"],
    "/dev/nvidia-uvm": ["nvidia-uvm"],
    "/dev/nvidia": ["nvidia", "nvidiactl", "nvidia-frontend"],
}


def unit_of(cgroups: str, environment: Mapping[str, str], pid: int, parent: int) -> str:
    """Only one that has started this process or its parent. A job of cron's is in cron's unit."""
    unit = re.search(r"/([^/\n]+\.service)$", cgroups, re.MULTILINE)
    # Before version 248, systemd did not say which process it had started.
    started = environment.get("SYSTEMD_EXEC_PID", str(pid) if parent == 1 else "")
    is_its_own = "INVOCATION_ID" in environment and started in (str(pid), str(parent))
    return unit[1] if unit and is_its_own and not unit[1].startswith(_TRANSIENT) else ""


def with_denials(process: Process, files: Iterable[DeviceFile]) -> Iterator[DeviceFile]:
    settings = ""
    if process.service and not process.is_user_service:  # a user's systemd cannot deny devices
        command = ["systemctl", "show", "--property=DevicePolicy,DeviceAllow", "--", process.service]
        with suppress(OSError, subprocess.TimeoutExpired):
            settings = subprocess.run(command, capture_output=True, errors="replace", timeout=5).stdout
    for file in files:
        yield file if allows(settings, file.path) else replace(file, can_open=False, is_denied_by_unit=True)


def allows(settings: str, path: str) -> bool:
    """`settings` are as `systemctl show` prints them."""
    entries = re.findall(r"^DeviceAllow=(\S+) ?(\w*)", settings, re.MULTILINE)
    if not entries and not re.search(r"^DevicePolicy=(closed|strict)", settings, re.MULTILINE):
        return True
    groups = next((groups for start, groups in _GROUPS.items() if path.startswith(start)), [])
    opened = [name for name, access in entries if {*"rw"} <= {*(access or "rw")}]
    return any(
        os.path.realpath(name) == path
        if name.startswith("/")
        else any(fnmatchcase(f"char-{group}", name) for group in groups)
        for name in opened
    )
