"""What a fault during a test says about that test."""

from dataclasses import replace

from clprobe.compiler import buildlog
from clprobe.compiler.probes import trial
from clprobe.compiler.standalone import HUNG_BUILD_S
from clprobe.devices.connection import Connection
from clprobe.selftest.records import Test, undecided
from clprobe.snapshots.failures import FailureKind, HowFailed
from clprobe.worker.faults import Fault
from clprobe.worker.replies import Exercise


def is_caused_by_the_test(connection: Connection, fault: Fault) -> bool:
    """It is if the driver is to blame, and a trivial kernel works right after it."""
    return fault.is_conclusive and trial.control(connection).supported


def in_words(fault: Fault) -> str:
    if fault.kind != "rejected":
        return fault.told_of("the driver")
    cause = buildlog.first_error(buildlog.rename(fault.log, [buildlog.Part("kernel")]))
    return f"it does not build: {cause or fault.detail}"


def kind_of(fault: Fault) -> FailureKind:
    if fault.is_death:
        return "timed-out" if fault.kind == "hung" else "crashed"
    return "build-failed" if fault.kind == "rejected" else "run-failed"


def failed_by(suite: str, name: str, fault: Fault) -> Test:
    how = HowFailed(kind_of(fault))
    return Test(suite, name, "failed", in_words(fault), impact="ordinary", how=how, fault=fault)


def of_fault(connection: Connection, suite: str, name: str, fault: Fault) -> Test:
    if is_caused_by_the_test(connection, fault):
        return failed_by(suite, name, fault)
    return undecided(suite, name, fault)


def allowing_for_slowness(test: Test, timeout: float) -> Test:
    """A slow compiler looks just like one that has hung, so a build that times out needs more evidence."""
    fault = test.fault
    if test.outcome != "failed" or not fault or (fault.kind, fault.phase) != ("hung", "build"):
        return test
    if timeout >= HUNG_BUILD_S or (test.known and test.known.hangs_compiler):
        return test
    message = (
        f"{fault.step} took over {timeout:g} s, and the compiler may only be slow. "
        f"Raise --timeout: from {HUNG_BUILD_S} s on, this counts as a hang"
    )
    return Test(test.suite, test.name, "undecided", message, suspected=test)


def allowing_for_limit(test: Test, memory_limit: str) -> Test:
    """PoCL and rusticl crash where they get no memory, so under a ulimit that proves nothing against them."""
    fault = test.fault
    if not memory_limit or test.outcome != "failed" or test.known or not fault:
        return test
    if fault.kind not in ("crashed", "exited", "failed"):
        return test
    return replace(
        undecided(test.suite, test.name, fault), message=f"{fault}, under {memory_limit}", suspected=test
    )


def of_exercise(suite: str, name: Exercise, connection: Connection) -> list[Test]:
    try:
        result = connection.exercise(name).value
    except Fault as fault:
        return [of_fault(connection, suite, name, fault)]
    test = Test(suite, name, *result[:2])
    how = HowFailed("wrong-result", *result[2:])
    return [replace(test, impact="ordinary", how=how) if test.outcome == "failed" else test]
