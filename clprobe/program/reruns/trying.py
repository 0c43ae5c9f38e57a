"""`--rerun`: runs a program that failed again, with one change at a time. Its exit status is the judge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from clprobe.common.fixes import setting
from clprobe.doctor.collect.experiments import Settings, fewest_changes
from clprobe.doctor.examination import Report
from clprobe.doctor.trying import RUNS, is_no_luck
from clprobe.program.calls import Calls
from clprobe.program.records import Program
from clprobe.program.replay.records import JudgedLaunch, Verification
from clprobe.program.reruns import changes
from clprobe.program.reruns.records import UNCHANGED, Change, Help, Reruns, Simulation
from clprobe.program.reruns.runner import NoInput, Runner, Stop


def run(
    runner: Runner, program: Program, report: Report, verify: Callable[[], Verification | None]
) -> Reruns:
    """Whatever stops the runs, what they have shown so far is kept."""
    known = Reruns()
    try:
        for known in _learn(runner, program, report, verify):  # noqa: B007
            pass
    except NoInput:
        known = Reruns(is_repeatable=False)
    except Stop:
        known = replace(known, is_complete=False)
    except KeyboardInterrupt as interruption:
        known = replace(known, is_complete=False)
        runner.signal = next(iter(interruption.args), 0)  # Ctrl-C has none, and only ends the runs
    if known.helped:
        known = replace(known, helped=replace(known.helped, runs=_pairs(runner, known.helped.change)))
    return replace(known, runs=tuple(runner.runs))


def _learn(
    runner: Runner, program: Program, report: Report, verify: Callable[[], Verification | None]
) -> Iterator[Reruns]:
    """Gives all that is known, after each step."""

    def works(change: Change) -> bool:
        return runner.run(change) == "worked"

    outcome = runner.run(UNCHANGED)
    if outcome == "worked":
        yield Reruns(is_intermittent=True)
        return
    if outcome == "no-kernel" or _outline(runner.recorded.calls) != _outline(program.calls):
        yield Reruns(is_repeatable=False)
        return
    # First, as a kernel's own bug is the cause, whatever change may hide it.
    launches = verification.launches if (verification := verify()) else ()
    known = Reruns(simulation=_simulation(launches))
    yield known
    if any(launch.verdict == "program-bug" for launch in launches):
        return
    if cure := next((launch.cure for launch in launches if launch.cure), None):
        if works(changes.curing(cure)):
            return
        yield (known := replace(known, has_useless_cure=True))
    for change in _changes(runner, program, report):
        if works(change):
            yield replace(known, helped=Help(change.kind, change.words, change.fix, runs=1))
            if not is_no_luck(partial(works, change), partial(works, UNCHANGED)):
                yield replace(known, is_intermittent=True)
            return
        known = replace(known, useless=(*known.useless, change.words))
        yield known


def _simulation(launches: Sequence[JudgedLaunch]) -> Simulation | None:
    for launch in launches:
        if launch.bug:
            return Simulation(launch.bug.fault, launch.kernel, launch.bug.line)
    checks = [launch.evidence.check for launch in launches]
    return Simulation(is_clean=all(check and check.is_clean for check in checks)) if checks else None


def _pairs(runner: Runner, words: str) -> int:
    """How often it has both worked with the change, and failed without."""
    worked = sum(run.change == words and run.outcome == "worked" for run in runner.runs)
    return min(worked, sum(run.change == UNCHANGED.words for run in runner.runs), RUNS)


def _changes(runner: Runner, program: Program, report: Report) -> Iterator[Change]:
    yield from changes.planned(program, report, runner.is_recorded)

    def as_in_this_shell(values: Settings) -> Change:
        return Change("launcher", f"with this shell's {' and '.join(values)}", setting(values))

    # Last, as finding the fewest takes runs. Only the recorder can undo what a launcher sets.
    shells = {
        name: runner.shell.get(name) for name in changes.launchers_variables(program) if runner.is_recorded
    }
    if needed := fewest_changes(shells, lambda values: runner.run(as_in_this_shell(values)) == "worked"):
        yield as_in_this_shell(needed)


def _outline(calls: Calls | None) -> tuple[bool, bool]:
    """How far a run came: to a launch, and to a failed build."""
    return (bool(calls.kernels), any(build.error for build in calls.builds)) if calls else (False, False)
