"""Findings about GPU hardware, and about what keeps a driver from it."""

import re
from collections.abc import Iterator

from clprobe.common.fixes import Fix, run
from clprobe.common.problems import Problem
from clprobe.doctor.facts import Facts
from clprobe.doctor.fixes import advice, remedies
from clprobe.doctor.rules import given_cards
from clprobe.host import vendors


def nvidia_versions(facts: Facts) -> Iterator[Problem]:
    module = facts.host.nvidia_module
    for driver in facts.all_drivers:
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
        fix = remedies.install("intel", host, remedies.INTELS_OWN)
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


def in_a_service(facts: Facts) -> Iterator[Problem]:
    """Many drivers do work in a service, so it counts only beside one that offers nothing."""
    for vendor in dict.fromkeys(card.vendor for card in facts.unserved() if facts.host.is_service):
        is_running = not advice.on(facts.host).kernel_side(facts, vendor)
        if is_running and facts.loaded_drivers(vendor) and not facts.gpu_devices(vendor):
            message = "this runs as a service, from which some graphics drivers hide their cards"
            yield Problem("in-service", "warning", message, remedies.LEAVE_THE_SERVICE, vendor=vendor)


def without_opencl(facts: Facts) -> Iterator[Problem]:
    for card in facts.unserved():
        is_running = not advice.on(facts.host).kernel_side(facts, card.vendor)
        is_loaded = any(driver.path and driver.vendor == card.vendor for driver in facts.all_drivers)
        if card.has_opencl_driver is False and is_running and not is_loaded:
            message = f"the driver {card.driver_version} of the {card.title} came without OpenCL"
            message += ", as some from Windows Update do"
            fix = Fix(f"Install the full graphics driver from {card.maker_title}'s own site.")
            yield Problem("gpu-driver-lacks-opencl", "warning", message, fix, vendor=card.vendor)


def unserved(facts: Facts) -> Iterator[Problem]:
    for maker in vendors.VENDORS:
        if not (cards := facts.unserved(maker.key)):
            continue
        has_failed = any(failure.device in facts.gpu_devices(maker.key) for failure in facts.failures)
        lacking = "working OpenCL device" if has_failed else "OpenCL device"
        message = f"no {lacking} for the {', '.join(card.title for card in cards)}"
        evidence = tuple(f"{card.pci_address}: {card.driver_title}" for card in cards if card.pci_address)
        if all(card.is_set_aside for card in cards):
            fix = Fix("It is reserved for a virtual machine.")
            if cards[0].problem_code:
                fix = advice.on(facts.host).kernel_side(facts, maker.key)
            yield Problem("gpu-unserved", "warning", message, fix, evidence)
        elif facts.gpu_devices(maker.key) and not has_failed and not given_cards.lost(facts, maker.key):
            fix = Fix("Ignore this if the container or job should get only some of the GPUs.")
            yield Problem(
                "gpu-unserved", "warning", message, fix, evidence, vendor=maker.key, is_symptom=True
            )
        else:
            fix = advice.on(facts.host).gpu_driver(facts, maker, cards)
            yield Problem("gpu-unserved", "error", message, fix, evidence, vendor=maker.key, is_symptom=True)
