"""`selftest --baseline`, and the other commands that read its snapshots."""

import json
from xml.etree import ElementTree

import pytest
from records import device
from rig import NVIDIA, TESTS

from clprobe.cli import selftest_options
from clprobe.render.selftest import meaning
from clprobe.selftest import records
from clprobe.selftest.baseline import EarlierTests
from clprobe.selftest.baseline import change as change_since
from clprobe.snapshots.kind import Recorded
from clprobe.snapshots.matching import DeviceKey, renamings

FEW = "--only", "clz int,rotate int,hadd int"
BAD_CLZ, BAD_HADD = "miscompile=-Dclz=popcount", "miscompile=-Dhadd=rhadd"


def changes(report):
    return {test["name"]: test["change"] for test in report["results"][0]["tests"] if test["change"]}


def baseline(rig, *arguments, status=0, name="before.json"):
    return rig.write(name, json.dumps(rig.json("selftest", *arguments, status=status)))


@pytest.mark.parametrize(
    ("suite", "before", "now", "change", "ok"),
    [
        ("math", "passed", "passed", None, True),
        ("math", "passed", "failed", "new", False),
        ("math", "passed", "skipped", "lost", False),
        ("math", "failed", "passed", "fixed", True),
        ("math", "failed", "failed", "known", True),
        ("math", "failed", "skipped", None, True),
        ("math", "failed", "undecided", None, False),
        ("math", None, "failed", "untested", False),
        ("math", "skipped", "failed", "untested", False),
        ("math", "undecided", "failed", "untested", False),
        ("memory", "failed", "failed", "new", False),
        ("memory", None, "failed", "new", False),
        ("stress", "failed", "failed", "new", False),
    ],
)
def test_what_the_gate_accepts(suite, before, now, change, ok):
    test = records.Test(suite, "t", now)
    assert change_since(test, before) == change
    assert records.Test(suite, "t", now, change=change).ok == ok


@pytest.mark.parametrize(
    ("impacts", "known", "words"),
    [
        (["corner", "hardware"], False, "do not use this device"),
        (["corner", "ordinary"], False, "gets ordinary code wrong."),
        (["corner"], False, "Only corner cases are wrong."),
        (["ordinary"], True, "a known fault of this driver version, not of your machine"),
    ],
)
def test_the_last_sentence_says_what_the_failures_mean(impacts, known, words):
    row = records.KnownFault("driver", ["t"], "fault", "rule") if known else None
    tests = [records.Test("math", "t", "failed", impact=impact, known=row) for impact in impacts]
    assert words in meaning([records.Result(device(), False, tests)], ok=False)[0]


@pytest.mark.parametrize(
    ("old", "new", "differences", "is_same"),
    [
        ("pthread-skylake-avx512-Xeon 8", "cpu-skylake-avx512-Xeon 8", {}, True),
        ("pthread-AMD EPYC", "cpu-znver3-AMD EPYC", {}, True),
        ("llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (LLVM 21.1.0, 256 bits)", {}, True),
        ("GeForce GTX 1060", "NVIDIA GeForce GTX 1060", {}, True),
        ("Ellesmere", "gfx803", {"driver_version": "2"}, True),
        ("Ellesmere", "gfx803", {}, False),
        ("RTX 3080", "RTX 3060", {"driver_version": "2", "compute_units": 28}, False),
        ("A100 40GB", "A100 80GB", {"driver_version": "2", "memory": 16 << 30}, False),
        ("UHD Graphics 620 [0x5917]", "UHD Graphics 620", {}, True),
        ("Graphics [0x56a0]", "Graphics [0x4680]", {}, False),
        (
            "Radeon (radeonsi, gfx1103_r1, LLVM 15, DRM 3)",
            "Radeon (radeonsi, phoenix, LLVM 19, DRM 3)",
            {},
            True,
        ),
        (
            "Radeon (radeonsi, gfx1201, LLVM 19)",
            "Radeon (radeonsi, raphael, LLVM 19)",
            {"compute_units": 2},
            False,
        ),
        ("pthread-Xeon", "cpu-Xeon", {"platform": "another"}, False),
    ],
)
def test_a_renamed_device_is_recognised_and_another_card_is_not(old, new, differences, is_same):
    before, after = DeviceKey.of(vars(device(name=old))), DeviceKey.of(vars(device(name=new)) | differences)
    assert renamings([before], [after]) == ({after.model: before.model} if is_same else {})


def test_only_what_is_new_fails(rig):
    rig.driver("card", BAD_CLZ)
    before = baseline(rig, *FEW, "--seed", 5, status=1)
    report = rig.json("selftest", *FEW, "--baseline", before, "--junit", "r.xml")
    assert (changes(report), report["seed"], report.ids) == ({"clz int": "known"}, 5, [])
    assert not ElementTree.parse(rig.folder / "r.xml").findall(".//failure")
    assert "2 passed, 1 failed as before\n" in rig.run("selftest", *FEW, "--baseline", before).out
    rig.driver("card", BAD_HADD)
    outcome = rig.run("selftest", *FEW, "--baseline", before, status=1)
    assert "New: ordinary code goes wrong\n    hadd int" in outcome.out
    assert "Fixed since the baseline\n    clz int" in outcome.out and "worse than the baseline" in outcome.err


def test_a_baseline_of_release_1_1_accepts_its_failures_and_no_others(healthy):
    report = healthy.json(
        "selftest",
        "--only",
        "sign float*,exp float",
        "--baseline",
        TESTS / "fixtures/v1/selftest.json",
        status=1,
    )
    found = changes(report)
    assert report["seed"] == 3 and found.pop("sign float") == "known" and set(found.values()) == {"untested"}
    assert report.problem("selftest-untested")["severity"] == "warning"


