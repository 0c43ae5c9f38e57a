"""The distribution and the container: what they are called, and whose package names apply."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path

from clprobe.host.files import below, text_of
from clprobe.host.records import Distribution, System, describe_system

_FAMILIES = {"debian": "debian", "ubuntu": "debian", "fedora": "fedora", "arch": "arch"}
_ENTERPRISE = {"rhel", "centos", "amzn"}  # they call themselves like Fedora, but lack its packages
_CONTAINER_FILES = {
    ".dockerenv": "docker",
    "run/.containerenv": "podman",
    ".singularity.d": "apptainer",
    ".flatpak-info": "flatpak",
}
_CONTAINER_VARIABLES = {"KUBERNETES_SERVICE_HOST": "kubernetes", "container": "container"}


def distribution(root: Path) -> Distribution:
    import distro

    # The standard library's reader takes no other root.
    release = distro.LinuxDistribution(root_dir=str(root))
    names = [release.id(), *release.like().split()]
    families = [] if _ENTERPRISE & set(names) else [_FAMILIES[name] for name in names if name in _FAMILIES]
    if os.environ.get("CONDA_PREFIX"):
        families.append("conda")
    fields = release.os_release_info()
    code_name = (
        fields.get("ubuntu_codename") or fields.get("debian_codename") or fields.get("version_codename", "")
    )
    return Distribution(release.name(pretty=True), families[0] if families else "", code_name)


def marked_containers(root: Path) -> list[str]:
    """The kinds of container that leave a file in their root folder."""
    return [name for path, name in _CONTAINER_FILES.items() if os.path.lexists(root / path)]


def flatpak_id(root: Path) -> str:
    named = re.search(r"^\[Application\]\nname=(\S+)", text_of(root / ".flatpak-info"), re.MULTILINE)
    return (named[1] if named else os.environ.get("FLATPAK_ID", "")).lstrip("-")


def is_confined_snap(root: Path, environment: Mapping[str, str]) -> bool:
    """A classic one, such as VS Code, is no sandbox, and passes SNAP on to its terminal."""
    manifest = (
        text_of(below(root, Path(environment["SNAP"], "meta/snap.yaml"))) if environment.get("SNAP") else ""
    )
    return bool(manifest) and not re.search(r"^confinement:\W*classic", manifest, re.MULTILINE)


def describe(root: Path) -> System:
    containers = marked_containers(root)
    containers += ["snap"] if is_confined_snap(root, os.environ) else []
    containers += [name for variable, name in _CONTAINER_VARIABLES.items() if os.environ.get(variable)]
    return describe_system(
        distribution(root).name or platform.system(), containers[0] if containers else None
    )
