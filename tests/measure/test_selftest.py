import re
from ctypes.util import find_library
from fnmatch import filter as matching
from xml.etree import ElementTree

import pytest
from rig import GPU, PROJECT, with_both_pocls

from clprobe.measure.selftest import suites


def by_name(report):
    return {test["name"]: test for test in report["results"][0]["tests"]}


def failures(report):
    return {name for name, test in by_name(report).items() if test["outcome"] not in ("passed", "skipped")}


def documented(driver):
    """The patterns of the tests that docs/selftest.md says this driver fails."""
    rows = re.findall(r"^\| ([\w .,]+?) \| (`.*?) \|", (PROJECT / "docs/selftest.md").read_text(), re.M)
    return [
        pattern for name, cell in rows if driver in name.lower() for pattern in re.findall("`(.*?)`", cell)
    ]


@pytest.mark.slow
@with_both_pocls
def test_real_drivers_fail_exactly_what_the_docs_say(real):
    words = ["math", "integer", "language"]
    names = [name for own in suites.choose(words).values() for name in own]
    patterns = documented("pocl" if real.driver_name == "bundled" else real.driver_name)
    expected = {name for pattern in patterns for name in matching(names, pattern)}
    report = real.json("selftest", "--only", ",".join(words), "--save-probes", "saved", status=1)
    assert failures(report) == expected
    # Each is confirmed by a kernel of its own, which is a probe.
    picks = [f"--probe={path.stem}" for path in sorted((real.folder / "saved").iterdir())]
    answers = real.json("autoconf", "--probe-dir", "saved", *picks)["probes"]
    assert len(answers) == len(expected) and {each["outcome"] for each in answers} == {"wrong-result"}


@pytest.mark.slow
def test_a_saved_probe_says_yes_on_a_driver_without_the_fault(with_driver):
    with_driver("pocl")
    rig = with_driver("rusticl")
    report = rig.json(
        "selftest", "-p", "rusticl", "--only", "erfc float,mad_sat long4", "--save-probes", "saved", status=1
    )
    assert re.search(
        r"erfc\(x\) with x = 7\.9\d+ gave .* within 16 ulp", by_name(report)["erfc float"]["message"]
    )
    picks = "--probe=correct_erfc_float", "--probe=correct_mad_sat_long4"
    flags = rig.run("autoconf", "-p", "portable", "--probe-dir", "saved", *picks).out
    assert flags == "-DHAVE_CORRECT_ERFC_FLOAT -DHAVE_CORRECT_MAD_SAT_LONG4"


@pytest.mark.slow
def test_memory_says_how_much_it_covered(real):
    size = "128KiB" if real.driver_name == "oclgrind" else "16MiB"
    (test,) = by_name(real.json("selftest", "--only", "memory", "--memory", size)).values()
    assert f"covered {size[:-3]} {size[-3:]}" in test["message"] and test["figures"]["errors"] == 0


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("stuck_bit=1000", "1 wrong word at 0xfa0-0xfa3, in bits 5;"),
        ("aliased", "1,048,576 wrong words at 0x0-0x3fffff"),
        ("dropped_launch=4", "did not run over the whole buffer"),
        ("dropped_launch=18", "found 0 of 3 planted errors"),
    ],
)
def test_bad_memory_and_a_bad_checker_fail(rig, fault, words):
    rig.driver("bad", fault, f"max_allocation={4 << 20}")
    report = rig.json("selftest", "--only", "memory", "--memory", "8MiB", status=1)
    assert words in by_name(report)["patterns"]["message"] and "selftest-failed" in report.ids


def test_a_size_past_the_memory_is_refused_before_any_kernel(rig):
    rig.driver("small")
    for command in (["selftest"], ["check", "--selftest", "memory"]):
        assert "which is 4 GiB" in rig.refuses(*command, "--memory", "5GiB")
    assert "options" not in rig.trace() and "Did you mean erfc" in rig.refuses("selftest", "--only", "erfcc")


@pytest.mark.slow
def test_stress_passes_plots_and_fails_on_one_dropped_launch(rig):
    rig.driver("card")
    assert re.search(
        "GFLOPS for 0.5 s +[▁-█]{3,}", rig.run("selftest", "--only", "arithmetic", "--duration", 0.5).out
    )
    rig.driver("card", "dropped_launch=150")
    report = rig.json("selftest", "--only", "arithmetic", "--duration", 30, status=1)
    assert "wrong values" in by_name(report)["arithmetic"]["message"]


@pytest.mark.slow
def test_one_built_in_that_kills_the_compiler_costs_only_itself(rig):
    rig.driver("bad", "build=crash", "marker=clz(")
    report = rig.json("selftest", "--only", "abs int,clz int,rotate int", "--junit", "r.xml", status=1)
    assert failures(report) == {"clz int"} and by_name(report)["clz int"]["outcome"] == "failed"
    assert len(ElementTree.parse(rig.folder / "r.xml").findall(".//failure")) == 1


@pytest.mark.slow
def test_what_could_not_be_run_is_undecided_and_what_is_not_offered_is_skipped(rig):
    rig.driver("busy", GPU, "context_error=-33")
    report = rig.json("selftest", "--only", "sin,memory,maps,loops,contexts", status=1)
    outcomes = {name: test["outcome"] for name, test in by_name(report).items()}
    assert {name for name in outcomes if outcomes[name] == "skipped"} == {
        "sin double",
        "all_devices",
        "gl_sharing",
    }
    assert set(outcomes.values()) == {"skipped", "undecided"} and "device-busy" in report.ids


@pytest.mark.slow
def test_one_context_over_two_devices(pocl):
    report = pocl.json("selftest", "--only", "contexts", env={"POCL_DEVICES": "pthread pthread"})
    assert by_name(report)["all_devices"]["outcome"] == "passed"


@pytest.mark.parametrize(("settings", "outcome"), [([], "passed"), (["stale_gl"], "failed")])
def test_a_buffer_shared_with_opengl(rig, need, settings, outcome):
    need(find_library("EGL_mesa"), "Mesa's EGL")
    rig.driver("sharing", "extensions=cl_khr_gl_sharing", *settings)
    report = rig.json("selftest", "--only", "gl_sharing", status=int(outcome == "failed"))
    assert by_name(report)["gl_sharing"]["outcome"] == outcome


@pytest.mark.slow
def test_the_gate_runs_suites_on_every_card(rig):
    rig.driver("pair", GPU, "devices=2", "stuck_bit=9")
    checks = rig.json("check", "--selftest", "memory", "--memory", "8MiB", status=1)["checks"]
    assert [(each["device"], each["subject"]) for each in checks if not each["ok"]] == [
        ("0:0", "memory"),
        ("0:1", "memory"),
    ]
