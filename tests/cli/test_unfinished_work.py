"""No command succeeds whose work did not reach its end."""

import re
from contextlib import suppress

import pytest

from clprobe.cli.options import Common
from clprobe.cli.run import run
from clprobe.common.problems import Failure, InputError
from clprobe.devices import fanout
from clprobe.devices.selection import Selector
from clprobe.worker.client import Cancelled, Target

COMMON = Common(Selector(), timeout=30, as_json=False, verbose=False)


def raising(error):
    def work(*_):
        raise error

    return work


def failing_beside_other_work(error):
    """The error ends the session, and so the other work, whose Cancelled comes out first."""

    def work(session):
        def start_children():
            while True:
                session.start(Target("a child")).kill()

        fanout.both(session, start_children, lambda: fanout.both(session, raising(error), lambda: None))

    return work


def swallowing(work):
    def careless(session):
        with suppress(Exception):
            work(session)
        return "a result"

    return careless


@pytest.mark.parametrize(
    ("work", "id"),
    [
        (raising(Cancelled()), "internal-error"),
        (raising(Failure()), "internal-error"),
        (failing_beside_other_work(RuntimeError("can't start new thread")), "host-trouble"),
        (swallowing(failing_beside_other_work(KeyError("a bug"))), "internal-error"),
    ],
)
def test_work_that_ends_early_is_an_error(work, id):
    outcome = run(COMMON, work, "nothing")
    assert (outcome.status, outcome.result, [problem.id for problem in outcome.problems]) == (
        1,
        "nothing",
        [id],
    )


def test_bad_input_stays_bad_input_beside_other_work():
    with pytest.raises(InputError):
        run(COMMON, failing_beside_other_work(InputError("wrong")), None)


@pytest.mark.slow
@pytest.mark.parametrize("limit", range(250_000, 900_000, 50_000))
def test_doctor_passes_under_a_ulimit_only_if_it_tested_the_device(pocl, limit):
    outcome = pocl.shell(f"ulimit -v {limit}; clprobe doctor --timeout 8")  # PoCL hangs under some
    assert outcome.status == (0 if re.search(r"PASSED +0:0", outcome.out) else 1), outcome
