import re
from ctypes.util import find_library
from dataclasses import replace
from fnmatch import filter as matching
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from records import device as made_up
from rig import GPU, PROJECT, REAL_DRIVERS

from clprobe.selftest import known_faults, records, suites
from clprobe.selftest.records import Settings
from clprobe.snapshots.failures import HowFailed

TGAMMA = HowFailed("wrong-result", 1, 1495, 28.2, is_corner=True)


def by_name(report):
    return {test["name"]: test for test in report["results"][0]["tests"]}


def failures(report):
    return {name for name, test in by_name(report).items() if test["outcome"] not in ("passed", "skipped")}


@pytest.mark.slow
@pytest.mark.parametrize("real", [*REAL_DRIVERS, "pocl7"], indirect=True)
def test_real_drivers_fail_what_the_table_says_and_nothing_else(real):
    # rusticl needs minutes to build the two largest widths.
    skipped = "memory,* float8,* float16" if real.driver_name == "rusticl" else "memory"
    report = real.json("selftest", "--skip", skipped, "--save-probes", "saved", status=1)
    device, tests = SimpleNamespace(**report["results"][0]["device"]), by_name(report)
    assert {name: tests[name]["message"] for name in failures(report) if not tests[name]["known"]} == {}
    rows = [row for driver in known_faults.drivers() if driver.runs(device) for row in driver.faults]
    examples = {pattern: matching(failures(report), pattern) for row in rows for pattern in row.tests}
    # The other rows depend on the seed or on the processor.
    uncertain = "Some kernels", "With AVX-512", "On some processors"
    certain = [row for row in rows if not row.fault.startswith(uncertain)]
    assert [row.fault for row in certain if not any(map(examples.get, row.tests))] == []
    assert real.driver_name != "pocl7" or examples["random_barriers *"]
    # Each is confirmed by a kernel of its own: as a probe, and from a C program.
    names = {f"correct_{min(found).replace(' ', '_')}" for found in examples.values() if found}
    picks = [f"--probe={path.stem}" for path in real.folder.glob("saved/*.cl") if path.stem in names]
    answers = real.json("autoconf", "--probe-dir", "saved", "--timeout", 8, *picks)["probes"]
    assert picks and {each["outcome"] for each in answers} <= {"wrong-result", "crashed", "timed-out"}
    # A C program waits long for a driver that hangs.
    quick = [min(found) for found in examples.values() if found]
    quick = [name for name in quick if tests[name]["how"]["kind"] != "timed-out"]
    assert {name: real.reproduce(name).status for name in quick} == dict.fromkeys(quick, 1)


def test_the_docs_show_the_table_of_known_faults():
    rows = [
        f"| {row.driver} | {', '.join(f'`{name}`' for name in row.tests)} | {row.fault} | {row.rule} |"
        for driver in known_faults.drivers()
        for row in driver.faults
    ]
    table = (PROJECT / "docs/selftest.md").read_text().rpartition("|---|\n")[2].partition("\n\n")[0]
    assert table.splitlines() == rows


@pytest.mark.parametrize(
    ("version", "name", "how", "is_known", "also_seen"),
    [
        ("3.1+debian", "tgamma float", TGAMMA, True, []),
        ("3.10", "tgamma float", TGAMMA, False, ["PoCL 3.0, 3.1, 5.0, 7.1"]),
        ("3.1", "tgamma float", replace(TGAMMA, wrong=1463), False, []),
        ("3.1", "tgamma float", replace(TGAMMA, ulp=4000), False, []),
        ("3.1", "tgamma float", replace(TGAMMA, is_corner=False), False, []),
        ("3.1", "tgamma float", HowFailed("crashed"), False, []),
        ("3.1", "lgamma float", TGAMMA, False, []),
        ("3.1", "barrier_branches", HowFailed("crashed"), False, ["PoCL 5.0"]),
        ("3.1", "barrier_branches", HowFailed("wrong-result", 4, 8), False, ["PoCL 7.1"]),
    ],
)
def test_a_known_fault_must_match_in_version_and_in_kind(version, name, how, is_known, also_seen):
    pocl = replace(made_up(name="cpu-x", platform="Portable Computing Language"), driver_version=version)
    test = known_faults.marked(records.Test("s", name, "failed", how=how), pocl)
    assert (bool(test.known), list(test.also_seen)) == (is_known, also_seen)


def test_a_known_fault_still_fails(healthy):
    out = healthy.run("selftest", "--only", "sign float", status=1).out
    assert "a known fault of this driver version, not of your machine" in out


