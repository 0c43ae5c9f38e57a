"""A build that reaches the timeout: the compiler may be slow, or it may have hung."""

import json
from dataclasses import replace

import pytest
from records import device

from clprobe.selftest import known_faults, verdicts
from clprobe.worker.faults import Fault

INTEL = {"platform": "Intel(R) OpenCL", "driver_version": "2026.22.1"}


@pytest.mark.parametrize(
    ("kind", "phase", "timeout", "driver", "name", "outcome"),
    [
        ("hung", "build", 30, {}, "random_private 1", "undecided"),
        ("hung", "build", 299, {}, "random_private 1", "undecided"),
        ("hung", "build", 300, {}, "random_private 1", "failed"),
        ("hung", "run", 30, {}, "random_private 1", "failed"),
        ("crashed", "build", 30, {}, "random_private 1", "failed"),
        ("hung", "build", 30, INTEL, "random_private 1", "failed"),
        ("hung", "build", 30, INTEL, "mad_sat int4", "undecided"),  # its known fault is a wrong value
    ],
)
def test_only_a_known_or_very_long_wait_is_a_hang(kind, phase, timeout, driver, name, outcome):
    test = verdicts.failed_by("s", name, Fault(kind, "d", phase, "step", "detail"))
    judged = verdicts.allowing_for_slowness(known_faults.marked(test, replace(device(), **driver)), timeout)
    assert judged.outcome == outcome
    assert (judged.impact is None and judged.known is None) == (outcome == "undecided")


def by_name(report):
    return {test["name"]: test for test in report["results"][0]["tests"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "marker"),
    [("clz int", "clz("), ("switches", "switch"), ("read_image rgba float", "read_image")],
)
def test_a_slow_build_is_undecided_and_comes_with_advice(rig, name, marker):
    rig.driver("slow", "build=hang", f"marker={marker}")
    report = rig.json(
        "selftest", "--only", f"abs int,{name}", "--timeout", 3, "--save-probes", "saved", status=1
    )
    tests = by_name(report)
    assert (tests["abs int"]["outcome"], tests[name]["outcome"]) == ("passed", "undecided")
    assert "Raise --timeout" in tests[name]["message"] and report.ids == ["selftest-undecided"]
    assert not (rig.folder / "saved").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "outcome", "change", "status"),
    [
        ({"outcome": "failed", "how": {"kind": "timed-out"}}, "failed", "known", 0),
        ({"outcome": "failed", "how": {"kind": "wrong-result"}}, "undecided", None, 1),
        ({}, "undecided", None, 1),
    ],
)
def test_a_baseline_accepts_a_hang_that_it_holds(rig, before, outcome, change, status):
    rig.driver("card")
    baseline = rig.json("selftest", "--only", "clz int")
    by_name(baseline)["clz int"].update(before)
    path = rig.write("before.json", json.dumps(baseline))
    rig.driver("card", "build=hang", "marker=clz(")
    report = rig.json("selftest", "--only", "clz int", "--timeout", 3, "--baseline", path, status=status)
    assert (by_name(report)["clz int"]["outcome"], by_name(report)["clz int"]["change"]) == (outcome, change)
