"""Runs every rule over the facts, and ties symptoms to their causes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from clprobe.common.findings import BREAKS_DEVICES, CPU_ONLY, SUSPECTED
from clprobe.common.fixes import Run
from clprobe.common.problems import Problem, with_causes_as_errors
from clprobe.devices.model import devices_of
from clprobe.devices.selection import Selector, select
from clprobe.doctor.facts import Facts
from clprobe.doctor.fixes import sandboxes
from clprobe.doctor.fixes.remedies import only_unregisters
from clprobe.doctor.rules import (
    device_nodes,
    environment,
    gpu_drivers,
    gpus,
    hidden_drivers,
    platforms,
    quotes,
    registrations,
    unknown_causes,
)

Rule = Callable[[Facts], Iterable[Problem]]

# The surest and most specific causes first: this is also the order in which they are suspected.
DEVICE_FAILURE_RULES: tuple[Rule, ...] = (
    environment.proven_fixes,
    environment.other_processes,
    gpus.wsl,
    gpus.in_a_service,
    gpus.nvidia_versions,
    device_nodes.closed,
    hidden_drivers.diverted,
    hidden_drivers.unregistered,
    environment.hiding_variables,
    device_nodes.missing,
    platforms.pocl_cache,
    environment.tight_ulimits,
    environment.missing_libraries,
    gpu_drivers.intel_generation,
    registrations.broken_drivers,
    platforms.empty_platforms,
    platforms.failed_devices,
)
RULES: tuple[Rule, ...] = (
    *DEVICE_FAILURE_RULES,
    gpu_drivers.rusticl_missing,
    gpus.without_opencl,
    gpus.unserved,
    registrations.nothing_registered,
    platforms.clash,
    registrations.extra_lines,
    platforms.loaders,
    registrations.duplicates,
    gpu_drivers.limited,
    gpu_drivers.listed_twice,
)


def diagnose(facts: Facts, rules: Sequence[Rule] = RULES) -> list[Problem]:
    findings = quotes.added(facts, _without_repeats([problem for rule in rules for problem in rule(facts)]))
    # In the rules' order, so that a cause is complete before its symptoms take its fix.
    for index, problem in enumerate(findings):
        if cause := next((other for other in findings[:index] if _explains(other, problem)), None):
            findings[index] = problem.following(cause)
        elif problem.is_symptom:
            findings[index] = unknown_causes.explained(facts, problem)
    container = facts.host.system.container
    return [
        replace(problem, fix=sandboxes.possible_in(container, problem.fix, problem.vendor))
        for problem in with_causes_as_errors(findings)
    ]


def _explains(cause: Problem, problem: Problem) -> bool:
    shares_driver = not set(cause.drivers).isdisjoint(problem.drivers)
    if not problem.is_symptom:  # it has a fix of its own, which only a tried one overrules
        return has_same_fix(cause, problem) or (
            cause.verified and shares_driver and problem.severity == "error"
        )
    if cause.is_symptom and problem.drivers:
        return False  # one driver's failure does not explain another's
    if cause.device and problem.device:
        return cause.device == problem.device
    if cause.drivers and problem.drivers:
        return shares_driver
    if problem.files:
        return not set(cause.files).isdisjoint(problem.files)
    # What keeps a device out of the list does not explain why a listed one fails.
    fits = not problem.device or cause.id in BREAKS_DEVICES
    return fits and bool(cause.vendor) and cause.vendor == problem.vendor


def has_same_fix(one: Problem, other: Problem) -> bool:
    """A command that only shows more may suit several causes."""
    steps = one.fix.steps
    return steps == other.fix.steps and not all(isinstance(step, Run) for step in steps)


def suspects(facts: Facts, findings: Sequence[Problem], selector: Selector) -> list[Problem]:
    """The findings that may keep the wanted device away, the most likely first."""

    def doubt(problem: Problem) -> tuple[bool, bool]:
        return problem.severity != "error" and not problem.verified, only_unregisters(problem.fix)

    relevant = (_as_cause_for(selector, facts, problem) for problem in findings)
    ranked = sorted(filter(None, relevant), key=doubt)
    if selector.types == ("cpu",):
        ranked = [problem for problem in ranked if not problem.vendor]
    if facts.inventory.devices or selector.types == ("gpu",):
        ranked = [problem for problem in ranked if _keeps_a_device_away(problem, selector)]
    return ranked


def _as_cause_for(selector: Selector, facts: Facts, problem: Problem) -> Problem | None:
    """None if its fix can bring only other devices. It stays tried only if the wanted one was seen."""
    files = (problem.cause or problem).files
    hidden = [driver for driver in facts.unregistered if driver.registration.library in files]
    if not hidden:
        return None if selector.excludes_vendor(problem.vendor) else problem
    platforms = [platform for driver in hidden for platform in driver.platforms]
    if devices_of(select(platforms, selector.without_numbers())):
        return problem
    # What keeps such a driver from listing a device may be a second cause.
    if any(not driver.devices and not selector.excludes_vendor(driver.vendor) for driver in hidden):
        return replace(problem, verified=False)
    return None


def _keeps_a_device_away(problem: Problem, selector: Selector) -> bool:
    # The platform of a driver that does not load has no name, but its file may be called after it.
    files = " ".join([*problem.drivers, *problem.files]).casefold()
    if problem.vendor or any(wanted.casefold() in files for wanted in selector.platforms):
        return True
    return problem.severity == "error" and not (problem.id in CPU_ONLY and selector.types == ("gpu",))


def _without_repeats(problems: list[Problem]) -> list[Problem]:
    """What has been proven needs no second finding from a rule that only suspects it."""
    shown = {problem.id for problem in problems if problem.verified}
    busy = {problem.device for problem in problems if problem.id == "device-busy" and not problem.is_symptom}

    def repeats(problem: Problem) -> bool:
        if problem.is_symptom:
            return problem.device in busy
        return problem.id in SUSPECTED and problem.id in shown and not problem.verified

    return [problem for problem in problems if not repeats(problem)]
