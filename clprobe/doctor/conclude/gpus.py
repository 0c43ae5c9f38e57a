"""Findings about GPU hardware, and about what keeps a driver from it."""

import re
from collections.abc import Iterator

from clprobe.common.fixes import (
    NO_FIX,
    Fix,
    run,
)
from clprobe.common.problems import Problem
from clprobe.devices import physical
from clprobe.doctor import remedies
from clprobe.doctor.conclude import places
from clprobe.doctor.facts import Facts, mesa_drivers_of
from clprobe.host import variables, vendors
from clprobe.host.hardware import Gpu

_INTELS_OWN = (
    "Install Intel's compute runtime from Intel's own releases, as your distribution has no known package."
)


def nvidia_versions(facts: Facts) -> Iterator[Problem]:
    module = facts.host.nvidia_module
    for driver in (*facts.inventory.drivers, *facts.unregistered):
        match = re.search(r"libnvidia-opencl\.so\.(\d{3,}[\d.]+)$", driver.path)
        # NVIDIA's forward-compatibility packages differ on purpose, and work.
        if module and match and match[1] != module and not driver.devices:
            message = f"NVIDIA's kernel module is version {module}, but its OpenCL library is {match[1]}"
            fix = run(
                "reboot", as_root=True, remark="to load the updated module; if it stays, reinstall the driver"
            )
            yield Problem("nvidia-version-mismatch", "error", message, fix, (driver.path,), vendor="nvidia")
            return


def wsl(facts: Facts) -> Iterator[Problem]:
    host = facts.host
    if not host.is_wsl or facts.gpu_devices():
        return
    if "intel" in host.wsl_vendors:
        message = "this is WSL, where Intel's GPU needs Intel's Linux runtime beside its Windows driver"
        fix = remedies.install("intel", host, _INTELS_OWN)
        if facts.loaded_drivers("intel"):
            fix = Fix("The runtime is installed. Update it and the Windows driver, and restart WSL.")
        yield Problem("wsl", "error", message, fix, vendor="intel")
    elif "nvidia" in host.wsl_vendors:
        message = (
            "this is WSL, where NVIDIA's driver offers CUDA but no OpenCL: creating nvidia.icd would not help"
        )
        fix = Fix("Run the program on Windows itself, or build PoCL with its CUDA backend.")
        yield Problem("wsl", "error", message, fix, vendor="nvidia")
    else:
        fix = Fix(
            "For an Intel GPU, install Intel's runtime here. For another, run the program on Windows itself."
        )
        yield Problem("wsl", "warning", "this is WSL, and no GPU has an OpenCL device", fix)


def unserved(facts: Facts) -> Iterator[Problem]:
    for maker in vendors.VENDORS:
        if not (cards := facts.unserved(maker.key)):
            continue
        has_failed = any(failure.device in facts.gpu_devices(maker.key) for failure in facts.failures)
        lacking = "working OpenCL device" if has_failed else "OpenCL device"
        message = f"no {lacking} for the {', '.join(card.title for card in cards)}"
        evidence = tuple(
            f"{card.pci_address}: kernel driver {card.kernel_driver or 'none'}"
            for card in cards
            if card.pci_address
        )
        if all(card.is_passed_through for card in cards):
            yield Problem(
                "gpu-unserved", "warning", message, Fix("It is reserved for a virtual machine."), evidence
            )
        elif _is_a_share(facts, maker.key) and not has_failed:
            fix = Fix("Ignore this if the container or job should get only some of the GPUs.")
            yield Problem(
                "gpu-unserved", "warning", message, fix, evidence, vendor=maker.key, is_symptom=True
            )
        else:
            fix = _advice(facts, maker, cards)
            yield Problem("gpu-unserved", "error", message, fix, evidence, vendor=maker.key, is_symptom=True)


def _is_a_share(facts: Facts, vendor: str) -> bool:
    """A container or cluster job sees every card on the bus, but is given only some."""
    host, served = facts.host, len(physical.group(facts.gpu_devices(vendor)))
    pattern = r"nvidia\d+" if vendor == "nvidia" else r"renderD\d+"
    given = sum(bool(re.fullmatch(pattern, name)) for name in host.nodes)
    given -= sum(node.mode_allows for node in host.closed_nodes if re.search(pattern, node.path))
    filtered = any(host.environment.get(name) for name, whose in variables.HIDING.items() if whose == vendor)
    bound = all(card.kernel_driver for card in facts.unserved(vendor))
    return served > 0 and bound and (filtered or 0 < given <= served)


def kernel_side(facts: Facts, vendor: str) -> Fix:
    """The fix where the kernel does not offer the vendor's cards here; else nothing."""
    cards = facts.unserved(vendor)
    if not cards or facts.gpu_devices(vendor):
        return NO_FIX
    module = cards[0].kernel_driver
    if not module or module == "nouveau":
        if not facts.loaded_drivers(vendor):
            return Fix(f"Install {cards[0].maker_title}'s driver, with its kernel module.")
        if vendor != "nvidia":
            return remedies.read_kernel_log(vendor, "no kernel module drives the card")
        hint = (
            "nouveau must be blacklisted first" if module else "Secure Boot or a new kernel may be in the way"
        )
        return run("modprobe", "nvidia", as_root=True, remark=f"it is not loaded; {hint}")
    if vendor == "nvidia" and "nvidiactl" not in facts.host.nodes:
        return Fix(
            "/dev/nvidiactl is missing: start a container with --gpus all, or else run nvidia-modprobe."
        )
    return NO_FIX


def _advice(facts: Facts, maker: vendors.Vendor, cards: list[Gpu]) -> Fix:
    host = facts.host
    if host.system.container and places.is_sealed(host.system.container):
        return places.driver_for(host.system.container, maker.key)
    if fix := kernel_side(facts, maker.key):
        return fix
    if facts.loaded_drivers(maker.key) and facts.gpu_devices(maker.key):
        return remedies.search_kernel_log(cards[0].pci_address, remark="its driver serves other cards")
    if facts.loaded_drivers(maker.key):
        return remedies.read_kernel_log(maker.key, "its driver is installed and loads")
    has_mesa, mesa_drivers = any(driver.is_mesa for driver in facts.inventory.drivers), mesa_drivers_of(cards)
    if maker.key == "amd":
        rocm = remedies.install(
            "rocm",
            host,
            "Install AMD's OpenCL driver from ROCm, or a Mesa from 23.1 on with its driver rusticl.",
        )
        # Debian's and Ubuntu's ROCm is old, and serves fewer cards than their Mesa.
        prefers_mesa = host.distribution.family == "debian" and not has_mesa
        return remedies.rusticl(host, mesa_drivers, rocm.prose) if prefers_mesa else rocm
    if maker.key in vendors.ON_CHIP and mesa_drivers:
        newer = f"Install a recent Mesa with its driver rusticl, and set RUSTICL_ENABLE={mesa_drivers}."
        return Fix(newer) if has_mesa else remedies.rusticl(host, mesa_drivers, newer)
    if maker.key == "nvidia" and host.system.container:
        return Fix(
            "Start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility, which mounts the driver."
        )
    otherwise = _INTELS_OWN if maker.key == "intel" else f"Install {maker.title}'s OpenCL driver."
    return remedies.install(maker.key, host, otherwise)
