"""The four main commands on Debian's arm64 Python and PoCL, under qemu-user."""

import pytest
from rig import PROJECT, copy_package

ROOT = PROJECT / ".drivers/arm64"


@pytest.mark.slow
def test_the_main_commands(rig, need, tool):
    need((ROOT / "ready").exists(), "`make drivers`")
    tool("qemu-aarch64")
    copy_package(rig.folder / "installed")
    rig.command = ROOT / "scripts/python3", "-m", "clprobe"
    rig.register("pocl", ROOT / "usr/lib/aarch64-linux-gnu/libpocl.so.2")
    rig.env |= {
        "PYTHONHOME": ROOT / "usr",
        "PYTHONPATH": f"{rig.folder / 'installed'}:{ROOT / 'packages'}",
        "COMPILER_PATH": ROOT / "scripts",  # where PoCL's clang looks for ld
        "QEMU_CPU": "cortex-a72",  # qemu's own is unknown to LLVM
        "POCL_CACHE_DIR": rig.folder / "cache",
        "CLPROBE_TIMEOUT": 600,
    }
    assert [device["type"] for device in rig.json("devices").devices] == ["cpu"]
    assert rig.json("vecadd", "--size", 10_000)["results"][0]["mismatches"] == 0
    assert rig.run("autoconf", "--probe", "builtin_expect").out == "-DHAVE_BUILTIN_EXPECT"
    report = rig.json("doctor")
    assert report["system"]["architecture"] == "aarch64" and report["results"][0]["ok"]
