"""What is concluded about a program, and which environment may be entered."""

import io
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from program.programs import program

from clprobe.common.fixes import JoinGroup, SetVariable, do
from clprobe.doctor.collect.experiments import fewest_changes
from clprobe.doctor.facts import Listed
from clprobe.host.files import below
from clprobe.host.linux import imitation, processes, units
from clprobe.host.processes import DeviceFile, FoundFiles, Rights, Wait
from clprobe.host.processes import Process as Process
from clprobe.program.reach import examination
from clprobe.program.recorder.building import refusal
from clprobe.program.rules import diagnosis
from clprobe.program.rules.fixes import for_program
from clprobe.render.shells import one_line

USER = Rights(user=1000, group=1000, groups=(44,))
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
        ({"restraints": ("other mounts",)}, "LD_PRELOAD", None),
        ({"restraints": ("other mounts",)}, "OCL_ICD_VENDORS", None),
        ({"restraints": ("seccomp",)}, "OPENCL_LAYERS", None),
        ({"user": 1001}, "LD_LIBRARY_PATH", None),
        ({"restraints": ("other mounts",)}, "POCL_EXTRA_BUILD_FLAGS", False),
        ({"restraints": ("other mounts",)}, "POCL_CACHE_DIR", False),
        ({"restraints": ("other mounts",)}, "RUSTICL_ENABLE", True),
    ],
)
def test_which_variables_are_taken_from_a_process(differences, variable, taken):
    watcher = SimpleNamespace(
        ourselves=lambda: Process(pid=1, environment={}),
        imitation=lambda *_: imitation.between(USER._replace(**differences), USER),
        files_of=lambda *_: FoundFiles([]),
    )
    process = Process(pid=2, environment={variable: "x"}, folders=("/",))
    stand_in = examination._stand_in(
        watcher, None, examination.Subject(process, "/", FoundFiles([]), program().reach, False)
    )
    assert (stand_in and variable in stand_in.process.environment) == taken


@pytest.mark.parametrize("sent", [os.system, Path("x"), imitation.run_as])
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
def test_platforms_beside_the_shells(own, shell, findings):
    found = diagnosis.diagnose(program(tested={"platforms": own, "shell_platforms": shell}))
    assert {problem.id: problem.severity for problem in found} == findings


@pytest.mark.parametrize(
    ("reach", "fix", "words"),
    [
        ({"changed": ("TOKEN",)}, do(SetVariable("TOKEN", "secret")), "set TOKEN=ITS-VALUE-IN-THIS-SHELL."),
        ({"command": ("app",)}, ENABLE, "export RUSTICL_ENABLE=radeonsi"),
        ({"command": ("app",), "changed": ("RUSTICL_ENABLE",)}, ENABLE, "In the script"),
        (
            {"service": "boinc.service"},
            ENABLE,
            '`systemctl edit boinc.service`, add Environment="RUSTICL_ENABLE=radeonsi"',
        ),
        ({"service": "a.service", "is_user_service": True}, ENABLE, "systemctl --user edit"),
        (
            {"user": "a b", "nodes": (DeviceFile("/dev/kfd", "render", False),)},
            do(JoinGroup("render")),
            "-aG render 'a b'",
        ),
        (
            {"user": "boinc", "nodes": (DeviceFile("/dev/kfd", "render", False, True),)},
            do(JoinGroup("render")),
            "has joined",
        ),
    ],
)
def test_a_fix_reaches_the_program(reach, fix, words):
    assert words in one_line(for_program(program(command=reach.pop("command", ()), reach=reach), fix))


