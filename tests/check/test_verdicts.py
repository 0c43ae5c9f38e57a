"""What passes and what fails, directly."""

from dataclasses import replace

import pytest
from records import GIB, connection, device

from clprobe.check import baseline, requirements, selftests, speed
from clprobe.check.records import Expectation, Requirements
from clprobe.common.text import Size
from clprobe.selftest import records as selftest
from clprobe.snapshots.kind import Recorded
from clprobe.snapshots.matching import Model

EXPECTED = Expectation(
    model=Model("P", "card"),
    is_on_named_platform=True,
    is_picked=False,
    count=2,
    is_exact_count=False,
    driver_version="1",
    probes={},
    options="",
    cards=[Recorded({"id": "0:0", "memory": 0})],
)


def having(memory=0, **more):
    return replace(EXPECTED, cards=[Recorded({"id": "0:0", "memory": memory}, **more)])


def needs(tolerance=10, **more):
    return Requirements(tolerance=tolerance, **more)


@pytest.mark.parametrize(
    ("names", "count", "is_exact", "verdicts"),
    [
        (["card"], 2, False, [False]),
        (["card"] * 2, 2, False, [True]),
        (["card"] * 3, 2, False, [True]),
        (["card"], 2, True, [False]),
        (["card"] * 2, 2, True, [True]),
        (["card"] * 3, 2, True, [False]),
        (["card", "card", "other"], 2, True, [True]),
        (["card"], 0, False, []),
        (["other"], 0, False, [False]),
    ],
)
def test_the_number_of_devices(names, count, is_exact, verdicts):
    devices = [device(f"0:{place}", name) for place, name in enumerate(names)]
    checks = list(
        baseline.of_machine(
            [replace(EXPECTED, count=count, is_exact_count=is_exact, is_picked=not count)], devices, devices
        )
    )
    assert [check.ok for check in checks] == verdicts
    assert not count or (checks[0].wanted, checks[0].found) == (count, names.count("card"))


@pytest.mark.parametrize(("version", "ids"), [("1", []), ("2", ["driver-differs"])])
def test_another_driver_version(version, ids):
    problems = baseline.driver_changes([replace(EXPECTED, driver_version=version)], [device()])
    assert [(problem.id, problem.severity) for problem in problems] == [(id, "warning") for id in ids]


@pytest.mark.parametrize(
    ("given", "described", "ok"),
    [
        (needs(min_memory=Size(8 * GIB)), device(), True),
        (needs(min_memory=Size(8 * GIB + 1)), device(), False),
        (needs(min_memory=Size(1)), device(GLOBAL_MEM_SIZE=None), False),
        (needs(min_memory=Size(1)), device(GLOBAL_MEM_SIZE=1 << 60), False),
        (needs(baseline=[having(memory=int(8.08 * GIB))]), device(), True),
        (needs(baseline=[having(memory=int(8.09 * GIB))]), device(), False),
        (needs(baseline=[having(memory=int(8.88 * GIB))]), device(kinds=["CPU"]), True),
        (needs(baseline=[having(memory=int(8.89 * GIB))]), device(kinds=["CPU"]), False),
        (needs(min_version=(3, 0)), device(), True),
        (needs(min_version=(3, 1)), device(), False),
        (needs(min_version=(1, 0)), device(VERSION=""), False),
        (needs(extensions=["CL_a"]), device(EXTENSIONS=["cl_A"]), True),
        (needs(extensions=["cl_a"]), device(EXTENSIONS=["cl_ab"]), False),
        (needs(baseline=[having(extensions=frozenset("ab"))]), device(EXTENSIONS=["a"]), False),
        (
            needs(baseline=[having(extensions=frozenset("ab"))]),
            device(EXTENSIONS=["a"], OPENCL_C_FEATURES=[{"name": "b"}]),
            True,
        ),
    ],
)
def test_a_requirement(given, described, ok):
    (check,) = requirements.of_device(connection(described), given, works=True)
    assert (check.ok, check.device) == (ok, "0:0")


@pytest.mark.parametrize(
    ("measure", "reference", "figure", "tolerance", "ok"),
    [
        ("memory", 1000, 900, 10, True),
        ("memory", 1000, 899, 10, False),
        ("memory", 1000, 899, 20, True),
        ("memory", 1000, 950, 4, False),
        ("memory", 1000, 5000, 10, True),
        ("memory", 1000, None, 100, False),
        ("launch", 5, 15, 10, True),
        ("launch", 5, 15.1, 10, False),
        ("launch", 1000, 1200, 20, True),
        ("launch", 1000, 1201, 20, False),
    ],
)
def test_a_figure_against_the_baseline(measure, reference, figure, tolerance, ok):
    given = needs(tolerance, baseline=[having(figures={measure: reference})])
    speeds = speed.measure_once(connection(device()), given, works=False)
    speeds.figures = {measure: figure} if figure else {}
    (check,) = speed.checks(speeds)
    assert (check.ok, check.wanted, check.found) == (ok, reference, figure)
    assert speeds.misses() == ([measure] if figure and not ok else [])


@pytest.mark.parametrize(
    ("figure", "failures", "ok"), [(100, {}, True), (99.9, {}, False), (100, {"memory": "wrong"}, False)]
)
def test_a_minimum_is_exact_and_a_wrong_result_is_not_measured_again(figure, failures, ok):
    speeds = speed.measure_once(connection(device()), needs(min_bandwidth=100), works=False)
    speeds.figures, speeds.failures = {"memory": figure}, failures
    assert [check.ok for check in speed.checks(speeds)] == [ok]
    assert bool(speeds.misses()) == (figure < 100)


@pytest.mark.parametrize(
    ("outcomes", "verdicts", "words"),
    [
        ({"math": "passed passed"}, [(True, False)], "2 of 2 tests passed"),
        ({"math": "passed skipped"}, [(True, False)], "1 of 2 tests passed, 1 skipped"),
        ({"math": "passed undecided"}, [(False, False)], "t1 undecided: why1"),
        ({"stress": "undecided failed"}, [(False, False)], "t1 failed: why1"),
        ({"stress": "passed passed"}, [(True, False)], "why0, why1"),
        ({"math": "skipped"}, [(False, False)], "no test ran: why0"),
        ({"math": "skipped", "contexts": "skipped"}, [(False, False)] * 2, "no test ran"),
        ({"math": "skipped", "memory": "passed"}, [(True, True), (True, False)], "no test ran"),
    ],
)
def test_a_suite_as_a_check(outcomes, verdicts, words):
    tests = [
        selftest.Test(suite, f"t{place}", outcome, f"why{place}")
        for suite, own in outcomes.items()
        for place, outcome in enumerate(own.split())
    ]
    checks = list(selftests.checks(selftest.Result(device(), True, tests)))
    assert [(check.ok, check.skipped) for check in checks] == verdicts and words in checks[0].message
    assert [(check.subject, check.device) for check in checks] == [(suite, "0:0") for suite in outcomes]


@pytest.mark.parametrize(
    ("outcome", "ok"), [("passed", True), ("skipped", True), ("failed", False), ("undecided", False)]
)
def test_undecided_is_not_ok(outcome, ok):
    assert selftest.Test("math", "t", outcome).ok == ok
