"""What --save-probes writes: it must show the fault, and nothing on a sound driver."""

import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from records import device
from rig import GPU, cpu_driver, real_library

from clprobe.compiler.probes import probe
from clprobe.render import reproducer
from clprobe.selftest.images import access, pixels
from clprobe.selftest.images import reproducers as of_images
from clprobe.selftest.math import accuracy, integers
from clprobe.selftest.math import reproducers as of_calls
from clprobe.selftest.math.calls import Traits

pytestmark = pytest.mark.usefixtures("quick_backend", "opencl_headers")
CALLS = {call.name: call for call in (*accuracy.calls(), *integers.calls())}
IMAGES = {test.name: test for test in (*pixels.tests(), *access.tests())}
IDLE = "idle_kernel=0", "spare=control_"


@pytest.fixture
def opencl_headers(need):
    source = b"#include <CL/cl.h>\nint main(void) { return 0; }"
    built = subprocess.run(
        ["cc", "-xc", "-", "-lOpenCL", "-o", "/dev/null"], input=source, capture_output=True
    )
    need(built.returncode == 0, "OpenCL's headers and libOpenCL.so")


def save(rig, *names):
    return rig.json("selftest", "--only", ",".join(names), "--save-probes", "saved", status=1)


def test_both_files_are_reports_whose_commands_fail_on_the_fault(rig):
    name = 'name=odd */ "name" ??/ %s \x1b[31m\\'
    rig.driver("Vendor", name, "driver_version=9.9", "miscompile=-Dsin=cos")
    report = save(rig, "sin float4")
    commands = []
    for ending in ("cl", "c"):
        text = rig.read(f"saved/correct_sin_float4.{ending}")
        facts = (
            "Device: odd",
            "Driver: Vendor 9.9",
            f"clprobe {report['clprobe']}",
            "Relative Error",
            " gave ",
        )
        assert all(fact in text for fact in facts) and "\x1b" not in text
        commands.append("cd saved; " + re.search("To run it, in this folder: (.*)", text)[1])
    for outcome in map(rig.shell, commands):
        assert outcome.status == 1 and re.search(r"\[0\] is -?0\.\d+, expected -?0\.\d+", outcome.out), (
            outcome
        )
    assert re.search(r"^x: \S+, \S+, \S+, \S+$", outcome.out, re.M) and "not the platform" not in outcome.out
    rig.driver("Vendor")
    assert [rig.shell(command).status for command in commands] == [0, 0]


def test_the_program_picks_the_device_of_the_report_or_the_one_that_is_named(rig):
    rig.driver("a_first", "name=Sound")
    rig.driver("second", GPU, "name=Faulty", "miscompile=-Dclz=popcount")
    save(rig, "clz int")
    (rig.vendors / "a_first.icd").unlink()
    rig.register("a_first", real_library(cpu_driver()))  # two stand-ins cannot share Oclgrind in one process
    assert rig.reproduce("clz int").status == 1
    other = rig.reproduce("clz int", {"intel": "Intel", "pocl": "Portable"}[cpu_driver()])
    assert other.status == 0 and "not the platform of the report" in other.out
    assert rig.reproduce("clz int", "no such name").status == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("write_image rgba unorm_int8", ["flip_pixel"], "found[0] is"),
        ("sampler repeat linear 3d normalized", IDLE, "found[0] is"),
        ("loops", ["flip_bit", "spare=control_"], "found[2] is 88, expected 89"),
        ("barrier_exchange", IDLE, "found[0] is"),
        (
            "printf_vectors",
            ["miscompile=-Dconvert_ushort3(v)=(ushort3)0"],
            "found text: <3,7,-2,11|3,-2|0,0,0",
        ),
        ("printf_vectors", ["kernel=crash", "marker=printf("], "the driver crashed"),
        ("clz int", ["kernel=crash", "marker=clz("], "the driver crashed"),
        ("clz int", ["build=exit", "marker=clz("], "the driver ended the program"),
        ("clz int", ["build_error=-11", "marker=clz("], "clBuildProgram gave the error -11"),
        ("image 1d write", ["kernel_error=-9999", "marker=write_image"], "gave the error -9999"),
    ],
)
def test_every_kind_of_failure_has_a_program(rig, name, fault, words):
    rig.driver("card", *fault)
    save(rig, name)
    outcome = rig.reproduce(name)
    assert outcome.status == 1 and words in outcome.out, outcome
    rig.driver("card")
    assert rig.reproduce(name).status == 0
    rig.driver("card", "context_error=-2")
    assert rig.reproduce(name).status == 2


@pytest.mark.slow
def test_a_hang_ends_the_program(rig):
    rig.driver("card", "kernel=spin", "marker=clz(")
    rig.json("selftest", "--only", "clz int", "--timeout", 3, "--save-probes", "saved", status=1)
    rig.write("saved/correct_clz_int.c", rig.read("saved/correct_clz_int.c").replace("alarm(30)", "alarm(1)"))
    outcome = rig.reproduce("clz int")
    assert outcome.status == 1 and "no answer" in outcome.out


def write_program(rig, name, case):
    text = reproducer.program(case, device(), "wrong-result", [])
    rig.write(f"saved/correct_{name.replace(' ', '_')}.c", text)


