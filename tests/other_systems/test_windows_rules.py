"""What Wine cannot show of Windows, and the writing of fixes for PowerShell, directly."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from program import programs
from records import device
from wine_rig import POWERSHELL

from clprobe.common.fixes import SetRegistryValue, SetVariable, do
from clprobe.compiler import buildlog
from clprobe.devices.inventory import Driver, Inventory
from clprobe.doctor.facts import DriverExperiments, Facts
from clprobe.doctor.rules import diagnosis
from clprobe.host import records
from clprobe.host.caches import Caches
from clprobe.host.records import Gpu, Host, Registration
from clprobe.host.windows import registry_values
from clprobe.host.windows.registry_values import REG_BINARY, REG_DWORD, REG_QWORD, REG_SZ
from clprobe.program.reach.records import ProgramDriver
from clprobe.program.rules import diagnosis as program_rules
from clprobe.render import shells
from clprobe.worker.faults import describe_end

CARD = Gpu("0000:01:00.0", "amd", "1002:73df", "amdwddmg", "Radeon", "31.0", has_opencl_driver=True)
LIBRARY = r"C:\Windows\System32\DriverStore\u1\amdocl64.dll"
SILENT = Driver(Registration("Radeon", LIBRARY, kind="adapter"), LIBRARY)
WINDOWS = Host(os_name="windows", system=replace(records.describe_system("Windows"), variables={}))


def findings(card, drivers, **host):
    facts = Facts(
        replace(WINDOWS, gpus=(card,), **host),
        Inventory(drivers, Caches({}, Path(), None)),
        experiments=(DriverExperiments(LIBRARY),),
    )
    return {problem.id: problem for problem in diagnosis.diagnose(facts)}


@pytest.mark.parametrize(
    ("code", "is_service", "severity", "words"),
    [
        (0, True, "error", "not as a service"),
        (0, False, "error", "graphics driver again"),
        (43, True, "error", "problem code 43"),
        (14, False, "error", "Restart Windows"),
        (22, False, "warning", "enable it in Device Manager"),
    ],
)
def test_why_a_card_has_no_device(code, is_service, severity, words):
    found = findings(replace(CARD, problem_code=code), (SILENT,), is_service=is_service)
    assert ("in-service" in found) == (is_service and not code)
    assert found["gpu-unserved"].severity == severity and words in found["gpu-unserved"].fix.prose


def test_a_stale_value_beside_a_driver_without_opencl_needs_more_than_its_removal():
    stale = Driver(Registration("HKLM", LIBRARY, kind="value"), defect="unloadable")
    found = findings(replace(CARD, has_opencl_driver=False), (stale,), lacking={LIBRARY: LIBRARY})
    assert "gpu-driver-lacks-opencl" in found and "graphics driver" in found["gpu-unserved"].fix.prose


def test_a_cards_own_key_is_never_edited():
    gone = replace(SILENT, path="", defect="unloadable")
    fix = findings(CARD, (gone,), lacking={LIBRARY: LIBRARY})["library-missing"].fix
    assert not fix.steps and "graphics driver again" in fix.prose


@pytest.mark.parametrize(
    ("state", "is_service", "is_told"),
    [("not-loaded", True, True), ("loaded", True, False), ("not-loaded", False, False)],
)
def test_a_program_that_runs_as_a_service(state, is_service, is_told):
    drivers = (ProgramDriver("Radeon", LIBRARY, state),)
    reach = {"loader": "OpenCL.dll", "drivers": drivers, "is_windows_service": is_service}
    problems = program_rules.diagnose(programs.program(reach=reach, tested={"host": WINDOWS}))
    assert ("in-service" in [problem.id for problem in problems]) == is_told


@pytest.mark.parametrize(
    ("value", "defect", "is_disabled", "hides_later"),
    [
        ((0, REG_DWORD), "", False, False),
        ((1, REG_DWORD), None, True, False),
        ((0xFFFFFFFF, REG_DWORD), None, True, False),
        (("0", REG_SZ), "wrong-type", False, False),
        (("zero", REG_SZ), "wrong-type", False, True),
        ((bytes(4), REG_BINARY), "wrong-type", False, False),
        ((0, REG_QWORD), "wrong-type", False, True),
    ],
)
def test_only_a_dword_of_0_registers_a_driver(value, defect, is_disabled, hides_later):
    vendors = {"a.dll": value, "b.dll": (0, REG_DWORD)}
    registered = {icd.library: icd for icd in registry_values.registered(vendors)}
    assert (registered["a.dll"].defect if "a.dll" in registered else None) == defect
    assert [icd.library for icd in registry_values.disabled(vendors)] == ["a.dll"] * is_disabled
    assert any("also miss b.dll" in icd.detail for icd in registered.values()) == hides_later


def test_microsofts_software_adapter_is_no_gpu():
    assert device(name="Microsoft Basic Render Driver").types == ("cpu",)


@pytest.mark.parametrize(
    ("status", "end"), [(0xC0000005, "access violation"), (0x80000003, "exception 0x80000003")]
)
def test_an_exception_is_a_crash(status, end):
    assert describe_end(status) == ("crashed", end)


@pytest.mark.parametrize(
    ("seen", "shown"),
    [
        (r"C:\Users\A B\AppData\Local\Temp\OCL7708T1.cl", "k.cl"),
        (r"C:\Users\a\AppData\Local\Temp\comgr-1a2b3c\input\CompileSource", "k.cl"),
        (r"C:\Users\a\AppData\Local/pocl/kcache\tempfile_a1b2c3.cl", "k.cl"),
        (r"C:/src/my dir\part.h", "inc/part.h"),
        (r"C:\src\my dir\part.h", "inc/part.h"),
    ],
)
def test_windows_paths_in_a_build_log(seen, shown):
    log = buildlog.rename(f"{seen}:3:1: error: no", [buildlog.Part("k.cl")], {"C:/src/my dir": "inc/"})
    assert log == f"{shown}:3:1: error: no"


@pytest.mark.slow
@settings(max_examples=3)
@given(
    st.lists(
        st.text("ab /-\\'\"`$@;#&|(){}[]*%é\u2018\u2019\u201c", min_size=1, max_size=8),
        min_size=40,
        max_size=40,
    )
)
def test_any_text_stays_text_in_powershell(need, texts):
    need(POWERSHELL.exists(), "`make drivers`")
    fixes = (
        do(SetVariable("X", text), SetRegistryValue("K", text, None), remark="it's $(throw)")
        for text in texts
    )
    lines = [shells.one_line(fix, shells.powershell) for fix in fixes]
    script = "\n".join(["function reg { $env:X, $args[3] | ConvertTo-Json -Compress }", *lines])
    out = subprocess.run(
        [POWERSHELL, "-NoProfile", "-Command", script], capture_output=True, check=True
    ).stdout
    assert list(map(json.loads, out.splitlines())) == [[text, text] for text in texts]
