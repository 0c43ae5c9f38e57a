"""What the record adds to a crash or a hang."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clprobe.common.fixes import Fix
from clprobe.host.vendors import library_stem
from clprobe.program.calls import Calls
from clprobe.program.records import Program
from clprobe.program.rules import failed_builds, memory
from clprobe.program.rules.fixes import VERIFY
from clprobe.program.rules.reasons import kernel_names

_MUCH_MEMORY = 1 << 30
_MOST_DOUBLES = 3
_AFTER_THE_FORK = Fix(
    "Start OpenCL only after the fork, as drivers do not survive one. In Python, use `spawn`."
)


class LastMoment(NamedTuple):
    words: str = ""  # follow its ending
    fix: Fix | None = None
    evidence: tuple[str, ...] = ()


def last_moment(program: Program) -> LastMoment:
    calls = program.calls
    if program.ending.kind == "exited":
        return LastMoment()
    evidence = tuple(two_versions(program.reach.libraries or ()))[:_MOST_DOUBLES]
    if program.ending.crashed_in:
        evidence = (f"the crash was inside {program.ending.crashed_in}", *evidence)
    if not calls:
        return LastMoment(evidence=evidence)
    words, fix = _where(calls, program.ending.was_stopped)
    if any(call.is_in_late_fork for call in calls.in_progress):
        words, fix = f"{words}, in a process that it forked after OpenCL had started", _AFTER_THE_FORK
    elif program.ending.was_stopped and any(call.has_open_user_event for call in calls.in_progress):
        fix = Fix(
            "It has not completed one of its user events, for which its work may wait: tell the authors."
        )
    elif calls.has_late_fork:
        evidence += ("it forked after OpenCL had started, and used OpenCL in the new process",)
    if calls.held.bytes >= _MUCH_MEMORY:
        evidence += (memory.held_words(calls.held),)
        if memory.has_only_grown(calls.held) and not program.ending.was_stopped:
            fix = Fix("Its memory only ever grew, and may have run out. Tell its authors.")
    return LastMoment(words, fix, evidence)


def _where(calls: Calls, was_stopped: bool) -> tuple[str, Fix | None]:
    words = ""
    if ongoing := max(calls.in_progress, key=lambda call: call.seconds or 0, default=None):
        words = f" in {ongoing.call}" + (f" of kernel `{ongoing.kernel}`" if ongoing.kernel else "")
        words += f" (the call had taken {ongoing.seconds:.0f} s)" if (ongoing.seconds or 0) >= 1 else ""
    build = next((build for build in calls.builds if not build.has_ended), None)
    if ongoing and build and (device := calls.device(build.device)):
        return f"{words}, in the compiler of {device.platform}", failed_builds.repeating(build, device)
    if calls.unfinished:
        stuck = Fix("If that kernel is only slow, allow more time. Else it is stuck: tell the authors.")
        return (
            f"{words}, with {kernel_names(calls.unfinished)} unfinished",
            stuck if was_stopped else VERIFY,
        )
    return words or " outside any OpenCL call" * bool(calls.devices), None


def two_versions(libraries: Sequence[str]) -> Iterator[str]:
    """Each may take the other's symbols. PCRE's number is the width of a letter."""
    files = defaultdict(list)
    for path in libraries:
        if (stem := library_stem(path)).startswith("lib") and not stem.startswith(("libpcre", "libOpenCL")):
            files[re.sub(r"-\d[\d.]{0,6}$", "", stem)].append(path)
    for name, paths in files.items():
        if len(paths) > 1:
            yield f"it loaded {name} in {len(paths)} versions: {' and '.join(paths)}"
