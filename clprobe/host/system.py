"""The operating system: what it is called, and whose package names apply."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from clprobe.host import variables

_FAMILIES = {"debian": "debian", "ubuntu": "debian", "fedora": "fedora", "arch": "arch"}
_ENTERPRISE = {"rhel", "centos", "amzn"}  # they call themselves like Fedora, but lack its packages
_CONTAINER_FILES = {
    ".dockerenv": "docker",
    "run/.containerenv": "podman",
    ".singularity.d": "apptainer",
    ".flatpak-info": "flatpak",
}
_CONTAINER_VARIABLES = {"KUBERNETES_SERVICE_HOST": "kubernetes", "SNAP": "snap", "container": "container"}


@dataclass(frozen=True)
class System:
    os: str
    kernel: str
    architecture: str
    container: str | None
    python: str
    variables: Mapping[str, str]


class Distribution(NamedTuple):
    name: str
    family: str  # debian, fedora, arch, conda or nothing
    release: str = ""  # the code name of the Debian or Ubuntu that it is built on


def distribution(root: Path) -> Distribution:
    import distro

    # The standard library's reader takes no other root.
    release = distro.LinuxDistribution(root_dir=str(root))
    names = [release.id(), *release.like().split()]
    families = [] if _ENTERPRISE & set(names) else [_FAMILIES[name] for name in names if name in _FAMILIES]
    if os.environ.get("CONDA_PREFIX"):
        families.append("conda")
    told = release.os_release_info()
    code_name = told.get("ubuntu_codename") or told.get("debian_codename") or told.get("version_codename", "")
    return Distribution(release.name(pretty=True), families[0] if families else "", code_name)


def marked_containers(root: Path) -> list[str]:
    """The kinds of container that leave a file in their root folder."""
    return [name for path, name in _CONTAINER_FILES.items() if os.path.lexists(root / path)]


def describe(root: Path) -> System:
    containers = marked_containers(root)
    containers += [name for variable, name in _CONTAINER_VARIABLES.items() if os.environ.get(variable)]
    return named(distribution(root).name or platform.system(), containers[0] if containers else None)


def named(name: str, container: str | None = None) -> System:
    return System(
        os=name,
        kernel=f"{platform.system()} {platform.release()}",
        architecture=platform.machine(),
        container=container,
        python=platform.python_version(),
        variables=variables.in_force(),
    )
