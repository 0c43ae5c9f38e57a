"""After Ctrl-C or SIGTERM, what has finished is printed and written, and nothing else counts as failed."""

import json
import os
import signal
import subprocess
import time
from xml.etree import ElementTree

import psutil
import pytest
from rig import CLPROBE, GPU, NVIDIA, SMALL, Outcome, Report, validate

SIMPLE = "kernel void k(global int *a) { a[0] = 1; }\n"
ENDLESS = "--memory", "1MiB", "--duration", "9999"


def interrupt(rig, *arguments, when, number=signal.SIGINT, whole_tree=False, env=None, after=()):
    """`when` is a text of stderr or of the driver's trace."""
    out, err = rig.folder / "out", rig.folder / "err"
    with (
        out.open("w") as stdout,
        err.open("w") as stderr,
        subprocess.Popen(
            [CLPROBE, *arguments, "--timeout", "9999", *after],
            cwd=rig.folder,
            env=rig.environment(env),
            stdout=stdout,
            stderr=stderr,
        ) as process,
    ):
        try:
            give_up = time.monotonic() + 90
            while not (when(err.read_text()) if callable(when) else when in err.read_text() + rig.trace()):
                assert process.poll() is None and time.monotonic() < give_up, err.read_text()
                time.sleep(0.02)
            for child in psutil.Process(process.pid).children() if whole_tree else ():
                child.send_signal(number)
            time.sleep(0.3 if whole_tree else 0)
            process.send_signal(number)
            process.wait(60)
        finally:
            process.kill()
    outcome = Outcome(process.returncode, out.read_text(), err.read_text())
    assert outcome.status == -number and not rig.survivors(), outcome
    assert "Traceback" not in outcome.err and "internal-error" not in outcome.err, outcome.err
    return outcome


def as_json(outcome):
    report = validate(Report(json.loads(outcome.out)))
    assert not report["ok"] and "interrupted" in report.ids
    return report


def cases(rig):
    found = ElementTree.fromstring(rig.read("r.xml")).iter("testcase")
    states = {"failure", "error", "skipped"}
    return {
        case.get("name").partition(" on ")[0]: next(
            (part.tag for part in case if part.tag in states), "passed"
        )
        for case in found
    }


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGHUP, marks=pytest.mark.slow)])
def test_bad_hardware_is_shown_at_once_and_survives_the_signal(rig, number):
    rig.driver("card", "stuck_bit=1000", "kernel=hang", "marker=clz(")
    only = "--only", "memory,clz int,loops", "--memory", "4MiB"
    outcome = interrupt(rig, "selftest", *only, "--junit", "r.xml", when="kernel hang", number=number)
    assert "bad hardware" in outcome.err.splitlines()[0] and "1 wrong word" in outcome.err.splitlines()[0]
    assert "Bad hardware" in outcome.out and "FAILED  3 tests: 1 failed, 2 not finished" in outcome.out
    assert (
        f"error[interrupted]: {number.name}" in outcome.err and "undecided" not in outcome.out + outcome.err
    )
    assert cases(rig) == {
        "memory: patterns": "failure",
        "integer: clz int": "skipped",
        "language: loops": "skipped",
        "interrupted": "error",
    }


