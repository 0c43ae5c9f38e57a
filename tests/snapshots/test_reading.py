"""The reader and the comparison, directly."""

import io
import json
from pathlib import Path

import pytest

from clprobe.snapshots import diff, reading


def info(host="h", release="1.1.0", **properties):
    device = {"name": "N", "properties": properties, "errors": {}}
    platforms = [{**device, "properties": {}, "devices": [device]}]
    return json.dumps(
        {
            "schema": 1,
            "clprobe": release,
            "command": "info",
            "host": host,
            "problems": [],
            "platforms": platforms,
        }
    )


def compared(*lines, **options):
    return diff.compare(reading.read([Path("-")], io.BytesIO("\n".join(lines).encode())), **options)


def keys(result):
    return [difference.key.rpartition("/")[2] for difference in result.differences]


def test_a_whole_number_written_with_a_point_is_the_same_number():
    assert keys(compared(info(A=64, B=1), info(A=64.0, B=1.5))) == ["B"]


def test_only_identifiers_are_ignored():
    assert keys(
        compared(info(HAVE_FLUID=1, CL_DEVICE_LUID_KHR=1), info(HAVE_FLUID=2, CL_DEVICE_LUID_KHR=2))
    ) == ["HAVE_FLUID"]


@pytest.mark.parametrize("label", ["n1: ", ""])
def test_one_node_twice_is_one_node(label):
    assert [each.id for each in compared(label + info(), label + info(), expected=2).problems] == [
        "nodes-missing"
    ]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("n2:", "n2"),
        ("rack+2/n~: oops", "rack+2/n~"),
        ("clush: n[2-3] (2): exited with exit code 1", "n[2-3]"),
        ("srun: error: gpu9: tasks 8-9: Killed", "8-9"),
        ("n1: " + info()[:40], "n1 #2"),
        ("n2: " + info(X=float("nan")), "n2"),
        ("n2: " + info(X=0).replace('"X": 0', '"X": 1e999'), "n2"),
        ("n2: " + info(X=0).replace('"X": 0', '"X": ' + '["]",' * 900 + "0" + "]" * 900), "n2"),
    ],
    ids=range(8),
)
def test_a_node_without_a_good_snapshot_is_named(line, name):
    assert compared(f"n1: {info()}", line).failed == (name,)


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_our_own_warnings_are_no_nodes(indent):
    saved = json.dumps(json.loads(info("a")), indent=indent)
    warning = ["warning[driver-crashed]: it crashed", "  evidence: x", "  fix: mv a b"]
    result = compared("Testing for HAVE_X... yes", saved, *warning, info("b"), *warning)
    assert (result.groups[0].hosts, result.problems) == (("a", "b"), ())


def test_a_cut_first_line_costs_only_its_node_and_blank_lines_count():
    assert compared("", "", '{"schema": 1,', info("a"), info("b")).failed == ("stdin:3",)


@pytest.mark.parametrize("order", [1, -1])
def test_what_an_older_release_did_not_know_is_no_difference(order):
    old = info("old", "1.0.0", CL_A=1, CL_DEVICE_TYPE=["0x4"])
    new = [
        info(host, CL_A=1, CL_B=value, CL_DEVICE_TYPE=["CL_DEVICE_TYPE_GPU"]) for host, value in ("a1", "b2")
    ]
    assert keys(compared(*[old, new[0]][::order])) == []
    assert keys(compared(*[old, *new][::order])) == ["CL_B"]
    assert keys(compared(*[info("old", "1.0.0", CL_A=1), info("new")][::order])) == ["CL_A"]
