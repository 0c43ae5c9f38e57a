import copy
import json
import shutil
from pathlib import Path

import pytest
from rig import CLPROBE, TESTS

FIXTURES = TESTS / "fixtures/v1"
INFO = json.loads((FIXTURES / "info.json").read_text())


def snapshot(host, **changes):
    """The stored snapshot of an H200 machine, with these properties of the GPU changed."""
    made = copy.deepcopy(INFO) | {"host": host}
    made["platforms"][0]["devices"][0]["properties"].update(changes)
    return made


def files(rig, *snapshots):
    return [rig.write(f"{place}.json", json.dumps(each)).name for place, each in enumerate(snapshots)]


def lines(*texts):
    return "\n".join(texts).encode()


def keys(report):
    return [each["key"] for each in report["differences"]]


@pytest.mark.slow
def test_live_snapshots_of_one_machine_are_equal(pocl):
    for command in (["info"], ["autoconf", "--probe", "fp64"]):
        pair = [pocl.json(*command, env={"POCL_MEMORY_LIMIT": 2}) for _ in range(2)]
        assert "No differences" in pocl.run("diff", *files(pocl, *pair)).out


def test_before_and_after(rig):
    extensions = INFO["platforms"][0]["devices"][0]["properties"]["CL_DEVICE_EXTENSIONS"]
    after = snapshot(
        "a", CL_DRIVER_VERSION="590.1", CL_DEVICE_EXTENSIONS=["cl_new", *reversed(extensions[1:])]
    )
    del after["platforms"][1]
    assert rig.run("diff", *files(rig, snapshot("a"), after), status=1).out.splitlines() == [
        "From 0.json to 1.json",
        "  Portable Computing Language  lost: Portable Computing Language",
        "  NVIDIA CUDA, device 0",
        "    CL_DEVICE_EXTENSIONS",
        "      gained: cl_new",
        f"      lost: {extensions[0]}",
        "    CL_DRIVER_VERSION  580.178.04 -> 590.1",
    ]


def test_a_lost_device_is_one_difference_wherever_it_stood(rig):
    two = snapshot("two")
    two["platforms"][0]["devices"].insert(
        0, {**two["platforms"][0]["devices"][0], "name": "Other", "properties": {}}
    )
    for order, word in (((two, snapshot("one")), "lost"), ((snapshot("one"), two), "added")):
        assert len(keys(rig.json("diff", *files(rig, *order), status=1))) == 1
        assert f"{word}: Other" in rig.run("diff", "0.json", "1.json", status=1).out


def test_a_renamed_device_is_still_the_same_device(rig):
    after = snapshot("b", CL_DEVICE_NAME="New")
    after["platforms"][0]["devices"][0]["name"] = "New"
    names = files(rig, snapshot("a"), after)
    assert keys(rig.json("diff", *names, status=1)) == ["NVIDIA CUDA/device 0/CL_DEVICE_NAME"]
    assert len(rig.json("diff", *names, "--ignore", "device_name")["groups"]) == 1


def test_identity_is_ignored_and_ignore_adds_more(rig):
    other = snapshot("b", CL_DEVICE_UUID_KHR="0", CL_DEVICE_PCI_BUS_ID_NV=9, CL_DEVICE_GLOBAL_MEM_SIZE=1)
    names = files(rig, snapshot("a"), other)
    assert keys(rig.json("diff", *names, status=1)) == ["NVIDIA CUDA/device 0/CL_DEVICE_GLOBAL_MEM_SIZE"]
    for pattern in ("global_mem", "CL_DEVICE_*_SIZE", "nvidia cuda/*"):
        assert rig.json("diff", *names, "--ignore", pattern)["differences"] == []


def test_the_odd_host_is_shown_against_the_majority(rig):
    names = files(rig, snapshot("odd", CL_DEVICE_MAX_COMPUTE_UNITS=120), *map(snapshot, "abc"))
    report = rig.json("diff", *names, status=1)
    assert report["differences"][0]["values"] == [
        {"value": 132, "hosts": ["a", "b", "c"]},
        {"value": 120, "hosts": ["odd"]},
    ]
    out = rig.run("diff", *names, status=1).out
    assert "odd differs" in out and "132 -> 120" in out


def test_autoconf_snapshots(rig):
    before = json.loads((FIXTURES / "autoconf.json").read_text())
    after = copy.deepcopy(before)
    after["probes"][0]["log"] = "elsewhere"
    after["probes"][1].update(supported=False, outcome="crashed")
    assert keys(rig.json("diff", *files(rig, before, after), status=1)) == [before["probes"][1]["macro"]]


