"""The table of calls agrees with Khronos's headers, and each of its calls passes through the recorder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rig import compile_c

from clprobe.host.processes import Command
from clprobe.program.recorder import api, building, constants, generating
from clprobe.program.recorder.recording import Recording

HERE = Path(__file__).parent
HEADERS = Path("/usr/include/CL")
HANDLES = {"platform": "platform_id", "device": "device_id", "queue": "command_queue", "memory": "mem"}
HANDLES |= {name: name for name in ("context", "sampler", "program", "kernel", "event")}
TYPES = {f"cl_{name}": {kind} for kind, name in HANDLES.items()} | {"size_t": {"size"}}
PROTOTYPE = re.compile(r"CL_API_ENTRY([^;(]*)CL_API_CALL\s+(cl\w+)\s*\(([^;]*)\)\s*([^;)]*);")


@pytest.fixture(scope="module")
def prototypes(need):
    need((HEADERS / "cl.h").exists(), "OpenCL's headers")

    def of(*names):
        text = "".join((HEADERS / name).read_text() for name in names)
        return {found[1]: found for found in PROTOTYPE.findall(re.sub(r"(?s)/\*.*?\*/", "", text))}

    return of


def test_every_core_call_has_a_row(prototypes):
    assert len(core := set(prototypes("cl.h"))) > 100 and core <= set(api.BY_NAME)


def test_names_types_places_and_constants_are_those_of_khronos(prototypes, tool):
    declared = prototypes("cl.h", "cl_gl.h", "cl_egl.h")
    claims = [f"{name} == {value}" for name, value in constants.CONSTANTS.items()]
    for call in api.CALLS:
        result, _, listed, suffix = declared[call.name]
        parts = re.sub(r"\(\s*CL_CALLBACK\s*\*\s*(\w+)\s*\)\s*\([^)]*\)", r"* \1", listed).split(",")
        parameters = [
            re.fullmatch(r"(?s)\s*(.*?)\s*(\w+)(\[\])?\s*", part) for part in parts if part != "void"
        ]
        assert [found[2] for found in parameters] == [name for _, name in call.parameters], call.name
        assert (result.split()[-1] == "cl_int") == (call.returns == "status"), call.name
        if version := re.fullmatch(r"CL_API_SUFFIX__VERSION_(\d)_(\d)\s*", suffix):
            assert ".".join(version.groups()) == call.since or "KHR" in call.name, call.name
        claims.append(f"__builtin_offsetof(cl_icd_dispatch, {call.name}) == 8 * {call.slot}")
        for found, (kind, _) in zip(parameters, call.parameters, strict=True):
            assert kind in TYPES.get(found[1], {kind}) or found[3], (call.name, found[0])
            size = 4 if kind in generating.C_TYPES else 8
            claims.append(f"sizeof({found[1]}{' *' * bool(found[3])}) == {size}")
    code = "#include <CL/cl_icd.h>\n" + "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    checked = subprocess.run(
        [tool("cc"), "-fsyntax-only", "-xc", "-"], input=code, text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("status", [0, -5])
def test_each_call_arrives_unchanged_and_its_failure_is_recorded(tmp_path, status):
    stub = compile_c(tmp_path / "stub.so", "-shared", "-fPIC", HERE / "stub_driver.c")
    recording = Recording(building.library(), tmp_path)
    command = recording.start(
        Command((sys.executable, HERE / "every_call.py", stub, str(status)), "none", (), print)
    )
    subprocess.run(command.words, env={**os.environ, **command.variables}, check=True)
    calls = recording.read(0).calls
    recorded = {call.call for call in (*calls.failed, *calls.questions) if call.error}
    can_fail = [
        call for call in api.CALLS if call.returns != "nothing" and "FunctionAddress" not in call.name
    ]
    assert recorded == {call.name for call in can_fail if status and call.role != "build"}
    assert [build.error for build in calls.builds] == ["CL_OUT_OF_RESOURCES" if status else None] * 3
    assert calls.is_complete and not calls.in_progress
