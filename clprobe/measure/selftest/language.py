"""The `language` suite. A test is one probe file in language/; those that need the host are exercises."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from clprobe.compiler.probes import probe, trial
from clprobe.devices.connection import Connection
from clprobe.measure.selftest.records import Test
from clprobe.measure.selftest.suite import Job, Situation, Suite
from clprobe.measure.selftest.verdicts import exercise_job
from clprobe.worker.replies import Exercise

EXERCISES: tuple[Exercise, ...] = ("ranges", "contended_atomics", "sub_buffers", "copies", "maps")


@cache
def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("language").glob("*.cl"))}


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job]:
    yield from (partial(_run, path) for name, path in _files().items() if name in names)
    yield from (exercise_job("language", name) for name in EXERCISES if name in names)


def _run(path: Path, connection: Connection) -> list[Test]:
    construct = probe.read(path)
    name = construct.name
    allowed = connection.value("CL_DEVICE_MAX_WORK_GROUP_SIZE") or construct.work_items
    if construct.work_items > allowed:
        return [Test("language", name, "skipped", f"it needs {construct.work_items} work-items in a group")]
    answer = trial.ask(connection, construct, "")
    if answer.supported:
        return [Test("language", name, "passed")]
    if answer.outcome == "undecided":
        return [Test("language", name, "undecided", answer.detail, fault=answer.fault)]
    message = f"{construct.description}: {answer.detail}"
    return [Test("language", name, "failed", message, reproducer=construct.source)]


SUITE = Suite(
    name="language", tests=lambda: [*_files(), *EXERCISES], plan=_plan, runs="side-by-side", judges="driver"
)
