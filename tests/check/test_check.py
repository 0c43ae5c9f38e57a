import socket
from xml.etree import ElementTree

import pytest
from rig import GPU, SMALL

CARD = (GPU, "vendor=NVIDIA Corporation")


def failed(report):
    return {each["name"]: each["message"] for each in report["checks"] if not each["ok"]}


@pytest.mark.slow
def test_met_requirements(real):
    needs = "--min-memory 64MiB --min-version 1.2 --require-feature have_int64"
    report = real.json("check", *needs.split(), "--require-extension", "CL_KHR_byte_addressable_store")
    assert len(report["checks"]) == 6 and not failed(report)


@pytest.mark.slow
def test_a_met_bandwidth(rig):
    rig.driver("small", SMALL)
    assert rig.json("check", "--min-bandwidth", "0.001")["checks"][-1]["ok"]


@pytest.mark.slow
def test_every_unmet_requirement_says_wanted_and_found(rig):
    rig.driver("small", SMALL)
    needs = "--min-devices 2 --min-memory 16GiB --min-version 3.0 --require-extension cl_khr_fp16"
    needs += " --require-feature HAVE_ASM_PTX --min-bandwidth 99999"
    found = failed(rig.json("check", *needs.split(), status=1))
    assert found.pop("require-feature").startswith("HAVE_ASM_PTX does not work (wrong-result)")
    assert found.pop("min-bandwidth").startswith("wanted 99,999 GB/s, found ")
    assert found == {
        "min-devices": "wanted 2 devices, found 1",
        "min-memory": "wanted 16 GiB, found 0.125 GiB",
        "min-version": "wanted OpenCL 3.0, found 1.2",
        "require-extension": "lacks cl_khr_fp16",
    }


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        (["pci_bus=1", "devices=2"], ["pci_bus=2"], 2),
        (["pci_bus=1"], ["pci_bus=2"], 2),
        (["uuid=1"], ["uuid=1"], 1),
        (["uuid=1"], ["uuid=2"], 2),
        (["pci_bus=1", "devices=2"], [], 2),
        (["type=2"], ["type=2"], 1),
    ],
)
@pytest.mark.slow
def test_physical_devices_are_counted(rig, first, second, count):
    rig.driver("one", *first, *CARD)
    rig.driver("two", *second, *CARD)
    assert f"found {count}" in failed(rig.json("check", "--min-devices", 3, status=1))["min-devices"]


@pytest.mark.slow
def test_each_device_is_checked_in_its_own_process(rig):
    rig.driver("four", *CARD, "devices=4", "kernel=chatter")
    assert len(rig.json("check", "--min-devices", 4)["checks"]) == 5
    assert len({line.split()[0] for line in rig.trace().splitlines() if " kernel " in line}) == 4


@pytest.mark.slow
def test_an_unneeded_broken_driver_fails_only_under_strict(pocl):
    pocl.driver("bad", "exit=crash")
    assert pocl.json("check", "-p", "portable").ids == ["driver-crashed-at-exit"]
    assert failed(pocl.json("check", "-p", "portable", "--strict", status=1)).keys() == {"strict"}


