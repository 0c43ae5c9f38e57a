"""Applies a fix's steps to the environment of one child, and to nothing else."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from clprobe.common.fixes import (
    Fix,
    MoveFile,
    RunWithDrivers,
    SetRegistryValue,
    SetToNewFolder,
    SetVariable,
    WriteFile,
)
from clprobe.doctor.collect.experiments import Settings
from clprobe.host import icd_files
from clprobe.host.files import files_in
from clprobe.host.operating_system import OS
from clprobe.host.records import Registration
from clprobe.host.variables import VENDORS, changed
from clprobe.worker.session import Session


def settings_after(new_folder: Callable[..., str], fix: Fix) -> Settings:
    """Raises OSError where a step would fail."""
    after: dict[str, str | None] = {}
    for step in fix.steps:
        if isinstance(step, SetVariable):
            after[step.name] = step.value
        elif isinstance(step, SetToNewFolder):  # where mktemp makes it; Python would try other places too
            after[step.name] = new_folder(os.environ.get("TMPDIR") or "/tmp")
        elif isinstance(step, RunWithDrivers):
            after |= OS.showing_only(step.libraries, new_folder)
    return after


def registrations_after(session: Session, fix: Fix) -> list[Registration]:
    """What the loader would find. Files are changed in a copy of its folder. Raises OSError as above."""
    variables = changed(os.environ, settings_after(session.scratch_folder, fix))
    folder = icd_files.of_pyopencl().setting(variables)
    steps = [step for step in fix.steps if isinstance(step, MoveFile | WriteFile)]
    if steps:
        _refuse_if_read_only(folder)
        copy = Path(session.scratch_folder())
        for path in files_in(folder):
            (copy / path.name).symlink_to(path.absolute())
        for step in steps:
            _change_file(step, folder, copy)
        variables[VENDORS] = str(copy)
    added = [
        Registration(step.key, step.name, kind="value")
        for step in fix.steps
        if isinstance(step, SetRegistryValue) and step.number == 0
    ]
    return [*OS.registrations(variables), *added]


def _refuse_if_read_only(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if sys.platform != "win32" and os.statvfs(nearest).f_flag & os.ST_RDONLY:
        raise OSError(f"{nearest} is on a read-only file system")


def _change_file(step: MoveFile | WriteFile, folder: Path, copy: Path) -> None:
    path = Path(step.target if isinstance(step, MoveFile) else step.path)
    if path.parent != folder:
        return  # the loader will not see it
    target = copy / path.name
    if isinstance(step, WriteFile):
        target.unlink(missing_ok=True)  # or the write would follow the link to the real file
        target.write_bytes(os.fsencode(f"{step.line}\n"))
    elif not (step.keeps_target and os.path.lexists(target)):
        (copy / Path(step.source).name).replace(target)
