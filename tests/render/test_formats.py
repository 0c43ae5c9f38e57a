"""Each of autoconf's formats, read by its real consumer."""

import sys
from types import SimpleNamespace

import pytest

from clprobe.commands.check import Verdict
from clprobe.common.problems import Problem
from clprobe.render.check import brief

PICKS = ("--probe", "opencl", "--probe", "amd_media_ops", "--prefix", "MY_")
GUARDED = """
#if !MY_HAVE_OPENCL || defined(MY_HAVE_AMD_MEDIA_OPS)
#error wrong macros
#endif
kernel void k(global int *a) { a[0] = 1; }
"""
RAW_BUILD = """
import sys, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
cl._cl._Program(context, open("k.cl").read())._build(open("flags", "rb").read())
"""


def write(rig, form, name):
    rig.write(name, rig.run("autoconf", *PICKS, "--format", form).out)


@pytest.mark.slow
def test_options_in_a_raw_build(real):
    real.write("k.cl", GUARDED)
    alone = {"OCL_ICD_VENDORS": next(real.vendors.iterdir())}
    write(real, "defines", "flags")
    assert real.execute(sys.executable, "-c", RAW_BUILD, env=alone).status == 0
    outcome = real.run("autoconf", *PICKS)
    real.write("flags", outcome.out)
    refused = real.execute(sys.executable, "-c", RAW_BUILD, env=alone).status != 0
    assert refused == ("--format defines" in outcome.err)
    real.write("flags", outcome.out + "\r\n")
    assert "PASSED" in real.run("build", "k.cl", "--flags-file", "flags").out


def test_header_in_a_kernel(real):
    write(real, "header", "config.h")
    assert real.json("build", real.write("k.cl", '#include "config.h"' + GUARDED))["files"][0]["ok"]


def test_cmake(healthy, tool):
    write(healthy, "cmake", "found.cmake")
    healthy.write(
        "t.cmake",
        "include(found.cmake)\nif(MY_HAVE_OPENCL AND NOT MY_HAVE_AMD_MEDIA_OPS)\nmessage(right)\nendif()",
    )
    assert healthy.execute(tool("cmake"), "-P", "t.cmake").err == "right\n"


def test_make(healthy, tool):
    write(healthy, "make", "found.mk")
    healthy.write(
        "Makefile", "include found.mk\nifndef MY_HAVE_AMD_MEDIA_OPS\nall: ; @echo $(MY_HAVE_OPENCL)\nendif"
    )
    assert healthy.execute(tool("make")).out == "1\n"


def test_sh(healthy):
    write(healthy, "env", "found.env")
    assert (
        healthy.execute("sh", "-euc", ". ./found.env; echo $MY_HAVE_OPENCL $MY_HAVE_AMD_MEDIA_OPS").out
        == "1 0\n"
    )


def test_a_prefix_cannot_carry_code(rig):
    assert "cannot start a macro name" in rig.refuses("autoconf", "--prefix", "$(x)")


@pytest.mark.parametrize(
    ("severity", "line"),
    [("error", "FAILED driver-crashed, 1x card"), ("warning", "PASSED 1 warning, 1x card")],
)
def test_the_brief_line_says_why_it_failed_if_every_check_passed(severity, line):
    result = Verdict(devices=[SimpleNamespace(name="card", id="0:0", pci_address=None)])
    assert brief(result, [Problem("driver-crashed", severity, "")]) == line
