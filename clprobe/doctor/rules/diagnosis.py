"""Runs every rule over the facts, and ties symptoms to their causes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from clprobe.common.findings import BREAKS_DEVICES, SUSPECTED
from clprobe.common.problems import Problem
from clprobe.doctor.facts import Facts
from clprobe.doctor.fixes import sandboxes
from clprobe.doctor.rules import (
    device_nodes,
    environment,
    gpu_drivers,
    gpus,
    hidden_drivers,
    platforms,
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
    findings = _without_repeats([problem for rule in rules for problem in rule(facts)])
    # In the rules' order, so that a cause is complete before its symptoms take its fix.
    for place, problem in enumerate(findings):
        if not problem.is_symptom:
            continue
        source = _cause_among(findings[:place], problem)
        if source is None:
            findings[place] = unknown_causes.explained(facts, problem)
            continue
        cause = findings[source]
        findings[place] = replace(
            problem, fix=cause.fix, verified=cause.verified, cause=cause.cause or cause.message
        )
        if problem.severity == "error":  # what lies behind an error is an error itself
            findings[source] = replace(cause, severity="error")
    container = facts.host.system.container
    return [replace(problem, fix=sandboxes.possible_in(container, problem.fix)) for problem in findings]


def _cause_among(earlier: Sequence[Problem], symptom: Problem) -> int | None:
    for place, problem in enumerate(earlier):
        if problem.is_symptom and symptom.drivers:
            continue  # one driver's failure does not explain another's
        if problem.device and symptom.device:
            explains = problem.device == symptom.device
        elif problem.drivers and symptom.drivers:
            explains = not set(problem.drivers).isdisjoint(symptom.drivers)
        else:
            # What keeps a device out of the list does not explain why a listed one fails.
            fits = not symptom.device or problem.has(BREAKS_DEVICES)
            explains = fits and bool(problem.vendor) and problem.vendor == symptom.vendor
        if explains:
            return place
    return None


def _without_repeats(problems: list[Problem]) -> list[Problem]:
    """What has been proven needs no second finding from a rule that only suspects it."""
    shown = {problem.id for problem in problems if problem.verified}
    busy = {problem.device for problem in problems if problem.id == "device-busy" and not problem.is_symptom}

    def repeats(problem: Problem) -> bool:
        if problem.is_symptom:
            return problem.device in busy
        return problem.has(SUSPECTED) and problem.id in shown and not problem.verified

    return [problem for problem in problems if not repeats(problem)]
