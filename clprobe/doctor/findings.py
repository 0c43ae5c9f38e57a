"""Runs every rule over the facts, and ties symptoms to their causes."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from clprobe.common.problems import Problem
from clprobe.doctor import gpus, platforms, registrations
from clprobe.doctor.facts import Facts

Rule = Callable[[Facts], Iterable[Problem]]

# The most specific causes first: this is also the order in which they are suspected.
RULES: tuple[Rule, ...] = (
    gpus.wsl,
    gpus.nvidia_versions,
    gpus.closed_nodes,
    registrations.diverted,
    registrations.unregistered,
    gpus.hiding_variables,
    registrations.broken_drivers,
    platforms.pocl_cache,
    platforms.empty_platforms,
    gpus.unserved,
    registrations.nothing_registered,
    platforms.failed_trials,
    platforms.clash,
    platforms.loaders,
    registrations.duplicates,
    gpus.listed_twice,
)
_SYMPTOMS = ("driver-no-platform", "platform-empty", "gpu-unserved")


def diagnose(facts: Facts) -> list[Problem]:
    found = [problem for rule in RULES for problem in rule(facts)]
    causes = {each.vendor: each for each in reversed(found) if each.vendor and each.id not in _SYMPTOMS}
    explained = [
        replace(each, fix=causes[each.vendor].fix) if each.id in _SYMPTOMS and each.vendor in causes else each
        for each in found
    ]
    # What lies behind an error is an error itself.
    at_fault = {each.vendor for each in found if each.id in _SYMPTOMS and each.severity == "error"}
    return [
        replace(each, severity="error")
        if each.vendor in at_fault and causes.get(each.vendor) is each
        else each
        for each in explained
    ]
