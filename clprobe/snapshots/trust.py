"""Whether a snapshot is fit to be a baseline."""

from collections.abc import Iterator

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.snapshots.kind import Snapshot

# Warnings which say that a card was slower than it can be, or that a driver's devices are missing.
_SPOILING = (
    "below-limit",
    "device-shared",
    "throttling",
    "link-narrowed",
    "link-errors",
    "cpu-fallback",
    "driver-left-out",
)


def doubts(name: object, snapshot: Snapshot) -> Iterator[Problem]:
    spoiling = [problem for problem in snapshot["problems"] if problem["id"] in _SPOILING]
    if spoiling:
        yield Problem(
            "baseline-doubtful",
            "warning",
            f"the baseline {name} may ask too little, as it was taken with these warnings",
            Fix("Take it again on a healthy machine that does no other work."),
            tuple(f"{problem['id']}: {problem['message']}" for problem in spoiling),
        )
