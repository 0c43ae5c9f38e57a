"""A retry never erases a fault."""

import pytest
from rig import GPU

CRASH_WITH_WORDS = ("kernel=crash", "says=Resource temporarily unavailable")
MEMORY = "--memory 128KiB"
KERNEL = "kernel void k(global int *a) { a[0] = 1; }"
SMALL_CARD = (GPU, f"max_allocation={1 << 20}")  # little for the vector add to do


def severities(report):
    return {problem["id"]: problem["severity"] for problem in report["problems"]}


@pytest.mark.parametrize(
    ("command", "settings", "words"),
    [
        ("check --strict", CRASH_WITH_WORDS, "crashed while running the vecadd kernel (SIGSEGV"),
        ("vecadd --size 99", ["kernel=kill"], "killed while running the vecadd kernel"),
        ("vecadd --size 99", ["kernel_error=-5"], "clEnqueueNDRangeKernel: CL_OUT_OF_RESOURCES"),
        ("vecadd --size 99", ["kernel_error=-6"], "CL_OUT_OF_HOST_MEMORY"),
        ("vecadd --size 99", ["read_error=-5"], "clEnqueueReadBuffer: CL_OUT_OF_RESOURCES"),
        ("bench --only launch", ["kernel_error=-4"], "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        ("bench --only to_device", ["read_error=-5"], "CL_OUT_OF_RESOURCES"),
        (f"check --strict --selftest memory {MEMORY}", ["kernel=kill", "marker=PATTERN"], "was killed"),
        ("selftest --only memory --memory 3MiB", ["kernel_error=-5", "skip=2"], "CL_OUT_OF_RESOURCES"),
        ("selftest --only abs,clz", ["kernel_error=-5"], "a second try passed"),
        ("selftest --only abs", ["kernel=crash"], "a second try passed"),
        ("selftest --only calls", ["kernel=crash"], "a second try passed"),
        ("selftest --only copies", ["read_error=-5"], "CL_OUT_OF_RESOURCES"),
        ("check --require-feature int64", ["kernel=crash", "marker=void probe"], "a second try passed"),
    ],
)
@pytest.mark.slow
def test_one_fault_while_a_kernel_runs_fails_the_command(rig, command, settings, words):
    rig.driver("card", *SMALL_CARD, "once", *settings)
    report = rig.json(*command.split(), status=1)
    verdicts = [result["ok"] for result in report.get("results") or report["checks"]]
    assert not all(verdicts) and words in str(report)


@pytest.mark.parametrize(
    ("command", "settings", "warning"),
    [
        ("vecadd --size 99", ["context_error=-33"], "device-busy"),
        ("vecadd --size 99", ["buffer_error=-4"], "host-trouble"),
        ("check", ["build=kill"], "host-trouble"),
        ("devices", ["load=kill"], "host-trouble"),
        ("devices", ["exit=kill"], "host-trouble"),
        ("doctor", CRASH_WITH_WORDS, "driver-crashed"),
        ("selftest --only abs", ["build=crash"], "driver-crashed"),
        ("autoconf --probe opencl", ["kernel=crash"], "driver-crashed"),
        ("autoconf --probe opencl", ["kernel_error=-5"], "driver-failed"),
        ("build k.cl", ["build=crash"], "driver-crashed"),
        ("build k.cl", ["build_error=-6"], "host-trouble"),
    ],
)
@pytest.mark.slow
def test_any_other_absorbed_fault_is_a_warning(rig, command, settings, warning):
    rig.write("k.cl", KERNEL)
    rig.driver("card", *SMALL_CARD, "once", *settings)
    assert severities(rig.json(*command.split())) == {warning: "warning"}


def test_an_absorbed_fault_names_its_card_and_fails_under_strict(rig):
    rig.driver("card", *SMALL_CARD, "pci_bus=3", "once", "build=kill")
    assert "0000:03:00.0" in rig.json("check", "--strict", status=1).problem("host-trouble")["message"]


@pytest.mark.slow
def test_a_fault_on_a_cached_binary_is_reported(rig):
    arguments = "build", rig.write("k.cl", KERNEL), "--cache-dir", "cache"
    rig.driver("card", "binary_error=-5")
    rig.run(*arguments)
    assert severities(rig.json(*arguments)) == {"driver-failed": "warning"}


@pytest.mark.slow
def test_our_own_children_are_no_rivals_for_an_exclusive_device(rig):
    rig.driver("card", GPU, "exclusive")
    assert rig.json("autoconf", "-j", "4").ids == []


def test_an_error_in_a_header_is_not_the_hosts_trouble(real):
    real.write("tile.h", '#error "File too large for this tile"\n#error Cannot allocate memory\n')
    report = real.json("build", real.write("k.cl", f'#include "tile.h"\n{KERNEL}'), status=1)
    assert report.ids == ["build-failed"]
