"""Puts one probe to one device, and keeps a log of everything that was tried."""

import struct
from dataclasses import dataclass, field
from typing import Any, Literal

from clprobe.common.files import to_bytes
from clprobe.common.problems import INTERNAL
from clprobe.common.text import from_driver
from clprobe.compiler import buildlog
from clprobe.compiler.probes import twins
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.model import Device
from clprobe.worker.faults import DriverFault

Outcome = Literal["yes", "build-failed", "ignored", "run-failed", "wrong-result", "crashed", "timed-out"]
Verdict = tuple[Outcome, str]

_OF_FAULT: dict[str, Outcome] = {
    "crashed": "crashed",
    "exited": "crashed",
    "hung": "timed-out",
    "failed": "run-failed",
}


@dataclass(frozen=True)
class Answer:
    name: str
    macro: str
    supported: bool
    outcome: Outcome
    detail: str
    needs: str | None  # the option beyond the user's without which the answer is no
    transcript: str = field(metadata=INTERNAL)
    advertised: bool | None = None
    log: str | None = None


def ask(device: Device, probe: Probe, options: str) -> Answer:
    """Tries the user's options alone, then with each option that the probe may need."""
    trial = _Trial(device, probe)
    outcome, detail = trial.attempt(options)
    needs = None
    for extra in probe.needs:
        if outcome not in ("build-failed", "ignored", "wrong-result"):
            break
        # The user's choice stands: of two -cl-std options, drivers differ in which they take.
        if _option_names(extra) & _option_names(options):
            continue
        verdict = trial.attempt(f"{options} {extra}".lstrip())
        if verdict[0] != "build-failed":
            outcome, detail = verdict
            needs = extra if outcome == "yes" else None
    head = f"Probe: {probe.macro} ({probe.path.name})\nDevice: {device.title}\nOutcome: {outcome} {detail}"
    transcript = "\n\n".join([head.rstrip(), *trial.sections]) + "\n"
    return Answer(probe.name, probe.macro, outcome == "yes", outcome, detail, needs, transcript)


def accepts(device: Device, probe: Probe, options: str) -> bool:
    """Whether the probe builds under these options."""
    try:
        return not _Trial(device, probe).build_error("a test of the options", probe.source, options)
    except DriverFault:
        return False


def _option_names(options: str) -> set[str]:
    return {option.partition("=")[0] for option in options.split() if option not in ("-D", "-I")}


@dataclass
class _Trial:
    device: Device
    probe: Probe
    sections: list[str] = field(default_factory=list)
    _retried: bool = False

    def attempt(self, options: str) -> Verdict:
        try:
            verdict = self._run(options) if self.probe.expect else self._compile(options)
            return self._check_twins(options) if verdict[0] == "yes" else verdict
        except DriverFault as fault:
            self.device.worker.discard()  # a failed kernel can poison the context
            self.sections.append(f"--- The {fault}")
            if fault.kind == "crashed" and not self._retried:
                # An earlier probe may have left the damage. Only a crash in a new child counts.
                self._retried = True
                return self.attempt(options)
            return _OF_FAULT[fault.kind], str(fault)

    def _compile(self, options: str) -> Verdict:
        # The added kernel is for drivers that refuse a program without one.
        error = self.build_error(
            f"probe {self.probe.name}", self.probe.source + "\n" + twins.EMPTY_KERNEL, options
        )
        return ("build-failed", error) if error else ("yes", "")

    def _run(self, options: str) -> Verdict:
        probe = self.probe
        # The output starts as the opposite of the right answer, so doing nothing cannot pass.
        fill = bytes(byte ^ 0xFF for byte in probe.expect)
        settings = {"inputs": probe.input, "fill": fill, "work_items": probe.work_items, "image": probe.image}
        reply = self._call("programs.probe", f"probe {probe.name}", probe.source, options, **settings)
        if "error" in reply:
            return "build-failed", reply["error"]
        if reply["output"] == fill:
            return "wrong-result", "the kernel wrote nothing"
        if reply["output"] != probe.expect:
            return "wrong-result", f"expected {_listed(probe.expect)}, found {_listed(reply['output'])}"
        if probe.prints not in self.device.worker.output:
            return "wrong-result", f"the kernel did not print {probe.prints!r}"
        return "yes", ""

    def _check_twins(self, options: str) -> Verdict:
        def builds(what: str, source: str) -> bool:
            return not self.build_error(f"{what} of probe {self.probe.name}", source, options)

        for twin in twins.twins(self.probe):
            if builds("the malformed twin", twin.malformed):
                return "ignored", f"the compiler passes over {twin.feature}"
            # Both controls fail on a compiler that refuses unknown names, which is proof enough.
            if (
                twin.controls
                and not builds("the malformed control", twin.controls[0])
                and builds("the well-formed control", twin.controls[1])
            ):
                return "ignored", "the twin fails under an invented name too, so it proves nothing"
        return "yes", ""

    def build_error(self, what: str, source: str, options: str) -> str:
        reply = self._call("programs.build", what, source, options, is_binary=False, want_binary=False)
        return str(reply.get("error", ""))

    def _call(self, operation: str, what: str, source: str, options: str, **settings: object) -> Any:
        logs: list[bytes] = []
        program = {"what": what, "source": to_bytes(source), "options": to_bytes(options)}
        self.sections.append(f"=== Building {what}\n--- Options\n{options}\n--- Source\n{source.rstrip()}")
        try:
            reply = self.device.worker.call(
                operation, logs.append, address=self.device.address, **program, **settings
            )
        finally:
            log = buildlog.rename(from_driver(b"".join(logs)), self.probe.path.name)
            self.sections.append(f"--- Build log\n{log}".rstrip())
            if printed := self.device.worker.output.strip():
                self.sections.append(f"--- The driver printed\n{printed}")
        if "error" in reply:
            self.sections.append(f"--- {reply['error']}")
            if cause := buildlog.first_error(log):
                reply["error"] += f"; {cause}"
        return reply


def _listed(words: bytes) -> str:
    return ", ".join(f"{word:#x}" for (word,) in struct.iter_unpack("I", words[:32]))
