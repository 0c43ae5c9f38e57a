"""Tries one probe on one device, and keeps a log of everything that was tried.

Only the compiler's or the kernel's own verdict makes an answer "no". Anything else leaves it undecided.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from clprobe.common.files import to_bytes
from clprobe.common.problems import INTERNAL
from clprobe.compiler import buildlog
from clprobe.compiler.probes import callers, catalogue, twins
from clprobe.compiler.probes.probe import Probe
from clprobe.compiler.probes.values import Layout
from clprobe.devices.connection import Connection
from clprobe.worker.client import Reply
from clprobe.worker.faults import Blame, Fault
from clprobe.worker.operations import Value
from clprobe.worker.replies import ProbeRun

Outcome = Literal[
    "yes", "build-failed", "ignored", "run-failed", "wrong-result", "crashed", "timed-out", "undecided"
]


@dataclass(frozen=True, kw_only=True)
class Answer:
    name: str
    macro: str
    supported: bool
    outcome: Outcome
    detail: str
    needs: str | None  # the option beyond the user's without which the answer is no
    advertised: bool | None = None
    log: str | None = None
    transcript: str = field(metadata=INTERNAL)
    fault: Fault | None = field(default=None, metadata=INTERNAL)
    is_too_large: bool = field(default=False, metadata=INTERNAL)  # undecided, as its work-group does not fit
    wrong_values: int = field(default=0, metadata=INTERNAL)  # a wrong printed text counts as one
    options: str = field(default="", metadata=INTERNAL)  # under which it had this outcome

    @property
    def holds(self) -> bool:
        """Under the user's options alone, which is what a printed macro means."""
        return self.supported and not self.needs

    @property
    def quoted(self) -> tuple[str, ...]:
        return self.fault.quoted if self.fault else ()


class _Verdict(NamedTuple):
    outcome: Outcome
    detail: str = ""
    fault: Fault | None = None
    is_too_large: bool = False
    wrong_values: int = 0


def ask(connection: Connection, probe: Probe, options: str) -> Answer:
    """Tries the user's options alone, then with each option that the probe may need."""
    trial = _Trial(connection, probe)
    verdict, needs, used = trial.attempt(options), None, options
    for extra in probe.needs:
        if verdict.outcome not in ("build-failed", "ignored", "wrong-result"):
            break
        # The user's choice stands: of two -cl-std options, drivers differ in which they take.
        if _option_names(extra) & _option_names(options):
            continue
        further = trial.attempt(with_extra := f"{options} {extra}".lstrip())
        if further.outcome != "build-failed":
            verdict, needs, used = further, extra if further.outcome == "yes" else None, with_extra
    head = f"Probe: {probe.macro} ({probe.path.name})\nDevice: {connection.device.title}"
    head += f"\nOutcome: {verdict.outcome} {verdict.detail}"
    return Answer(
        name=probe.name,
        macro=probe.macro,
        supported=verdict.outcome == "yes",
        needs=needs,
        transcript="\n\n".join([head.rstrip(), *trial.sections]) + "\n",
        options=used,
        **verdict._asdict(),
    )


def refuses(connection: Connection, options: str) -> bool:
    """Whether the compiler says that it does not take these options."""
    try:
        connection.build("a test of the options", to_bytes(twins.EMPTY_KERNEL), options)
    except Fault as fault:
        if fault.blame is Blame.VERDICT:
            return True
        connection.note(fault)
    return False


def control(connection: Connection) -> Answer:
    """Does the device build and run anything at all, right now?"""
    baseline = catalogue.baseline()
    return ask(connection, replace(baseline, source=baseline.source + _new_kernel()), "")


def build_control(connection: Connection) -> Fault | None:
    """Why the compiler builds nothing at all, right now. With its binary, as only then does PoCL link."""
    try:
        connection.build("a trivial kernel", _new_kernel().encode(), "", want_binary=True)
    except Fault as fault:
        return fault
    return None


def _new_kernel() -> str:
    """No driver's cache can know it."""
    return f"kernel void control_{os.urandom(8).hex()}(global int *out) {{ out[0] = 0; }}\n"


def _option_names(options: str) -> set[str]:
    return {option.partition("=")[0] for option in options.split() if option not in ("-D", "-I")}


