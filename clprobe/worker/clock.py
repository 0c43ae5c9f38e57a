"""How long a driver may take: the timeout of one step, and the deadline of the whole run."""

import math
import time

from clprobe.worker.faults import Kind

# A step that is cut off by the deadline counts as hung only if it took this long, and this much of the run.
_LONG_SILENCE_S = 2.0
_LONG_SHARE = 0.75


class Clock:
    def __init__(self, timeout: float, deadline: float | None = None) -> None:
        self.timeout = timeout
        self.interrupted_by = 0  # a signal
        self._deadline = deadline or math.inf
        self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def expired(self) -> bool:
        return self.elapsed >= self._deadline

    def seconds_left(self, step_began: float) -> float:
        end = min(step_began + self.timeout, self._began + self._deadline)
        return max(end - time.monotonic(), 0)

    def describe_silence(self, step_began: float) -> tuple[Kind, str]:
        if not self.expired:
            return "hung", f"no answer in {self.timeout:g} s"
        silence = time.monotonic() - step_began
        if silence >= max(_LONG_SILENCE_S, _LONG_SHARE * self._deadline):
            return "hung", f"no answer in {silence:.1f} s, when the deadline passed"
        return "deadline", "the deadline passed"
