"""The changes to try on a program, the smallest first. Each concerns only OpenCL."""

import os
from collections.abc import Iterator, Sequence

from clprobe.common.fixes import Fix, RunWithDrivers, SetToNewFolder, SetVariable, do, variables_in
from clprobe.doctor.examination import Report
from clprobe.doctor.fixes import advice
from clprobe.host.variables import matters_only_to_opencl
from clprobe.program.records import Program
from clprobe.program.reruns.records import Change

_CACHE_FOLDERS = (
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "NEO_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "AMD_COMGR_CACHE_DIR",
)
_CACHES = do(*map(SetToNewFolder, _CACHE_FOLDERS))
_BRING_A_DRIVER = ("drivers-hidden", "rusticl-disabled")  # by their fixes
_CHOOSING = {"nvidia": "CUDA_VISIBLE_DEVICES", "amd": "ROCR_VISIBLE_DEVICES", "intel": "ZE_AFFINITY_MASK"}


def planned(program: Program, report: Report, is_recorded: bool) -> Iterator[Change]:
    if is_recorded:
        yield Change("recorder", "without clprobe's recorder", do(SetVariable("CLPROBE_RECORD", "0")))
    yield Change("cache", "with empty caches", _CACHES)
    for fix in report.changes_to_try:
        if all(map(matters_only_to_opencl, variables_in(fix))):
            yield Change("variable", f"with another {' and '.join(sorted(variables_in(fix)))}", fix)
    if is_recorded and program.calls and program.calls.builds:
        yield Change("optimiser", "with -cl-opt-disable", _CACHES)
    for problem in program.tested.problems:
        names = variables_in(problem.fix)
        brings_a_driver = problem.id in _BRING_A_DRIVER and len(names) == len(problem.fix.steps)
        if brings_a_driver and names and names.isdisjoint(program.reach.changed):
            yield Change("device", f"with another {' and '.join(sorted(names))}", problem.fix)
    for vendor, name in _CHOOSING.items():
        cards = [result.device for result in report.results if result.device.gpu_vendor == vendor]
        # Where the variable is set, the other cards may be another job's.
        for index, card in enumerate(cards if len(cards) > 1 and name not in os.environ else ()):
            yield Change("card", f"on {card.located} alone", do(SetVariable(name, str(index))))
    if advice.on(program.tested.host).can_hide_drivers:
        libraries = [
            driver.library for driver in report.drivers if driver.state not in ("duplicate", "no-devices")
        ]
        for library in libraries if len(libraries) > 1 else ():
            yield with_drivers(
                program, f"without {library}", [other for other in libraries if other != library]
            )
        for library in libraries if len(libraries) > 2 else ():
            yield with_drivers(program, f"with {library} alone", [library])


def with_drivers(program: Program, words: str, libraries: Sequence[str]) -> Change:
    return Change("device", words, do(RunWithDrivers(tuple(libraries), program.command)))


def launchers_variables(program: Program) -> list[str]:
    """Those of its launcher's changes that may be undone. A launcher may hide another job's cards."""
    names = filter(matters_only_to_opencl, program.reach.changed)
    return [name for name in names if name not in _CHOOSING.values() and name != "GPU_DEVICE_ORDINAL"]


def curing(cure: Fix) -> Change:
    return Change(
        "variable", "with the fix for its launch, and empty caches", do(*_CACHES.steps, *cure.steps)
    )
