"""What `doctor -- PROGRAM` shows: little on the screen, and enough for a maintainer in `--report`."""

import re

import pytest
from program.test_objects import scripted
from programs import CARD, KERNEL, LIMITS, program
from records import device
from rig import NVIDIA

from clprobe.common.problems import Problem
from clprobe.program.calls import Calls, DeviceRequest
from clprobe.program.reach.records import WorkingDevice
from clprobe.program.rules import diagnosis
from clprobe.render import program_summary
from clprobe.render.document import plain

BROKEN = """kernel void fill(global int *out)
{
    int private_formula = OP;
    out[0] = tpyo + private_formula * 77;
}
__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void second(global int *out) {}
void __kernel third(global int *out) {}
// kernel void commented(void) {}
#define MAKE(name) \\
    kernel void name(void) {}
"""


@pytest.fixture
def cluttered(healthy):
    """A machine that works, and has several things to warn of."""
    healthy.driver("empty", "devices=0")
    healthy.driver("vacant", "devices=0")
    return healthy


@pytest.mark.parametrize(("setting", "status", "most"), [("launches=3", 0, 12), ("group=2048", 1, 20)])
def test_the_answer_fits_on_one_screen(cluttered, computing, setting, status, most):
    out = cluttered.run("doctor", "--", *computing(setting), status=status).out
    lines = out.replace(str(computing()[0]), "/home/me/bin/program").splitlines()
    lines = lines[next(index for index, line in enumerate(lines) if line.startswith("Program ")) :]
    assert sum(len(line) // 80 + 1 for line in lines) <= most
    assert f"exited with status {status}" in lines[0] and "Oclgrind Simulator" in lines[1]
    assert "2 other warnings" in out and "vacant" not in out
    assert lines[-3].startswith("  fix: Lower the program's work-group size") == bool(status)


@pytest.mark.slow
def test_the_report_and_the_json_have_the_whole_machine_once(cluttered, computing):
    text = cluttered.run("doctor", "--report", "--", *computing()).out
    inventory = text.partition("**Findings**")[0]
    assert "vacant has no devices" in text and cluttered.watch(*computing()).ids == ["platform-empty"] * 2
    assert inventory.count("empty.icd") == 1 and len(re.findall(r"\bempty  ", inventory)) == 1
    assert not re.search(r"\b\d (Oclgrind|empty)\b(?! Simulator)", inventory)


def shown(*problems, **how):
    working = WorkingDevice(device(), LIMITS)
    watched = program(tested={"working": (working,), "problems": problems}, **how)
    findings = diagnosis.diagnose(watched)
    return "\n".join(line for block in program_summary.report(watched, findings) for line in plain(block))


ON_CARD = Calls(devices=(CARD,), kernels=(KERNEL,))


@pytest.mark.parametrize(
    ("about", "how", "is_shown"),
    [
        ({}, {"calls": ON_CARD}, False),
        ({"vendor": "intel"}, {"calls": ON_CARD}, False),
        ({}, {"calls": ON_CARD, "status": 1}, False),
        ({"drivers": (device().driver,)}, {"calls": ON_CARD}, True),
        ({"severity": "error"}, {"calls": ON_CARD}, True),
        ({}, {"calls": Calls(), "status": 1}, True),
        ({"vendor": "intel"}, {"calls": Calls()}, True),
        ({"vendor": "intel"}, {}, True),
        ({}, {}, False),
    ],
)
def test_a_finding_of_the_machine_is_spelled_out_if_it_may_concern_the_program(about, how, is_shown):
    text = shown(
        Problem(**{"id": "platform-empty", "severity": "warning", "message": "the words", **about}), **how
    )
    assert "platform-empty" in text and ("the words" in text) == is_shown


def test_a_finding_brings_the_part_of_the_inventory_that_bears_on_it():
    reach = {"differences": ("RUSTICL_ENABLE is not set",), "other_environments": ()}
    assert "RUSTICL_ENABLE" not in shown(calls=ON_CARD, reach=reach)
    lacks = Problem("program-lacks-drivers", "warning", "it lacks one")
    assert "RUSTICL_ENABLE is not set" in shown(lacks, calls=ON_CARD, reach=reach)


@pytest.mark.parametrize(
    ("value", "hides", "calls", "is_warned_of"),
    [
        ("/my/pocl.icd", "", "cpu", False),
        ("/my/vendors", "", "cpu", False),
        ("/my/pocl.icd", "nvidia", "cpu", False),
        ("libpocl.so.2", "nvidia", "cpu", False),
        ("/conda/etc/OpenCL/vendors", "nvidia", "cpu", True),  # that is seldom the user's choice
        ("/conda/etc/OpenCL/vendors", "intel", "gpu", False),
        ("/my/pocl.icd", "nvidia", "wanted a gpu", True),
        ("/my/pocl.icd", "", "nothing", True),
    ],
)
def test_which_ocl_icd_vendors_is_deliberate(value, hides, calls, is_warned_of):
    working = WorkingDevice(device(kinds=["GPU" if calls == "gpu" else "CPU"]), LIMITS)
    requests = (DeviceRequest("P", "gpu", False),) * (calls == "wanted a gpu")
    watched = program(
        Calls() if calls == "nothing" else Calls(requests=requests, devices=(CARD,), kernels=(KERNEL,)),
        reach={"variables": {"OCL_ICD_VENDORS": value}},
        tested={"working": (working,), "problems": (Problem("drivers-hidden", "warning", "", vendor=hides),)},
    )
    assert ("drivers-hidden" in [problem.id for problem in diagnosis.diagnose(watched)]) == is_warned_of


@pytest.mark.parametrize("by", ["the shell", pytest.param("env", marks=pytest.mark.slow)])
def test_choosing_a_driver_is_no_warning(healthy, computing, by):
    healthy.card("0000:01:00.0")
    healthy.driver("cuda", *NVIDIA)
    choice = {"OCL_ICD_VENDORS": healthy.vendors / "oclgrind.icd"}
    start = ["env", f"OCL_ICD_VENDORS={choice['OCL_ICD_VENDORS']}"] if by == "env" else []
    assert healthy.watch(*start, *computing(), env=None if start else choice).ids == []
    assert "options" not in healthy.trace()  # the card that was left out gets no work


@pytest.mark.slow
@pytest.mark.parametrize(("chosen", "setting"), [("intel", "type=4"), ("broken", "launches=1")])
def test_where_the_chosen_driver_will_not_do_the_fix_is_tried(with_driver, computing, chosen, setting):
    rig = with_driver("intel")
    rig.driver("broken", "build_error=-11"), rig.driver("cuda", *NVIDIA)
    choice = {"OCL_ICD_VENDORS": rig.vendors / f"{chosen}.icd"}
    assert rig.watch(*computing(setting), env=choice, status=1).problem("drivers-hidden")["verified"]


@pytest.mark.parametrize("flags", [[], pytest.param(["--rerun"], marks=pytest.mark.slow)])
def test_the_report_of_a_failed_build_has_errors_and_kernels_but_no_source_or_value(real, computing, flags):
    real.write("k.cl", BROKEN)
    start = computing("source=k.cl", "options=-DOP=error -DTOKEN=hunter2 -DN=4 -DWORD=identifier")
    text = real.run("doctor", *flags, "--report", "--", *start, status=1).out
    assert "line 3: use of undeclared identifier '<value of OP>'" in text
    assert "line 4: use of undeclared identifier 'tpyo'" in text
    assert re.search(r"kernels +fill, second, third\n", text) and "-DOP=<hidden> -DTOKEN=<hidden>" in text
    assert "error[program-build-failed]" in text and re.search(r"\nFAILED  1 error, \d warnings?\n", text)
    assert not re.search("hunter2|private_formula|commented|'error'", text)


@pytest.mark.slow
def test_a_linkers_error_names_the_function(pocl, computing):
    pocl.write("k.cl", "int absent(int);\nkernel void fill(global int *out) { *out = absent(*out); }")
    problem = pocl.watch(*computing("source=k.cl"), status=1).problem("program-build-failed")
    assert "Cannot find symbol absent" in problem["evidence"][1]


@pytest.mark.slow
def test_the_report_of_a_failed_link_names_what_was_compiled(pocl):
    statements = """
part = program('int absent(void); kernel void k(global int *out) { *out = absent(); }')
do('CompileProgram', part, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL)
make('LinkProgram', context, 0, NULL, NULL, 2, words(part, part), NULL, NULL)
"""
    text = pocl.run("doctor", "--report", "--", *scripted(statements), status=1).out
    assert re.search(r"CL_LINK_PROGRAM_FAILURE.*\nbuilt before +k\nerrors +the driver gave no log", text)


def test_a_program_that_fails_with_no_device_is_shown_its_platforms(healthy, computing):
    out = healthy.run("doctor", "--", *computing("platform=5"), status=1).out
    assert re.search(r"Device +none was opened\nPlatforms +Oclgrind +Oclgrind Simulator", out)


ERROR = "\n#error ask Zoe for the \\\n  hunter2 key -DN=4 // at home\n"


@pytest.mark.parametrize(
    "source",
    [
        ERROR,
        '#include "own.h"\n',
        '#define H "own.h"\n#include H\n',
        '\n#pragma GCC error "ask Zoe"\n_Pragma("GCC error \\"hunter2\\"")\n',
    ],
    ids=["source", "header", "through a macro", "pragma"],
)
@pytest.mark.slow
def test_the_report_lacks_the_text_of_an_error_line(real, computing, source):
    real.write("own.h", ERROR)
    real.write("k.cl", source)
    start = computing("source=k.cl", "options=-I. -DN=4")
    text = real.run("doctor", "--report", "--", *start, status=1).out
    assert re.search(r"line 2( of own.h)?: <hidden, as it may be an #error>\n", text)
    assert not re.search("Zoe|hunter2|home", text)


@pytest.mark.parametrize("change", ["rm", ": >"])
@pytest.mark.slow
def test_the_report_lacks_an_error_line_of_a_header_that_has_changed(healthy, computing, change):
    healthy.write("own.h", ERROR)
    healthy.write("k.cl", '#include "own.h"\n')
    start = "sh", "-c", f'"$@"; {change} own.h; exit 1', "-", *computing("source=k.cl", "options=-I.")
    text = healthy.run("doctor", "--report", "--", *start, status=1).out
    assert "line 2 of own.h: <hidden" in text and "Zoe" not in text


@pytest.mark.parametrize("form", [["--report"], ["--json"], []])
@pytest.mark.slow
def test_an_unknown_variable_of_a_driver_shows_only_a_number(healthy, computing, form):
    env = {"POCL_REMOTE0_PARAMETERS": "gpu7.example:10998/0", "HSA_TOKEN": "hunter2", "HSA_ODD": "77"}
    text = healthy.run("doctor", *form, "--", *computing("platform=5"), env=env, status=1).out
    assert not re.search("gpu7|hunter2", text)
    assert not form or ("HSA_TOKEN" in text and re.search(r"HSA_ODD\W+77", text))


@pytest.mark.slow
def test_the_report_has_an_error_in_a_file_that_only_a_line_directive_names(pocl, computing):
    pocl.write("k.cl", '#line 10 "made.cl"\nkernel void fill() { tpyo; }')
    text = pocl.run("doctor", "--report", "--", *computing("source=k.cl"), status=1).out
    assert "line 10 of made.cl: use of undeclared identifier 'tpyo'" in text
