"""Runs the generated kernels, and shrinks those that fail."""

import hashlib
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from random import Random

from clprobe.compiler.probes import probe
from clprobe.devices.connection import Connection
from clprobe.selftest import verdicts
from clprobe.selftest.generated import expressions, random_kernels, statements, types
from clprobe.selftest.generated.kernel import Kernel
from clprobe.selftest.generated.shrinking import Shrinker
from clprobe.selftest.math.calls import Traits
from clprobe.selftest.math.scalars import Integer
from clprobe.selftest.records import Test
from clprobe.selftest.reproducer import Array, Reproducer
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.snapshots.failures import HowFailed
from clprobe.worker.client import Cancelled
from clprobe.worker.faults import Fault
from clprobe.worker.replies import ProbeRun

COUNTS = {"random_barriers": 30, "random_private": 20}
SHRINK_S = 30  # for one kernel
ALL_SHRINKS_S = 60  # for all kernels of a device, added up

_WORKAROUND = "-cl-opt-disable"
_MOST_LINES = 30  # of a kernel that is shown
_CONSTRUCTS: dict[str, type] = {
    "barrier": statements.Barrier,
    "untaken return": statements.UntakenReturn,
    "loop": statements.Loop,
    "branch": statements.If,
    "break or continue": statements.Jump,
    "atomic": statements.Atomic,
    "call": statements.Call,
    "struct": types.Struct,
    "union": types.Union,
    "vector": types.Vector,
    "private array": expressions.Element,
}


@cache
def kernels(seed: int) -> dict[str, Kernel]:
    """A name comes from all that the kernel is given, so that a baseline never means another kernel by it."""
    named = {}
    for family, count in COUNTS.items():
        for number in range(count):
            kernel = random_kernels.make(Random(f"{seed} {family} {number}"), family == "random_barriers")
            whole = repr((kernel.source, kernel.size, kernel.groups, kernel.inputs))
            named[f"{family} {hashlib.sha256(whole.encode()).hexdigest()[:8]}"] = kernel
    return named


@dataclass(frozen=True)
class _Failure:
    message: str
    how: HowFailed
    fault: Fault | None = None
    wrong_output: int | None = None

    def is_like(self, other: "_Failure") -> bool:
        if self.fault and other.fault:
            return self.fault.is_like(other.fault)
        return not self.fault and not other.fault


class _TooLarge(Exception):
    """The kernel's own limit is below the size of its work-group."""


class _Budget:
    """The time for shrinking, which the jobs of one device share."""

    def __init__(self) -> None:
        self._left: float = ALL_SHRINKS_S
        self._lock = threading.Lock()

    def take(self) -> float:
        with self._lock:
            seconds = max(min(SHRINK_S, self._left), 0)
            self._left -= seconds
        return seconds

    def give_back(self, seconds: float) -> None:
        with self._lock:
            self._left += seconds


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    connection, budget = situation.connection, _Budget()
    has_longs, largest = Traits.of(connection).has_longs, connection.value("CL_DEVICE_MAX_WORK_GROUP_SIZE")
    for name in names:
        kernel = kernels(situation.settings.seed)[name]
        if not has_longs and any(isinstance(node, Integer) and node.bits == 64 for node in kernel.nodes):
            yield Test("generated", name, "skipped", "the device has no 64-bit integers")
        elif connection.value("CL_DEVICE_ENDIAN_LITTLE") is False and "union" in _constructs(kernel):
            yield Test("generated", name, "skipped", "its unions are for a little-endian device")
        elif largest and kernel.size > largest:
            yield Test("generated", name, "skipped", f"it needs {kernel.size} work-items in a group")
        else:
            yield partial(_test, name, kernel, budget)


