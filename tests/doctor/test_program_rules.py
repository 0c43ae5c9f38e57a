"""What is concluded about a program, and which surroundings may be entered."""

import io
import os
import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.common.fixes import JoinGroup, SetVariable, do
from clprobe.doctor.program import rules
from clprobe.doctor.program.fixes import for_program
from clprobe.doctor.program.records import Listed, Node, Program
from clprobe.host.files import below
from clprobe.host.linux import imitation, inspection, linker_trace, processes
from clprobe.host.linux.processes import Process
from clprobe.render.shells import one_line

USER = Process(
    pid=1,
    user=1000,
    group=1000,
    groups=(44,),
    capabilities=0,
    variables={},
    mounts="m",
    restraints=(),
    service="",
    is_user_service=False,
)
PROGRAM = Program(name="app", pid=1, loader="/lib/libOpenCL.so.1", variables={}, libraries_are_known=True)
GPU, OTHER_GPU, CPU = (
    Listed("CUDA", ("card",), True),
    Listed("Intel", ("chip",), True),
    Listed("PoCL", ("cpu",), False),
)
ENABLE = do(SetVariable("RUSTICL_ENABLE", "radeonsi"))


@pytest.mark.parametrize(
    ("differences", "variable", "taken"),
    [
        ({}, "LD_PRELOAD", True),
        ({"groups": (44, 109)}, "LD_PRELOAD", True),
        ({"groups": ()}, "LD_PRELOAD", None),
        ({"mounts": "other"}, "LD_PRELOAD", None),
        ({"mounts": "other"}, "OCL_ICD_VENDORS", None),
        ({"restraints": ("seccomp",)}, "OPENCL_LAYERS", None),
        ({"user": 1001}, "LD_LIBRARY_PATH", None),
        ({"mounts": "other"}, "POCL_EXTRA_BUILD_FLAGS", False),
        ({"mounts": "other"}, "POCL_CACHE_DIR", False),
        ({"mounts": "other"}, "RUSTICL_ENABLE", True),
    ],
)
def test_which_variables_are_taken_from_a_process(differences, variable, taken):
    place = imitation.of(replace(USER, variables={variable: "x"}, **differences), USER)
    assert (place and variable in place.variables) == taken


@pytest.mark.parametrize("sent", [os.system, Path("x"), imitation.run_in])
def test_the_helper_can_send_only_records(sent):
    with pytest.raises(pickle.UnpicklingError):
        imitation._RecordReader(io.BytesIO(pickle.dumps(sent))).load()


@pytest.mark.parametrize(
    ("own", "shell", "findings"),
    [
        ((GPU, CPU), (GPU, CPU), {}),
        ((GPU, CPU), (GPU,), {}),
        ((CPU,), (GPU, CPU), {"program-lacks-devices": "error"}),
        ((), (CPU,), {"program-lacks-devices": "error"}),
        ((GPU,), (GPU, OTHER_GPU), {"program-lacks-devices": "warning"}),
        ((CPU, GPU), (CPU, GPU), {"program-first-platform": "warning"}),
    ],
)
def test_platforms_beside_the_shells(tmp_path, own, shell, findings):
    facts = rules.Comparison(
        program=replace(PROGRAM, platforms=own), host=inspection.inspect(tmp_path, []), shell_platforms=shell
    )
    assert {problem.id: problem.severity for problem in rules.diagnose(facts)} == findings


@pytest.mark.parametrize(
    ("program", "fix", "words"),
    [
        ({"command": ("app",)}, ENABLE, "export RUSTICL_ENABLE=radeonsi"),
        ({"command": ("app",), "changed": ("RUSTICL_ENABLE",)}, ENABLE, "In the script"),
        (
            {"service": "boinc.service"},
            ENABLE,
            '`systemctl edit boinc.service`, add Environment="RUSTICL_ENABLE=radeonsi"',
        ),
        ({"service": "a.service", "is_user_service": True}, ENABLE, "systemctl --user edit"),
        (
            {"user": "a b", "nodes": (Node("/dev/kfd", "render", False),)},
            do(JoinGroup("render")),
            "-aG render 'a b'",
        ),
        (
            {"user": "boinc", "nodes": (Node("/dev/kfd", "render", False, True),)},
            do(JoinGroup("render")),
            "has joined",
        ),
    ],
)
def test_a_fix_reaches_the_program(program, fix, words):
    assert words in one_line(for_program(replace(PROGRAM, **program), fix))


@given(st.lists(st.sampled_from(["..", "up", "absolute", "loop", "etc", "."]), max_size=6))
def test_no_path_leads_out_of_a_sandbox(tmp_path_factory, parts):
    root = tmp_path_factory.mktemp("root")
    for name, target in {"up": "../..", "absolute": "/etc", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    place = below(root, Path("/", *parts))
    assert Path(os.path.realpath(place)).is_relative_to(root) or not os.path.exists(place)


def test_a_trace_tells_what_ran_and_what_it_asked_for():
    lines = [
        "file=libc.so.6 [0];  needed by /bin/sh [0]",
        "calling init: /lib/libc.so.6",
        "transferring control: /bin/sh",
        "file=libOpenCL.so.1 [0];  needed by ./my app [0]",
        "file=libm.so.6 [0];  needed by /lib/libx.so.1 [0]",
    ]
    history = linker_trace.history("".join(f"  7:\t{line}\n" for line in lines))
    assert history.programs == ("/bin/sh", "./my app") and history.loaded == ("/lib/libc.so.6",)
    assert history.requests[1] == ("libOpenCL.so.1", "./my app")


@pytest.mark.parametrize(
    ("environment", "value"),
    [
        (b"OCL_ICD_FILENAMES=a.so\0b.so\0/c/d.so\0HOME=/\0", "a.so:b.so:/c/d.so"),
        (b"OCL_ICD_FILENAMES=a.so:b.so\0HOME=/\0", "a.so:b.so"),
        (b"OCL_ICD_FILENAMES=a.so\0\0\0OCL_ICD_FILENAMES=b.so\0", "a.so"),
    ],
)
def test_a_list_that_the_loader_has_cut_up_is_read_whole(environment, value):
    process = processes.as_glimpsed(USER, processes.Glimpse(environment, "app", "m", "/app"))
    assert process.variables == {"OCL_ICD_FILENAMES": value}
