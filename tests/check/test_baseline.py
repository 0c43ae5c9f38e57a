import copy
import json
from xml.etree import ElementTree

import pytest
from prometheus_client.parser import text_string_to_metric_families
from rig import NVIDIA, TESTS


def failed(report):
    return {each["name"]: each for each in report["checks"] if not each["ok"]}


def metrics(path):
    families = text_string_to_metric_families(path.read_text())
    return [(sample.name, sample.labels, sample.value) for family in families for sample in family.samples]


@pytest.mark.slow
def test_a_machine_is_held_to_its_own_info(rig):
    rig.driver("cuda", *NVIDIA, "devices=2", "extensions=cl_khr_pci_bus_info cl_khr_fp64")
    rig.driver("other")
    good = rig.write("good.json", json.dumps(rig.json("info")))
    assert rig.json("check", "--baseline", good).ids == []
    rig.driver("cuda", *NVIDIA, f"memory={3 << 30}", "driver_version=2")
    (rig.vendors / "other.icd").unlink()
    report = rig.json("check", "--baseline", good, "--type", "gpu", status=1)
    found = failed(report)
    assert {name: (each["wanted"], each["found"]) for name, each in found.items()} == {
        "baseline-devices": (2, 1),
        "baseline-memory": (4 << 30, 3 << 30),
        "baseline-extensions": (2, 1),
    }
    assert "since the baseline: cl_khr_fp64, at 0000:01:00.0" in found["baseline-extensions"]["message"]
    assert report.problem("driver-differs")["severity"] == "warning"


@pytest.mark.slow
def test_a_lost_feature_against_an_older_clprobes_baseline(rig):
    old = json.loads((TESTS / "fixtures/v1/autoconf.json").read_text())
    old["probes"] = [each for each in old["probes"] if each["name"] in ("asm_ptx", "fp64", "asm_gcn")]
    rig.driver("NVIDIA CUDA", *NVIDIA[:2], "name=NVIDIA H200", "memory=150109880320")
    found = failed(rig.json("check", "--baseline", rig.write("old.json", json.dumps(old)), status=1))
    assert found["baseline-features"]["message"] == "missing since the baseline: HAVE_ASM_PTX (wrong-result)"


@pytest.mark.slow
def test_a_slow_card_fails_after_being_measured_again_and_all_reports_name_it(rig):
    rig.driver("cuda", *NVIDIA)
    good = rig.json("bench", "--only", "launch")
    good["results"][0]["launch_us"] = 10_000
    path = rig.write("good.json", json.dumps(good))
    rig.run("check", "--baseline", path, "--prometheus", "m.prom")
    assert ("clprobe_check_success", {}, 1) in metrics(rig.folder / "m.prom")
    rig.driver("cuda", *NVIDIA, "delay=30000", "kernel=chatter")
    outputs = "--brief", "--junit", "r.xml", "--prometheus", "m.prom"
    line = rig.run("check", "--baseline", path, *outputs, status=1, env=rig.nvml(pid=77)).out
    assert line.startswith("FAILED baseline-speed(0:0) at 0000:01:00.0: slow launch (device-shared)")
    assert len({line.split()[0] for line in rig.trace().splitlines() if " kernel " in line}) == 3
    suite = ElementTree.parse(rig.folder / "r.xml").find("testsuite")
    (case,) = suite.findall("testcase[failure]")
    values = {each.get("name"): each.get("value") for each in case.iter("property")}
    assert (
        "trainer (pid 77" in case.find("failure").text
        and suite.get("hostname")
        and float(case.get("time")) > 0
    )
    assert (values["wanted"], values["pci_address"]) == ("10000", "0000:01:00.0") and float(
        values["found"]
    ) > 30_000
    samples = metrics(rig.folder / "m.prom")
    (latency,) = [value for name, _, value in samples if name == "clprobe_launch_latency_seconds"]
    assert ("clprobe_check_success", {}, 0) in samples and latency >= 0.03


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"schema": 2}, "unknown schema"),
        ({"command": "vecadd"}, "not a snapshot"),
        ({"platforms": []}, "has no device"),
        (
            {
                "platforms": [
                    {
                        "name": "",
                        "properties": {},
                        "errors": {},
                        "devices": [{"name": "", "properties": {}, "errors": {}}],
                    }
                ]
            },
            "lacks the field 'vendor'",
        ),
        ({"problems": [{"id": "x", "severity": "error", "message": "bad"}]}, "a run that failed"),
    ],
)
def test_a_bad_baseline_is_refused_and_the_metrics_say_so(rig, change, cause):
    path = rig.write(
        "bad.json", json.dumps(json.loads((TESTS / "fixtures/v1/info.json").read_text()) | change)
    )
    assert cause in rig.refuses("check", "--baseline", path, "--prometheus", "m.prom")
    assert ("clprobe_check_success", {}, 0) in metrics(rig.folder / "m.prom")


