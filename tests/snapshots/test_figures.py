"""Comparing `bench` and `autoconf` snapshots, directly."""

import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.common.problems import InputError
from clprobe.snapshots import diff, reading
from clprobe.snapshots.matching import Slots


def device(place, name="card"):
    return {"id": f"0:{place}", "name": name, "platform": "P"}


def bench(*memories, **more):
    results = [
        {"device": device(place), "memory_gb_s": figure, **more} for place, figure in enumerate(memories)
    ]
    return {"command": "bench", "results": results}


def autoconf(**outcomes):
    """Each keyword is a device."""
    results = [
        {"device": device(place, name), "probes": [{"name": "x", "macro": "HAVE_X", "outcome": outcome}]}
        for place, (name, outcome) in enumerate(outcomes.items())
    ]
    weakest = min(results, key=lambda result: result["probes"][0]["outcome"] == "yes")
    return {
        "command": "autoconf",
        "device": results[0]["device"],
        "probes": weakest["probes"],
        "results": results,
    }


def compared(*snapshots, has_baseline=False, **options):
    lines = [
        json.dumps({"schema": 1, "host": f"n{place}", "problems": [], **own})
        for place, own in enumerate(snapshots)
    ]
    nodes = list(reading.read([Path("-")], io.BytesIO("\n".join(lines).encode())))
    return diff.compare(nodes[has_baseline:], baseline=nodes[0] if has_baseline else None, **options)


@pytest.mark.parametrize(
    ("figures", "has_baseline", "odd"),
    [
        ([1000, 1050, 950], False, []),
        ([3000, 1000, 1000], False, [("n0", 1000, 3000)]),
        ([1000, 1000, 890], False, [("n2", 1000, 890)]),
        ([1000, 1000, 900], False, []),
        ([1000, 3000], True, [("n1", 1000, 3000)]),
        ([1000, 3000, 3000], True, [("n1", 1000, 3000), ("n2", 1000, 3000)]),
        ([1000, None], False, [("n1", 1000, None)]),
        ([None, 1000], False, [("n0", 1000, None)]),
        ([1000, 0, 1000], False, [("n1", 1000, None)]),
        ([1000, None, -5], True, [("n1", 1000, None), ("n2", 1000, None)]),
    ],
)
def test_which_hosts_differ(figures, has_baseline, odd):
    result = compared(*map(bench, figures), has_baseline=has_baseline)
    found = [(own.hosts[0], usual.value, own.value) for usual, own in (d.values for d in result.differences)]
    assert found == odd and [problem.id for problem in result.problems] == ["snapshots-differ"] * bool(odd)
    assert {difference.key for difference in result.differences} <= {"P/card/0:0/memory_gb_s"}


def test_a_pair_shows_every_change_and_compares_card_with_card():
    speeds = compared(bench(1000, 2000), bench(1050, 1000)).speeds
    assert [(speed.place, round(speed.change_percent), speed.differs) for speed in speeds] == [
        ("0:0", 5, False),
        ("0:1", -50, True),
    ]


def test_a_baseline_says_which_figures_count():
    assert not compared(bench(1000), bench(1000, launch_us=5), has_baseline=True).differences
    assert compared(bench(1000), bench(1000, launch_us=5)).differences


def test_no_figure_at_all_is_refused():
    with pytest.raises(InputError, match="no figure"):
        compared(bench(None), bench(0))


@given(st.lists(st.integers(800, 1300), min_size=2, max_size=5))
def test_against_a_baseline_a_node_is_judged_alike_in_any_company(figures):
    first, *others = map(bench, figures)
    alone = [bool(compared(first, other, has_baseline=True).differences) for other in others]
    together = {speed.host for speed in compared(first, *others, has_baseline=True).speeds if speed.differs}
    assert [f"n{place}" in together for place in range(1, len(figures))] == alone


@pytest.mark.parametrize(
    ("before", "after", "keys"),
    [
        (autoconf(a="yes", b="yes"), autoconf(a="yes"), ["all devices/device 1"]),
        (autoconf(a="yes"), autoconf(a="yes", b="yes"), ["all devices/device 1"]),
        (autoconf(a="crashed", b="yes"), autoconf(a="crashed", b="crashed"), ["all devices/device 1/HAVE_X"]),
        (autoconf(a="yes"), autoconf(a="crashed"), ["HAVE_X"]),
        (autoconf(a="yes"), autoconf(b="yes"), ["device/name"]),
        (autoconf(a="yes"), autoconf(a="yes") | {"results": None}, []),
    ],
)
def test_autoconf_on_several_devices(before, after, keys):
    assert [difference.key for difference in compared(before, after).differences] == keys


@given(st.lists(st.sampled_from("abc"), max_size=5), st.lists(st.sampled_from("abcd"), max_size=5))
def test_no_two_devices_share_a_slot_and_namesakes_keep_theirs(before, after):
    slots = Slots()
    slots.assign("P", [(name, None) for name in before])
    assigned = slots.assign("P", [(name, None) for name in after])
    kept = sum(
        slot < len(before) and before[slot] == name for slot, name in zip(assigned, after, strict=True)
    )
    assert len(set(assigned)) == len(after)
    assert kept == sum(min(before.count(name), after.count(name)) for name in "abc")
