"""Runs a list of probes on a device and says what follows from the answers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clprobe.common.files import to_bytes, write_atomically
from clprobe.common.fixes import Fix
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import visible
from clprobe.compiler.folders import Folders
from clprobe.compiler.probes import catalogue, trial
from clprobe.compiler.probes.probe import Probe
from clprobe.compiler.probes.trial import Answer
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.worker.status import INVALID_OPTIONS

DEFAULT_LOG_FOLDER = Path("clprobe-logs")
# A further child costs about as much to start as this many probes take.
_PROBES_PER_JOB = 4
_MOST_DEFAULT_JOBS = 6
# OpenCL 3.0 made these optional and gave them names. A 2.x device has them without saying so.
_CORE_BEFORE_3 = {
    "__opencl_c_device_enqueue": (2, 0),
    "__opencl_c_generic_address_space": (2, 0),
    "__opencl_c_pipes": (2, 0),
    "__opencl_c_program_scope_global_variables": (2, 0),
    "__opencl_c_work_group_collective_functions": (2, 0),
    "__opencl_c_subgroups": (2, 1),
}


@dataclass(frozen=True, kw_only=True)
class ProbePlan:
    probes: Sequence[Probe]
    options: str = ""
    jobs: int | None = None
    prefix: str = ""
    log_folder: Path | None = None
    logs_required: bool = False
    emits_undefines: bool = False


@dataclass(frozen=True)
class Configuration:
    device: Device
    answers: Sequence[Answer]  # the baseline's alone, if that failed
    problems: Sequence[Problem]
    unsettled: Sequence[Answer] = ()  # they prevent the flags; the caller looks for the cause
    baseline_failed: bool = False


def configure(connection: Connection, plan: ProbePlan, on_answer: Callable[[Answer], None]) -> Configuration:
    """`on_answer` gets the answers in the plan's order, each as soon as those before it are in."""
    device, baseline = connection.device, catalogue.baseline()
    offered = advertised_by(connection)
    by_probe = _ask_all(connection, plan, offered, on_answer)
    if not by_probe[baseline].supported:
        on_answer(by_probe[baseline])
        (failed,), problems = with_logs(plan, [by_probe[baseline]])
        may_be_the_options = plan.options.strip() and failed.outcome != "undecided"
        are_refused = failed.fault and failed.fault.status in INVALID_OPTIONS
        if may_be_the_options and (
            not trial.build_control(connection) if are_refused else trial.control(connection).supported
        ):
            problems.append(_bad_options(device, plan, failed))
            return Configuration(device, [failed], problems, baseline_failed=True)
        return Configuration(device, [failed], problems, [failed], baseline_failed=True)
    answers, problems = with_logs(plan, [by_probe[probe] for probe in plan.probes])
    for probe, answer in zip(plan.probes, answers, strict=True):
        problems += _remarks(device, probe, answer, offered)
    problems += [*_needs(answers), *_undefines(connection, plan, answers)]
    undecided = [answer for answer in answers if answer.outcome == "undecided"]
    return Configuration(device, answers, problems, undecided)