def _test(name: str, kernel: Kernel, budget: _Budget, connection: Connection) -> list[Test]:
    try:
        failure = _try(connection, name, kernel, is_final=True)
    except _TooLarge:
        return [Test("generated", name, "skipped", f"it needs {kernel.size} work-items in a group")]
    if not failure:
        return [Test("generated", name, "passed")]
    test = Test("generated", name, "failed", impact="ordinary", how=failure.how)  # before it is shrunk
    if failure.fault:
        test = verdicts.of_fault(connection, "generated", name, failure.fault)
    if test.outcome == "undecided":
        return [test]
    remarks = ["not shrunk, as each try would take a timeout"]
    if not (failure.fault and failure.fault.kind == "hung"):
        remarks = ["not shrunk, as the run was interrupted"]
        with suppress(Cancelled):
            kernel, failure, is_shrunk = _shrunk(connection, name, kernel, failure, budget)
            needs = ", ".join(_constructs(kernel)) or "only arithmetic"
            remarks = [f"needs: {needs}" if is_shrunk else "not fully shrunk in time"]
            is_avoided = _passes(connection, name, kernel, _WORKAROUND)
            remarks.append(f"{_WORKAROUND} {'avoids it' if is_avoided else 'does not help'}")
    is_short = kernel.source.count("\n") <= _MOST_LINES
    return [
        replace(
            test,
            message="; ".join([failure.message, *remarks]),
            rule="OpenCL C: the kernel has no race and no undefined behaviour, so it has one right answer",
            family=f"{failure.how.kind} {_constructs(kernel) if is_short else 'unshrunk'}",
            listing=kernel.source if is_short else "",
            probe=_probe_file(kernel),
            reproducer=_reproducer(kernel),
        )
    ]


def _shrunk(
    connection: Connection, name: str, kernel: Kernel, failure: _Failure, budget: _Budget
) -> tuple[Kernel, _Failure, bool]:
    def fails_alike(candidate: Kernel) -> _Failure | None:
        try:
            again = _try(connection, name, candidate)
        except _TooLarge:
            return None
        return again if again and again.is_like(failure) else None

    end = time.monotonic() + budget.take()
    shrinker = Shrinker(
        kernel, lambda candidate: bool(fails_alike(candidate)), lambda: time.monotonic() < end
    )
    is_shrunk = shrinker.run(failure.wrong_output)
    budget.give_back(end - time.monotonic())
    connection.release()  # wrong code may have damaged these children, so the result is tried in a new one
    if confirmed := fails_alike(shrinker.kernel):
        return shrinker.kernel, confirmed, is_shrunk
    return kernel, replace(failure, message=f"{failure.message}; the fault is intermittent"), False


def _passes(connection: Connection, name: str, kernel: Kernel, options: str) -> bool:
    try:
        return not _try(connection, name, kernel, options)
    except _TooLarge:
        return False


def _try(
    connection: Connection, name: str, kernel: Kernel, options: str = "", is_final: bool = False
) -> _Failure | None:
    answer = kernel.answer()
    run: ProbeRun = {
        "inputs": types.UINT.pack(kernel.input_words),
        "fill": types.UINT.pack([word ^ types.UINT.high for word in answer]),
        "work_items": kernel.size,
        "work_groups": kernel.groups,
        "image": False,
        "image_format": None,
    }
    try:
        output = connection.run_probe(name, kernel.source.encode(), options, run, is_final).value
    except Fault as fault:
        return _Failure(verdicts.in_words(fault), HowFailed(verdicts.kind_of(fault)), fault)
    if isinstance(output, int):
        raise _TooLarge
    actual = types.UINT.unpack(output)
    wrong = [index for index, wanted in enumerate(answer) if actual[index] != wanted]
    if not wrong:
        return None
    first, how = wrong[0], HowFailed("wrong-result", len(wrong), len(answer))
    message = f"out[{first}] is {actual[first]}, expected {answer[first]}"
    return _Failure(message, how, wrong_output=first % len(kernel.outputs))


def _constructs(kernel: Kernel) -> list[str]:
    return [
        name for name, kind in _CONSTRUCTS.items() if any(isinstance(node, kind) for node in kernel.nodes)
    ]


def _probe_file(kernel: Kernel) -> str:
    return probe.file_text(
        kernel.source,
        description="A generated kernel gives the right answer",
        work_items=kernel.size,
        work_groups=kernel.groups,
        input=kernel.input_words,
        expect=kernel.answer(),
    )


def _reproducer(kernel: Kernel) -> Reproducer:
    return Reproducer(
        source=kernel.source,
        inputs=[Array("input", "I", kernel.input_words)],
        work_items=kernel.size,
        work_groups=kernel.groups,
        expected=Array("expected", "I", kernel.answer()),
    )


SUITE = Suite(
    name="generated", tests=lambda settings: list(kernels(settings.seed)), prefix="random_", plan=_plan
)