def test_labels_and_failed_nodes(rig):
    good, error = json.dumps(snapshot("same")), rig.run("info", "--json", status=1).out
    text = lines(
        "n1: warning[driver-crashed]: only a warning",
        f"n1: {good}",
        f"n2.example.org: {good}\r",
        "",
        f" 7: {json.dumps(snapshot('by-srun'))}",
        f"cut: {good[:500]}",
        "gone: bash: clprobe: command not found",
        "clush: gone: exited with exit code 127",
        "pdsh@head: down: ssh exited with exit code 255",
        "srun: job 12 queued and waiting for resources",
        "srun: error: gpu9: task 8: Exited with exit code 1",
        'shape: {"schema": 1, "command": "info", "host": "x", "problems": [], "platforms": [1]}',
        f"bare: {error}",
    )
    report = rig.json("diff", "-", stdin=text, status=1)
    assert report["groups"][0]["hosts"] == ["n1", "n2.example.org", "by-srun"]
    assert set(report["failed"]) == {"cut", "gone", "down", "task 8", "shape", "bare"}
    assert any(
        "gone" in each["message"] and "command not found" in each["message"] for each in report["problems"]
    )


def test_expect_notices_silent_nodes(rig):
    text = lines(*(json.dumps(snapshot(host)) for host in "ab"))
    assert rig.json("diff", "-", "--expect", 2, stdin=text).ids == []
    assert rig.json("diff", "-", "--expect", 3, stdin=text, status=1).ids == ["nodes-missing"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_files_as_powershell_and_jq_save_them(rig, encoding, indent):
    data = f"\n{json.dumps(snapshot('b'), indent=indent)}\n".replace("\n", "\r\n").encode(encoding)
    (group,) = rig.json("diff", *files(rig, snapshot("a")), rig.write("b.json", data), "-", stdin=data)[
        "groups"
    ]
    assert len(group["hosts"]) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(INFO | {"schema": 2}), "unknown schema 2"),
        (json.dumps(INFO | {"command": "vecadd"}), "'vecadd'"),
        (json.dumps(INFO)[:900], "broken JSON"),
        ((FIXTURES / "autoconf.json").read_text(), "from autoconf"),
        ('{"a": 1}', "`schema`"),
        ("Number of platforms: 0", "not a snapshot"),
        ("", "empty"),
        (" " * (17 << 20), "16 MiB"),
    ],
    ids=range(8),
)
def test_what_is_no_snapshot_is_refused(rig, text, cause):
    message = rig.refuses("diff", *files(rig, INFO), rig.write("bad.json", text).name)
    assert "bad.json" in message and cause in message


def test_too_few_and_too_many(rig):
    assert "two or more" in rig.refuses("diff", *files(rig, INFO))
    assert "10,000" in rig.refuses("diff", *["x"] * 10_001)
    assert "10,000" in rig.refuses("diff", "-", stdin=lines(*(f"n{i}: failed" for i in range(10_001))))


@pytest.mark.slow
def test_clustershell_end_to_end(pocl, need):
    clush = need(shutil.which("clush", path=Path(CLPROBE).parent), "ClusterShell")
    node = """case $1 in
        node3) export POCL_MAX_WORK_GROUP_SIZE=64 ;;
        node5) echo 'no such module' >&2; exit 3 ;;
    esac
    POCL_MEMORY_LIMIT=2 exec clprobe info --json"""
    pocl.write("node.sh", node)
    outcome = pocl.shell(
        f"{clush} -R exec -w 'node[1-5]' sh node.sh %h 2>&1 | clprobe diff - --expect 5 --json"
    )
    report = json.loads(outcome.out)
    assert [sorted(each["hosts"]) for each in report["groups"]] == [["node1", "node2", "node4"], ["node3"]]
    assert report["failed"] == ["node5"] and outcome.status == 1
    folded = pocl.shell(f"{clush} -R exec -b -w 'node[1-3]' clprobe check --brief").out
    assert "node[1-3]" in folded and folded.count("PASSED") == 1


def test_a_baseline_outweighs_the_majority_and_equal_cards_share_a_change(rig):
    def eight(host, **changes):
        made = snapshot(host, **changes)
        made["platforms"][0]["devices"] *= 8
        return made

    good, *others = files(rig, eight("good"), *(eight(host, CL_DRIVER_VERSION="1") for host in "abc"))
    out = rig.run("diff", *others, "--baseline", good, status=1).out
    assert "a, b, c differ" in out and out.count("580.178.04 -> 1") == 1 and "devices 0, 1, 2" in out
