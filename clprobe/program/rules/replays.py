"""Findings from the replays of saved launches."""

from collections.abc import Iterator
from dataclasses import replace

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem, Severity
from clprobe.common.text import counted, first_few
from clprobe.program import signatures
from clprobe.program.calls import Calls
from clprobe.program.records import Program
from clprobe.program.replay import judging
from clprobe.program.replay.records import JudgedLaunch, KernelBug, Verification
from clprobe.program.rules.reasons import with_article
from clprobe.worker.launches import Difference

_MOST_KERNELS = 3
_VARIES = {
    "run": "its result changes from run to run",
    "filler": "its result depends on unset local memory, or on memory outside its buffers",
    "unwritten": "its result depends on a buffer that nothing has written",
    "group": "its result changes with the size of its groups, which it leaves to the driver",
}
_TELL_ITS_AUTHORS = Fix("Tell the program's authors. A driver on which it works only hides the bug.")


def diagnose(program: Program, verification: Verification) -> Iterator[Problem]:
    """One finding for each of the first kernels that have a culprit. Else the first launch that differs."""
    launches, has_failed = verification.launches, program.ending.is_failure
    blamed: dict[str, JudgedLaunch] = {}
    for launch in sorted(launches, key=lambda launch: not launch.evidence.has_crashed):
        if launch.verdict in ("program-bug", "driver-fault"):
            blamed.setdefault(launch.kernel, launch)
    for launch in list(blamed.values())[:_MOST_KERNELS]:
        yield _kernel_bug(launch) if launch.verdict == "program-bug" else _driver_fault(launch)
    if not blamed and (differing := [launch for launch in launches if launch.verdict == "differs"]):
        yield _differs(differing)
    if not blamed and has_failed and (harmless := next((launch for launch in launches if launch.bug), None)):
        problem = _kernel_bug(harmless)
        yield replace(
            problem, severity="warning", evidence=("it was not seen to change a result", *problem.evidence)
        )
    if first := next((launch for launch in launches if launch.evidence.nans), None):
        memory, count = first.evidence.nans or (0, 0)
        message = f"{_launch(first)} is the first to turn finite inputs into NaN"
        message += f": {counted(count, 'value')} in {_memory(first, memory)}"
        yield Problem(
            "program-makes-nan",
            "warning",
            message,
            Fix("Ignore this if NaN means 'no value' there. Else tell its authors."),
        )
    if (rebuilt := verification.rebuilt) and rebuilt.verdict == "driver-fault":
        fix = f"Tell it to use {rebuilt.builds_on}, or try" if rebuilt.builds_on else "Try"
        fix += " another version of that driver. --save-kernels DIR keeps the source for its vendor."
        severity: Severity = "error" if has_failed else "warning"
        yield Problem("program-driver-fault", severity, rebuilt.words, Fix(fix), rebuilt.quoted)


def unchecked(program: Program) -> Iterator[Problem]:
    """For `--verify`, which must not pass on nothing."""
    # With a record and no verification, a signal came before the replays.
    verification = program.verification or Verification(was_interrupted=bool(program.calls))
    reasons = {why: list(kernels) for why, kernels in verification.unsaved.items()}
    jobs = {launch.saved.build.job for launch in verification.checked}
    checked = {launch.kernel for launch in verification.checked}
    for launch in verification.launches:
        if launch.verdict == "unchecked" and not (
            launch.saved.build.job in jobs and launch.kernel in checked
        ):
            crash = f"it crashes only when it is replayed ({launch.evidence.crash_alone})"
            reasons.setdefault(launch.evidence.obstacle or crash, []).append(launch.kernel)
    evidence = tuple(
        f"{first_few(list(dict.fromkeys(kernels)), 3)}: {why}" for why, kernels in reasons.items()
    )[:_MOST_KERNELS]
    if verification.was_interrupted:
        yield Problem("interrupted", "error", "the replays were interrupted, so the results are not complete")
    elif not verification.checked and not program.ending.is_failure:
        why = "none was saved" if verification.launch_count else "it launched no kernel"
        why = "" if reasons else f", as {why if program.calls else program.why_unrecorded}"
        yield Problem("program-unchecked", "error", f"no launch could be checked{why}", evidence=evidence)
    elif reasons:
        names = {name for kernels in reasons.values() for name in kernels}
        message = f"{counted(len(names), 'kernel')} could not be checked"
        yield Problem("program-unchecked", "warning", message, evidence=evidence)


def _launch(launch: JudgedLaunch) -> str:
    return f"{'' if launch.turn == 1 else f'launch {launch.turn:,} of '}kernel `{launch.kernel}`"


def _argument(launch: JudgedLaunch, index: int) -> str:
    count = len(launch.saved.launch["arguments"])
    known = signatures.parameter(Calls(builds=(launch.saved.build,)), launch.kernel, index, count)
    return f"argument {index}" + (f" (`{known.name}`)" if known else "")


def _memory(launch: JudgedLaunch, index: int) -> str:
    return _argument(launch, launch.saved.launch["memories"][index]["argument"])


