"""Findings about drivers that load, yet do not deliver."""

from collections.abc import Iterator

from clprobe.common.problems import Problem, Severity
from clprobe.doctor import advice, remedies
from clprobe.doctor.facts import Facts
from clprobe.doctor.loaders import SYSTEM_LOADER
from clprobe.doctor.registrations import unregister
from clprobe.host import registry, vendors
from clprobe.host.caches import POCL_CACHE, POCL_PLATFORM

# Kernel driver -> the name that RUSTICL_ENABLE wants for its cards.
_MESA_DRIVERS = {"amdgpu": "radeonsi", "radeon": "r600", "i915": "iris", "xe": "iris", "nouveau": "nouveau"}


def pocl_cache(facts: Facts) -> Iterator[Problem]:
    caches = facts.inventory.caches
    affected = [platform for platform in facts.inventory.platforms if platform.name == POCL_PLATFORM]
    if caches.pocl_trouble and affected:
        message = f"PoCL cannot use its cache folder {caches.pocl_folder} ({caches.pocl_trouble})"
        if POCL_CACHE in caches.environment:
            message += "; clprobe lent it another, but other programs will find no working PoCL device"
        severity: Severity = "warning" if all(platform.bundled for platform in affected) else "error"
        yield Problem("pocl-cache-unusable", severity, message, f'export {POCL_CACHE}="$(mktemp -d)"')


def empty_platforms(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        for platform in (each for each in driver.platforms if not each.devices and not driver.fault):
            if platform.name == "rusticl":
                yield _rusticl(facts)
            elif platform.name == POCL_PLATFORM and facts.inventory.caches.pocl_trouble:
                continue  # pocl_cache names the cause
            # Clover comes with Mesa everywhere, and serves only some AMD cards.
            elif platform.name != "Clover" or facts.unserved("amd"):
                maker = vendors.identify(platform.vendor)
                message = f"the platform {platform.title} has no devices"
                fix = "Check that the machine has hardware that this driver supports."
                yield Problem(
                    "platform-empty", "warning", message, fix, (platform.driver,), maker.key if maker else ""
                )


def _rusticl(facts: Facts) -> Problem:
    cards = [
        gpu
        for each in vendors.VENDORS
        for gpu in facts.unserved(each.key)
        if gpu.kernel_driver in _MESA_DRIVERS
    ]
    wanted = ",".join(dict.fromkeys(_MESA_DRIVERS[card.kernel_driver] for card in cards)) or "llvmpipe"
    value = facts.host.environment.get("RUSTICL_ENABLE")
    why = "is not set" if value is None else f"is {value!r}, which names no Mesa driver with a device here"
    message = f"rusticl has no devices, as RUSTICL_ENABLE {why}"
    vendor = cards[0].vendor if cards and value != wanted else ""
    return Problem("rusticl-disabled", "warning", message, f"export RUSTICL_ENABLE={wanted}", vendor=vendor)


def failed_trials(facts: Facts) -> Iterator[Problem]:
    yield from (advice.of_failure(result.device, result.failure) for result in facts.trials if result.failure)


def clash(facts: Facts) -> Iterator[Problem]:
    if found := facts.clash:
        registrations = [driver.registration for driver in found.drivers]
        names = " and ".join(each.name for each in registrations)
        message = (
            f"{names} work alone, but not in one process, which is how programs load them: {found.reason}"
        )
        evidence = found.last_words
        if any(each.bundled for each in registrations):  # only pyopencl's programs load that one
            yield Problem(
                "drivers-conflict", "warning", message, "pip uninstall pocl-binary-distribution", evidence
            )
        else:
            fix = f"{unregister(facts.host, registrations[-1])}  # or whichever of them you do not need"
            yield Problem("drivers-conflict", "error", message, fix, evidence)


def loaders(facts: Facts) -> Iterator[Problem]:
    host, system = facts.host, facts.system_loader
    if facts.loader.error:
        message = f"pyopencl's OpenCL loader cannot be used: {facts.loader.error}"
        yield Problem("loader-unusable", "error", message, "pip install --force-reinstall pyopencl")
    ours = {platform.name for platform in facts.inventory.platforms if not platform.bundled}
    if not system:
        return
    if not system.path and ours:
        fix = remedies.install("loader", host.family, host.sudo, "Install your system's OpenCL ICD loader.")
        message = f"the system has no {SYSTEM_LOADER}, so C programs cannot use OpenCL"
        yield Problem("system-loader-missing", "warning", message, fix, (system.error or "",))
    elif system.path and system.error:
        message = f"the system's loader {system.path}, which C programs use, {system.error}"
        yield Problem(
            "loaders-disagree",
            "warning",
            message,
            "Run `clinfo -l` to see it happen, and check that loader's drivers.",
        )
    elif system.platforms is not None and set(system.platforms) != ours:
        sides = (
            ("pyopencl's loader", ours - set(system.platforms)),
            (system.path, set(system.platforms) - ours),
        )
        evidence = tuple(f"only {who} sees: {', '.join(sorted(names))}" for who, names in sides if names)
        fix = f"Register each driver with an .icd file in {host.system_folder}."
        if system.path.startswith(host.conda_folders):
            fix = remedies.CONDA_BRIDGE
        if host.environment.get(registry.FILENAMES):
            evidence += (f"{registry.FILENAMES} is set, and older loaders ignore it",)
        message = "the system's loader, which C programs use, sees other platforms than pyopencl's"
        yield Problem("loaders-disagree", "warning", message, fix, evidence)
