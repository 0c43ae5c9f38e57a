"""`memory` and `stress`, on real drivers and on bad memory."""

import re

import pytest
from rig import GPU, NVIDIA

from clprobe.devices.cards.watch import evenly_chosen

MIB = 1 << 20
slow = pytest.mark.slow


def by_name(report):
    return {test["name"]: test for test in report["results"][0]["tests"]}


def failure(report):
    (test,) = [test for test in by_name(report).values() if test["outcome"] == "failed"]
    return test


@pytest.mark.slow
def test_memory_says_how_much_it_covered(real):
    size = "128KiB" if real.driver_name == "oclgrind" else "16MiB"
    (test,) = by_name(real.json("selftest", "--only", "memory", "--memory", size)).values()
    assert f"covered {size[:-3]} {size[-3:]}" in test["message"] and test["figures"]["errors"] == 0


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("stuck_bit=1000", "1 wrong word at 0xfa0-0xfa3, in bit 5;"),
        ("aliased", "1,048,576 wrong words at 0x0-0x3fffff"),
        ("bad_word=0", "1 wrong word at 0xfa0-0xfa3, in bit 0;"),
        pytest.param("bad_word=0xFFFFFFFF", "1 wrong word", marks=slow),
        pytest.param("bad_word=0xAAAAAAAA", "1 wrong word", marks=slow),
        pytest.param("bad_word=0x44444444", "1 wrong word", marks=slow),
        ("dropped_launch=4", "did not run over the whole buffer"),
        pytest.param("miscompile=-Ds3=s2", "where 4 were planted", marks=slow),
    ],
)
def test_bad_memory_and_a_bad_checker_fail(rig, fault, words):
    rig.driver("bad", fault, f"max_allocation={4 * MIB}")
    report = rig.json("selftest", "--only", "memory", "--memory", "8MiB", status=1)
    assert words in failure(report)["message"] and "replace it" in report.problem("selftest-failed")["fix"]


def test_a_size_past_the_memory_is_refused_before_any_kernel(rig):
    rig.driver("small")
    for command in (["selftest"], ["check", "--selftest", "memory"]):
        assert "which is 4 GiB" in rig.refuses(*command, "--memory", "5GiB")
    assert "options" not in rig.trace() and "Did you mean erfc" in rig.refuses("selftest", "--only", "erfcc")


@slow
@pytest.mark.parametrize(("capacity", "status"), [(300 * MIB, 0), (160 * MIB, 1)])
def test_all_that_is_free_means_nearly_all(rig, capacity, status):
    rig.driver("small", GPU, f"memory={320 * MIB}", f"capacity={capacity + 28 * MIB}")
    (test,) = by_name(rig.json("selftest", "--only", "memory", "--memory", "100%", status=status)).values()
    assert capacity - 32 * MIB <= test["figures"]["covered"] <= capacity + 28 * MIB
    assert test["outcome"] == ("undecided" if status else "passed")


