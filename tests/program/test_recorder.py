"""The recorder sees the calls under every loader, and changes nothing."""

import os
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from program.programs import program
from rig import LOADER, WHEEL_FOLDER, real_library

from clprobe.program.recorder import building, layout, reading
from clprobe.program.recorder.errors import NotRecorded
from clprobe.program.rules import diagnosis


def launches(report):
    return {kernel["name"]: kernel["launches"] for kernel in report["program"]["calls"]["kernels"]}


def test_what_is_recorded(healthy, computing):
    report = healthy.watch(*computing("launches=3", "options=-DA=1", "buffer=4000"))
    calls = report["program"]["calls"]
    assert report.ids == [] and calls["requests"] == [{"platform": "Oclgrind", "type": "any", "found": True}]
    assert calls["kernels"] == [{"name": "fill", "device": 0, "launches": 3, "unfinished": False}]
    (device,), (build,) = calls["devices"], calls["builds"]
    assert (device["largest_buffer"], device["limits"]["max_work_group_size"]) == (4000, 1024)
    assert (build["options"], build["error"], build["count"]) == ("-DA=1", None, 1) and build["seconds"] > 0
    assert (calls["failed"], calls["in_progress"], calls["is_complete"]) == ([], [], True)


@pytest.mark.slow
@pytest.mark.parametrize("loader", ["system", "pyopencl", "khronos", "static"])
@pytest.mark.parametrize("driver", ["rusticl", "pocl7"])  # the second has cl_khr_icd 2.0
def test_every_loader(with_driver, computing, need, loader, driver):
    rig = with_driver(driver)
    paths = {
        "system": [LOADER],
        "pyopencl": WHEEL_FOLDER.glob("libOpenCL*"),
        "khronos": Path(real_library("intel") or "/none/").parent.glob(LOADER),
        "static": [real_library(driver)],
    }
    command = computing(
        *["direct"] * (loader == "static"), loader=need(next(iter(paths[loader]), None), loader)
    )
    command += ("launches=2",)
    if loader == "khronos":  # Intel's build of it needs the libraries beside it
        rig.env["LD_LIBRARY_PATH"] = command[1].parent
    report = rig.watch(*command, env={"OCL_ICD_VENDORS": rig.vendors, "POCL_CACHE_DIR": rig.folder / "cache"})
    assert launches(report) == {"fill": 2}


@pytest.mark.slow
def test_threads_processes_and_several_drivers(with_driver, computing):
    with_driver("oclgrind")
    rig = with_driver("rusticl")
    commands = (
        computing(f"platform={index}", "forks=2", "launches=50", threads)
        for index, threads in enumerate(["threads=1"] * 2)
    )
    report = rig.watch("sh", "-c", " & ".join(" ".join(map(str, words)) for words in commands) + "; wait")
    calls = report["program"]["calls"]
    assert {device["platform"] for device in calls["devices"]} == {"Oclgrind", "rusticl"}
    assert [kernel["launches"] for kernel in calls["kernels"]] == [150, 150]


@pytest.mark.slow
def test_no_launch_of_any_thread_is_lost(cpu, computing):
    assert launches(cpu.watch(*computing("threads=8", "launches=2000"))) == {"fill": 16000}


def test_the_record_survives_a_kill(healthy, computing):
    report = healthy.watch(*computing("kill"), status=1)
    assert "killed (SIGKILL), with kernel `fill` unfinished" in report.problem("program-failed")["message"]


@pytest.mark.slow
def test_a_full_record_says_so_and_still_has_room_for_what_matters(rig, computing):
    rig.backend = real_library("oclgrind")
    rig.driver("quick", "lying_build")
    report = rig.watch(*computing("builds=2100", "buffer=0"), status=1)
    assert "some of its calls or sources, as the record was full" in report["program"]["unseen"]
    assert "a buffer of 0 bytes" in report.problem("program-call-failed")["message"]


