"""The `contexts` suite: one context over several devices, and one that is shared with OpenGL."""

from collections.abc import Iterator, Sequence
from functools import partial

from clprobe.selftest import verdicts
from clprobe.selftest.records import Test
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.worker.replies import Exercise

_EXERCISES: tuple[Exercise, ...] = ("all_devices", "gl_sharing")


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    for name in (name for name in _EXERCISES if name in names):
        if name == "all_devices" and situation.platform_size < 2:
            yield Test("contexts", name, "skipped", "the platform has only one device")
        elif name == "gl_sharing" and "cl_khr_gl_sharing" not in situation.connection.device.extensions:
            yield Test("contexts", name, "skipped", "the device does not advertise cl_khr_gl_sharing")
        else:
            yield partial(verdicts.of_exercise, "contexts", name)


SUITE = Suite(name="contexts", tests=lambda settings: _EXERCISES, plan=_plan, runs="last")
