"""Runs the probe files of this folder, and the exercises, which are the tests that need the host."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import get_args

from clprobe.compiler.probes import probe
from clprobe.selftest import probe_tests
from clprobe.selftest.records import Test
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.selftest.verdicts import of_exercise
from clprobe.worker.replies import LanguageExercise

EXERCISES: tuple[LanguageExercise, ...] = get_args(LanguageExercise)

_SINCE = {
    "c11_atomics": (2, 0),
    "fills": (1, 2),
    "printf_vectors": (1, 2),
    "separate_linking": (1, 2),
    "svm": (2, 0),
}
# A property that must not be false or empty, and what it stands for.
_OPTIONAL = {
    "separate_linking": ("CL_DEVICE_LINKER_AVAILABLE", "linker"),
    "svm": ("CL_DEVICE_SVM_CAPABILITIES", "shared virtual memory"),
}


@cache
def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.cl"))}


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    connection = situation.connection
    for name in names:
        exercise = next((exercise for exercise in EXERCISES if exercise == name), None)
        if (connection.device.opencl_version or (1, 0)) < _SINCE.get(name, (1, 0)):
            yield Test("language", name, "skipped", "it needs OpenCL {}.{}".format(*_SINCE[name]))
        elif name in _OPTIONAL and not connection.value(_OPTIONAL[name][0]):
            yield Test("language", name, "skipped", f"the device has no {_OPTIONAL[name][1]}")
        elif exercise:
            yield partial(of_exercise, "language", exercise)
        elif reason := probe_tests.reason_to_skip(connection, construct := probe.read(_files()[name])):
            yield Test("language", name, "skipped", reason)
        else:
            yield partial(probe_tests.run, "language", construct)


SUITE = Suite(name="language", tests=lambda settings: [*_files(), *EXERCISES], plan=_plan)