def _difference(launch: JudgedLaunch, difference: Difference) -> str:
    """No value is shown, as they are the user's data."""
    return f"{_memory(launch, difference['memory'])} differs in {judging.size_of(difference)}"


def _found_by_checker(launch: JudgedLaunch, bug: KernelBug) -> str:
    words = f"{with_article(bug.fault)} in {_launch(launch)}"
    words += f", line {bug.line}" + (f" of {bug.file}" if bug.file else "") if bug.line else ""
    words += f", at {_argument(launch, bug.argument)}" if bug.argument is not None else ""
    return words + (f", by work-item {','.join(map(str, bug.work_item))}" if bug.work_item else "")


def _observations(launch: JudgedLaunch) -> Iterator[str]:
    evidence = launch.evidence
    if overrun := evidence.overrun:
        size = launch.saved.launch["memories"][overrun["memory"]]["size"]
        place = f"byte {overrun['offset']:,} of {_memory(launch, overrun['memory'])}"
        yield f"it writes at {place}, which has {counted(size, 'byte')}"
    variation, difference = evidence.variation, judging.difference_of(evidence)
    if variation and not (variation.cause == "group" and difference):
        yield f"{_VARIES[variation.cause]}: {_difference(launch, variation.difference)}"
    elif evidence.from_saved:
        yield f"alone it gives another result than in the program: {_difference(launch, evidence.from_saved)}"
    elif difference:
        names = (one.name for one in evidence.agreeing or evidence.references if one.difference)
        yield f"beside {' and '.join(names)}, {_difference(launch, difference)}"
    if evidence.has_crashed:
        yield "the launch crashed or never ended" + (
            ", also alone" if evidence.crash_alone else ", but not alone"
        )
    elif evidence.crash_alone:
        yield f"the launch crashes when it runs alone ({evidence.crash_alone})"


def _proof(launch: JudgedLaunch) -> tuple[str, ...]:
    if launch.reproducer:
        return (f"{launch.reproducer} has a C program that repeats it; that folder holds your data",)
    return ("add --save-kernels DIR to get a C program that repeats it",) * (launch.verdict == "driver-fault")


def _kernel_bug(launch: JudgedLaunch) -> Problem:
    seen, check = list(_observations(launch)), launch.evidence.check
    if launch.bug:
        message = f"the program has a bug: Oclgrind found {_found_by_checker(launch, launch.bug)}"
    else:
        message = f"the program has a bug in {_launch(launch)}: {seen.pop(0)}"
        seen += [f"the line is not known: {check.gap}"] if check and check.gap else []
    return Problem("program-kernel-bug", "error", message, _TELL_ITS_AUTHORS, (*seen, *_proof(launch)))


def _driver_fault(launch: JudgedLaunch) -> Problem:
    agreeing = launch.evidence.agreeing
    does = "crashes on" if launch.evidence.crash_alone else "gives a wrong result for"
    message = (
        f"the driver of {launch.saved.device.platform} is most likely at fault: it {does} {_launch(launch)}"
    )
    agreement = "it goes wrong alone too, and Oclgrind finds no bug (it does not see all undefined behaviour)"
    other = next(reference.name for reference in agreeing if not reference.is_unoptimised)
    fix = "Try another version of that driver, and tell its vendor."
    if any(reference.is_unoptimised for reference in agreeing):
        fix = f"Add -cl-opt-disable to the program's build options. Or: {fix[0].lower()}{fix[1:]}"
    elif not other.endswith("(bundled)"):
        fix = f"Tell the program to use {other}. Or: {fix[0].lower()}{fix[1:]}"
    evidence = (*_observations(launch), agreement, *filter(None, [launch.known_fault]), *_proof(launch))
    return Problem(
        "program-driver-fault",
        "error",
        message,
        launch.cure or Fix(fix),
        evidence,
        verified=bool(launch.cure),
    )


def _differs(launches: list[JudgedLaunch]) -> Problem:
    """A gross difference comes before earlier small ones."""

    def is_gross(launch: JudgedLaunch) -> bool:
        return launch.evidence.has_crashed or judging.is_gross(
            judging.difference_of(launch.evidence), launch.saved.launch["is_exact"]
        )

    launch = max(launches, key=lambda launch: (is_gross(launch), not launch.bug))
    evidence, (first, *others) = launch.evidence, _observations(launch)
    why = evidence.doubt or (evidence.check.gap if evidence.check else "")
    why = f"Oclgrind found {_found_by_checker(launch, launch.bug)}" if launch.bug else why
    has_hints = evidence.agreeing or evidence.variation
    why = why or ("the evidence is too weak" if has_hints else "no two references agree against it")
    more = dict.fromkeys(other.kernel for other in launches if other.kernel != launch.kernel)
    lines = (
        *others,
        f"nobody is blamed, as {why}",
        *([f"these differ too: {first_few(list(more), 3)}"] if more else []),
    )
    fix = Fix("If the program's results look right, ignore this. Else show it to the program's authors.")
    return Problem(
        "program-launch-differs", "warning", f"{_launch(launch)}: {first}", fix, (*lines, *_proof(launch))
    )
