from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from clprobe.commands import choice, sharing
from clprobe.common.fixes import Fix
from clprobe.common.grouping import grouped
from clprobe.common.problems import Problem
from clprobe.compiler.folders import Folders
from clprobe.compiler.probes import autoconf, catalogue, trial
from clprobe.compiler.probes.trial import Answer
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.doctor.trying import Work
from clprobe.worker.session import Session


@dataclass(frozen=True)
class DeviceAnswers:
    device: Device
    probes: Sequence[Answer]
    copied_from: str | None


@dataclass(frozen=True)
class Answers:
    device: Device | None = None  # the best
    probes: Sequence[Answer] = ()  # the worst answer of each probe
    results: Sequence[DeviceAnswers] = ()


def run(
    session: Session,
    selector: Selector,
    plan: autoconf.ProbePlan,
    all_devices: bool,
    announce: Callable[[Device | Answer], None],
) -> Answers:
    chosen = choice.require(session, selector)
    devices = choice.for_compiling(session, chosen, "autoconf", all_devices)
    for device in devices:
        announce(device)

    def plan_for(device: Device) -> autoconf.ProbePlan:
        if all_devices and plan.log_folder:
            return replace(plan, log_folder=plan.log_folder / device.id.replace(":", "-"))
        return plan

    def configure(connection: Connection) -> autoconf.Configuration:
        return autoconf.configure(connection, plan_for(connection.device), announce)

    def unconfigured(device: Device, answer: Answer) -> autoconf.Configuration:
        answer = replace(answer, macro=plan.prefix + answer.macro)
        answers, problems = autoconf.with_logs(plan_for(device), [answer])
        return autoconf.Configuration(device, answers, problems, answers, baseline_failed=True)

    asked, results = sharing.ask(session, devices, all_devices, configure, unconfigured), []
    for device, configuration, copied_from in asked:
        answers = configuration.answers
        if copied_from:
            answers = autoconf.with_logs(plan_for(device), answers)[0]
        else:
            session.report(*configuration.problems, *_errors(session, chosen.inventory, plan, configuration))
        results.append(DeviceAnswers(device, answers, copied_from))
    failed = next((result.answers for _, result, _ in asked if result.baseline_failed), None)
    worst = failed or [
        min(answers, key=_worst_first) for answers in zip(*(result.probes for result in results), strict=True)
    ]
    return Answers(chosen.best[0], worst, results)


def _worst_first(answer: Answer) -> tuple[bool, bool, bool]:
    return answer.outcome != "undecided", answer.supported, answer.holds


def _errors(
    session: Session, inventory: Inventory, plan: autoconf.ProbePlan, configuration: autoconf.Configuration
) -> list[Problem]:
    """One for each cause that left the answers incomplete."""
    device, errors = configuration.device, []
    by_cause = grouped(((answer.fault or answer).detail, answer) for answer in configuration.unsettled)
    for answers in by_cause.values():
        first, macros = answers[0], ", ".join(answer.macro for answer in answers)
        if first.fault or first.outcome != "undecided":
            work = _asking_again(session, plan, first)
            (cause,) = explain.failures(session, inventory, [(device, first.fault or first.detail)], work)
        else:
            cause = Problem(
                "probe-undecided", "error", first.detail, Fix("Lower `work_items` in its header.")
            )
        if configuration.baseline_failed and first.outcome != "undecided":
            name = "opencl-failed"
            message = f"{device.title} cannot build and run a trivial kernel: {first.detail}"
        else:
            name = "probe-undecided"
            message = f"{macros} could not be decided on {device.title}: {first.detail}"
        evidence = (*cause.evidence, f"See {first.log}.") if first.log else cause.evidence
        evidence += (f"cause: {cause.cause.message}",) if cause.cause else ()
        if cause.id == "internal-error":
            errors.append(cause)
        errors.append(replace(cause, id=name, message=message, evidence=evidence))
    return errors


def _asking_again(session: Session, plan: autoconf.ProbePlan, answer: Answer) -> Work:
    baseline = catalogue.baseline()
    probe = next(probe for probe in (baseline, *plan.probes) if probe.name == answer.name)
    probe = probe.anchored(Folders(session.scratch_folder))

    def passes(connection: Connection, _: Device) -> bool:
        again = trial.ask(connection, probe, plan.options)
        return again.supported if probe.name == baseline.name else again.outcome != "undecided"

    return Work(f"probe {probe.name}", passes)
