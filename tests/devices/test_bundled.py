"""The drivers that wheels bring: Intel's runtime of the extra `cpu`, and a user's own pyopencl[pocl]."""

import re

import pytest
from rig import POCL, compile_c, real_library

INTEL = "Intel(R) OpenCL"
PLANTED = """
#include <stdio.h>
#include <stdlib.h>
__attribute__((constructor)) static void run(void) { fclose(fopen(getenv("PROOF"), "w")); }
"""


@pytest.fixture
def bundled(rig, need):
    """A machine with no driver, and the extra."""
    need(real_library("intel"), "Intel's wheel")
    rig.env["CLPROBE_BUNDLED"] = None
    return rig


def test_it_is_the_default_where_there_is_no_driver(bundled):
    device = bundled.json("vecadd")["results"][0]["device"]
    assert (device["id"], device["platform"], device["bundled"]) == ("0:0", INTEL, True)
    assert f"{INTEL} (bundled)" in bundled.run("devices").out
    assert bundled.json("doctor").ids == ["no-driver"]


def test_it_comes_after_an_installed_driver(bundled):
    bundled.driver("zzz")
    report = bundled.json("devices")
    assert [(each["name"], each["bundled"]) for each in report["platforms"]][:2] == [
        ("zzz", False),
        (INTEL, True),
    ]
    assert report["default"] == "0:0"


@pytest.mark.parametrize("hiding", [{"CLPROBE_BUNDLED": "0"}, {"OCL_ICD_VENDORS": "own.icd"}])
def test_it_can_be_left_out(bundled, hiding):
    bundled.driver("own")
    assert [each["name"] for each in bundled.json("devices", env=hiding)["platforms"]] == ["own"]


def test_it_is_listed_once_if_the_user_has_registered_it(bundled):
    bundled.register("intel", real_library("intel"))
    report = bundled.json("devices")
    assert [each["bundled"] for each in report["platforms"] if each["name"] == INTEL] == [False]


@pytest.mark.parametrize("command", ["devices", "doctor", "build k.cl", "selftest --only separate_linking"])
def test_it_takes_nothing_from_the_working_folder(bundled, command):
    library = compile_c(
        bundled.folder / "librt.so.1", "-shared", "-fPIC", bundled.write("planted.c", PLANTED)
    )
    for name in ("libz.so.1", "libJitPI.so", "libittnotify.so", "tls/librt.so.1"):
        bundled.write(name, library.read_bytes())
    bundled.write("cl.cfg", "CL_CONFIG_USE_VTUNE = True\nCL_CONFIG_CPU_TARGET_ARCH = nonsense\n")
    bundled.write("k.cl", "kernel void k(global int *a) { *a = 1; }")
    bundled.run(*command.split(), env={"PROOF": bundled.folder / "proof"})
    assert not (bundled.folder / "proof").exists()


@pytest.mark.parametrize("option", ["-Iinc", "-I inc", '-I "my inc"', '-DTEXT="a -Ib" -I./inc'])
def test_it_still_finds_headers_from_the_working_folder(bundled, option):
    bundled.write("inc/first.h", "#define FIRST 1\n"), bundled.write("my inc/first.h", "#define FIRST 1\n")
    bundled.write("second.h", "#define SECOND 2\n")
    source = '#include <first.h>\n#include "second.h"\nkernel void k(global int *a) { *a = FIRST + SECOND; }'
    bundled.write("source/k.cl", source)
    assert bundled.json("build", "source/k.cl", f"--options={option}").ids == []


@pytest.mark.slow
def test_a_users_own_pocl_wheel_is_listed_and_explained(pocl_wheel):
    platforms = pocl_wheel.json("devices")["platforms"]
    assert [(each["name"], each["bundled"]) for each in platforms] == [(INTEL, True), (POCL, True)]
    outcome = pocl_wheel.execute(*pocl_wheel.command, "vecadd", "--platform", "pocl")
    if outcome.status:  # its LLVM 14 does not know AMD's Zen 5
        assert "does not know this processor" in outcome.err
        assert "pip uninstall pocl-binary-distribution" in outcome.err
    else:
        assert "PASSED" in outcome.out


@pytest.mark.parametrize("folder", ["plain", 'with"quote'])
def test_an_error_in_a_header_of_the_working_folder_has_the_users_own_path(bundled, folder):
    bundled.write(f"{folder}/inc/bad.h", "tpyo\n")
    bundled.write(f"{folder}/source/k.cl", '#include "inc/bad.h"\n')
    outcome = bundled.shell(f"cd '{folder}' && clprobe build source/k.cl")
    assert re.search(r"(?m)^(\./)?inc/bad.h:1:1: error", outcome.out + outcome.err)
