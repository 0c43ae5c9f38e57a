"""The `language` suite. A test is one probe file in language/; those that need the host are exercises."""

from functools import cache
from pathlib import Path

from clprobe.compiler.probes import probe, trial
from clprobe.devices.connection import Connection
from clprobe.measure.selftest.records import Test
from clprobe.measure.selftest.verdicts import of_exercise
from clprobe.worker.replies import Exercise

EXERCISES: tuple[Exercise, ...] = ("ranges", "contended_atomics", "sub_buffers", "copies", "maps")


@cache
def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("language").glob("*.cl"))}


def names() -> list[str]:
    return [*_files(), *EXERCISES]


def run(connection: Connection, name: str) -> Test:
    for exercise in EXERCISES:
        if name == exercise:
            return of_exercise(connection, "language", exercise)
    construct = probe.read(_files()[name])
    allowed = connection.value("CL_DEVICE_MAX_WORK_GROUP_SIZE") or construct.work_items
    if construct.work_items > allowed:
        return Test("language", name, "skipped", f"it needs {construct.work_items} work-items in a group")
    answer = trial.ask(connection, construct, "")
    if answer.supported:
        return Test("language", name, "passed")
    if answer.outcome == "undecided":
        return Test("language", name, "undecided", answer.detail, fault=answer.fault)
    return Test(
        "language", name, "failed", f"{construct.description}: {answer.detail}", reproducer=construct.source
    )
