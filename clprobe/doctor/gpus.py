"""Findings about GPU hardware, and about what keeps a driver from it."""

import re
from collections.abc import Iterator

from clprobe.common.problems import Problem
from clprobe.devices import physical
from clprobe.doctor import remedies
from clprobe.doctor.facts import Facts
from clprobe.doctor.remedies import command
from clprobe.host import vendors
from clprobe.host.hardware import Gpu
from clprobe.host.machine import ClosedNode

# Each variable with the vendor whose devices it filters or reorders.
_VARIABLES = {
    "CUDA_VISIBLE_DEVICES": "nvidia",
    "ROCR_VISIBLE_DEVICES": "amd",
    "GPU_DEVICE_ORDINAL": "amd",
    "ZE_AFFINITY_MASK": "intel",
    "POCL_DEVICES": "",
    "OCL_ICD_DEFAULT_PLATFORM": "",
}


def hiding_variables(facts: Facts) -> Iterator[Problem]:
    environment = facts.host.environment
    for name, vendor in _VARIABLES.items():
        has_no_effect = vendor and len(facts.gpu_devices(vendor)) == 1 and not facts.unserved(vendor)
        if name in environment and not has_no_effect:
            value = environment[name]
            hides_all = vendor and value.strip() in ("", "-1", "NoDevFiles")
            maker = vendors.named(vendor)
            subject = f"{maker.title} GPU" if maker else "device"
            effect = f"hides every {subject}" if hides_all else f"may hide or renumber {subject}s"
            yield Problem(
                "devices-hidden", "warning", f"{name}={value!r} {effect}", f"unset {name}", vendor=vendor
            )
    if environment.get("NVIDIA_VISIBLE_DEVICES") in ("", "none", "void") and not facts.gpu_devices("nvidia"):
        message = (
            f"NVIDIA_VISIBLE_DEVICES={environment['NVIDIA_VISIBLE_DEVICES']!r} gives this container no GPU"
        )
        yield Problem(
            "devices-hidden", "warning", message, "Start the container with --gpus all.", vendor="nvidia"
        )


def closed_nodes(facts: Facts) -> Iterator[Problem]:
    by_cause: dict[tuple[str, str, bool], list[ClosedNode]] = {}
    for node in facts.host.closed_nodes:
        if facts.unserved(node.vendor) or not facts.gpu_devices(node.vendor):
            by_cause.setdefault((node.vendor, node.group, node.mode_allows), []).append(node)
    for (vendor, group, withheld), nodes in by_cause.items():
        sudo, paths = facts.host.sudo, [node.path for node in nodes]
        if withheld:
            fix = "A container or job scheduler withholds it: ask for the GPU when starting the job."
        elif nodes[0].group_may_open and group != "root" and not group.isdigit():
            fix = f'{sudo}{command("usermod", "-aG", group)} "$(id -un)"  # then log in again'
        elif nodes[0].group_may_open and group.isdigit():
            fix = f"Join the group with the id {group}; for a container, pass --group-add {group}."
        else:
            fix = sudo + command("chmod", "a+rw", *paths)
        evidence = tuple(f"{node.mode} group {node.group} {node.path}" for node in nodes)
        yield Problem(
            "device-node-denied",
            "warning",
            f"this user cannot open {', '.join(paths)}",
            fix,
            evidence,
            vendor,
        )


def nvidia_versions(facts: Facts) -> Iterator[Problem]:
    module = facts.host.nvidia_module
    for driver in (*facts.inventory.drivers, *facts.unregistered):
        match = re.search(r"libnvidia-opencl\.so\.(\d{3,}[\d.]+)$", driver.path)
        # NVIDIA's forward-compatibility packages differ on purpose, and work.
        if module and match and match[1] != module and not driver.devices:
            message = f"NVIDIA's kernel module is version {module}, but its OpenCL library is {match[1]}"
            fix = f"{facts.host.sudo}reboot  # to load the updated module; if it stays, reinstall the driver"
            yield Problem("nvidia-version-mismatch", "error", message, fix, (driver.path,), "nvidia")
            return


def wsl(facts: Facts) -> Iterator[Problem]:
    if facts.host.is_wsl and not facts.gpu_devices():
        message = (
            "this is WSL, where NVIDIA's driver offers CUDA but no OpenCL: creating nvidia.icd would not help"
        )
        fix = "Run the program on Windows itself, or build PoCL with its CUDA backend."
        yield Problem(
            "wsl", "error" if facts.host.wsl_has_nvidia else "warning", message, fix, vendor="nvidia"
        )


def unserved(facts: Facts) -> Iterator[Problem]:
    for maker in vendors.VENDORS:
        if cards := facts.unserved(maker.key):
            message = f"no OpenCL device for the {', '.join(card.title for card in cards)}"
            evidence = tuple(
                f"{card.pci_address}: kernel driver {card.kernel_driver or 'none'}" for card in cards
            )
            fix = _advice(facts, maker, cards)
            if all(card.is_passed_through for card in cards):
                yield Problem(
                    "gpu-unserved", "warning", message, "It is reserved for a virtual machine.", evidence
                )
            elif _is_a_share(facts, maker.key):
                fix = "Nothing, if this container or job was meant to get only some of the GPUs."
                yield Problem("gpu-unserved", "warning", message, fix, evidence, maker.key)
            else:
                yield Problem("gpu-unserved", "error", message, fix, evidence, maker.key)


def _is_a_share(facts: Facts, vendor: str) -> bool:
    """A container or cluster job sees every card on the bus, but is given only some."""
    host, served = facts.host, len(physical.group(facts.gpu_devices(vendor)))
    pattern = r"nvidia\d+" if vendor == "nvidia" else r"renderD\d+"
    given = sum(bool(re.fullmatch(pattern, name)) for name in host.nodes)
    given -= sum(node.mode_allows for node in host.closed_nodes if re.search(pattern, node.path))
    filtered = any(name in host.environment for name, whose in _VARIABLES.items() if whose == vendor)
    bound = all(card.kernel_driver for card in facts.unserved(vendor))
    return served > 0 and bound and (filtered or 0 < given <= served)


def _advice(facts: Facts, maker: vendors.Vendor, cards: list[Gpu]) -> str:
    host, bound = facts.host, cards[0].kernel_driver
    if facts.gpu_devices(maker.key):
        return f"{host.sudo}dmesg | grep -i {cards[0].pci_address}  # its driver serves other cards"
    if not bound or bound == "nouveau":
        return f"Install {maker.title}'s driver, with its kernel module."
    if maker.key == "nvidia" and "nvidiactl" not in host.nodes:
        return "/dev/nvidiactl is missing: start a container with --gpus all, or else run nvidia-modprobe."
    return remedies.install(maker.key, host.family, host.sudo, f"Install {maker.title}'s OpenCL driver.")


def listed_twice(facts: Facts) -> Iterator[Problem]:
    for first, *others in physical.group(facts.gpu_devices()):
        if same := [device for device in others if physical.proven_same(first, device)]:
            message = f"one GPU is listed under {len(same) + 1} platforms, and programs may use it twice"
            evidence = tuple(
                f"{each.title} on {each.platform}, {each.pci_address or each.uuid}" for each in (first, *same)
            )
            yield Problem(
                "gpu-duplicate",
                "warning",
                message,
                "Choose one platform, or unregister the other driver.",
                evidence,
            )