@pytest.mark.slow
def test_bad_memory_is_never_accepted(rig):
    rig.driver("card", "stuck_bit=9")
    memory = "--only", "memory", "--memory", "4MiB"
    before = baseline(rig, *memory, status=1)
    assert "do not use this device" in rig.run("selftest", *memory, "--baseline", before, status=1).out
    assert "failed memory: patterns" in rig.run("diff", before, before, status=1).err


@pytest.mark.slow
def test_baselines_and_junit_names_survive_a_new_name(rig):
    def junit_names():
        return [case.get("name") for case in ElementTree.parse(rig.folder / "r.xml").iter("testcase")]

    rig.driver("pocl", "name=pthread-haswell-A processor", BAD_CLZ)
    before = baseline(rig, *FEW, "--junit", "r.xml", status=1)
    names, info = junit_names(), rig.write("info.json", json.dumps(rig.json("info")))
    rig.driver("pocl", "name=cpu-haswell-A processor", "driver_version=2", BAD_CLZ)
    after = baseline(rig, *FEW, "--baseline", before, "--junit", "r.xml", name="after.json")
    assert junit_names() == names and len(names) == 3
    assert rig.json("check", "--baseline", info, "--baseline", before).ids == ["driver-differs"]
    assert "No differences" in rig.run("diff", before, after).out


@pytest.mark.slow
def test_check_and_diff_read_the_same_snapshots(rig):
    rig.driver("cuda", *NVIDIA, BAD_CLZ)
    before = baseline(rig, *FEW, status=1)
    assert "no new failure since cuda 1" in rig.run("check", "--baseline", before).out
    rig.driver("cuda", *NVIDIA, BAD_HADD)
    (failed,) = (
        each for each in rig.json("check", "--baseline", before, status=1)["checks"] if not each["ok"]
    )
    assert "hadd int failed" in failed["message"]
    out = rig.run("diff", before, baseline(rig, *FEW, status=1, name="after.json"), status=1).out
    assert "integer: hadd int" in out and "integer: clz int" in out and "rotate" not in out


def test_a_baseline_that_cannot_gate_is_refused(healthy):
    old = TESTS / "fixtures/v1/selftest.json"
    assert "whose seed is 3" in healthy.refuses("selftest", "--baseline", old, "--seed", 4)
    assert "has no self-tests" in healthy.refuses("selftest", "--baseline", TESTS / "fixtures/v1/info.json")
    other = healthy.write(
        "other.json", old.read_text().replace('"platform": "Oclgrind"', '"platform": "Other"')
    )
    assert "has no device like" in healthy.refuses("selftest", "--baseline", other)
    edited = healthy.write("edited.json", old.read_text().replace('"passed"', '"Passed"'))
    assert "unknown outcome 'Passed'" in healthy.refuses("selftest", "--baseline", edited)


@pytest.mark.parametrize("command", ["selftest", "check"])
def test_a_failure_of_a_test_that_the_baseline_skipped_fails(rig, command):
    rig.driver("card", BAD_CLZ)
    snapshot = rig.json("selftest", *FEW, status=1)
    test = next(test for test in snapshot["results"][0]["tests"] if test["name"] == "clz int")
    test.update(outcome="skipped", how=None, impact=None)
    before = rig.write("before.json", json.dumps(snapshot))
    assert "selftest-untested" in rig.json(command, "--baseline", before, status=1).ids
    rig.run("check", "--baseline", before, "--allow", "selftest-untested")


def test_only_the_baselines_tests_run_unless_others_are_asked_for(rig):
    rig.driver("card", BAD_CLZ)
    before = baseline(rig, "--only", "rotate int,hadd int")
    report = rig.json("selftest", "--baseline", before)
    assert [test["name"] for test in report["results"][0]["tests"]] == ["hadd int", "rotate int"]
    every_default_test = rig.json("selftest", "--list", "--skip", "stress")["catalogue"]
    assert report["left_out"] == len(every_default_test) - 2
    for command in (["selftest"], ["check", "--strict"]):
        assert (
            f"{report['left_out']:,} tests that the baseline lacks"
            in rig.run(*command, "--baseline", before).out
        )
    assert changes(rig.json("selftest", *FEW, "--baseline", before, status=1)) == {"clz int": "untested"}


def test_no_test_of_the_baseline_is_dropped_in_silence(rig):
    rig.driver("card")
    before = baseline(rig, "--only", "clz int,hadd int")
    rig.driver("card", BAD_CLZ)
    assert (
        "integer failed"
        in rig.run("check", "--baseline", before, "--selftest", "hadd int", "--brief", status=1).out
    )
    assert (
        "left out 1 test of the baseline"
        in rig.run("selftest", "--baseline", before, "--only", "hadd int").out
    )


@pytest.mark.parametrize(
    ("words", "duration", "added", "names"),
    [
        ([], None, [], {"integer": ["clz int"], "stress": ["traffic"]}),
        ([], None, ["hadd int"], {"integer": ["clz int", "hadd int"], "stress": ["traffic"]}),
        (["hadd int"], None, [], {"integer": ["hadd int"]}),
        (["doubles"], 5, [], {"stress": ["doubles"]}),
    ],
)
def test_which_tests_run_beside_a_baseline(words, duration, added, names):
    recorded = Recorded({}, tests={("integer", "clz int"): "passed", ("stress", "traffic"): "passed"})
    earlier = EarlierTests(TESTS, 0, [recorded])
    chosen = selftest_options.settings(words, records.Settings(), duration, earlier, added=added)
    assert {suite: sorted(tests) for suite, tests in chosen.names.items()} == names
