"""A probe file as a test, and the `probes` suite, which runs the user's files from --probe-dir."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from clprobe.compiler.folders import Folders
from clprobe.compiler.probes import trial
from clprobe.compiler.probes.autoconf import advertised_by
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.connection import Connection
from clprobe.selftest import verdicts
from clprobe.selftest.records import Test
from clprobe.selftest.reproducer import Array, Reproducer
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.snapshots.failures import HowFailed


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
    failure = Test(
        suite,
        probe.name,
        "failed",
        message,
        impact="ordinary",
        how=_how_it_failed(probe, answer),
        rule=probe.description,
        fault=answer.fault,
    )
    if suite == "probes":  # the user has that file already
        return [failure]
    return [replace(failure, probe=probe.source, reproducer=_reproducer(probe, answer.options))]


def _reproducer(probe: Probe, options: str) -> Reproducer:
    """Of one of our own probes, which all take and give words."""
    layout, in_hex = probe.layouts[0], probe.expects_bit_patterns
    return Reproducer(
        source=probe.body,
        options=options or next(iter(probe.needs), ""),
        inputs=[Array.of_bytes("input", "i", layout.input)],
        work_items=probe.work_items,
        work_groups=probe.work_groups,
        expected=Array.of_bytes("expected", "I" if in_hex else layout.codes[0], layout.expect, in_hex),
        prints=probe.prints,
    )


def _how_it_failed(probe: Probe, answer: trial.Answer) -> HowFailed:
    if answer.fault:
        return HowFailed(verdicts.kind_of(answer.fault))
    if not answer.wrong_values:  # the compiler ignores what the probe is about
        return HowFailed("wrong-result")
    return HowFailed("wrong-result", answer.wrong_values, len(probe.layouts[0].codes) + bool(probe.prints))


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    folders = Folders(situation.connection.session.scratch_folder)
    for probe in (probe for probe in situation.settings.probes if probe.name in names):
        if reason := reason_to_skip(situation.connection, probe):
            yield Test("probes", probe.name, "skipped", reason)
        else:
            yield partial(run, "probes", probe.anchored(folders))


SUITE = Suite(name="probes", tests=lambda settings: [probe.name for probe in settings.probes], plan=_plan)
