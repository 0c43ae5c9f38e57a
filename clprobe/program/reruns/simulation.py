"""Runs the whole program under Oclgrind's checks."""

import glob
import re
import shutil
import tempfile
from pathlib import Path

from clprobe.host.files import text_of
from clprobe.program.records import Program
from clprobe.program.reruns import changes
from clprobe.program.reruns.records import Simulation
from clprobe.program.reruns.runner import Runner

_OCLGRIND_FAULT = re.compile(
    r"^(?P<what>Invalid (?:read|write)|[\w-]+ data race|Work-group divergence).*\n"
    r"(?:\t.*\n)*?\tKernel: +(?P<kernel>\w+)\n(?:(?:\t.*\n)*?\tAt line (?P<line>\d+))?",
    re.MULTILINE,
)


def run(runner: Runner, program: Program) -> Simulation | None:
    calls, library = program.calls, _oclgrind()
    if not (library and runner.is_recorded and calls and (calls.kernels or calls.builds)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        checks = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_LOG": str(log), "OCLGRIND_MAX_ERRORS": "10"}
        change = changes.with_drivers(program, "under Oclgrind", [library])._replace(more_variables=checks)
        passed = runner.run(change, is_slow=True) == "worked"
        text = text_of(log) + "\n"
    simulated = runner.calls
    ran = {kernel.name for kernel in simulated.kernels if kernel.launches} if simulated else set()
    is_on_oclgrind = bool(
        simulated and all(device.platform == "Oclgrind" for device in simulated.working_devices)
    )
    return simulation_of(text, passed and is_on_oclgrind and ran >= {kernel.name for kernel in calls.kernels})


def simulation_of(log: str, passed: bool) -> Simulation:
    if fault := _OCLGRIND_FAULT.search(log):
        return Simulation(
            fault["what"].lower(), fault["kernel"], int(fault["line"]) if fault["line"] else None
        )
    return Simulation(is_clean=passed and not log.strip())


def _oclgrind() -> str | None:
    program = shutil.which("oclgrind")
    prefix = glob.escape(str(Path(program).resolve().parent.parent)) if program else ""
    patterns = (f"{prefix}/lib*/{folder}liboclgrind-rt-icd.so" for folder in ("", "oclgrind/", "*/oclgrind/"))
    return next((path for pattern in patterns if prefix for path in glob.glob(pattern)), None)
