"""What to say of a failure for which no rule has a cause."""

from dataclasses import replace

from clprobe.common.fixes import RUN_THE_DOCTOR, Fix, SetVariable, do, run
from clprobe.common.problems import Problem
from clprobe.devices.inventory import Driver
from clprobe.devices.selection import Selector
from clprobe.doctor.facts import DriverExperiments, Facts
from clprobe.doctor.fixes import advice, remedies, sandboxes


def explained(facts: Facts, symptom: Problem) -> Problem:
    """A symptom that has a fix of its own keeps it."""
    driver = next((driver for driver in facts.inventory.drivers if driver.name in symptom.drivers), None)
    experiments = facts.experiments_on(driver.name) if driver else None
    if not driver or not experiments or symptom.id.startswith("library-"):  # those name their cause
        return replace(symptom, fix=symptom.fix or RUN_THE_DOCTOR)
    return replace(
        symptom,
        evidence=(*symptom.evidence, _what_was_tried(experiments)),
        fix=symptom.fix or _next_step(facts, driver, symptom, is_lasting=not experiments.is_intermittent),
    )


def _what_was_tried(experiments: DriverExperiments) -> str:
    if experiments.is_intermittent:
        return f"{experiments.work} passed in some further runs, so the fault is intermittent"
    ruled_out = list(dict.fromkeys(name for attempt in experiments.attempts for name in attempt.variables))
    if experiments.missing_libraries == {}:
        ruled_out.insert(0, "a missing library")
    words = "the cause is unknown; it failed again in a new process"
    if experiments.missing_libraries:
        words += f"; it looked for {', '.join(experiments.missing_libraries)}, which it may not need"
    return f"{words}; ruled out: {', '.join(ruled_out)}" if ruled_out else words


def _next_step(facts: Facts, driver: Driver, symptom: Problem, is_lasting: bool) -> Fix:
    if symptom.device and driver.vendor and facts.working(driver):
        return advice.on(facts.host).system_log(
            driver.vendor, "its driver serves other cards, so this card may be faulty"
        )
    if symptom.device:
        remark = "shows what the driver prints"
        if is_lasting:
            remark += "; then try another version of it"
        return run("clprobe", "vecadd", "--device", symptom.device, "--verbose", remark=remark)
    if driver.registration.bundled:
        return do(SetVariable("CLPROBE_BUNDLED", "0"), remark="leaves the bundled runtime out")
    if driver.fault and driver.fault.is_death and is_lasting and driver.registration.source:
        # It takes down every program that loads OpenCL, and nothing around it is to blame.
        if not driver.vendor or not facts.unserved(driver.vendor):
            return remedies.unregister(facts.host, driver.registration, "or update that driver")
    elif not driver.vendor and driver.registration.kind != "loader":
        return run("clprobe", "devices", "--verbose", remark="shows what the driver prints")
    return advice.on(facts.host).system_log(driver.vendor, "the kernel's log may show the cause")


def last_resort(facts: Facts, selector: Selector) -> Fix:
    """Where nothing that matches works. It names no other command of clprobe, which would point back."""
    if offer := _cpu_runtime(facts, selector):
        return offer
    if selector.types == ("gpu",) and not (facts.host.gpus or facts.gpu_devices()):
        return Fix(
            "Check that a card is installed. A virtual machine or container gets its GPU from the host."
        )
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
    if sandboxes.is_sealed(container := facts.host.system.container):
        return sandboxes.driver_for(container, "")
    return advice.on(facts.host).cpu_runtime()