@pytest.mark.slow
@pytest.mark.parametrize("real", ["intel"], indirect=True)
@pytest.mark.parametrize(
    "name",
    [
        *(name for name in IMAGES if name.startswith("image ")),
        *(f"sampler {mode} 2d normalized" for mode in ("clamp linear", "mirrored_repeat nearest")),
        *(
            f"{access}_image {format}"
            for access in ("read", "write")
            for format in (
                "rgba snorm_int8",
                "bgra unorm_int8",
                "r half_float",
                "rg signed_int32",
                "depth float",
            )
        ),
        "read_image srgba unorm_int8",
    ],
)
def test_an_image_program_passes_on_a_sound_driver(real, name):
    write_program(real, name, of_images.of(IMAGES[name]))
    outcome = real.reproduce(name)
    assert outcome.status == 0, outcome


def test_a_packed_pixel_is_compared_by_channel(rig, tool):
    """No driver here writes such images, so the result is put in the place of the call that reads it."""
    name, test = "write_image rgb unorm_short_565", IMAGES["write_image rgb unorm_short_565"]
    rig.driver("card")
    right = [test.format.pack(pixel.expected) for pixel in test.pixels()]
    words = [int.from_bytes(pixel, "little") for pixel in right]
    for change, status in ((0, 0), (1 << 5, 0), (1 << 8, 1)):
        write_program(rig, name, of_images.of(test))
        path = next(rig.folder.glob("saved/*.c"))
        stored = ", ".join(map(str, [words[0] ^ change, *words[1:]]))
        text = path.read_text().replace("{0x10B4, 0x10D4}", "{0x10B5, 0x10D2}")
        text = re.sub(
            r"error = clEnqueueReadImage.*",
            f"(void)origin, (void)region, memcpy(packed, (cl_ushort[]){{{stored}}}, 32);",
            text,
        )
        path.write_text(text.replace("8, 2, 0, packed", "8, 2, 0, text"))
        assert rig.reproduce(name).status == status


def wrongly_answered(call):
    """As if the device had given 7 for everything."""
    cases = call.cases(Traits(is_simulator=True), 0)
    cases = cases[: len(cases) - len(cases) % call.width]
    return of_calls.of_miss(
        call, cases, call.judge(cases, [7] * len(cases), Traits()), call.options(Traits())
    )


@settings(max_examples=40)
@given(st.sampled_from(sorted(CALLS)))
def test_the_probe_of_any_call_can_be_read(name):
    assert len(probe.parse(Path("p.cl"), wrongly_answered(CALLS[name]).probe).layouts) == 1


@pytest.mark.slow
@pytest.mark.parametrize("real", ["intel"], indirect=True)
def test_the_files_of_a_call_pass_on_a_sound_driver(real):
    names = "pown half3,lgamma sign double4,fma double,isnan half8,ctz uchar4,upsample uint,abs_diff long4"
    names = [*names.split(","), "convert_double_rtp ulong", "subtract char"]
    for name in names:
        saved = wrongly_answered(CALLS[name])
        real.write(f"saved/correct_{name.replace(' ', '_')}.cl", saved.probe)
        write_program(real, name, saved.reproducer)
        outcome = real.reproduce(name)
        assert outcome.status == 0, (name, outcome)
    real.run("selftest", "--probe-dir", "saved", "--only", "probes")


@pytest.mark.parametrize(("case", "result"), [((-1.0,), 7.0), ((float("inf"),), 7.0), ((-0.0,), 0.0)])
def test_nan_infinity_and_the_sign_of_zero_can_be_expected(healthy, case, result):
    call = CALLS["sqrt float"]
    saved = of_calls.of_miss(call, [case], call.judge([case], [result], Traits()), "")
    healthy.write("saved/p.cl", saved.probe)
    write_program(healthy, "p", saved.reproducer)
    assert healthy.reproduce("p").status == 0
    healthy.run("selftest", "--probe-dir", "saved", "--only", "probes")


@pytest.mark.slow
def test_the_program_takes_the_one_of_two_equal_cards_that_failed(rig):
    rig.driver("card", GPU, "devices=2", "pci_bus=1", "flip_bit", "bad_device=1")
    outcome = rig.run("selftest", "--only", "clz int", "--all-devices", "--save-probes", "saved", status=1)
    assert "Wrote 2 files to saved" in outcome.out
    same = rig.reproduce("clz int", folder="saved/0-1")
    assert same.status == 1 and "of the report" not in same.out and same.out.endswith("a value is wrong\n")
    assert rig.reproduce("clz int", "card", "0", folder="saved/0-1").status == 0
    assert rig.reproduce("clz int", "card", "7", folder="saved/0-1").status == 2
    for others in (["devices=1"], ["devices=2", "name=Another"]):
        rig.driver("card", GPU, *others)
        other = rig.reproduce("clz int", folder="saved/0-1")
        assert other.status == 0 and "not the device of the report" in other.out


@pytest.mark.slow
def test_a_saved_probe_does_not_make_a_corner_case_ordinary(healthy):
    save(healthy, "sign float")
    out = healthy.run("selftest", "--probe-dir", "saved", "--only", "probes", status=1).out
    assert "Your probes" in out and "ordinary" not in out.lower()
