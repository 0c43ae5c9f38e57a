"""The recorder sees the calls under every loader, and changes nothing."""

import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import LOADER, PROJECT, WHEEL_FOLDER, real_library

from clprobe.doctor.program import recording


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
        "khronos": (PROJECT / ".drivers/intel/lib").glob(LOADER),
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
    report = rig.watch(*computing("builds=600", "buffer=0"), status=1)
    assert "some of its calls, as the record was full" in report["program"]["unseen"]
    assert "a buffer of 0 bytes" in report.problem("program-call-failed")["message"]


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
        pytest.param({"PATH": "/none"}, (), "there is no C compiler", marks=pytest.mark.slow),
        pytest.param({}, ("env", "-u", "LD_AUDIT"), "its launcher removed LD_AUDIT", marks=pytest.mark.slow),
    ],
)
def test_without_it_only_the_drivers_are_spoken_of(healthy, computing, env, start, why):
    out = healthy.run("doctor", "--", *start, *computing(), env=env).out
    assert f"its OpenCL calls, as {why}" in out and out.endswith("only the drivers were checked\n")


@pytest.mark.slow
def test_it_is_not_built_where_others_could_replace_it_and_leaves_nothing(healthy, computing):
    for name, mode in (("open", 0o777), ("own", 0o700)):
        (folder := healthy.folder / name).mkdir()
        folder.chmod(mode)
        out = healthy.run("doctor", "--", "printenv", "LD_AUDIT", env={"TMPDIR": folder}).out
        library = Path(out.splitlines()[0])
        assert library.is_relative_to(folder) == (name == "own") and not library.parent.exists()


@pytest.mark.parametrize(
    ("compiler", "machine"),
    [
        ("cc", "x86_64"),
        pytest.param("clang", "x86_64", marks=pytest.mark.slow),
        pytest.param("aarch64-linux-gnu-gcc", "aarch64", marks=pytest.mark.slow),
    ],
)
def test_it_builds_without_a_warning_and_needs_no_library(tool, tmp_path, compiler, machine):
    strict = ["-Wall", "-Wextra", "-Werror", "-Wl,--no-undefined"]
    built = subprocess.run(
        [tool(compiler), *strict, *recording.compiler_words(tmp_path, machine)], capture_output=True
    )
    assert (built.returncode, built.stderr) == (0, b"")


def test_each_hook_has_the_place_that_khronos_gives_it(need, tool):
    header = (
        need(Path("/usr/include/CL/cl_icd.h").exists(), "OpenCL's headers") and "#include <CL/cl_icd.h>\n"
    )
    rows = re.findall(r"X\(driver, (cl\w+), (\d+),", recording.SOURCE.read_text())
    claims = (
        f'_Static_assert(__builtin_offsetof(cl_icd_dispatch, {name}) == 8 * {place}, "");'
        for name, place in rows
    )
    checked = subprocess.run(
        [tool("cc"), "-fsyntax-only", "-xc", "-"],
        input=header + "\n".join(claims),
        text=True,
        capture_output=True,
    )
    assert len(rows) > 30 and checked.returncode == 0, checked.stderr


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 550), st.integers(0, 8) | st.integers(0, 2**64 - 1)), max_size=200))
def test_a_record_that_the_program_has_overwritten_is_still_read(words):
    record = bytearray(recording.RECORD_SIZE)
    for place, word in (*words, *((place % 96 + 461, word) for place, word in words), (1, 1)):
        record[8 * place : 8 * place + 8] = word.to_bytes(8, "little")
    calls = recording.parse(bytes(record), now=0)
    for part in (*calls.builds, *calls.kernels, *calls.failed):
        assert part.device in (None, *range(len(calls.devices)))
