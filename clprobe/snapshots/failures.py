"""How a self-test failed, in as much detail as tells a worse failure from the same one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from clprobe.common.problems import INTERNAL

FailureKind = Literal["wrong-result", "build-failed", "run-failed", "crashed", "timed-out"]

_GROWTH = 2  # a new maths library moves a few values across a bound, and is no worse for that
_WORDS: dict[FailureKind, str] = {
    "wrong-result": "wrong values",
    "build-failed": "a failed build",
    "run-failed": "a failed call",
    "crashed": "a crash",
    "timed-out": "a hang",
}
# Releases up to 1.3 stored only a message.
_OLD_KINDS: dict[FailureKind, str] = {
    "crashed": r"\b(crashed|exited) while ",
    "timed-out": r"\bhung while ",
    "run-failed": r"\bfailed while ",
    "build-failed": r"it does not build|\bcl[A-Z]\w+ .*\bCL_[A-Z_]+",
}
_OLD_COUNTS = re.compile(r"(\d[\d,]{0,12}) of (\d[\d,]{0,12}) (?:values|words are) wrong")


@dataclass(frozen=True)
class HowFailed:
    """What is not known is None."""

    kind: FailureKind
    wrong: int | None = None  # values
    total: int | None = None
    ulp: float | None = None  # the largest error
    is_corner: bool | None = field(default=False, metadata=INTERNAL)  # the JSON has it as the `impact`

    def is_worse_than(self, before: "HowFailed") -> bool:
        if self.kind != before.kind:  # wrong values in ordinary code are no better than a crash
            return not self.is_corner
        if before.is_corner and self.is_corner is False:
            return True
        if self.ulp and before.ulp and self.ulp > _GROWTH * before.ulp:
            return True
        if not (self.wrong and self.total and before.wrong and before.total):
            return False
        if self.wrong == self.total:
            return before.wrong < before.total
        # Both the number and the share, as another release may have tried more values or fewer.
        has_more = self.wrong > _GROWTH * before.wrong
        return has_more and self.wrong * before.total > _GROWTH * before.wrong * self.total

    def __str__(self) -> str:
        if not (self.wrong and self.total):
            return _WORDS[self.kind]
        words = f"{self.wrong:,} of {self.total:,} values wrong"
        return f"{words}, by up to {self.ulp:,.{0 if self.ulp > 10 else 1}f} ulp" if self.ulp else words


def how_it_failed(test: Mapping[str, Any]) -> HowFailed:
    """Of a failed test in a snapshot."""
    is_corner = test["impact"] == "corner" if test.get("impact") else None
    if how := test.get("how"):
        return HowFailed(how["kind"], how.get("wrong"), how.get("total"), how.get("ulp"), is_corner)
    message = str(test.get("message"))
    if counts := _OLD_COUNTS.search(message):
        wrong, total = (int(number.replace(",", "")) for number in counts.groups())
        return HowFailed("wrong-result", wrong, total, is_corner=is_corner)
    kinds = (kind for kind, pattern in _OLD_KINDS.items() if re.search(pattern, message))
    return HowFailed(next(kinds, "wrong-result"), is_corner=is_corner)
