"""What to say of a failure for which no rule has a cause."""

from dataclasses import replace

from clprobe.common.problems import Problem
from clprobe.devices.inventory import Driver
from clprobe.doctor.conclude.faults import RUN_THE_DOCTOR
from clprobe.doctor.facts import Facts, Study
from clprobe.doctor.remedies import command, unregister

_KERNEL_WORDS = {"nvidia": "nvrm|nvidia", "amd": "amdgpu|kfd", "intel": "i915| xe ", "arm": "mali|panfrost"}


def explained(facts: Facts, symptom: Problem) -> Problem:
    """A symptom that has a fix of its own keeps it."""
    driver = next((driver for driver in facts.inventory.drivers if driver.name in symptom.drivers), None)
    study = facts.study_of(driver.name) if driver else None
    if not driver or not study or symptom.id.startswith("library-"):  # those name their cause
        return replace(symptom, fix=symptom.fix or RUN_THE_DOCTOR)
    if study.works_unchanged:
        evidence = (*symptom.evidence, "it worked when it was tried again, so the failure comes and goes")
        return replace(
            symptom, evidence=evidence, fix=symptom.fix or _next_step(facts, driver, symptom, False)
        )
    return replace(
        symptom,
        evidence=(*symptom.evidence, _ruled_out(study)),
        fix=symptom.fix or _next_step(facts, driver, symptom, True),
    )


def _ruled_out(study: Study) -> str:
    names = dict.fromkeys(name for attempt in study.attempts for name in attempt.change)
    tried = ["a passing fault", *(["a missing library"] if study.missing_libraries == () else []), *names]
    return f"the cause is unknown; ruled out: {', '.join(tried)}"


def kernel_log(facts: Facts, vendor: str) -> str:
    return f"{facts.host.sudo}dmesg | {command('grep', '-iE', _KERNEL_WORDS.get(vendor, 'gpu|drm'))}"


def _next_step(facts: Facts, driver: Driver, symptom: Problem, is_lasting: bool) -> str:
    if symptom.device and driver.vendor and facts.working(driver):
        return f"{kernel_log(facts, driver.vendor)}  # its driver serves other cards, so suspect this one"
    if symptom.device:
        steps = command("clprobe", "vecadd", "--device", symptom.device, "--verbose")
        return f"{steps}  # shows what the driver prints{'; then try another version of it' * is_lasting}"
    if driver.registration.bundled:
        return "export CLPROBE_BUNDLED=0  # leaves the bundled runtime out"
    if driver.fault and driver.fault.is_death and is_lasting and driver.registration.source:
        # It takes down every program that loads OpenCL, and nothing around it is to blame.
        if not facts.unserved(driver.vendor or "none"):
            return f"{unregister(facts.host, driver.registration)}  # or update that driver"
    elif not driver.vendor:
        return "clprobe devices --verbose  # shows what the driver prints"
    return f"{kernel_log(facts, driver.vendor)}  # the kernel's log is the likeliest to tell"