def _ask_all(
    connection: Connection, plan: ProbePlan, offered: set[str], on_answer: Callable[[Answer], None]
) -> dict[Probe, Answer]:
    baseline = catalogue.baseline()
    answers: dict[Probe, Answer] = {}
    unreported = list(plan.probes)
    lock = threading.Lock()

    def ask(probe: Probe) -> None:
        if baseline in answers and not answers[baseline].supported:
            return
        answer = trial.ask(connection, anchored[probe], plan.options)
        advertised = not offered.isdisjoint(probe.extensions) if probe.extensions else None
        with lock:
            answers[probe] = replace(answer, macro=plan.prefix + answer.macro, advertised=advertised)
            if baseline in answers and answers[baseline].supported:
                while unreported and unreported[0] in answers:
                    on_answer(answers[unreported.pop(0)])

    probes = list(dict.fromkeys([baseline, *plan.probes]))
    folders = Folders(connection.session.scratch_folder)
    anchored = {probe: probe.anchored(folders) for probe in probes}
    default_jobs = max(min(fanout.cores(), len(probes) // _PROBES_PER_JOB, _MOST_DEFAULT_JOBS), 1)
    fanout.side_by_side(connection.session, ask, probes, plan.jobs or default_jobs)
    return answers


def advertised_by(connection: Connection) -> set[str]:
    features = connection.value("CL_DEVICE_OPENCL_C_FEATURES") or ()
    version = connection.device.opencl_version or (1, 0)
    core = [name for name, since in _CORE_BEFORE_3.items() if since <= version < (3, 0)]
    return {*connection.device.extensions, *(feature["name"] for feature in features), *core}


def with_logs(plan: ProbePlan, answers: Sequence[Answer]) -> tuple[Sequence[Answer], list[Problem]]:
    if not plan.log_folder:
        return answers, []
    logged = []
    for answer in answers:
        path = plan.log_folder / f"test_{answer.name}.log"
        # Logs get shown with cat, so a driver's escape sequences are spelled out here too.
        lines = ("\t".join(map(visible, line.split("\t"))) for line in answer.transcript.split("\n"))
        try:
            write_atomically(path, to_bytes("\n".join(lines)), make_folder=True)
        except InputError as error:
            if plan.logs_required:
                raise
            fix = "Choose another folder with --log-dir, or pass --no-logs."
            return answers, [Problem("logs-unwritable", "warning", f"no logs are kept: {error}", Fix(fix))]
        logged.append(replace(answer, log=str(path)))
    return logged, []


def _see(answer: Answer) -> str:
    return f"See {answer.log}." if answer.log else ""


def _bad_options(device: Device, plan: ProbePlan, answer: Answer) -> Problem:
    message = f"{device.title} does not work with the options {plan.options!r}: {answer.detail}"
    advice = "Remove the line break from --options." if "\n" in plan.options else "Correct --options."
    return Problem("bad-options", "error", message, Fix(f"{advice} {_see(answer)}".strip()), answer.quoted)


def _remarks(device: Device, probe: Probe, answer: Answer, offered: set[str]) -> Iterator[Problem]:
    if answer.outcome in ("crashed", "timed-out"):
        message = f"{answer.macro} counts as no: {answer.detail}"
        yield Problem(f"probe-{answer.outcome}", "warning", message, Fix(_see(answer)), answer.quoted)
    elif answer.advertised and not answer.supported and answer.outcome != "undecided":
        claimed = " and ".join(name for name in probe.extensions if name in offered)
        message = f"{answer.macro} is no ({answer.outcome}), although {device.title} advertises {claimed}"
        yield Problem("advertised-but-fails", "warning", message, Fix(_see(answer)))
    elif answer.advertised is False and answer.supported:
        message = f"{answer.macro} works, although {device.title} does not advertise {probe.extensions[0]}"
        yield Problem("works-unadvertised", "warning", message, Fix("The vendor may not support this use."))


def _needs(answers: Sequence[Answer]) -> Iterator[Problem]:
    for option in dict.fromkeys(answer.needs for answer in answers if answer.needs):
        macros = ", ".join(answer.macro for answer in answers if answer.needs == option)
        message = f"{option} would turn these from no to yes: {macros}"
        fix = f"To use them, probe with --options={option!r} and build with that option too."
        yield Problem("probe-needs-option", "warning", message, Fix(fix))


def _undefines(connection: Connection, plan: ProbePlan, answers: Sequence[Answer]) -> Iterator[Problem]:
    missing = next((answer.macro for answer in answers if not answer.holds), None)
    if plan.emits_undefines and missing and trial.refuses(connection, f"{plan.options} -U{missing}".lstrip()):
        message = f"the flags contain -U, which {connection.device.title} refuses in clBuildProgram"
        yield Problem(
            "undefine-refused", "warning", message, Fix("Use --format defines for the -D flags alone.")
        )
