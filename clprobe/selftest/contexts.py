"""The `contexts` suite: one context over several devices, and one that is shared with OpenGL."""

from collections.abc import Iterator, Sequence

from clprobe.selftest import verdicts
from clprobe.selftest.records import Test
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.worker.replies import Exercise

_EXERCISES: tuple[Exercise, ...] = ("all_devices", "gl_sharing")


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    for name in _EXERCISES:
        if name not in names:
            continue
        if reason := _reason_to_skip(situation, name):
            yield Test("contexts", name, "skipped", reason)
        else:
            yield verdicts.exercise_job("contexts", name)


def _reason_to_skip(situation: Situation, name: Exercise) -> str:
    if name == "all_devices" and situation.platform_size < 2:
        return "the platform has only one device"
    if name == "gl_sharing" and "cl_khr_gl_sharing" not in situation.connection.device.extensions:
        return "the device does not advertise cl_khr_gl_sharing"
    return ""


SUITE = Suite(name="contexts", tests=lambda settings: _EXERCISES, plan=_plan, runs="last")
