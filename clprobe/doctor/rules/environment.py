"""Findings about what lies around a driver: variables, libraries, limits and other processes."""

from collections.abc import Iterator
from dataclasses import replace

from clprobe.common.fixes import Fix, SetVariable, do, run
from clprobe.common.grouping import grouped
from clprobe.common.problems import Problem
from clprobe.common.text import format_bytes
from clprobe.devices.cards.state import CardState
from clprobe.devices.inventory import Driver
from clprobe.devices.model import Device
from clprobe.doctor.facts import Facts, about
from clprobe.doctor.trying import RUNS
from clprobe.host import variables, vendors
from clprobe.worker.faults import Blame, Fault
from clprobe.worker.status import OUT_OF_RESOURCES

_CAUSES = {
    "layer-broken": "a layer in OPENCL_LAYERS breaks {drivers}",
    "library-shadowed": "a library that {names} brings in breaks {drivers}",
    "library-off-path": "a library for {drivers} is installed, but not on the library path",
    "devices-hidden": "{settings} hides the devices of {drivers}",
    "variable-harmful": "{settings} breaks {drivers}",
    "variable-needed": "{drivers} needs {names} to be set",
    "rusticl-disabled": "rusticl has no devices, as RUSTICL_ENABLE does not name their Mesa driver",
    "pocl-cache-unusable": "{drivers} cannot use PoCL's cache folder {pocl_folder}",
    "no-linker": "{drivers} needs ld, which is installed, but not on PATH",
    "variable-differs": "{drivers} works only with this shell's {names}",
    "cache-unusable": "{drivers} cannot use its cache folder",
}
_NEARLY_FULL = 0.05  # the share of a card's memory that is still free


def proven_fixes(facts: Facts) -> Iterator[Problem]:
    """One finding for each change that made the failed work pass."""
    by_fix = grouped(
        (tried.proven.fix, (driver, tried.proven, tried.work))
        for driver in facts.inventory.drivers
        if (tried := facts.experiments_on(driver.name)) and tried.proven
    )
    caches, environment = facts.inventory.caches, facts.host.environment
    pocl_trouble = f" ({caches.pocl_trouble.reason})" if caches.pocl_trouble else ""
    for fix, fixed in by_fix.items():
        driver, proven, _ = fixed[0]
        message = _CAUSES[proven.finding].format(
            drivers=" and ".join(driver.name for driver, *_ in fixed),
            names=" and ".join(proven.variables),
            settings=" with ".join(f"{name}={environment.get(name)!r}" for name in proven.variables),
            pocl_folder=f"{caches.pocl_folder}{pocl_trouble}",
        )
        is_error = proven.finding == "pocl-cache-unusable" and not driver.registration.bundled
        yield Problem(
            proven.finding,
            "error" if is_error else "warning",
            message,
            fix,
            tuple(filter(None, [driver.detail]))  # the linker's words, which name the file
            + tuple(
                f"{attempt.gained} passed {work} in {RUNS} of {RUNS} runs with this fix, and in none without"
                for _, attempt, work in fixed
            ),
            verified=True,
            vendor=_vendor_served(facts, driver),
            drivers=tuple(driver.name for driver, *_ in fixed),
        )


def _vendor_served(facts: Facts, driver: Driver) -> str:
    if driver.is_mesa or (not driver.vendor and not driver.devices):
        return next((card.vendor for card in facts.unserved()), "") if not driver.is_pocl else ""
    return driver.vendor


