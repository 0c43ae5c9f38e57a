"""The advice where nothing matching works, and no finding leads further."""

from clprobe.common.fixes import Fix
from clprobe.devices.selection import Selector
from clprobe.doctor.facts import Facts
from clprobe.doctor.fixes import advice, sandboxes


def fix(facts: Facts, selector: Selector) -> Fix:
    """It never points at another command of clprobe, which would point back."""
    if offer := _cpu_runtime(facts, selector):
        return offer
    if selector.types == ("gpu",) and not (facts.host.gpus or facts.gpu_devices()):
        return Fix("Leave out --type gpu. A virtual machine or container must be given its GPU by the host.")
    if facts.inventory.devices:
        return Fix(
            "Choose one of the devices that there are, or install the driver of the one that you want."
        )
    return advice.on(facts.host).any_driver()


def _cpu_runtime(facts: Facts, selector: Selector) -> Fix | None:
    """For one who asks for a CPU, or who has no device that works and would take any."""
    drivers = facts.inventory.drivers
    has_one = any(driver.is_pocl for driver in drivers) or any(
        device.type == "cpu" for device in facts.inventory.devices
    )
    has_nothing = not any(map(facts.working, drivers)) and not selector.narrows
    if has_one or not (selector.types == ("cpu",) or has_nothing):
        return None
    container = facts.host.system.container
    return (
        sandboxes.driver_for(container, "")
        if container and sandboxes.is_sealed(container)
        else advice.on(facts.host).cpu_runtime()
    )
