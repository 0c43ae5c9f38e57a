"""Runs a list of probes on a device and says what follows from the answers."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

from clprobe.common.files import to_bytes, write_atomically
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import counted, visible
from clprobe.compiler.probes import trial
from clprobe.compiler.probes.probe import Probe
from clprobe.compiler.probes.trial import Answer
from clprobe.devices.model import Device
from clprobe.doctor.remedies import compile_remedy

DEFAULT_LOG_FOLDER = Path("clprobe-logs")
# A further child costs about as much to start as this many probes take.
_PROBES_PER_JOB = 4
_MOST_DEFAULT_JOBS = 6


@dataclass(frozen=True)
class Plan:
    baseline: Probe
    probes: Sequence[Probe]
    options: str = ""
    jobs: int | None = None
    prefix: str = ""
    log_folder: Path | None = None
    logs_required: bool = False
    emits_undefines: bool = False


@dataclass(frozen=True)
class Configuration:
    answers: tuple[Answer, ...]
    problems: tuple[Problem, ...]


def configure(device: Device, plan: Plan, on_answer: Callable[[Answer], None]) -> Configuration:
    """`on_answer` gets the answers in the plan's order, each as soon as those before it are in."""
    logs = _Logs(plan)
    order = list(dict.fromkeys([plan.baseline, *plan.probes]))
    offered = _advertised(device)
    answers: dict[Probe, Answer] = {}
    unreported = list(plan.probes)
    lock = threading.Lock()
    idle: SimpleQueue[Device] = SimpleQueue()
    jobs = min(plan.jobs or _default_jobs(len(order)), len(order))
    for lane in [device, *(device.in_worker(device.worker.sibling()) for _ in range(jobs - 1))]:
        idle.put(lane)

    def hopeless() -> bool:
        return plan.baseline in answers and not answers[plan.baseline].supported

    def run(probe: Probe) -> None:
        if hopeless():
            return
        lane = idle.get()
        try:
            answer = trial.ask(lane, probe, plan.options)
        finally:
            idle.put(lane)
        advertised = not offered.isdisjoint(probe.extensions) if probe.extensions else None
        with lock:
            log = logs.write(answer)
            answers[probe] = replace(answer, macro=plan.prefix + answer.macro, advertised=advertised, log=log)
            while unreported and unreported[0] in answers and plan.baseline in answers and not hopeless():
                on_answer(answers[unreported.pop(0)])

    device.worker.session.map(run, order, jobs)
    if hopeless():
        on_answer(failed := answers[plan.baseline])
        return Configuration((failed,), (*logs.problems, _baseline_failure(device, plan, failed)))
    results = tuple(answers[probe] for probe in plan.probes)
    remarks = [remark for probe in plan.probes if (remark := _remark(probe, answers[probe], offered))]
    return Configuration(
        results, (*logs.problems, *remarks, *_needs(results), *_undefines(device, plan, results))
    )


def _default_jobs(probes: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(cores, probes // _PROBES_PER_JOB, _MOST_DEFAULT_JOBS), 1)


def _advertised(device: Device) -> set[str]:
    features = device.get("CL_DEVICE_OPENCL_C_FEATURES") or ()
    return {*device.extensions, *(feature["name"] for feature in features)}


class _Logs:
    def __init__(self, plan: Plan) -> None:
        self.problems: list[Problem] = []
        self._folder, self._required = plan.log_folder, plan.logs_required

    def write(self, answer: Answer) -> str | None:
        if not self._folder:
            return None
        path = self._folder / f"test_{answer.name}.log"
        # Logs get shown with cat, so a driver's escape sequences are spelled out here too.
        lines = ("\t".join(map(visible, line.split("\t"))) for line in answer.transcript.split("\n"))
        try:
            write_atomically(path, to_bytes("\n".join(lines)), make_folder=True)
        except InputError as error:
            if self._required:
                raise
            fix = "Choose another folder with --log-dir, or pass --no-logs."
            self.problems.append(Problem("logs-unwritable", "warning", f"no logs are kept: {error}", fix))
            self._folder = None
            return None
        return str(path)


def _see(answer: Answer) -> str:
    return f"See {answer.log}." if answer.log else ""


def _baseline_failure(device: Device, plan: Plan, answer: Answer) -> Problem:
    if plan.options.strip() and trial.ask(device, plan.baseline, "").supported:
        message = f"{device.title} works, but not with the options {plan.options!r}: {answer.detail}"
        advice = "Remove the line break from --options." if "\n" in plan.options else "Correct --options."
        return Problem("bad-options", "error", message, f"{advice} {_see(answer)}".strip())
    message = f"{device.title} cannot build and run a trivial kernel: {answer.detail}"
    return Problem(
        "opencl-failed",
        "error",
        message,
        compile_remedy(device, answer.transcript)[1],
        (_see(answer),) * bool(answer.log),
    )


def _remark(probe: Probe, answer: Answer, offered: set[str]) -> Problem | None:
    if answer.outcome in ("crashed", "timed-out"):
        message = f"{answer.macro} counts as no: {answer.detail}"
        return Problem(f"probe-{answer.outcome}", "warning", message, _see(answer))
    if answer.advertised and not answer.supported:
        claimed = " and ".join(name for name in probe.extensions if name in offered)
        message = f"{answer.macro} is no ({answer.outcome}), although the device advertises {claimed}"
        return Problem("advertised-but-fails", "warning", message, _see(answer))
    if answer.advertised is False and answer.supported:
        message = f"{answer.macro} is yes, although the device does not advertise {probe.extensions[0]}"
        return Problem("works-unadvertised", "warning", message, "The vendor may not support this use.")
    return None


def _needs(answers: Sequence[Answer]) -> list[Problem]:
    problems = []
    for option in dict.fromkeys(answer.needs for answer in answers if answer.needs):
        macros = [answer.macro for answer in answers if answer.needs == option]
        message = f"{counted(len(macros), 'feature')} can be used only with {option}: {', '.join(macros)}"
        fix = f"Build with {option}, and probe with --options={option!r} so that every answer holds for it."
        problems.append(Problem("probe-needs-option", "warning", message, fix))
    return problems


def _undefines(device: Device, plan: Plan, answers: Sequence[Answer]) -> list[Problem]:
    missing = next((answer.macro for answer in answers if not answer.supported), None)
    if not (plan.emits_undefines and missing):
        return []
    if trial.accepts(device, plan.baseline, f"{plan.options} -U{missing}".lstrip()):
        return []
    message = f"the flags hold -U, which {device.title} refuses in clBuildProgram"
    return [Problem("undefine-refused", "warning", message, "Use --format defines for the -D flags alone.")]
