"""A probe file as a test."""

from clprobe.compiler.probes import trial
from clprobe.compiler.probes.autoconf import advertised_by
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.connection import Connection
from clprobe.measure.selftest.records import Test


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
    return [
        Test(
            suite,
            probe.name,
            "failed",
            message,
            impact="ordinary",
            rule=probe.description,
            reproducer=probe.source,
        )
    ]