def missing_libraries(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        experiments = facts.experiments_on(driver.name)
        if not experiments or experiments.proven or experiments.is_intermittent or driver.defect:
            continue
        causes = [
            driver.fault,
            *(failure.cause for failure in facts.failures if failure.device in driver.devices),
        ]
        faults = [cause for cause in causes if isinstance(cause, Fault)]
        lacks_cards = not driver.devices and driver.vendor and facts.unserved(driver.vendor)
        # Healthy drivers look for libraries too, so one counts only if it is known or said to be needed.
        said = " ".join(fault.printed + fault.log for fault in faults)
        missing = (experiments.missing_libraries or {}).items()
        libraries = [name for name, opened in missing if vendors.is_needed_part(opened) or name in said]
        names = ", ".join(dict.fromkeys([*libraries, *experiments.missing_files]))
        if not names or not (faults or lacks_cards):
            continue
        fix = f"Install the package that provides {names}."
        if "libnvidia" in names or "libcuda" in names:
            fix = f"Install the part of NVIDIA's driver that holds {names}, in the driver's own version."
            if facts.host.system.container:
                fix = f"Update NVIDIA's container toolkit on the host, or mount the host's {names} yourself."
        message = f"{driver.name} needs {names}, and could not find it"
        yield about(driver, Problem("library-dependency-missing", "warning", message, Fix(fix)))


def hiding_variables(facts: Facts) -> Iterator[Problem]:
    environment = facts.host.environment
    for name, value in variables.hiding(environment).items():
        vendor = variables.HIDING[name]
        if not (maker := vendors.named(vendor)):
            continue
        # Slurm sets every vendor's variable on every node.
        hides_all = value.strip() in variables.MEAN_NO_CARD
        was_tried = any(
            name in attempt.variables for experiments in facts.experiments for attempt in experiments.attempts
        )
        if _is_missing_a_device(facts, vendor) and (hides_all or not was_tried):
            effect = "hides every" if hides_all else "may hide an"
            message = f"{name}={value!r} {effect} {maker.title} GPU"
            yield Problem("devices-hidden", "warning", message, do(SetVariable(name, None)), vendor=vendor)
    # The toolkit also sets "void" in containers to which it has given GPUs by other means.
    given = environment.get("NVIDIA_VISIBLE_DEVICES")
    has_none = given in ("", "none", "void") and "nvidiactl" not in facts.host.nodes
    if has_none and _is_missing_a_device(facts, "nvidia"):
        message = f"NVIDIA_VISIBLE_DEVICES={given!r} gives this container no GPU"
        yield Problem(
            "devices-hidden", "warning", message, Fix("Start the container with --gpus all."), vendor="nvidia"
        )


def _is_missing_a_device(facts: Facts, vendor: str) -> bool:
    listed = len(facts.gpu_devices(vendor))
    cards = sum(card.vendor == vendor for card in facts.host.gpus)
    return listed < cards or (not listed and bool(facts.loaded_drivers(vendor)))


def tight_ulimits(facts: Facts) -> Iterator[Problem]:
    """No experiment can raise a hard limit, so one that is tight stays a suspect."""
    faulted = {failure.device.driver for failure in facts.failures if isinstance(failure.cause, Fault)}
    loading = (
        driver for driver in facts.inventory.drivers if not driver.defect and not driver.registration.defect
    )
    failing = [driver for driver in loading if driver.is_broken or driver.name in faulted]
    if facts.host.tight_ulimits and failing:
        limits = " and ".join(f"`{limit}`" for limit in facts.host.tight_ulimits)
        names, fix = tuple(driver.name for driver in failing), Fix(f"Run it without {limits}.")
        message = f"{limits} may be too low for {' and '.join(names)}"
        yield Problem("host-trouble", "warning", message, fix, drivers=names, vendor=failing[0].vendor)


def other_processes(facts: Facts) -> Iterator[Problem]:
    for failure in facts.failures:
        device, fault = failure.device, failure.cause
        if device not in facts.cards or not isinstance(fault, Fault) or fault.blame is Blame.BUG:
            continue
        if occupation := _occupation(device, facts.cards[device], fault):
            (words, fix), evidence = occupation, (f"{fault.detail}, while {fault.step}",)
            problem = Problem("device-busy", "error", f"{device.located} {words}", fix, evidence)
            yield replace(problem, vendor=device.gpu_vendor, device=device.id)


def _occupation(device: Device, card: CardState, fault: Fault) -> tuple[str, Fix] | None:
    users, memory, free = card.users, card.memory, card.free_memory
    who = ", ".join(map(str, users)) or "a process outside this container"
    fix = Fix("Wait for that process to end, stop it, or choose another card.")
    if card.compute_mode == "prohibited":
        return (
            "is in the compute mode 'prohibited'",
            run(
                "nvidia-smi", "-i", device.pci_address or f"GPU-{device.uuid}", "-c", "DEFAULT", as_root=True
            ),
        )
    if fault.kind == "busy" and card.compute_mode == "exclusive":
        return f"is in exclusive mode, and held by {who}", fix
    is_short = fault.blame is Blame.HOST or fault.status == OUT_OF_RESOURCES
    if is_short and memory and free is not None and free < max(_NEARLY_FULL * memory, 512 << 20):
        return f"has only {format_bytes(free)} of {format_bytes(memory)} free: it is filled by {who}", fix
    return (f"refuses work while it is used by {who}", fix) if users and fault.kind == "busy" else None
