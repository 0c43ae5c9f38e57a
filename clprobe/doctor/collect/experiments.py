"""The changes to try on a driver that fails or offers nothing. A new experiment is one row."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from clprobe.common.fixes import Fix, SetToNewFolder, SetVariable, do, setting
from clprobe.devices.inventory import Driver
from clprobe.devices.model import Device
from clprobe.host import variables
from clprobe.host.files import system_root
from clprobe.host.linux import inspection

Settings = Mapping[str, str | None]  # changes to our own variables; None removes one
_MOST_ENTRIES = 8  # of a list such as LD_LIBRARY_PATH, to leave out one at a time


@dataclass(frozen=True)
class FailingDriver:
    driver: Driver
    vendors: frozenset[str] = frozenset()  # whose cards it may be for
    healthy: tuple[Device, ...] = ()  # those of its devices that have not failed
    failed: tuple[Device, ...] = ()
    mesa_drivers: str = ""  # what RUSTICL_ENABLE would have to name; empty if this is not rusticl
    environment: Mapping[str, str] = field(default_factory=dict)
    uses_ld_so: bool = True
    shell_values: Settings = field(default_factory=dict)  # where this is a program's environment, and differs


@dataclass(frozen=True)
class Experiment:
    finding: str  # the problem's id, if it helps
    changes: Callable[[FailingDriver], Iterator[Fix]]  # the smallest first; none if it does not apply
    needs_ld_so: bool = True


def _unset(*names: str) -> Fix:
    return setting(dict.fromkeys(names))


def _without(name: str, failing: FailingDriver) -> Iterator[Fix]:
    if name in failing.environment:
        yield _unset(name)


def _without_entries(name: str, failing: FailingDriver, separators: str = ":") -> Iterator[Fix]:
    entries = [entry for entry in re.split(f"[{separators}]", failing.environment.get(name, "")) if entry]
    distinct = list(dict.fromkeys(entries))
    for left_out in distinct[:_MOST_ENTRIES] if len(distinct) > 1 else ():
        yield do(SetVariable(name, ":".join(entry for entry in entries if entry != left_out)))
    if entries:
        yield _unset(name)


def _with(vendor: str, failing: FailingDriver, **change: str) -> Iterator[Fix]:
    if vendor in failing.vendors and not change.items() <= failing.environment.items():
        yield setting(change)


def _hiding_variables(failing: FailingDriver) -> list[str]:
    # Where some devices show, the rest may be another job's, and must not be touched.
    if failing.driver.devices:
        return []
    names = (name for name, vendor in variables.HIDING.items() if not vendor or vendor in failing.vendors)
    return [name for name in names if name in failing.environment]


def _rusticl_enabled(failing: FailingDriver) -> Iterator[Fix]:
    """The Mesa drivers that have a device stay."""
    enabled = failing.environment.get("RUSTICL_ENABLE", "").split(",") if failing.driver.devices else []
    if failing.mesa_drivers and not failing.failed:
        wanted = ",".join(filter(None, dict.fromkeys([*enabled, *failing.mesa_drivers.split(",")])))
        if wanted != failing.environment.get("RUSTICL_ENABLE"):
            yield setting({"RUSTICL_ENABLE": wanted})


def _new_folder(name: str, vendors: Sequence[str], failing: FailingDriver) -> Iterator[Fix]:
    is_concerned = not failing.vendors.isdisjoint(vendors) or name in failing.environment
    if is_concerned and not failing.driver.defect and not failing.mesa_drivers:
        yield do(SetToNewFolder(name))


def _linker_on_the_path(failing: FailingDriver) -> Iterator[Fix]:
    if (
        failing.driver.is_pocl
        and not shutil.which("ld", path=os.environ.get("PATH", ""))
        and (linker := shutil.which("ld", path=os.defpath))
    ):
        folders = os.environ.get("PATH"), os.path.dirname(os.path.realpath(linker))
        yield setting({"PATH": ":".join(filter(None, folders))})


def _without_all_suspects(failing: FailingDriver) -> Iterator[Fix]:
    """For two causes at once."""
    loading = filter(failing.environment.get, ("OPENCL_LAYERS", "LD_PRELOAD", "LD_LIBRARY_PATH"))
    if len(names := [*loading, *_hiding_variables(failing)]) > 1:
        yield _unset(*names)


EXPERIMENTS = (
    Experiment("layer-broken", partial(_without_entries, "OPENCL_LAYERS")),
    Experiment("library-shadowed", partial(_without_entries, "LD_PRELOAD", separators=": ")),
    Experiment("library-shadowed", partial(_without_entries, "LD_LIBRARY_PATH")),
    Experiment("devices-hidden", lambda failing: map(_unset, _hiding_variables(failing)), needs_ld_so=False),
    Experiment(
        "variable-harmful",
        lambda failing: map(_unset, variables.overriding(failing.environment)),
        needs_ld_so=False,
    ),
    Experiment("rusticl-disabled", _rusticl_enabled),
    Experiment("variable-needed", partial(_with, "amd", ROC_ENABLE_PRE_VEGA="1")),
    Experiment("variable-needed", partial(_with, "amd", HSA_ENABLE_SDMA="0")),
    # Intel's runtimes from before Linux 6.8 misread the size of the GPU's address space there.
    Experiment(
        "variable-needed", partial(_with, "intel", NEOReadDebugKeys="1", OverrideGpuAddressSpace="48")
    ),
    Experiment("pocl-cache-unusable", partial(_new_folder, "POCL_CACHE_DIR", [""])),
    Experiment("cache-unusable", partial(_new_folder, "CUDA_CACHE_PATH", ["nvidia"])),
    Experiment("cache-unusable", partial(_new_folder, "XDG_CACHE_HOME", ["amd", "intel"])),
    Experiment("no-linker", _linker_on_the_path),
    Experiment("variable-harmful", partial(_without, "TMPDIR")),
    Experiment("variable-harmful", _without_all_suspects),
)


def planned(failing: FailingDriver) -> list[tuple[str, Fix]]:
    rows = (row for row in EXPERIMENTS if failing.uses_ld_so or not row.needs_ld_so)
    return [(row.finding, fix) for row in rows for fix in row.changes(failing)]


def with_their_folders(failing: FailingDriver, libraries: Sequence[str]) -> Iterator[Fix]:
    path = failing.environment.get("LD_LIBRARY_PATH", "")
    beside = os.path.dirname(failing.driver.registration.library)
    for folder in inspection.folders_holding(libraries, system_root(), [beside] if beside else []):
        yield do(SetVariable("LD_LIBRARY_PATH", f"{path}:{folder}" if path else folder))


def fewest_changes(changes: Settings, helps: Callable[[Settings], bool]) -> Settings:
    """Leaves out as many as it can, first by halves. Empty if all of them together do not help."""
    if not changes or not helps(changes):
        return {}
    size = len(changes)
    while size > 1:
        names, size = list(changes), (min(size, len(changes)) + 1) // 2
        for start in range(0, len(names), size):
            rest = {name: value for name, value in changes.items() if name not in names[start : start + size]}
            if rest and helps(rest):
                changes = rest
    return changes