def test_junit_on_failure_with_a_hostile_name(rig):
    hostile = '<a>&"\x01\udcff]]>\uffff'
    rig.register("odd", rig.faulty_library("libodd.so", "flip_bit", f"name={hostile}", f"platform={hostile}"))
    rig.run("check", "--junit", "out/r.xml", status=1)
    suite = ElementTree.parse(rig.folder / "out/r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    (case,) = suite.findall("testcase[failure]")
    assert '<a>&"' in case.get("name") and "added incorrectly" in case.find("failure").get("message")


def test_junit_and_brief_without_a_device(rig):
    outcome = rig.run("check", "--junit", "r.xml", "--brief", status=1)
    assert (outcome.out, outcome.err) == ("FAILED min-devices, no device: no-driver\n", "")
    assert len(ElementTree.parse(rig.folder / "r.xml").findall(".//failure")) == 1


@pytest.mark.slow
def test_brief_is_short_and_the_same_on_every_run(rig):
    rig.driver("long", "name=" + "é" * 200, SMALL)
    first, second = (rig.run("check", "--brief", "--min-bandwidth", 99999, status=1).out for _ in range(2))
    assert first == second and first.startswith("FAILED min-bandwidth(0:0)")
    assert len(first.encode()) <= 80 and first.count("\n") == 1 and socket.gethostname() not in first.split()


@pytest.mark.slow
def test_the_deadline_blames_only_the_driver_that_hangs(cpu):
    cpu.driver("stuck", "load=hang")
    report = cpu.json("check", "--deadline", 4, status=1)
    assert report.ids == ["driver-hung", "check-failed"] and "not finished" in failed(report)["vecadd"]


@pytest.mark.slow
@pytest.mark.parametrize("place", ["load", "kernel", "exit"])
def test_the_deadline_ends_any_hang(rig, place):
    rig.driver("stuck", f"{place}=hang")
    assert "deadline" in failed(rig.json("check", "--deadline", 2, "--timeout", 9999, status=1))


@pytest.mark.slow
def test_every_repeated_selector_is_tested(rig):
    rig.driver("four", *CARD, "devices=4", "pci_bus=1", "flip_bit", "bad_device=2")
    report = rig.json("check", "-d", "0:2", "-d", "0:3", status=1)
    assert [(each["device"], each["ok"]) for each in report["checks"][1:]] == [("0:2", False), ("0:3", True)]
    assert "0:9" in failed(rig.json("check", "-d", "0:9", "-d", "0:3", status=1))["selection"]
    assert len(rig.json("vecadd", "-d", "0:0", "-d", "0:3")["results"]) == 2
    assert "takes one device" in rig.refuses("autoconf", "-d", "0:0", "-d", "0:3")
    assert "min-memory" in failed(
        rig.json("check", "-d", "0:0", "--min-memory=1T", "--min-memory=1G", status=1)
    )


@pytest.mark.slow
def test_an_id_alone_does_not_pass_while_a_driver_is_lost(cpu):
    cpu.driver("gpu", *CARD, "enumerate=crash")
    assert "gpu.icd" in failed(cpu.json("check", "-d", "0", status=1))["selection"]
    assert cpu.json("check", "-d", "0", "--type", "cpu")["ok"]


@pytest.mark.slow
def test_a_new_child_finds_its_device_in_another_order(rig):
    rig.driver("pair", *CARD, "devices=2", "uuid=1", "shuffle", "flip_bit", "bad_device=1")
    report = rig.json("check", status=1)
    assert [(each["device"], each["ok"]) for each in report["checks"][1:]] == [("0:0", True), ("0:1", False)]


@pytest.mark.parametrize(
    ("claim", "check"), [("max_allocation=4", "vecadd"), (f"memory={2**64 - 1}", "min-memory")]
)
def test_impossible_figures_do_not_pass(rig, claim, check):
    rig.driver("liar", claim)
    assert "claim" in failed(rig.json("check", "--min-memory", "1G", status=1))[check]


def test_a_passed_deadline_blames_no_driver(cpu):
    assert set(cpu.json("check", "--deadline", 0.001, status=1).ids) == {
        "deadline-passed",
        "no-device",
        "check-failed",
    }


@pytest.mark.slow
def test_a_hung_driver_is_not_loaded_again_to_word_the_error(rig):
    rig.driver("stuck", "context=hang")
    assert (
        "driver-hung" in rig.json("check", "--timeout", 3, status=1).ids and rig.trace().count("loaded") == 1
    )


@pytest.mark.slow
def test_a_check_that_tests_nothing_fails(rig):
    rig.driver("no_doubles")
    assert "no test ran" in failed(rig.json("check", "--selftest", "erfc double", status=1))["selftest"]
    out = rig.run("check", "--selftest", "erfc double,abs int").out
    assert "SKIPPED  selftest" in out and out.endswith("3 of 3 checks passed\n")
    assert len({line.index("selftest") for line in out.splitlines() if "selftest" in line}) == 1
    assert rig.run("selftest", "--only", "erfc double").out.endswith("SKIPPED  1 test\n")


def test_a_gpu_runner_is_not_advised_to_do_without_its_gpu(rig):
    rig.driver("cpu_only")
    fix = rig.json("check", "--type", "gpu", status=1).problem("no-device")["fix"]
    assert "--type" not in fix and "card" in fix
