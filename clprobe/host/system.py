"""The operating system: what it is called, and whose package names apply."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

_FAMILIES = {"debian": "debian", "ubuntu": "debian", "fedora": "fedora", "arch": "arch"}
_ENTERPRISE = {"rhel", "centos", "amzn"}  # they call themselves like Fedora, but lack its packages


class Distribution(NamedTuple):
    name: str
    family: str  # debian, fedora, arch, conda or nothing


def distribution(root: Path) -> Distribution:
    import distro

    # The standard library's reader takes no other root.
    release = distro.LinuxDistribution(root_dir=str(root))
    names = [release.id(), *release.like().split()]
    families = [] if _ENTERPRISE & set(names) else [_FAMILIES[name] for name in names if name in _FAMILIES]
    if os.environ.get("CONDA_PREFIX"):
        families.append("conda")
    return Distribution(release.name(pretty=True), families[0] if families else "")


def sudo() -> str:
    return "" if sys.platform == "win32" or os.geteuid() == 0 else "sudo "
