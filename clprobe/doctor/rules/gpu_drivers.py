"""Findings about which OpenCL driver suits a GPU."""

import re
from collections.abc import Iterator

from clprobe.common.fixes import NO_FIX, Fix, SetVariable, do
from clprobe.common.problems import Problem
from clprobe.devices import physical
from clprobe.devices.model import Device
from clprobe.doctor.facts import Facts, mesa_drivers_of
from clprobe.doctor.fixes import remedies
from clprobe.host.caches import POCL_PLATFORM
from clprobe.host.vendors import PACK_PLATFORM

# By the start of the PCI device id. Intel's runtime dropped Gen8 to Gen11 after its release 24.35.
_INTEL_GEN8_TO_11 = re.compile("16|22b|19|59|3e|9b|87c|0a84|1a84|1a85|5a8|318|8a|45|4e")
_INTEL_OLDER = re.compile("00|01|04|0a|0c|0d|0f|2a|2e")


# From the best to the worst. A vendor's own driver comes before all of them.
_OTHERS_PLATFORMS = ("rusticl", POCL_PLATFORM, "Intel Gen OCL Driver", "Clover", PACK_PLATFORM)


def intel_generation(facts: Facts) -> Iterator[Problem]:
    loaded = facts.loaded_drivers("intel")
    # Only the runtime for Linux is apart from the graphics driver.
    for card in facts.unserved("intel") if facts.host.uses_ld_so and not facts.gpu_devices("intel") else ():
        model = card.pci_id.partition(":")[2]
        if card.is_set_aside or any("legacy" in driver.path for driver in loaded):
            continue
        if _INTEL_GEN8_TO_11.match(model):
            message = (
                f"the {card.title} is of Gen8 to Gen11, which Intel's runtime dropped after release 24.35"
            )
            fix = _legacy_runtime(facts, has_runtime=bool(loaded))
        elif _INTEL_OLDER.match(model):
            message = f"the {card.title} is older than Gen8, and no current OpenCL driver supports it"
            fix = Fix("Use a CPU device. Only Beignet, which is no longer maintained, ever supported it.")
        else:
            continue
        yield Problem("intel-legacy", "warning", message, fix, vendor="intel")


def _legacy_runtime(facts: Facts, has_runtime: bool) -> Fix:
    distribution = facts.host.distribution
    legacy = remedies.package_names("intel-legacy", distribution)
    is_usual_package = bool(legacy) and legacy == remedies.package_names("intel", distribution)
    if has_runtime and is_usual_package:
        return Fix(
            "If your runtime is from Intel's repository, add its intel-opencl-icd-legacy1. "
            "The distribution's own intel-opencl-icd still serves this card."
        )
    return remedies.install(
        "intel-legacy",
        facts.host,
        "Install Intel's legacy runtime: intel-opencl-icd-legacy1 from Intel, "
        "or intel-opencl-icd-legacy from Debian sid.",
        "this package still serves the card" if is_usual_package else "",
    )


def rusticl_missing(facts: Facts) -> Iterator[Problem]:
    value, drivers = facts.host.environment.get("RUSTICL_ENABLE"), facts.all_drivers
    is_installed = any(
        driver.is_rusticl or "rusticl" in driver.registration.library.lower() for driver in drivers
    )
    # llvmpipe is Mesa's CPU device.
    if not value or value == "llvmpipe" or is_installed or (facts.gpu_devices() and not facts.unserved()):
        return
    fix = remedies.install(
        "rusticl", facts.host, "Install a Mesa that has rusticl, in version 23.1 or later."
    )
    if any(driver.is_mesa for driver in drivers):
        fix = Fix("Your Mesa has only Clover. Install a later one, or one that was built with rusticl.")
    cards = [card for card in facts.unserved() if mesa_drivers_of([card]) in value.split(",")]
    message = f"RUSTICL_ENABLE={value!r} is set, but Mesa's driver rusticl is not installed"
    yield Problem("rusticl-missing", "warning", message, fix, vendor=cards[0].vendor if cards else "")


def limits_of(facts: Facts, device: Device) -> str:
    """What keeps common programs from a device that can add vectors."""
    version = device.opencl_version
    limits = ["only OpenCL {}.{}".format(*version)] if version and version < (1, 2) else []
    lacks_images = device.id in facts.limits and not facts.limits[device.id].has_images
    return " and ".join([*limits, *["no images"] * lacks_images])


def limited(facts: Facts) -> Iterator[Problem]:
    """Where no driver would do better, as for a card without texture units, it is only a remark."""
    for devices in physical.group(facts.gpu_devices()):
        best = min(devices, key=_rank)
        if all(limits_of(facts, device) for device in devices) and (fix := better_driver(facts, best)):
            message = (
                f"{best.title} has {limits_of(facts, best)} under {best.platform}, "
                "so programs such as darktable refuse it"
            )
            yield Problem("gpu-limited", "warning", message, fix)


def better_driver(facts: Facts, device: Device) -> Fix:
    host, vendor = facts.host, device.gpu_vendor
    if not _rank(device) or device.platform == PACK_PLATFORM:
        return NO_FIX
    if vendor == "nvidia":
        return Fix("Use NVIDIA's own driver.")
    if vendor == "intel" and device.platform == "rusticl":
        return remedies.intel_runtime(host, host.gpus)
    if vendor != "amd" or device.platform == POCL_PLATFORM:
        return NO_FIX
    wanted = mesa_drivers_of([card for card in host.gpus if card.vendor == vendor]) or "radeonsi"
    rocm = "Install AMD's ROCm, or a Mesa from 23.1 on, whose driver rusticl does better."
    if device.platform == "rusticl" or not remedies.package_names("rusticl", host.distribution):
        return remedies.install("rocm", host, rocm)
    if not any(driver.is_rusticl for driver in facts.inventory.drivers):
        return remedies.rusticl(host, wanted, rocm)
    if wanted in host.environment.get("RUSTICL_ENABLE", ""):
        return remedies.install("rocm", host, rocm)
    return do(SetVariable("RUSTICL_ENABLE", wanted), remark="switches on rusticl, Mesa's newer driver")


def listed_twice(facts: Facts) -> Iterator[Problem]:
    for devices in physical.group(facts.gpu_devices()):
        best, *others = sorted(devices, key=lambda device: (device in facts.failed, _rank(device)))
        is_the_only_card = sum(card.vendor == best.gpu_vendor for card in facts.host.gpus) == 1
        if same := [device for device in others if is_the_only_card or physical.proven_same(best, device)]:
            message = f"one GPU is listed under {len(same) + 1} platforms, and programs may use it twice"
            evidence = tuple(
                ", ".join(
                    filter(None, [f"{device.title} on {device.platform}", device.pci_address or device.uuid])
                )
                for device in (best, *same)
            )
            yield Problem("gpu-duplicate", "warning", message, _keeping(facts, best, same[-1]), evidence)


def _keeping(facts: Facts, best: Device, worst: Device) -> Fix:
    driver = next(driver for driver in facts.inventory.drivers if worst in driver.devices)
    if len(driver.devices) > 1 or best.driver == worst.driver:  # it serves other devices too
        return Fix(f"Choose {best.platform} for this card in your programs.")
    return remedies.unregister(facts.host, driver.registration, f"keep {best.platform}")


def _rank(device: Device) -> int:
    return _OTHERS_PLATFORMS.index(device.platform) + 1 if device.platform in _OTHERS_PLATFORMS else 0