def test_sizes_are_echoed_in_the_users_unit(rig):
    rig.driver("small")
    assert (
        failed(rig.json("check", "--min-memory", "80GB", status=1))["min-memory"]["message"]
        == "wanted 80 GB, found 4.295 GB"
    )


def fleet(rig, *memories):
    """For each host, the memory figures of its cards."""
    device = json.loads((TESTS / "fixtures/v1/autoconf.json").read_text())["device"]
    for place, figures in enumerate(memories):
        results = [
            {"device": copy.copy(device) | {"pci_address": f"0000:0{bus}:00.0"}, "memory_gb_s": figure}
            for bus, figure in enumerate(figures)
        ]
        snapshot = {
            "schema": 1,
            "command": "bench",
            "host": f"node{place}",
            "problems": [],
            "results": results,
        }
        yield rig.write(f"{place}.json", json.dumps(snapshot)).name


def test_diff_of_two_benches_shows_percent_and_one_row_for_equal_cards(rig):
    assert "-2.5%" in rig.run("diff", *fleet(rig, [4000], [3900])).out
    out = rig.run("diff", *fleet(rig, [4000] * 8, [2000] * 8), status=1).out
    assert out.count("-50.0%") == 1 and "0000:07:00.0" in out


def test_diff_finds_the_slow_card_and_takes_a_baseline(rig):
    names = list(fleet(rig, [4000, 4100], [4050, 3000], [3950, 4200], [4000]))
    report = rig.json("diff", *names, status=1)
    assert [(each["host"], each["place"], each["reference"]) for each in report["speeds"]] == [
        ("node1", "0000:01:00.0", 4000)
    ]
    assert report["differences"][0]["key"] == "devices" and report["groups"][1]["hosts"] == ["node3"]
    assert rig.json("diff", *names[:3], "--tolerance", "40%")["speeds"] == []
    good, *slow = fleet(rig, [4000], [3000], [3000], [3000])
    assert len(rig.json("diff", *slow, "--baseline", good, "--expect", 3, status=1)["speeds"]) == 3


@pytest.mark.parametrize("figure", [None, 0])
def test_a_baseline_without_figures_is_refused(rig, figure):
    empty, *others = fleet(rig, [figure], [1], [1])
    assert "no figure" in rig.refuses("check", "--baseline", empty)
    assert "no figure" in rig.refuses("diff", "--baseline", empty, *others)


@pytest.mark.parametrize("warning", ["below-limit", "device-shared"])
@pytest.mark.slow
def test_a_baseline_of_a_slowed_card_gets_a_warning(healthy, warning):
    snapshot = healthy.json("bench", "--only", "launch")
    snapshot["results"][0]["launch_us"] = 1e6
    snapshot["problems"] = [{"id": warning, "severity": "warning", "message": "why"}]
    path = healthy.write("slow.json", json.dumps(snapshot))
    for command in (["check"], ["diff", path]):
        problem = healthy.json(*command, "--baseline", path).problem("baseline-doubtful")
        assert problem["evidence"] == [f"{warning}: why"]


@pytest.mark.parametrize("command", ["info", "autoconf --probe opencl"])
@pytest.mark.slow
def test_a_platform_that_is_named_by_its_vendor(pocl, command):
    path = pocl.write("good.json", json.dumps(pocl.json(*command.split(), "-p", "pocl")))
    pocl.driver("other")
    checks = pocl.json("check", "-p", "pocl", "--baseline", path)["checks"]
    assert "baseline-devices" in [check["name"] for check in checks]
    assert "no device that matches" in pocl.refuses("check", "-p", "other", "--baseline", path)


@pytest.mark.slow
def test_the_tolerance_decides(rig):
    rig.driver("slow", "delay=30000")
    snapshot = rig.json("bench", "--only", "launch")
    snapshot["results"][0]["launch_us"] = 25_000
    path = rig.write("good.json", json.dumps(snapshot))
    message = failed(rig.json("check", "--baseline", path, "--tolerance", 3, status=1))["baseline-speed"][
        "message"
    ]
    assert "within 3% of 25,000.0 us" in message


def test_a_baseline_whose_device_has_no_memory_field_is_refused(rig):
    old = json.loads((TESTS / "fixtures/v1/autoconf.json").read_text())
    del old["device"]["memory"]
    assert "lacks the field 'memory'" in rig.refuses(
        "check", "--baseline", rig.write("old.json", json.dumps(old))
    )
