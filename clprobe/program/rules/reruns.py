"""What the reruns show: is it the program's bug, the driver's, or the machine's?"""

from collections.abc import Sequence
from dataclasses import replace

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.program.records import Program
from clprobe.program.reruns.records import Reruns
from clprobe.program.rules.fixes import RERUN, RERUN_ON_OCLGRIND
from clprobe.program.rules.reasons import with_article

_CLEAN = "under Oclgrind it ended well, with no race and no access out of bounds"
_UNDECIDED = ("program-failed", "program-call-failed", "program-build-failed")


def diagnose(program: Program, reruns: Reruns, is_explained: bool) -> Problem | None:
    """`is_explained`: a call or a build has failed for a reason, which is then not the driver's fault."""
    simulation, helped = reruns.simulation, reruns.helped
    if simulation and simulation.fault:
        where = f"kernel `{simulation.kernel}`" + (f", line {simulation.line}" if simulation.line else "")
        message = f"the program has a bug: Oclgrind found {with_article(simulation.fault)} in {where}"
        fix = Fix("Tell its authors. A driver on which it works only hides the bug.")
        return Problem("program-kernel-bug", "error", message, fix)
    is_clean = bool(simulation and simulation.is_clean)
    used = program.calls.platforms_in_use if program.calls else set()
    if reruns.is_intermittent or not (helped or is_clean):
        return None
    problem = Problem("program-needs-change", "error", "it works on Oclgrind's simulator")
    if helped:
        fix = Fix("Add -cl-opt-disable to its build options.") if helped.kind == "optimiser" else helped.fix
        runs = counted(helped.runs, "run")
        score = f"it ended well in {helped.runs} of {runs} with this change, and in none without"
        words = f"it works {helped.change}" if helped.is_tried else f"it may work {helped.change}"
        problem = Problem(problem.id, "error", words, fix, (score,), verified=helped.is_tried)
    points_at_the_driver = not helped or (helped.is_tried and helped.kind in ("optimiser", "device"))
    if not is_clean or is_explained or len(used) != 1 or not points_at_the_driver:
        return problem if helped else None
    evidence = (*problem.evidence, _CLEAN)
    message = f"the driver of {min(used)} is most likely at fault: {problem.message}"
    fix = problem.fix or Fix(
        "Try another version of that driver. --save-kernels keeps the sources for its vendor."
    )
    return replace(problem, id="program-driver-fault", message=message, fix=fix, evidence=evidence)


def with_what_was_tried(findings: Sequence[Problem], reruns: Reruns) -> list[Problem]:
    """Where the reruns have found no cause, the first error says so, and none asks for them again."""
    errors = (finding for finding in findings if finding.severity == "error")
    first = next((error for error in errors if error.id in _UNDECIDED and not error.is_symptom), None)
    asks_authors = Fix("Read the program's own messages, and send `clprobe doctor --report` to its authors.")
    installs = Fix("Install Oclgrind, and run this again: it finds the line of an access out of bounds.")
    lacks_oclgrind = (
        reruns.is_complete and reruns.is_repeatable and not (reruns.simulation or reruns.is_intermittent)
    )
    instead = {RERUN: asks_authors, RERUN_ON_OCLGRIND: installs if lacks_oclgrind else asks_authors}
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
    if not reruns.simulation:
        lines.append(
            "its kernels were not checked"
            + ", which needs Oclgrind and a recorded build" * reruns.is_complete
        )
    elif reruns.simulation.is_clean:
        lines.append(_CLEAN)
    else:
        lines.append("Oclgrind found no bug, but the program did not end well there either")
    return (*lines, *([] if reruns.is_complete else ["there was no time for the other changes"]))
