"""What the reruns show: is it the program's bug, the driver's, or the machine's?"""

from collections.abc import Sequence
from dataclasses import replace

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.program.reruns.records import Reruns
from clprobe.program.rules.fixes import RERUN, VERIFY

_UNDECIDED = ("program-failed", "program-call-failed", "program-build-failed")


def diagnose(reruns: Reruns) -> Problem | None:
    if not (helped := reruns.helped) or reruns.is_intermittent:
        return None
    fix = Fix("Add -cl-opt-disable to its build options.") if helped.kind == "optimiser" else helped.fix
    runs = counted(helped.runs, "run")
    score = f"it ended well in {helped.runs} of {runs} with this change, and in none without"
    words = f"it works {helped.change}" if helped.is_tried else f"it may work {helped.change}"
    return Problem("program-needs-change", "error", words, fix, (score,), verified=helped.is_tried)


def with_what_was_tried(findings: Sequence[Problem], reruns: Reruns) -> list[Problem]:
    """Where the reruns have found no cause, the first error says so, and none asks for them again."""
    errors = (finding for finding in findings if finding.severity == "error")
    first = next((error for error in errors if error.id in _UNDECIDED and not error.is_symptom), None)
    asks_authors = Fix("Read the program's own messages, and send `clprobe doctor --report` to its authors.")
    instead = {RERUN: asks_authors, VERIFY: asks_authors}
    return [
        replace(
            finding,
            fix=instead.get(finding.fix, finding.fix),
            evidence=(*finding.evidence, *(_evidence(reruns) if finding is first else ())),
        )
        for finding in findings
    ]


def _evidence(reruns: Reruns) -> tuple[str, ...]:
    if reruns.is_intermittent:
        return ("the same command both failed and ended well, so the fault is intermittent",)
    if not reruns.is_repeatable and not reruns.runs:
        return ("it was not run again, as its input cannot be given twice; add `< FILE` or `< /dev/null`",)
    if not reruns.is_repeatable:
        return ("run again, it did not fail in the same way, so no change was tried",)
    lines = [f"it also fails {', '.join(dict.fromkeys(reruns.useless))}"] if reruns.useless else []
    if reruns.simulation and reruns.simulation.is_clean:
        lines.append("Oclgrind found no bug in its saved launches")
    return (*lines, *([] if reruns.is_complete else ["there was no time for the other changes"]))
