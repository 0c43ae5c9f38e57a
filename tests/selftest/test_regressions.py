"""What must not slip through `--baseline`, and what its last line says."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from records import device
from rig import GPU, TESTS

from clprobe.selftest import records
from clprobe.selftest.baseline import news
from clprobe.snapshots.failures import HowFailed, how_it_failed

OCLGRIND = "Oclgrind", "driver_version=Oclgrind 21.10", "name=Oclgrind Simulator"
SIGN = "--only", "sign float"  # Oclgrind gets one value of it wrong
FEW = "--only", "clz int,hadd int"
BAD_CLZ = "miscompile=-Dclz=popcount"
WORSE = {"wrong-result": ["miscompile=-Dsign=floor"], "crashed": ["kernel=crash", "marker=sign("]}
FEW_ULP = HowFailed("wrong-result", 4, 1000, 28, is_corner=True)
MANY = HowFailed("wrong-result", 600, 1000)


def take(rig, *arguments, status=0, name="before.json"):
    return rig.write(name, json.dumps(rig.json("selftest", *arguments, status=status)))


def last_line(outcome):
    return outcome.out.splitlines()[-1]


@pytest.mark.parametrize(
    ("before", "now", "is_worse"),
    [
        (FEW_ULP, replace(FEW_ULP, wrong=8, ulp=56), False),
        (FEW_ULP, replace(FEW_ULP, wrong=9), True),
        (FEW_ULP, replace(FEW_ULP, wrong=12, total=3000), False),  # another release's inputs
        (FEW_ULP, replace(FEW_ULP, ulp=57), True),
        (replace(FEW_ULP, ulp=None), replace(FEW_ULP, ulp=57), False),
        (FEW_ULP, replace(FEW_ULP, is_corner=False), True),
        (replace(FEW_ULP, is_corner=None), replace(FEW_ULP, is_corner=False), False),
        (FEW_ULP, HowFailed("crashed"), True),
        (HowFailed("crashed"), FEW_ULP, False),
        (HowFailed("build-failed"), MANY, True),
        (HowFailed("crashed"), HowFailed("timed-out"), True),
        (MANY, replace(MANY, wrong=999), False),
        (MANY, replace(MANY, wrong=1000), True),
        (HowFailed("wrong-result"), MANY, False),
    ],
)
def test_which_failure_is_worse(before, now, is_worse):
    assert now.is_worse_than(before) == is_worse


@given(st.integers(1, 50), st.integers(0, 50), st.integers(0, 50), st.none() | st.floats(0.5, 1e9))
def test_the_same_or_fewer_wrong_values_are_never_worse(wrong, more, right, ulp):
    before = HowFailed("wrong-result", wrong + more, wrong + more + right, ulp)
    assert not replace(before, wrong=wrong).is_worse_than(before)


@pytest.mark.parametrize(
    ("message", "how"),
    [
        ("f(x) with x = 0 gave -0; allowed is 0 (1 of 1,463 values wrong)", ("wrong-result", 1, 1463)),
        ("a copy: 12 of 4,096 words are wrong; word 3 is 0x0, expected 0x7", ("wrong-result", 12, 4096)),
        ("Loops: expected 0x6, 0x7, found 0x6, 0x0", ("wrong-result", None, None)),
        ("the driver crashed while running fmod double8 (SIGSEGV)", ("crashed", None, None)),
        ("Loops: driver a.icd exited while building probe loops (status 1)", ("crashed", None, None)),
        ("the driver hung while running pow double8 (an endless loop)", ("timed-out", None, None)),
        ("the driver failed while running abs int (clFinish gave CL_X)", ("run-failed", None, None)),
        ("it does not build: kernel:3: error: no", ("build-failed", None, None)),
        ("Loops: clBuildProgram gave CL_BUILD_PROGRAM_FAILURE; error: no", ("build-failed", None, None)),
    ],
)
def test_a_released_baseline_tells_how_a_test_failed_in_its_message(message, how):
    read = how_it_failed({"message": message})
    assert (read.kind, read.wrong, read.total) == how


@pytest.mark.parametrize("kind", WORSE)
def test_a_failure_that_got_worse_is_new_to_every_command(rig, quick_backend, kind):
    rig.driver(*OCLGRIND)
    before = take(rig, *SIGN, status=1)
    rig.driver(*OCLGRIND, *WORSE[kind])
    report = rig.json("selftest", *SIGN, "--baseline", before, status=1)
    (test,) = report["results"][0]["tests"]
    assert (test["change"], test["how"]["kind"], test["known"], test["also_seen"]) == ("new", kind, None, [])
    assert "1 new failure since" in rig.run("check", "--baseline", before, status=1).out
    out = rig.run("diff", before, rig.write("after.json", json.dumps(report)), status=1).out
    assert "math: sign float  failed -> failed with " in out and "instead of 1 of " in out


@pytest.mark.slow
@pytest.mark.parametrize("release", ["selftest_1.1_oclgrind.json", "selftest_1.3_oclgrind.json"])
def test_a_released_baseline_accepts_the_same_failures_and_no_worse_one(rig, quick_backend, healthy, release):
    old = TESTS / "fixtures/v1" / release
    tests = json.loads(old.read_text())["results"][0]["tests"]
    failed = {test["name"] for test in tests if test["outcome"] == "failed"}
    report = healthy.json("selftest", "--only", ",".join(failed), "--baseline", old)
    assert {test["change"] for test in report["results"][0]["tests"]} == {"known"}
    (rig.vendors / "oclgrind.icd").unlink()
    for worse in WORSE.values():
        rig.driver(*OCLGRIND, *worse)
        assert "in the baseline: 1 of " in rig.run("selftest", *SIGN, "--baseline", old, status=1).out


@pytest.mark.slow
@pytest.mark.parametrize("name", ["loops", "ranges", "image 3d read", "write_image rgba float"])
def test_every_suite_tells_one_wrong_value_from_all(rig, name):
    one = "flip_pixel" if "write" in name else "flip_bit"
    spared = "spare=control_"
    rig.driver("card", one, spared)
    before = take(rig, "--only", name, status=1)
    rig.run("selftest", "--only", name, "--baseline", before)
    rig.driver("card", "idle_kernel=0", spared)
    assert "1 new failure" in last_line(rig.run("selftest", "--only", name, "--baseline", before, status=1))


def test_the_last_line_names_both_drivers_and_calls_nothing_known(rig):
    pocl = "Portable Computing Language", "name=pthread-A processor"
    rig.driver(*pocl, "driver_version=3.1+debian", BAD_CLZ)
    before = take(rig, *FEW, status=1)
    out = rig.run("selftest", *FEW, "--baseline", before).out
    assert out.endswith("1 passed, 1 failed as before. No new failure since PoCL 3.1 (the same version).\n")
    assert "Failed as before\n    clz int" in out and "known" not in out.lower()
    rig.driver(*pocl, "driver_version=7.1", f"{BAD_CLZ} -Dhadd=rhadd")
    assert last_line(rig.run("selftest", *FEW, "--baseline", before, status=1)) == (
        "FAILED  2 tests: 1 failed, 1 failed as before. 1 new failure since PoCL 3.1 (now 7.1)."
    )


def test_a_fault_of_another_version_is_also_seen_and_not_known(rig, quick_backend):
    rig.driver("Oclgrind", "driver_version=Oclgrind 26.3")
    (test,) = rig.json("selftest", *SIGN, status=1)["results"][0]["tests"]
    assert (test["known"], test["also_seen"]) == (None, ["Oclgrind 21.10"])
    assert "also seen on Oclgrind 21.10\n" in rig.run("selftest", *SIGN, status=1).out
    rig.driver("Oclgrind", "driver_version=Oclgrind 26.3", *WORSE["wrong-result"])
    assert "also seen" not in rig.run("selftest", *SIGN, status=1).out


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--all-devices"], 1),
        ([], 1),
        pytest.param(["--type", "gpu"], 1, marks=pytest.mark.slow),
        pytest.param(["--device", "0000:01:00.0"], 0, marks=pytest.mark.slow),
    ],
)
def test_both_cards_of_the_baseline_must_be_there(rig, options, status):
    rig.driver("cards", GPU, "devices=2", "pci_bus=1")
    before = take(rig, *FEW, "--all-devices")
    rig.driver("cards", GPU, "pci_bus=1")
    outcome = rig.run("selftest", *FEW, "--baseline", before, *options, status=status)
    assert ("error[baseline-device-missing]" in outcome.err) == bool(status)
    assert last_line(outcome).endswith("A device of the baseline is missing.") == bool(status)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["enumerate=crash", "devices=0"])
@pytest.mark.parametrize("taken_with", [[], ["--all-devices"]])
def test_the_cpu_does_not_stand_in_for_the_baselines_gpu(rig, loss, taken_with):
    rig.driver("card", GPU, "name=A card")
    rig.driver("processor", "name=A processor")
    before = take(rig, *FEW, *taken_with)
    rig.driver("card", GPU, loss)
    for options in ([], ["--device", "0"]):
        report = rig.json("selftest", *FEW, "--baseline", before, *options, status=1)
        assert "A card" in report.problem("baseline-device-missing")["message"]
        rig.run("check", "--baseline", before, *options, status=1)
    if taken_with:
        rig.run("selftest", *FEW, "--baseline", before, "--type", "cpu")


def test_a_test_of_the_baseline_that_cannot_be_found_is_refused(healthy):
    healthy.write("own/mine.cl", "kernel void k(global int *a) { *a = 1; }")
    before = take(healthy, "--only", "mine,abs int", "--probe-dir", "own")
    for command in ("check", "selftest", "check --selftest probes,integer", "selftest --only probes,abs"):
        message = healthy.refuses(*command.split(), "--baseline", before)
        assert "mine" in message and "--probe-dir" in message
    assert "probes: 1 of 1" in healthy.run("check", "--baseline", before, "--probe-dir", "own").out
    healthy.run("selftest", "--baseline", before, "--only", "abs int")


def test_a_baseline_with_no_test_in_common_accepts_no_failure(rig):
    rig.driver("card", BAD_CLZ)
    before = take(rig, "--only", "abs int")
    outcome = rig.run("selftest", *FEW, "--baseline", before, status=1)
    assert "warning[not-in-baseline]" in outcome.err and "since" not in last_line(outcome)


@pytest.mark.slow
def test_check_says_why_failures_count_on_a_device_that_the_baseline_lacks(rig):
    rig.driver("card", GPU, BAD_CLZ)
    before = take(rig, *FEW, status=1)
    rig.driver("other", "name=Another")
    assert rig.json("check", "--baseline", before, "--strict").ids == []
    rig.driver("other", "name=Another", BAD_CLZ)
    warning = rig.json("check", "--baseline", before, status=1).problem("not-in-baseline")
    assert "has no device like 1:0 Another" in warning["message"]


@pytest.mark.parametrize("how", ['"crashed"', '{"kind": "Crashed"}', '{"kind": "crashed", "wrong": "1"}'])
def test_a_damaged_account_of_a_failure_is_refused(rig, how):
    text = (TESTS / "fixtures/v1/selftest.json").read_text()
    edited = rig.write(
        "edited.json", text.replace('"outcome": "failed"', f'"outcome": "failed", "how": {how}')
    )
    assert "edited.json" in rig.refuses("selftest", "--baseline", edited)


def test_every_device_of_the_baseline_is_tested_unless_the_options_leave_it_out(rig):
    cards = GPU, "devices=2", "pci_bus=1"
    rig.driver("card", *cards)
    before = take(rig, *FEW, "--all-devices")
    rig.driver("card", *cards, "flip_bit", "bad_device=1")
    rig.driver("other", "name=Another")
    report = rig.json("selftest", *FEW, "--baseline", before, status=1)
    assert [(result["device"]["id"], result["ok"]) for result in report["results"]] == [
        ("0:0", True),
        ("0:1", False),
    ]
    rig.run("selftest", *FEW, "--baseline", before, "--device", "0:0")


@pytest.mark.slow
def test_the_last_line_of_check_tells_what_is_new(rig):
    rig.driver("card", "driver_version=1")
    before = take(rig, *FEW)
    assert last_line(rig.run("check", "--baseline", before)).endswith(
        "passed. No new failure since card 1 (the same version)."
    )
    assert "since" not in last_line(rig.run("check", "--baseline", before, "--min-version", "9", status=1))
    rig.driver("card", "driver_version=2", BAD_CLZ)
    outcome = rig.run("check", "--baseline", before, status=1)
    assert last_line(outcome).endswith("failed: selftest. 1 new failure since card 1 (now 2).")


@pytest.mark.slow
def test_check_and_selftest_count_the_new_failures_of_equal_cards_alike(rig):
    cards = GPU, "devices=2", "pci_bus=1"
    rig.driver("card", *cards, "driver_version=1")
    before = take(rig, *FEW, "--all-devices")
    rig.driver("card", *cards, "driver_version=2", BAD_CLZ)
    for command in (("selftest", *FEW), ("check",)):
        outcome = rig.run(*command, "--baseline", before, status=1)
        assert last_line(outcome).endswith(". 2 new failures since card 1 (now 2).")


@pytest.mark.slow
def test_a_failure_of_a_test_that_the_baseline_skipped_may_be_new(rig):
    chosen = "--only", "abs int,image 3d read"
    rig.driver("card", "no_images", "driver_version=1")
    before = take(rig, *chosen)
    rig.driver("card", "flip_bit", "marker=read_image", "driver_version=2")
    assert last_line(rig.run("selftest", *chosen, "--baseline", before, status=1)) == (
        "FAILED  2 tests: 1 passed, 1 failed. 1 possibly new failure since card 1 (now 2)."
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ([None, "known", "fixed"], "no new failure"),
        (["untested", "untested"], "2 possibly new failures"),
        (["new", "untested"], "1 new failure and 1 possibly new failure"),
        (["lost"], "no new failure, but 1 test lost"),
        (["new", "lost"], "1 new failure and 1 test lost"),
    ],
)
def test_no_new_failure_is_said_only_if_every_failure_was_compared(changes, words):
    tests = [records.Test("math", "t", "failed", change=change) for change in changes]
    assert news(records.Result(device(), True, tests, "0"), tests).startswith(f"{words} since ")


@pytest.mark.slow
def test_check_doubts_a_baseline_and_fails_on_what_the_baseline_could_not_run(rig):
    rig.driver("card", "build=hang", "marker=clz(")
    before = take(rig, *FEW, "--timeout", 3, status=1)
    rig.driver("card", BAD_CLZ)
    warning = rig.json("check", "--baseline", before, status=1).problem("baseline-doubtful")
    assert "1 test could not be run" in warning["evidence"][0]


@pytest.mark.slow
@pytest.mark.parametrize(("version", "goes_back"), [(1, False), (2, True)])
def test_going_back_is_advised_only_if_the_version_has_changed(rig, version, goes_back):
    rig.driver("card", "driver_version=1")
    before = take(rig, *FEW)
    rig.driver("card", f"driver_version={version}", BAD_CLZ)
    fix = rig.json("selftest", *FEW, "--baseline", before, status=1).problem("selftest-failed")["fix"]
    assert ("earlier driver" in fix) == goes_back


@pytest.mark.slow
def test_a_lost_card_is_named_in_the_last_line_and_old_failures_are_counted(rig):
    rig.driver("card", GPU, "devices=2", "pci_bus=1", BAD_CLZ)
    before = take(rig, *FEW, "--all-devices", status=1)
    rig.driver("card", GPU, "pci_bus=1", BAD_CLZ)
    outcome = rig.run("check", "--baseline", before, status=1)
    assert last_line(outcome).endswith("baseline-devices. A device of the baseline is missing.")
    assert "1 of 2 tests passed, 1 failed as before;" in outcome.out
    outcome = rig.run("selftest", "--only", "hadd int", "--baseline", before, status=1)
    assert last_line(outcome) == "FAILED  1 test: 1 passed. A device of the baseline is missing."


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "version", "status"), [(2, 2, 0), (2, 1, 1), (4, 2, 1)])
def test_a_new_cpu_driver_may_offer_less_of_the_hosts_memory(rig, kind, version, status):
    rig.driver("soft", f"type={kind}", "driver_version=1", f"memory={14 << 30}")
    before = take(rig, *FEW)
    rig.driver("soft", f"type={kind}", f"driver_version={version}", f"memory={12 << 30}")
    checks = rig.json("check", "--baseline", before, status=status)["checks"]
    assert next(check["skipped"] for check in checks if check["name"] == "baseline-memory") == (not status)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["erfc float", "abs int"])
def test_results_that_were_never_written_are_no_corner_case(rig, name):
    rig.driver("card", GPU, "idle_group", "spare=control_")
    (test,) = rig.json("selftest", "--only", name, status=1)["results"][0]["tests"]
    assert test["impact"] == "ordinary" and test["message"].startswith("some results were never written")


@pytest.mark.slow
def test_memory_that_passes_by_the_tolerance_says_so(rig):
    rig.driver("soft", "type=2", f"memory={20 << 30}")
    before = take(rig, *FEW)
    rig.driver("soft", "type=2", f"memory={19 << 30}")
    assert "wanted 20 GiB or up to 10% less, found 19 GiB" in rig.run("check", "--baseline", before).out
