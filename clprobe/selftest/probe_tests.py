"""A probe file as a test, and the `probes` suite, which runs the user's files from --probe-dir."""

from collections.abc import Iterator, Sequence
from functools import partial

from clprobe.compiler.folders import Folders
from clprobe.compiler.probes import trial
from clprobe.compiler.probes.autoconf import advertised_by
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.connection import Connection
from clprobe.selftest.records import Test
from clprobe.selftest.suite import Job, Situation, Suite


def reason_to_skip(connection: Connection, probe: Probe) -> str:
    if probe.extensions and advertised_by(connection).isdisjoint(probe.extensions):
        return f"the device does not advertise {probe.extensions[0]}"
    return ""


def run(suite: str, probe: Probe, connection: Connection) -> list[Test]:
    answer = trial.ask(connection, probe, "")
    if answer.supported:
        return [Test(suite, probe.name, "passed")]
    if answer.is_too_large:
        return [Test(suite, probe.name, "skipped", answer.detail)]
    if answer.outcome == "undecided":
        return [Test(suite, probe.name, "undecided", answer.detail, fault=answer.fault)]
    message = f"{probe.description}: {answer.detail}" if probe.description else answer.detail
    saved = "" if suite == "probes" else probe.source  # the user has that file already
    return [
        Test(
            suite,
            probe.name,
            "failed",
            message,
            impact="ordinary",
            rule=probe.description,
            reproducer=saved,
            fault=answer.fault,
        )
    ]


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    folders = Folders(situation.session.scratch_folder)
    for probe in (probe for probe in situation.settings.probes if probe.name in names):
        if reason := reason_to_skip(situation.connection, probe):
            yield Test("probes", probe.name, "skipped", reason)
        else:
            yield partial(run, "probes", probe.anchored(folders))


SUITE = Suite(name="probes", tests=lambda settings: [probe.name for probe in settings.probes], plan=_plan)
