"""The device files through which drivers reach a GPU."""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from clprobe.host import vendors
from clprobe.host.files import below, system_root, text_of
from clprobe.host.processes import DeviceFile, Rights
from clprobe.host.records import ClosedNode


def of_gpus(root: Path) -> list[Path]:
    patterns = ("kfd", "dri/renderD*", "nvidia*", "mali*")
    paths = [path for pattern in patterns for path in sorted(root.glob(f"dev/{pattern}"))]
    return [path for path in paths if re.fullmatch(r"kfd|mali\d*|renderD\d+|nvidia(\d+|ctl|-uvm)", path.name)]


def closed(root: Path, path: Path) -> ClosedNode | None:
    if sys.platform == "win32" or os.access(path, os.R_OK | os.W_OK) or not os.path.exists(path):
        return None
    vendor, status = vendor_of(root, path.name), path.stat()
    if vendor is None:
        return None
    return ClosedNode(
        f"/{path.relative_to(root)}",
        vendor,
        stat.filemode(status.st_mode),
        group_name(status.st_gid),
        group_may_open=status.st_mode & 0o060 == 0o060,
        mode_allows=mode_allows(status, os.geteuid(), (os.getegid(), *os.getgroups())),
    )


def vendor_of(root: Path, name: str) -> str | None:
    """None for a file that no OpenCL driver uses, as NVIDIA's render nodes."""
    if not name.startswith("renderD"):
        return {"kfd": "amd", "mal": "arm"}.get(name[:3], "nvidia")
    pci_id = text_of(root / "sys/class/drm" / name / "device/vendor")
    vendor = next((maker.key for maker in vendors.VENDORS if f"{maker.pci_id:#06x}" == pci_id), "")
    return None if vendor == "nvidia" else vendor


def mode_allows(status: os.stat_result, user: int, groups: Collection[int]) -> bool:
    bits = 0o600 if status.st_uid == user else 0o060 if status.st_gid in groups else 0o006
    return status.st_mode & bits == bits


def group_name(number: int) -> str:
    return _group(number)[0]


def _group(number: int) -> tuple[str, list[str]]:
    """Its name and its members."""
    if sys.platform != "win32":
        import grp

        with suppress(KeyError):
            return grp.getgrgid(number).gr_name, grp.getgrgid(number).gr_mem
    return str(number), []


def device_files(root: Path, rights: Rights, user: str) -> Iterator[DeviceFile]:
    """As a process with this root folder finds them."""
    top = below(root, system_root().absolute())
    for path in (path for path in of_gpus(top) if vendor_of(system_root(), path.name) is not None):
        with suppress(OSError):
            status = path.stat()
            has_list = sys.platform == "linux" and "system.posix_acl_access" in os.listxattr(path)
            is_allowed = rights.user == 0 or mode_allows(status, rights.user, (rights.group, *rights.groups))
            name, members = _group(status.st_gid)
            can_open = is_allowed or (None if has_list else False)
            yield DeviceFile(f"/{path.relative_to(top)}", name, can_open, user in members)
