"""The `probes` suite: the user's own probe files, from --probe-dir."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from clprobe.compiler.folders import Folders
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.connection import Connection
from clprobe.measure.selftest import probe_tests
from clprobe.measure.selftest.records import Test
from clprobe.measure.selftest.suite import Job, Situation, Suite


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    folders = Folders(situation.session.scratch_folder)
    for probe in (probe for probe in situation.settings.probes if probe.name in names):
        if reason := probe_tests.reason_to_skip(situation.connection, probe):
            yield Test("probes", probe.name, "skipped", reason)
        else:
            yield partial(_run, probe.anchored(folders))


def _run(probe: Probe, connection: Connection) -> list[Test]:
    """The user has the file already, so there is nothing to save."""
    return [replace(test, reproducer="") for test in probe_tests.run("probes", probe, connection)]


SUITE = Suite(
    name="probes",
    tests=lambda settings: [probe.name for probe in settings.probes],
    plan=_plan,
    runs="side-by-side",
    judges="driver",
)