@pytest.mark.parametrize(
    ("only", "skip", "chosen"),
    [
        (["SIN  Float*"], ["*1*", "*8"], ["sin float", "sin float3", "sin float4"]),
        (["*mem*y"], [], ["patterns"]),
        (["contexts", "memory"], ["gl_sharing", "memory"], ["all_devices"]),
        (["erfc"], ["* half*", "* double*", "*float?"], "no suite or test is called"),
        (["erfc"], ["math"], "no test is left"),
    ],
)
def test_choosing_tests(only, skip, chosen):
    if isinstance(chosen, str):
        with pytest.raises(ValueError, match=chosen):
            suites.choose(only, skip, Settings())
    else:
        assert [name for own in suites.choose(only, skip, Settings()).values() for name in own] == chosen


def test_a_users_probes_are_tests(healthy):
    kernel = "kernel void probe(global int *in, global int *out) { out[get_global_id(0)] = get_group_id(0); }"
    for name, second in (("good", 1), ("bad", 2)):
        healthy.write(
            f"own/{name}.cl",
            f"/* clprobe\nwork_groups = 2\ninput = [0]\nexpect = [0, {second}]\n*/\n{kernel}",
        )
    report = healthy.json("selftest", "--probe-dir", "own", "--only", "probes", status=1)
    assert {name: test["outcome"] for name, test in by_name(report).items()} == {
        "bad": "failed",
        "good": "passed",
    }


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["build_error=-11", "no_compiler", "build=crash"])
def test_a_compiler_that_builds_nothing_is_one_error(rig, quick_backend, fault):
    rig.driver("mute", fault)
    report = rig.json("selftest", "--only", "language,sin", "--save-probes", "saved", status=1)
    assert {test["outcome"] for test in by_name(report).values()} == {"undecided", "skipped"}
    assert [problem["severity"] for problem in report["problems"]].count("error") == 1
    assert not (rig.folder / "saved").exists()


@pytest.mark.slow
def test_a_low_limit_of_the_kernels_fails_nothing(rig):
    rig.driver("small", GPU, "kernel_limit=2")
    words = "memory,stress,ranges,contended_atomics,barrier_exchange,sin float"
    report = rig.json("selftest", "--only", words, "--memory", "4MiB", "--duration", 0.2)
    assert by_name(report)["barrier_exchange"]["outcome"] == "skipped"
    assert by_name(report)["patterns"]["outcome"] == "passed"
    rig.run("vecadd")


@pytest.mark.slow
def test_an_endless_loop_in_a_built_in_does_not_cost_the_timeout(rig):
    rig.driver("Portable Computing Language", "kernel=spin", "skip=1", "marker=clz(")
    report = rig.json("selftest", "--only", "abs int,clz int", "--timeout", 600, status=1)
    assert failures(report) == {"clz int"} and "an endless loop" in by_name(report)["clz int"]["message"]


def test_without_egl_sharing_with_opengl_is_skipped(rig):
    rig.driver("sharing", "extensions=cl_khr_gl_sharing")
    broken = {"LD_LIBRARY_PATH": rig.write("no/libEGL.so.1", "").parent}
    assert (
        by_name(rig.json("selftest", "--only", "gl_sharing", env=broken))["gl_sharing"]["outcome"]
        == "skipped"
    )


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
def test_one_built_in_that_kills_the_compiler_costs_only_itself(rig):
    rig.driver("bad", "build=crash", "marker=clz(")
    report = rig.json("selftest", "--only", "abs int,clz int,rotate int", "--junit", "r.xml", status=1)
    assert failures(report) == {"clz int"} and by_name(report)["clz int"]["outcome"] == "failed"
    assert len(ElementTree.parse(rig.folder / "r.xml").findall(".//failure")) == 1


@pytest.mark.slow
def test_what_could_not_be_run_is_undecided_and_what_is_not_offered_is_skipped(rig):
    rig.driver("busy", GPU, "context_error=-33")
    report = rig.json("selftest", "--only", "sin float,sin double,memory,maps,loops,contexts", status=1)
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


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "outcome"), [([], "passed"), (["stale_gl"], "failed")])
def test_a_buffer_shared_with_opengl(rig, need, settings, outcome):
    need(find_library("EGL_mesa"), "Mesa's EGL")
    rig.driver("sharing", "extensions=cl_khr_gl_sharing", *settings)
    report = rig.json("selftest", "--only", "gl_sharing", status=int(outcome == "failed"))
    assert by_name(report)["gl_sharing"]["outcome"] == outcome
