"""What other programs will meet here, although it is no fault."""

from collections.abc import Iterator

from clprobe.common.text import ordinal
from clprobe.devices import physical
from clprobe.doctor.facts import PLAIN_LOADER, SYSTEM_LOADER, Facts
from clprobe.doctor.rules import gpu_drivers


def of(facts: Facts) -> Iterator[str]:
    system = facts.system_loader
    with_a_gpu = [gpu.platform for gpu in facts.gpu_devices()]
    if system and system.platforms and system.platforms[0] not in with_a_gpu:
        better = next((name for name in system.platforms if name in with_a_gpu), None)
        if better:
            yield (
                f"Other programs get {system.platforms[0]} as their first platform, and it has no GPU. "
                f"Tell them to use {better}, which is their {ordinal(system.platforms.index(better))}."
            )
    if system and system.has_plain_name is False:
        yield f"There is {SYSTEM_LOADER}, but no {PLAIN_LOADER}. A few programs open only that name."
    for devices in physical.group(facts.gpu_devices()):
        limits = [gpu_drivers.limits_of(facts, device) for device in devices]
        if all(limits) and not gpu_drivers.better_driver(facts, devices[0]):
            yield f"{devices[0].title} has {limits[0]}, so programs such as darktable refuse it."
    if facts.host.is_service:
        yield "This runs as a service. A program that a user starts may get other devices."
    for kernel_driver in facts.host.gpus_without_opencl if not with_a_gpu else ():
        yield f"There is a GPU on the chip ({kernel_driver}), for which clprobe knows of no OpenCL driver."
