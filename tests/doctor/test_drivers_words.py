"""What a driver prints is often the only clue, so findings quote it."""

import pytest
from rig import GPU, NVIDIA

from clprobe.worker.faults import main_lines

CLUE = "Small BAR detected"
TROUBLES = {
    "no platform": ("platforms=talk", "no_platform"),
    "no device": ("enumerate=talk", "devices=0"),
    "no device, and it spoke when loaded": ("load=talk", "devices=0"),
    "an error": ("context_error=-30",),
    "a busy device": ("context_error=-2",),
    "a wrong result": ("kernel=talk", "flip_bit"),
    "a failed build, and it spoke when loaded": ("load=talk", "build_error=-11"),
}


def quotes(report):
    return [line for problem in report["problems"] for line in problem["evidence"] if CLUE in line]


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_finding_quotes_the_driver_once(rig, trouble):
    rig.driver("talker", f"says={CLUE}", *TROUBLES[trouble])
    assert quotes(rig.json("doctor", status=1)) == [f"the driver printed: {CLUE}"]


@pytest.mark.slow
@pytest.mark.parametrize("trouble", TROUBLES)
def test_so_do_the_report_and_the_other_commands(rig, trouble):
    rig.driver("talker", f"says={CLUE}", *TROUBLES[trouble])
    assert CLUE in rig.run("doctor", "--report", status=1).out.partition("**Findings**")[2]
    assert quotes(rig.json("vecadd", "--size", 99, status=1)) and quotes(rig.json("check", status=1))


def test_a_driver_that_serves_one_card_of_two_is_quoted(rig):
    rig.card("0000:01:00.0"), rig.card("0000:02:00.0")
    rig.driver("nvidia", *NVIDIA, "enumerate=talk", f"says={CLUE}")
    for command in ("doctor", "check"):
        assert CLUE in " ".join(rig.json(command, status=1).problem("gpu-unserved")["evidence"])


def test_an_assertion_is_not_lost_behind_a_stack_dump(rig):
    dump = "|".join(f"#{frame} 0x7f00" for frame in range(40))
    rig.driver("talker", "build=crash", f"says=Assertion failed: {CLUE}|{dump}|Aborted")
    evidence = rig.json("vecadd", status=1).problem("driver-crashed")["evidence"]
    assert CLUE in evidence[0] and any("Aborted" in line for line in evidence) and len(evidence) < 10


def test_a_self_test_that_crashes_the_driver_quotes_it(rig):
    rig.driver("talker", "build=crash", "marker=switch", f"says={CLUE}")
    assert CLUE in rig.run("selftest", "--only", "switches", status=1).out


def test_a_sound_driver_that_talks_gets_no_finding_and_is_in_the_report(rig):
    rig.driver("talker", GPU, "load=talk", f"says={CLUE} \x1b[31m")
    report = rig.json("doctor")
    assert report.ids == [] and report["drivers"][0]["printed"] == [f"{CLUE} \x1b[31m"]
    assert f"{CLUE} \\x1b[31m" in rig.run("doctor", "--report").out


def test_a_refused_option_is_no_missing_compiler(rig):
    rig.driver("rocm", "refused_option=-cl-bogus", "option_error=-66", "idle_kernel=0")
    report = rig.json("autoconf", "--options=-cl-bogus", status=1)
    assert report.ids == ["bad-options"] and "-cl-bogus" in report.problem("bad-options")["message"]


def test_a_long_line_is_never_cut_inside_a_name():
    assert main_lines("x " * 140 + "in /home/somebody.else/file")[0].endswith(" in /home/ ...")
