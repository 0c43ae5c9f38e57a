"""Runs calls many to a program, and narrows down only when one fails to build or run."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice

from clprobe.common.grouping import grouped
from clprobe.devices.connection import Connection
from clprobe.selftest import verdicts
from clprobe.selftest.math import calls, reproducers
from clprobe.selftest.math.calls import CallTest, Case, Traits
from clprobe.selftest.records import Test, undecided
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.snapshots.failures import HowFailed
from clprobe.worker.faults import Fault
from clprobe.worker.replies import UNWRITTEN

_LONG_WAIT_S = 10  # below this, starting the new children alone could take a third as long
_GAP = bytes([UNWRITTEN]) * 4  # fewer such bytes may be a result

_Prepared = tuple[CallTest, Sequence[Case]]


def suite_of(name: str, all_calls: Callable[[], Sequence[CallTest]], per_program: int) -> Suite:
    def plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
        traits, wanted = Traits.of(situation.connection), set(names)
        chosen = [call for call in all_calls() if call.name in wanted]
        reasons = {call.name: call.skipped_for(traits) for call in chosen}
        yield from (Test(name, test, "skipped", reason) for test, reason in reasons.items() if reason)
        parts = _split([call for call in chosen if not reasons[call.name]], traits, per_program)
        # A slow build that starts last would leave all other cores idle.
        for part in sorted(parts, key=lambda part: -sum(call.build_cost for call in part)):
            yield partial(_start, suite=name, chosen=part, traits=traits, seed=situation.settings.seed)

    return Suite(name=name, tests=lambda settings: [call.name for call in all_calls()], plan=plan)


def _split(chosen: Sequence[CallTest], traits: Traits, size: int) -> Iterator[list[CallTest]]:
    """Programs of about `size` calls that share their options and their `program`.

    The widths of one built-in stay together, as they share code. Built-ins go to the programs in turn, since
    the slower ones are neighbours in the table.
    """
    kinds = grouped(((call.options(traits), call.program), call) for call in chosen)
    for alike in kinds.values():
        widths = grouped(((call.family, *call.arguments.values()), call) for call in alike)
        groups, programs = list(widths.values()), min(math.ceil(len(alike) / size), len(widths))
        yield from (list(chain.from_iterable(groups[first::programs])) for first in range(programs))


def _start(
    connection: Connection, suite: str, chosen: Sequence[CallTest], traits: Traits, seed: int
) -> list[Test]:
    prepared = [(call, _pad_to_multiple(call.cases(traits, seed), call.width)) for call in chosen]
    return _run(connection, suite, prepared, traits)


def _pad_to_multiple(cases: Sequence[Case], width: int) -> list[Case]:
    """Fills the last vector with the first cases."""
    return list(islice(cycle(cases), math.ceil(len(cases) / width) * width))


def _run(connection: Connection, suite: str, prepared: Sequence[_Prepared], traits: Traits) -> list[Test]:
    batch, (first, cases) = calls.batch(prepared), prepared[0]
    is_alone, options = len(prepared) == 1, first.options(traits)
    what = first.name if is_alone else f"{len(prepared)} {suite} tests"
    launched: list[int] = []
    began = time.monotonic()
    try:
        output = connection.run_calls(
            what, batch.source.encode(), options, batch.run, is_final=is_alone, on_launch=launched.append
        ).value
    except Fault as fault:
        waited = time.monotonic() - began
        if not verdicts.is_caused_by_the_test(connection, fault):
            return [undecided(suite, call.name, fault) for call, _ in prepared]
        if is_alone:
            return [_faulted(suite, first, cases, options, fault)]
        suspects = slice(launched[-1], launched[-1] + 1) if launched else slice(0, len(prepared) // 2)
        return _narrowed_down(connection, suite, prepared, suspects, traits, fault, waited)
    return [
        _judged(suite, call, cases, output[part], traits)
        for (call, cases), part in zip(prepared, batch.outputs, strict=True)
    ]


def _faulted(suite: str, call: CallTest, cases: Sequence[Case], options: str, fault: Fault) -> Test:
    needed = cases if fault.phase == "run" else cases[: call.width]
    saved = reproducers.of_fault(call, needed, options)
    return replace(
        verdicts.failed_by(suite, call.name, fault),
        rule="OpenCL C: Built-in Functions",
        family=call.family,
        probe=saved.probe,
        reproducer=saved.reproducer,
    )


def _narrowed_down(
    connection: Connection,
    suite: str,
    prepared: Sequence[_Prepared],
    suspects: slice,
    traits: Traits,
    fault: Fault,
    waited: float,
) -> list[Test]:
    began = time.monotonic()
    others = [*prepared[: suspects.start], *prepared[suspects.stop :]]
    tests = [*_run(connection, suite, prepared[suspects], traits), *_run(connection, suite, others, traits)]
    if any(test.fault and test.fault.is_like(fault) for test in tests):
        return tests
    if fault.kind == "hung" and waited > _LONG_WAIT_S and time.monotonic() - began > waited / 3:
        return tests  # its parts are slow too: the program was too large for this compiler
    fault = replace(fault, was_absorbed=True)
    if fault.phase != "run":
        connection.note(fault)
        return tests
    # Any of these tests may have caused the failed launch.
    return [undecided(suite, test.name, fault) if test.ok else test for test in tests]


def _judged(suite: str, call: CallTest, cases: Sequence[Case], output: bytes, traits: Traits) -> Test:
    results = call.result.unpack(output)
    miss = call.judge(cases, results, traits)
    if not miss:
        return Test(suite, call.name, "passed", call.remark(cases, results), family=call.family)
    message = call.describe(cases, results, miss)
    if _GAP in output:  # it would have hit any arguments
        miss, message = miss._replace(impact="ordinary"), f"some results were never written: {message}"
    saved = reproducers.of_miss(call, cases, miss, call.options(traits))
    return Test(
        suite,
        call.name,
        "failed",
        message,
        impact=miss.impact,
        how=HowFailed("wrong-result", miss.wrong, len(cases), miss.ulp, is_corner=miss.impact == "corner"),
        rule=miss.rule,
        family=call.family,
        probe=saved.probe,
        reproducer=saved.reproducer,
    )