@given(st.lists(st.sampled_from(["..", "up", "absolute", "loop", "etc", "."]), max_size=6))
def test_no_path_leads_out_of_a_sandbox(tmp_path_factory, parts):
    root = tmp_path_factory.mktemp("root")
    for name, target in {"up": "../..", "absolute": "/etc", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    place = below(root, Path("/", *parts))
    assert Path(os.path.realpath(place)).is_relative_to(root) or not os.path.exists(place)


@pytest.mark.parametrize(
    ("machine", "glibc", "is_used"),
    [
        ("x86_64", (2, 28), True),
        ("aarch64", (2, 34), False),
        ("aarch64", (2, 35), True),
        ("riscv64", (2, 38), False),
        ("x86_64", None, False),
    ],
)
def test_where_the_recorder_is_safe(machine, glibc, is_used):
    assert (not refusal(machine, glibc)) == is_used


@pytest.mark.parametrize(
    ("environment", "value"),
    [
        (b"OCL_ICD_FILENAMES=a.so\0b.so\0/c/d.so\0HOME=/\0", "a.so:b.so:/c/d.so"),
        (b"OCL_ICD_FILENAMES=a.so:b.so\0HOME=/\0", "a.so:b.so"),
        (b"OCL_ICD_FILENAMES=a.so\0\0\0OCL_ICD_FILENAMES=b.so\0", "a.so"),
    ],
)
def test_a_list_that_the_loader_has_cut_up_is_read_whole(environment, value):
    assert processes.parse_environment(environment)["OCL_ICD_FILENAMES"] == value


@given(st.sets(st.integers(0, 39), min_size=1, max_size=3), st.integers(0, 40))
def test_only_the_variables_that_matter_are_named(needed, others):
    changes = dict.fromkeys(sorted(map(str, {*needed, *range(others)})))
    assert set(fewest_changes(changes, lambda tried: set(map(str, needed)) <= set(tried))) == set(
        map(str, needed)
    )
    assert fewest_changes(changes, lambda tried: False) == {}


@pytest.mark.parametrize(
    ("events", "seconds", "was_interrupted", "must_stop"),
    [
        ({5: "end"}, 5, False, False),
        ({5: "ctrl-c", 6: "end"}, 6, True, False),
        ({5: "ctrl-c", 50: "end"}, 50, False, False),
        ({5: "ctrl-c", 20: "ctrl-c"}, 20, True, True),
        ({5: "ctrl-c", 50: "ctrl-c", 60: "end"}, 60, False, False),
        ({5: "ctrl-c", 6: "launcher ends", 50: "end"}, 50, False, False),
        ({5: "signal"}, 7, True, True),
        ({5: "launcher ends"}, 15, False, False),
        ({5: "launcher ends", 8: "end"}, 8, False, False),
        ({5: "launcher ends", 8: "ctrl-c"}, 8, False, False),
    ],
)
def test_how_long_a_program_is_waited_for(events, seconds, was_interrupted, must_stop):
    past = []
    wait = Wait(lambda words: None, now=lambda: len(past) - 1)
    for second in range(99):
        past.append(event := events.get(second))
        if event in ("ctrl-c", "signal"):
            wait.ctrl_c(is_typed=event == "ctrl-c")
        if not wait.goes_on(not {"end", "launcher ends"} & set(past), "end" not in past):
            break
    assert (second, wait.was_interrupted, wait.must_stop) == (seconds, was_interrupted, must_stop)


@pytest.mark.parametrize(
    ("unit", "environment", "parent", "is_its_own"),
    [
        ("boinc.service", {"INVOCATION_ID": "1", "SYSTEMD_EXEC_PID": "7"}, 1, True),
        ("boinc.service", {"INVOCATION_ID": "1", "SYSTEMD_EXEC_PID": "5"}, 5, True),
        ("boinc.service", {"INVOCATION_ID": "1"}, 1, True),
        ("cron.service", {}, 5, False),
        ("gnome-terminal-server.service", {"INVOCATION_ID": "1", "SYSTEMD_EXEC_PID": "3"}, 5, False),
        ("app-org.kde.krita@0a1b.service", {"INVOCATION_ID": "1", "SYSTEMD_EXEC_PID": "7"}, 5, False),
    ],
)
def test_a_unit_is_named_only_if_it_is_the_programs(unit, environment, parent, is_its_own):
    assert units.unit_of(f"0::/a.slice/{unit}\n", environment, 7, parent) == (unit if is_its_own else "")


@pytest.mark.parametrize(
    ("settings", "is_allowed"),
    [
        ("", True),
        ("DevicePolicy=auto", True),
        ("DevicePolicy=closed", False),
        ("DevicePolicy=auto\nDeviceAllow=/dev/null rw", False),
        ("DeviceAllow=/dev/dri/renderD128 rw", True),
        ("DeviceAllow=/dev/dri/renderD128 r", False),
        ("DevicePolicy=strict\nDeviceAllow=char-drm rwm", True),
        ("DeviceAllow=char-* rw", True),
    ],
)
def test_what_a_unit_allows(settings, is_allowed):
    assert units.allows(settings, "/dev/dri/renderD128") == is_allowed