@pytest.mark.slow
def test_sources_that_find_no_room_make_it_incomplete(rig, computing):
    rig.backend = real_library("oclgrind")
    rig.driver("quick", "lying_build")
    rig.write("k.cl", "\n" * 1_000_000)
    many = 'for i in $(seq 14); do echo >> k.cl; "$@"; done'
    report = rig.watch("sh", "-c", many, "-", *computing("source=k.cl", "buffer=0"), status=1)
    assert not report["program"]["calls"]["is_complete"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting", ["group=7", "buffer=0", "kernel=absent", "options=-bogus", "no_arguments", "type=0"]
)
def test_it_changes_no_result(healthy, computing, setting):
    alone = healthy.execute(*computing(setting))
    assert " gave -" in alone.out
    assert healthy.run("doctor", "--", *computing(setting), status=1).out.startswith(alone.out)


@pytest.mark.parametrize(
    ("env", "start", "why"),
    [
        ({"CLPROBE_RECORD": "0"}, (), "CLPROBE_RECORD is 0"),
        pytest.param({}, ("env", "-u", "LD_AUDIT"), "its launcher removed LD_AUDIT", marks=pytest.mark.slow),
    ],
)
def test_without_it_only_the_drivers_are_spoken_of(healthy, computing, env, start, why):
    out = healthy.run("doctor", "--", *start, *computing(), env=env).out
    assert f"its OpenCL calls, as {why}" in out and out.endswith("only the drivers were checked\n")


def test_it_is_built_once(healthy):
    first, again = (
        healthy.run("doctor", "--", "sh", "-c", 'stat -c %i "$LD_AUDIT"', env={"PATH": path}).out
        for path in (os.environ["PATH"], "/bin")
    )
    assert int(first.split()[0]) == int(again.split()[0]) == building.library().stat().st_ino


def test_without_a_compiler_it_says_so(tmp_path):
    with pytest.raises(NotRecorded, match="no C compiler"):
        building.build(tmp_path / "recorder.so", None, [])


@pytest.mark.parametrize("trap", [None, "open parent", "open folder", "link"])
def test_it_is_not_kept_where_others_could_replace_it(tmp_path, trap):
    (safe := tmp_path / "safe").mkdir()
    (first := tmp_path / "first").mkdir()
    ours = first / f"clprobe-{os.geteuid()}"
    ours.symlink_to(safe) if trap == "link" else ours.mkdir()
    if trap in ("open parent", "open folder"):
        (first if trap == "open parent" else ours).chmod(0o777)
    assert building.own_folder([str(first), str(safe)]).parent == (safe if trap else first)


@pytest.mark.parametrize(
    ("compiler", "machine"),
    [
        pytest.param("cc", "x86_64", marks=pytest.mark.slow),
        pytest.param("clang", "x86_64", marks=pytest.mark.slow),
        pytest.param("aarch64-linux-gnu-gcc", "aarch64", marks=pytest.mark.slow),
    ],
)
def test_it_builds_without_a_warning_and_needs_no_library(tool, tmp_path, compiler, machine):
    strict = ["-Wall", "-Wextra", "-Werror", "-Wl,--no-undefined"]
    building.build(tmp_path / "recorder.so", tool(compiler), [*building.options(machine, (2, 36)), *strict])
    assert b"libc.so" not in (tmp_path / "recorder.so").read_bytes()


@settings(max_examples=8)
@given(st.integers().map(Random), st.sampled_from([2, 9, 200, 2**64]))
def test_a_record_that_the_program_has_overwritten_is_still_read(random, highest):
    record = bytearray(layout.RECORD.size)
    for name, field in layout.RECORD.fields.items():
        for at in range(layout.RECORD.offset(name), layout.RECORD.offset(name) + min(field.size, 4096), 8):
            record[at : at + 8] = random.randrange(name == "drivers", highest).to_bytes(8, "little")
    calls = reading.parse(bytes(record), now=0).calls
    for part in (*calls.builds, *calls.kernels, *calls.failed):
        assert part.device in (None, *range(len(calls.devices)))
    assert diagnosis.diagnose(program(calls, 1))[0].id == "program-failed"
