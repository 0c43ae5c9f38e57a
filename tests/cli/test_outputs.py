"""Outputs lose nothing, and the host's trouble is not called a bug."""

import pytest
from rig import unprivileged

SIMPLE = "kernel void k(global int *a) { a[0] = 1; }\n"


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1", "-", "ci.log"])
def test_a_log_behind_stdout_keeps_its_start(healthy, output):
    log = healthy.write("ci.log", "before\n")
    healthy.shell(
        f"clprobe autoconf --probe opencl -o {output} >> ci.log; clprobe check --junit {output} >> ci.log"
    )
    assert log.read_text().startswith("before\n-DHAVE_OPENCL<?xml") and log.read_text().endswith(
        "</testsuites>\n"
    )


@pytest.mark.slow
def test_a_binary_on_stdout_stands_alone(healthy):
    healthy.write("k.cl", SIMPLE)
    assert healthy.shell("clprobe build k.cl -o - > a && clprobe build k.cl -o b && cmp a b").status == 0
    assert "stdout" in healthy.refuses("build", "k.cl", "-o", "-", "--json")


def test_no_output_replaces_an_input(rig):
    rig.write("k.cl", '#include "a.h"\n' + SIMPLE)
    rig.write("macro.cl", '#define NAME "h.h"\n#include NAME\n' + SIMPLE)
    rig.write("a.h", '#include "h.h"')
    rig.write("h.h", "")
    rig.write("own/p.cl", "int x;")
    (rig.folder / "link").symlink_to("own/p.cl")
    for command in (
        "build k.cl -o h.h",
        "build macro.cl -o h.h",
        "autoconf --probe-dir own -o link",
        "check --probe-dir own --junit own/p.cl",
    ):
        assert "would overwrite" in rig.refuses(*command.split())


def test_an_old_green_report_does_not_outlive_a_bad_run(healthy):
    report = healthy.folder / "r.xml"
    healthy.run("check", "--junit", report)
    green = report.read_text()
    assert 'errors="0"' in green
    healthy.refuses("check", "--no-such-option", "--junit", report)
    assert 'errors="1"' in report.read_text()
    report.write_text(green)
    healthy.driver("stuck", "load=hang")
    healthy.shell("clprobe check --junit=r.xml & until [ -s trace ]; do sleep 0.05; done; kill -9 $!")
    assert 'errors="1"' in report.read_text()


def test_a_report_that_cannot_be_written_says_so(healthy):
    (healthy.folder / "loop").symlink_to("loop")
    assert "cannot write loop" in healthy.refuses("check", "--junit", "loop", "--brief")


@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        ("ulimit -v 150000; clprobe vecadd", 1, "ulimit -v 150000"),
        ("mkdir gone; cd gone; rmdir ../gone; clprobe vecadd", 0, "PASSED"),
        ("mkdir gone; cd gone; rmdir ../gone; clprobe build k.cl", 2, "cannot read"),
        ("clprobe --help > /dev/full", 2, "No space left"),
    ],
)
def test_the_hosts_trouble_is_named(cpu, script, status, words):
    outcome = cpu.shell(script)
    assert outcome.status == status and words in outcome.out + outcome.err, outcome
    assert "bug" not in outcome.err and "reinstall" not in outcome.err


@pytest.mark.parametrize("metrics", ["full/m.prom", "m.prom"])
@pytest.mark.slow
def test_a_full_disk_leaves_no_green_report(healthy, tool, need, metrics):
    need(healthy.execute(tool("unshare"), "-rm", "true").status == 0, "a mount namespace")
    check = f"clprobe check --junit full/r.xml --prometheus {metrics}"
    script = (
        f"mkdir full; mount -t tmpfs -o size=64k none full; {check} && cat /dev/zero > full/rest; {check}"
    )
    out = healthy.shell(f"unshare -rm sh -c '{script}; echo status $?; cat full/r.xml {metrics}'").out
    assert "status 2" in out and 'errors="1"' in out and "clprobe_check_success 0" in out


@pytest.mark.parametrize(
    "command",
    [
        "selftest --junit",
        "selftest --save-probes",
        "check --junit",
        "check --prometheus",
        "build k.cl --junit",
    ],
)
def test_a_place_that_cannot_be_written_is_refused_before_any_work(rig, tool, command):
    rig.driver("card", "load=chatter")
    rig.write("k.cl", SIMPLE)
    (rig.folder / "locked").mkdir(mode=0o555)
    (rig.folder / "folder").mkdir()
    for place in ["locked/new/out", "k.cl/out"] + ["folder"] * ("--save-probes" not in command):
        assert f"cannot write {place}" in rig.refuses(*command.split(), place, under=unprivileged(tool))
    assert not rig.trace()


def test_trying_a_place_leaves_nothing_behind(healthy):
    healthy.run("selftest", "--only", "abs int", "--save-probes", "new/saved")
    assert not [*healthy.folder.glob("new"), *healthy.folder.glob(".clprobe*")]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("selftest --only memory --memory 4MiB --junit", "Bad hardware"),
        ("check --selftest memory --memory 4MiB --junit", "1 wrong word"),
        ("check --selftest memory --memory 4MiB --brief --prometheus", "memory failed"),
        ("build k.cl -o", "1 of 1 file built"),
    ],
)
def test_the_results_are_printed_although_a_file_fails_in_the_end(rig, command, words):
    rig.driver("card", "stuck_bit=1000")
    rig.write("k.cl", SIMPLE)
    outcome = rig.run(*command.split(), "/dev/full", status=2)
    assert words in outcome.out and outcome.out.splitlines()[-1].startswith("FAILED")
    assert "cannot write /dev/full" in outcome.err


def test_a_green_report_does_not_outlive_an_output_that_fails_later(healthy):
    assert healthy.json("check", "--junit", "r.xml", "--prometheus", "/dev/full", status=2).ids == [
        "bad-input"
    ]
    assert 'errors="1"' in healthy.read("r.xml")
    healthy.run("check", "--junit", "/dev/full", "--prometheus", "m.prom", status=2)
    assert "clprobe_check_success 0" in healthy.read("m.prom") and '"vecadd"' in healthy.read("m.prom")


@pytest.mark.slow
def test_the_brief_line_names_an_error_that_is_no_check(healthy):
    outcome = healthy.run("check", "--prometheus", "/dev/full", "--brief", status=2)
    assert outcome.out.startswith("FAILED bad-input, 1x ")


@pytest.mark.parametrize("option", ["--junit", "--depfile", "-o"])
def test_a_source_is_not_taken_for_an_output_whose_name_was_forgotten(rig, option):
    rig.write("a.CL", SIMPLE), rig.write("b.cl", SIMPLE)
    assert "a.CL" in rig.refuses("build", option, "a.CL", "b.cl") and rig.read("a.CL") == SIMPLE


@pytest.mark.parametrize(
    "command", ["autoconf -o", "build k.cl -o", "check --prometheus", "selftest --junit"]
)
def test_boincs_file_is_an_input_too(rig, command):
    text = "<app_init_data></app_init_data>"
    rig.write("k.cl", SIMPLE), rig.write("init.xml", text)
    assert "would overwrite" in rig.refuses(*command.split(), "init.xml", "--boinc-init-data", "init.xml")
    assert rig.read("init.xml") == text


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("autoconf --list -o list.txt", "--list"),
        ("autoconf --json -o -", "stdout"),
        ("check --min-memory 16", "16GiB"),
    ],
)
def test_what_would_have_no_effect_is_refused(rig, command, words):
    assert words in rig.refuses(*command.split())