@pytest.mark.slow
def test_an_unfinished_run_is_no_pass_no_failure_and_no_baseline(rig):
    rig.driver("card", "kernel=hang", "marker=clz(")
    only = "--only", "sin float,clz int"
    outcome = interrupt(rig, "selftest", *only, when="kernel hang")
    assert (
        outcome.out.endswith("STOPPED  2 tests: 1 passed, 1 not finished\n") and "FAILED" not in outcome.out
    )
    (rig.folder / "trace").unlink()
    report = as_json(outcome := interrupt(rig, "selftest", *only, "--json", when="kernel hang"))
    tests = report["results"][0]["tests"]
    assert [(test["outcome"], test["interrupted"]) for test in tests] == [
        ("passed", False),
        ("undecided", True),
    ]
    assert report.ids == ["interrupted"]
    rig.write("stopped.json", outcome.out)
    assert "interrupted" in rig.refuses("check", "--baseline", "stopped.json")
    assert "node-failed" in rig.run("diff", "stopped.json", "stopped.json", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize("command", [("selftest", "--only", "sin float,clz int"), ("build", "a.cl", "b.cl")])
def test_the_report_is_written_after_the_terminal_has_gone(rig, command):
    rig.driver("card", "build=hang", "marker=clz(")
    rig.write("a.cl", SIMPLE)
    rig.write("b.cl", f"{SIMPLE}// clz(")
    screen, terminal = os.openpty()
    arguments = [CLPROBE, *command, "--junit", "r.xml", "--timeout", "9999"]
    env = rig.environment({"TERM": "xterm", "PYTHONUNBUFFERED": "1"})  # then even an empty write fails
    with subprocess.Popen(
        arguments, cwd=rig.folder, env=env, preexec_fn=lambda: os.login_tty(terminal)
    ) as process:
        try:
            os.close(terminal)
            while "build hang" not in rig.trace():
                os.read(screen, 4096)  # the spinner keeps writing
            os.close(screen)
            assert process.wait(60) == -signal.SIGHUP
        finally:
            process.kill()
    assert list(cases(rig).values()) == ["passed", "skipped", "error"]


@pytest.mark.slow
def test_ctrl_c_shows_the_results_although_it_ends_tee(rig):
    rig.driver("card", "build=hang", "marker=clz(")
    screen, terminal = os.openpty()
    script = "trap : INT; clprobe selftest --only 'sin float,clz int' --timeout 9999 2>&1 | tee log"
    env = rig.environment({"PATH": f"{os.path.dirname(CLPROBE)}:{os.environ['PATH']}"})
    with subprocess.Popen(
        ["bash", "-c", script], cwd=rig.folder, env=env, preexec_fn=lambda: os.login_tty(terminal)
    ) as shell:
        try:
            while "build hang" not in rig.trace():
                assert shell.poll() is None
                time.sleep(0.02)
            os.write(screen, b"\x03")
            shell.wait(60)
        finally:
            shell.kill()
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    assert b"1 passed, 1 not finished" in shown


@pytest.mark.slow
def test_check_shows_a_wrong_sum_before_it_burns_in_the_other_card(rig):
    rig.driver("card", GPU, SMALL, "devices=2", "pci_bus=1", "flip_bit", "bad_device=1")
    outcome = interrupt(rig, "check", "--selftest", "traffic", *ENDLESS, when="error[")
    assert "0:1" in outcome.err.splitlines()[0]


@pytest.mark.slow
def test_an_unfinished_run_does_not_promise_that_the_rest_is_right(rig, quick_backend):
    rig.driver("card", "kernel=hang", "marker=clz(")
    outcome = interrupt(rig, "selftest", "--only", "sign float,clz int", when="kernel hang")
    assert "So far, only corner cases are wrong" in outcome.out


def is_burning(stderr):
    """A whole turn has ended, so there are rates."""
    return "filling memory" in stderr.partition("checking memory")[2]


@pytest.mark.slow
@pytest.mark.parametrize("whole_tree", [False, True], ids=["kill", "as systemd and Slurm do"])
def test_a_burn_in_keeps_its_rates_and_the_cards_counters(rig, whole_tree):
    rig.driver("card", *NVIDIA, SMALL)
    arguments = "selftest", "--only", "arithmetic", *ENDLESS, "--json", "--verbose"
    how = {"number": signal.SIGTERM, "whole_tree": whole_tree, "env": rig.nvml(ecc=2)}
    report = as_json(interrupt(rig, *arguments, when=is_burning, **how))
    (test,) = report["results"][0]["tests"]
    assert test["interrupted"] and test["rates"] and "with no error so far" in test["message"]
    assert sorted(report.ids) == ["interrupted", "memory-errors"]
    assert report["cards"][0]["after"]["uncorrected_errors"] == 2


def test_check_writes_its_reports(rig):
    rig.driver("card", "kernel=hang", "marker=clz(")
    arguments = "check", "--min-version", "9", "--selftest", "sin float,clz int", "--strict"
    arguments += "--junit", "r.xml", "--prometheus", "m.prom"
    outcome = interrupt(rig, *arguments, when="kernel hang", number=signal.SIGTERM)
    assert "not finished" in outcome.out
    assert cases(rig) == {
        "min-devices": "passed",
        "vecadd": "passed",
        "min-version": "failure",
        "selftest math": "passed",
        "selftest integer": "skipped",
        "interrupted": "error",
    }
    metrics = rig.read("m.prom")
    assert (
        "clprobe_check_success 0" in metrics and 'id="interrupted"' in metrics and '"min-version"' in metrics
    )


@pytest.mark.slow
def test_the_last_line_of_an_unfinished_check_claims_no_whole_pass(rig):
    rig.driver("card", "kernel=hang", "marker=clz(")
    outcome = interrupt(rig, "check", "--selftest", "clz int", when="kernel hang")
    assert outcome.out.endswith("STOPPED  2 checks had passed so far\n")


@pytest.mark.slow
@pytest.mark.parametrize("place", ["load", "context", "kernel"])
def test_check_blames_no_device_for_the_signal(cpu, place):
    cpu.driver("stuck", GPU, f"{place}=hang")
    outcome = interrupt(
        cpu, "check", "--type", "gpu", "--min-bandwidth", "1", "--brief", when=f"{place} hang"
    )
    assert outcome.out.startswith("FAILED interrupted") and not outcome.err
    assert not any(word in outcome.out for word in ("no device", "vecadd", "bandwidth"))


@pytest.mark.slow
def test_bench_keeps_its_figures(rig):
    rig.driver("card", SMALL, "delay=50000")
    arguments = "bench", "--only", "memory,fp32,launch", "--verbose"
    (result,) = as_json(interrupt(rig, *arguments, "--json", when="measuring fp32"))["results"]
    assert result["memory_gb_s"] and not result["ok"] and result["failed"] == []
    assert result["interrupted"] == ["fp32_gflops", "launch_us"]
    assert interrupt(rig, *arguments, when="measuring memory").out.count("not finished") == 3


@pytest.mark.parametrize("more", [(), ("--all-devices",)])
def test_build_keeps_the_files_that_it_has_built(rig, more):
    rig.driver("card", "build=hang", "marker=slow")
    for name, source in (
        ("good", SIMPLE),
        ("bad", "mistake"),
        ("slow", f"{SIMPLE}// slow"),
        ("last", SIMPLE),
    ):
        rig.write(f"{name}.cl", source)
    files = "good.cl", "bad.cl", "slow.cl", "last.cl"
    outcome = interrupt(rig, "build", *files, *more, "--junit", "r.xml", when="build hang")
    assert "bad.cl:1:1: error" in outcome.out
    assert "FAILED  1 of 4 files built, 1 failed, 2 not finished, 0 warnings" in outcome.out
    states = "passed", "failure", "skipped", "skipped", "error"
    assert cases(rig) == dict(zip([*files, "interrupted"], states, strict=True))


@pytest.mark.slow
def test_an_interrupted_build_leaves_the_old_binary(rig):
    rig.driver("card", "build=hang")
    rig.write("k.cl", SIMPLE)
    rig.write("k.bin", "old")
    report = as_json(interrupt(rig, "build", "k.cl", "-o", "k.bin", "--json", when="build hang"))
    assert report.ids == ["interrupted"] and report["files"][0]["interrupted"] and rig.read("k.bin") == "old"


@pytest.mark.slow
def test_a_failure_is_kept_while_its_kernel_is_shrunk(rig):
    rig.driver("card", "idle_kernel=0", "spare=control_")
    name = rig.json("selftest", "--list", "--only", "random_private")["catalogue"][0]["name"]
    arguments = "selftest", "--only", name, "--save-probes", "saved", "--json", "--verbose"
    outcome = interrupt(rig, *arguments, when=lambda stderr: stderr.count(f"building {name}") > 1)
    assert as_json(outcome)["results"][0]["tests"][0]["outcome"] == "failed"
    assert len(list(rig.folder.glob("saved/*"))) == 2


@pytest.mark.slow
def test_a_signal_during_the_search_for_a_cause_keeps_the_failure(rig):
    rig.driver("card", "context_error=-6", "kernel=hang", "need=NOTHING")
    arguments = "check", "--json", "--verbose"
    outcome = interrupt(rig, *arguments, when=lambda stderr: stderr.count("creating a context") > 2)
    assert not next(check for check in as_json(outcome)["checks"] if check["name"] == "vecadd")["ok"]