@slow
def test_work_is_sized_by_what_is_free_once_the_context_exists(rig):
    rig.driver("cuda", *NVIDIA, f"capacity={65 * MIB}")
    env = rig.nvml(pid=9, free=f"{600 * MIB},{64 * MIB}")
    report = rig.json("selftest", "--only", "memory,traffic", "--duration", 0.2, env=env)
    assert [test["figures"]["covered"] // MIB for test in by_name(report).values()] == [60, 60]
    assert report.ids == ["device-shared", "memory-mostly-untested"]
    assert rig.json("bench", "--only", "memory", env=env)["results"][0]["memory_gb_s"]


@slow
def test_stress_passes_on_real_drivers(real):
    size = "128KiB" if real.driver_name == "oclgrind" else "2MiB"
    tests = by_name(real.json("selftest", "--only", "stress", "--memory", size, "--duration", 0.5))
    assert all(tests[name]["rates"] for name in ("arithmetic", "traffic"))
    assert tests["doubles"]["outcome"] == ("skipped" if real.driver_name == "rusticl" else "passed")


@slow
def test_stress_shows_rate_temperature_and_power_over_time(rig):
    rig.driver("cuda", *NVIDIA)
    env = rig.nvml(watts=290, celsius=70)
    out = rig.run("selftest", "--only", "arithmetic", "--memory", "4MiB", "--duration", 3, env=env).out
    assert re.search("GFLOPS +[▁-█]{4,}\n +temperature +70 to 70 C +█+\n +power +290 of 300 W +█+", out)


@pytest.mark.parametrize(
    ("fault", "seconds", "words", "impact"),
    [
        ("low_bit", 1, "1 wrong word at 0xfa0-0xfa3, in bit 0", "hardware"),
        pytest.param("decay=1000", 6, "in bit 5, in data that was idle for", "hardware", marks=slow),
        *(
            pytest.param(f"dropped_launch={launch}", 30, "did not run", "hardware", marks=slow)
            for launch in (0, 5, 40, 150)
        ),
        pytest.param("miscompile=-DDOUBLES", 1, "but not the correct ones", "ordinary", marks=slow),
        pytest.param("kernel_error=-54", 1, "CL_INVALID_WORK_GROUP_SIZE", "ordinary", marks=slow),
    ],
)
def test_stress_fails_and_blames_the_card_only_for_wrong_data(rig, fault, seconds, words, impact):
    rig.driver("bad", fault, *["marker=noise_at"] * fault.startswith("kernel"))
    report = rig.json(
        "selftest", "--only", "arithmetic", "--memory", "16MiB", "--duration", seconds, status=1
    )
    assert words in failure(report)["message"] and failure(report)["impact"] == impact
    assert ("replace it" in report.problem("selftest-failed")["fix"]) == (impact == "hardware")


@pytest.mark.slow
def test_the_gate_runs_suites_on_every_card(rig):
    rig.driver("pair", GPU, "devices=2", "stuck_bit=9")
    checks = rig.json("check", "--selftest", "memory", "--memory", "8MiB", status=1)["checks"]
    assert [(each["device"], each["subject"]) for each in checks if not each["ok"]] == [
        ("0:0", "memory"),
        ("0:1", "memory"),
    ]


@pytest.mark.parametrize("count", [0, 1, 600, 601, 170_000])
def test_a_long_run_keeps_few_samples_from_all_of_its_time(count):
    kept = evenly_chosen(range(count))
    assert min(count, 300) <= len(kept) <= 600 and (not count or kept[-1] >= 0.99 * (count - 1))


@pytest.mark.parametrize("command", ["selftest --only memory --memory 900MiB", "vecadd --size 60M"])
def test_a_limit_on_memory_is_named_and_the_driver_is_not_accused(pocl, command):
    outcome = pocl.shell(f"ulimit -v 900000; clprobe {command}", env={"POCL_MAX_PTHREAD_COUNT": 2})
    assert outcome.status == 1 and "Run it without `ulimit -v 900000`" in outcome.err, outcome
    assert "ordinary code" not in outcome.out.lower()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "command", "is_named"),
    [
        (["kernel=crash", "spare=control_"], "selftest --only stress --memory 64MiB", True),
        (["build=crash", "marker=clz("], "selftest --only 'clz int'", True),
        (["capacity=40000000"], "selftest --only memory --memory 64MiB", True),
        (["stuck_bit=9"], "selftest --only memory --memory 64MiB", False),
    ],
)
def test_a_limit_explains_a_crash_or_a_refusal_but_not_wrong_data(rig, settings, command, is_named):
    rig.driver("card", *settings)
    outcome = rig.shell(f"ulimit -v 30000000; clprobe {command}")
    assert outcome.status == 1 and ("ulimit -v 30000000" in outcome.out + outcome.err) == is_named, outcome


@slow
@pytest.mark.parametrize("limit", [30_000_000, 34_000_000])
@pytest.mark.parametrize("only", ["memory", "traffic --duration 0.2"])
def test_a_pass_that_a_limit_cut_short_names_it(rig, limit, only):
    rig.driver("card", GPU, f"memory={4096 * MIB}", f"capacity={65 * MIB}")
    outcome = rig.shell(f"ulimit -v {limit}; clprobe selftest --only {only}")
    assert outcome.status == 0 and f"of 4 GiB under `ulimit -v {limit}`" in outcome.out, outcome
    assert "memory-mostly-untested" in outcome.err and "other programs" not in outcome.err


@slow
def test_check_says_not_to_use_bad_hardware(rig):
    rig.driver("card", "stuck_bit=1000")
    out = rig.run("check", "--selftest", "memory", "--memory", "4MiB", status=1).out
    assert "bad hardware, do not use this device" in out