@dataclass
class _Trial:
    connection: Connection
    probe: Probe
    work_items: int = 1  # as many of the probe's as the device and the kernel allow
    sections: list[str] = field(default_factory=list)

    def attempt(self, options: str) -> _Verdict:
        probe = self.probe
        self.work_items = probe.work_items
        if probe.work_items > 1 and (largest := self.connection.value("CL_DEVICE_MAX_WORK_GROUP_SIZE")):
            self.work_items = min(probe.work_items, largest)
        try:
            verdict = self._run(options) if probe.layouts else self._compile(options)
            if verdict.outcome == "yes":
                return self._check_twins(options)
        except Fault as fault:
            verdict = self._judge(fault)
        if self.work_items < probe.work_items and verdict.outcome not in ("build-failed", "undecided"):
            detail = (
                f"it is written for {probe.work_items} work-items, and the device allows {self.work_items}"
            )
            return _Verdict("undecided", detail, is_too_large=True)
        return verdict

    def _judge(self, fault: Fault) -> _Verdict:
        """What a fault says of the probe. The connection has already repeated it in a new child."""
        cause = buildlog.first_error(self._renamed(fault.log))
        refusal = _Verdict("build-failed", f"{fault.detail}; {cause}" if cause else fault.detail, fault)
        if fault.is_reasoned_verdict:
            return refusal
        undecided = _Verdict("undecided", str(fault), fault)
        if not fault.is_conclusive:
            return undecided
        if fault.kind == "rejected":
            verdict = refusal
        elif fault.is_death:
            verdict = _Verdict("timed-out" if fault.kind == "hung" else "crashed", str(fault), fault)
        elif fault.kind == "failed" and fault.phase == "run":
            verdict = _Verdict("run-failed", str(fault), fault)
        else:
            return undecided
        # The baseline has no control: where it fails, no answer is given at all.
        if self.probe.name == catalogue.BASELINE:
            return verdict
        if fault.phase not in ("build", "run"):  # the probe had no part in it
            return undecided
        after = control(self.connection)
        self.sections.append(
            f"--- A trivial kernel right after that: {after.outcome} {after.detail}".rstrip()
        )
        if after.supported:
            return verdict
        return _Verdict("undecided", f"{fault}, and a trivial kernel fails as well", after.fault or fault)

    def _compile(self, options: str) -> _Verdict:
        # The empty kernel is for drivers that refuse a program without one.
        what, source = f"probe {self.probe.name}", f"{self.probe.source}\n{twins.EMPTY_KERNEL}"
        kernels, first_line = callers.callers(self.probe.source), source.count("\n") + 2
        source += f"#line {first_line}\n"  # the probe may have a #line of its own
        while True:
            try:
                self._build(what, source + "".join(kernels), options)
                return _Verdict("yes")
            except Fault as fault:
                messages = buildlog.diagnostics(self._renamed(fault.log))
                wrong = {message.line for message in messages if message.severity == "error"}
                # A function that no such caller fits is not checked further.
                fitting = [text for line, text in enumerate(kernels, first_line) if line not in wrong]
                if fault.kind != "rejected" or fitting == kernels:
                    raise
                kernels = fitting

    def _run(self, options: str) -> _Verdict:
        first, *others = self.probe.layouts
        verdict = self._run_with(first, options)
        alternatives = (self._run_with(other, options).outcome for other in others)
        return _Verdict("yes") if verdict.outcome == "yes" or "yes" in alternatives else verdict

    def _run_with(self, layout: Layout, options: str) -> _Verdict:
        probe, what, widest = self.probe, f"probe {self.probe.name}", self.probe.layouts[0]
        # The output starts as the opposite of the right answer, so doing nothing cannot pass.
        fill = bytes(byte ^ 0xFF for byte in layout.expect).ljust(len(widest.expect), b"\0")
        inputs = layout.input if probe.image else layout.input.ljust(len(widest.input), b"\0")

        run: ProbeRun = {
            "inputs": inputs,
            "fill": fill,
            "work_items": self.work_items,
            "work_groups": probe.work_groups,
            "image": probe.image,
            "image_format": probe.image_format,
        }
        reply = self._logged(
            what, probe.source, options, lambda source: self.connection.run_probe(what, source, options, run)
        )
        if isinstance(reply.value, int):  # the kernel's own limit is lower still
            self.work_items = reply.value
            return self._run_with(layout, options)
        wrong = layout.mismatches(reply.value, probe.ulp, probe.expects_bit_patterns)
        if probe.prints not in reply.printed:
            instead = f", but {reply.printed.strip().splitlines()[-1]!r}" if reply.printed.strip() else ""
            wrong.append(f"the kernel did not print {probe.prints!r}{instead}")
        if reply.value == fill:
            return _Verdict("wrong-result", "the kernel wrote nothing", wrong_values=len(wrong))
        return _Verdict("wrong-result", wrong[0], wrong_values=len(wrong)) if wrong else _Verdict("yes")

    def _check_twins(self, options: str) -> _Verdict:
        for twin in twins.twins(self.probe, self.connection.device.extensions):
            if self._builds("the malformed twin", twin.malformed, options):
                return _Verdict("ignored", f"the compiler ignores {twin.feature}")
            # Both controls fail on a compiler that refuses unknown names, which is proof enough.
            if (
                twin.controls
                and not self._builds("the malformed control", twin.controls[0], options)
                and self._builds("the well-formed control", twin.controls[1], options)
            ):
                return _Verdict("ignored", "the twin fails under an invented name too, so it proves nothing")
        return _Verdict("yes")

    def _builds(self, what: str, source: str, options: str) -> bool:
        """Raises any fault that is not the compiler's refusal."""
        try:
            self._build(f"{what} of probe {self.probe.name}", source, options)
        except Fault as fault:
            if fault.kind != "rejected":
                raise
            if self._judge(fault).outcome == "undecided":
                raise replace(fault, kind="failed") from None
            return False
        return True

    def _build(self, what: str, source: str, options: str) -> None:
        self._logged(what, source, options, lambda program: self.connection.build(what, program, options))

    def _logged(
        self, what: str, source: str, options: str, send: Callable[[bytes], Reply[Value]]
    ) -> Reply[Value]:
        self.sections.append(f"=== Building {what}\n--- Options\n{options}\n--- Source\n{source.rstrip()}")
        try:
            reply = send(to_bytes(source))
        except Fault as fault:
            self._keep(fault.log, fault.printed)
            self.sections.append(f"--- Fault: {fault}")
            raise
        self._keep(reply.log, reply.printed)
        return reply

    def _keep(self, log: str, printed: str) -> None:
        self.sections.append(f"--- Build log\n{self._renamed(log)}".rstrip())
        if printed.strip():
            self.sections.append(f"--- The driver printed\n{printed.strip()}")

    def _renamed(self, log: str) -> str:
        return buildlog.rename(log, [buildlog.Part(self.probe.path.name)])
