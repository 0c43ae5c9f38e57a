"""Sources as projects keep them, probes as people first write them, and every device at once."""

import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.compiler import buildlog, ctext

pytestmark = pytest.mark.usefixtures("quick_backend")

SIMPLE = "kernel void k(global int *a) { a[0] = 1; }\n"


def places(built):
    return [(each["file"], each["line"]) for each in built["diagnostics"] if each["severity"] == "error"]


def test_joined_files_keep_their_names_and_lines(real):
    real.write("common.h", "#define BAD(x) (x + missing)\nint f(void) { return in_common; }")
    real.write(
        "lib/a.opencl",
        '// (c)\nR"cl(\nint g(void) { return in_a; }\n)cl"\n// cut\nR"(\nint h(void) { return BAD(1); })"\n',
    )
    stdin = b"\nkernel void k(global int *a) { *a = in_stdin; }"
    (built,) = real.json(
        "build", "--join", "--include", "common.h", "lib/a.opencl", "-", "-DT=a b", stdin=stdin, status=1
    )["files"]
    assert places(built) == [("common.h", 2), ("lib/a.opencl", 3), ("lib/a.opencl", 7), ("<input>", 2)]
    assert "Spelling" not in built["log"] and "/tmp" not in built["log"].replace(sys.prefix, "")


def test_an_include_goes_before_each_file(healthy):
    healthy.write("n.h", "#define N 1")
    healthy.write("a.cl", "#if __LINE__ != N\n#error\n#endif\n" + SIMPLE)
    healthy.write("b.cl", "\nint x = N + nope;")
    files = healthy.json("build", "--include", "n.h", "a.cl", "b.cl", status=1)["files"]
    assert files[0]["ok"] and ("b.cl", 2) in places(files[1])


@given(
    st.lists(st.text('ab()"\n/*', max_size=8), min_size=1, max_size=3),
    st.sampled_from(["", '// )"\n', '/* R"( */ ']),
)
def test_raw_strings_leave_each_piece_in_its_place(pieces, between):
    source = "".join(f'{between}R"x({piece})x"\n' for piece in pieces)
    blank = "".join(c if c == "\n" else " " for c in between)
    assert ctext.unwrap(source) == "".join(f"{blank}    {piece}   \n" for piece in pieces)


def test_a_saved_binary_loads_again(real):
    real.write("k.cl", "__attribute__((reqd_work_group_size(2, 1, 1))) " + SIMPLE)
    real.run("build", "k.cl", "-o", "k.bin")
    (kernel,) = real.json("build", "k.bin")["files"][0]["kernels"]
    assert (kernel["name"], kernel["required_work_group_size"]) == ("k", [2, 1, 1])


@pytest.mark.slow
def test_spirv_and_a_foreign_binary(with_driver, tool):
    with_driver("oclgrind")
    rig = with_driver("rusticl")
    rig.write("k.cl", SIMPLE)
    script = f"{tool('clang')} -c -target spir64 -emit-llvm k.cl && {tool('llvm-spirv-14')} k.bc -o k.spv"
    assert rig.shell(script).status == 0
    assert "does not accept SPIR-V" in rig.run("build", "k.spv", "-p", "oclgrind", status=1).err
    rig.run("build", "k.cl", "-p", "rusticl", "-o", "k.bin")
    assert "cannot load this binary" in rig.run("build", "k.bin", "-p", "oclgrind", status=1).err
    assert "compiled already" in rig.refuses("build", "--join", "k.spv", "k.cl")
    for version in ("3.0", "1.2"):
        rig.driver("takes_spirv", "spirv", f"version=OpenCL {version}", "extensions=cl_khr_il_program")
        assert rig.json("build", "k.spv", "-p", "takes")["files"][0]["kernels"][0]["name"] == "from_spirv"


@pytest.mark.parametrize(
    "source",
    [
        "kernel void k(global int *a) { local int t[12288]; t[a[1]] = 1;"
        " barrier(CLK_LOCAL_MEM_FENCE); *a = t[a[2]]; }",
        "__attribute__((reqd_work_group_size(128, 128, 1))) " + SIMPLE,
    ],
)
def test_a_kernel_that_cannot_launch(healthy, source):
    healthy.write("k.cl", source)
    assert healthy.json("build", "k.cl").ids == ["kernel-cannot-launch"]
    healthy.run("build", "k.cl", "--strict", "--junit", "r.xml", status=1)
    assert "cannot be launched" in ElementTree.parse(healthy.folder / "r.xml").find(".//failure").text


def test_an_error_in_the_log_of_a_good_build(rig):
    rig.driver("lax", "log=<inline asm>:1:2: error: invalid instruction mnemonic")
    assert rig.json("build", rig.write("k.cl", SIMPLE)).ids == ["error-in-log"]


def test_nvidias_log():
    log = """(): Warning: Function k is a kernel, so overriding noinline attribute.
ptxas warning : Value of threads per SM for entry k is out of range
ptxas info    : Function properties for k
ptxas         .     8 bytes stack frame, 24 bytes spill stores, 16 bytes spill loads
ptxas info    : Used 34 registers, used 0 barriers"""
    assert buildlog.register_use(log) == {"k": {"registers": 34, "spilled": 24}}
    assert buildlog.without_chatter(log) == log.split("\n")[1]
    assert [each.severity for each in buildlog.diagnostics(log)] == ["warning"]


@pytest.mark.slow
def test_build_on_every_device(with_driver):
    with_driver("oclgrind")
    rig = with_driver("rusticl")
    rig.driver("twins", "devices=2")
    rig.driver("zbroken", "load=crash")
    rig.write("good.cl", SIMPLE)
    rig.write("bad.cl", "int f(void) { return nope; }")
    rig.write("doubles.cl", SIMPLE.replace("int", "double"))
    arguments = "build", "good.cl", "bad.cl", "doubles.cl", "--all-devices"
    outcome = rig.run(*arguments, "--quiet", status=1)
    assert "doubles.cl  PASSED  FAILED  PASSED  PASSED" in outcome.out and "good.cl" not in outcome.out
    assert outcome.out.count("undeclared identifier") == 1 and rig.trace().count(" options ") == 5
    assert outcome.out.endswith("1 of 3 files built on each of 4 devices, 2 failed, 0 warnings\n")
    report = rig.json(*arguments, status=1)
    assert [each["ok"] for each in report["files"]] == [True, False, False] and len(report["results"]) == 4
    assert "zbroken.icd" in report.problem("driver-left-out")["message"]


@pytest.mark.slow
def test_autoconf_on_every_device(with_driver):
    with_driver("oclgrind")
    rig = with_driver("rusticl")
    outcome = rig.run("autoconf", "--all-devices", "--probe", "fp64", "--probe", "int64")
    assert outcome.out == "-UHAVE_FP64 -DHAVE_INT64" and "HAVE_FP64... no on 1:0 llvmpipe" in outcome.err
    assert sorted(path.name for path in (rig.folder / "clprobe-logs").iterdir()) == ["0-0", "1-0"]
    rig.driver("idle", "idle_kernel")
    assert rig.json("autoconf", "--all-devices", status=1)["flags"] == ""


def running(header, types, statement):
    kernel = f"kernel void probe(global {types[0]} *in, global {types[1]} *out)"
    return f"/* clprobe\n{header}\n*/\n{kernel} {{ {statement}; }}"


FIRST_PROBES = {
    "lacking": (False, "#pragma OPENCL EXTENSION cl_intel_planar_yuv : enable"),
    "offered": (True, "#pragma OPENCL EXTENSION cl_khr_byte_addressable_store : enable"),
    "uncalled": (False, "uint f(uint a, uint b) { return amd_bitalign(a, b, 8u); }"),
    "helpers": (True, "static float4 f(const float4 a, global int *p) { return a * p[0]; }\nvoid g(void) {}"),
    "odd_helper": (True, "float4 f(read_only image2d_t image) { return get_image_width(image); }"),
    "exact": (False, running("input = [1.0]\nexpect = [1.0000001]", ("float", "float"), "*out = *in")),
    "near": (True, running("input = [1.0]\nexpect = [1.0000001]\nulp = 1", ("float", "float"), "*out = *in")),
    "far": (False, running("input = [1.0]\nexpect = [1.0000003]\nulp = 2", ("float", "float"), "*out = *in")),
    "any_nan": (True, running("input = [0xFFC00123]\nexpect = [nan]", ("int", "int"), "*out = *in")),
    "wide": (
        True,
        running("input = [0x100000000]\nexpect = [0x200000000]", ("long", "ulong"), "*out = *in * 2"),
    ),
    "small": (
        True,
        running("input = [1, 2]\nexpect = [2, 1]", ("long", "long"), "out[0] = in[1], out[1] = in[0]"),
    ),
    "in_words": (True, running("input = [5]\nexpect = [0, 5]", ("int", "long"), "*out = (long)*in << 32")),
    "including": (True, '#include "beside.h"\nconstant int x = BESIDE;'),
}


@pytest.mark.slow
def test_the_first_probes_that_people_write(real):
    real.write("my probes/beside.h", "#define BESIDE 1")
    for name, (_, source) in FIRST_PROBES.items():
        real.write(f"my probes/{name}.cl", source)
    report = real.json(
        "autoconf", "--probe-dir", "my probes", *(f"--probe={name}" for name in FIRST_PROBES), "--options=-w"
    )
    assert {each["name"]: each["supported"] for each in report["probes"]} == {
        name: answer for name, (answer, _) in FIRST_PROBES.items()
    }


def test_doubles_in_a_probe(healthy):
    healthy.write(
        "own/d.cl",
        running(
            "input = [0.1, 3]\nexpect = [0.30000000000000004]", ("double", "double"), "*out = in[0] * in[1]"
        ),
    )
    assert healthy.run("autoconf", "--probe-dir", "own", "--probe", "d").out == "-DHAVE_D"


def test_what_is_core_in_2_0_counts_as_advertised(rig):
    rig.driver("rocm", "version=OpenCL 2.0")
    assert rig.json("autoconf", "--probe", "work_group_collectives")["probes"][0]["advertised"]


@pytest.mark.parametrize("command", ["build k.cl", "autoconf --probe int64"])
@pytest.mark.parametrize(("dead", "origins"), [(0, [None, None, "0:1"]), (2, [None, "0:0", None])])
@pytest.mark.slow
def test_each_of_equal_cards_proves_that_it_works(rig, command, dead, origins):
    rig.write("k.cl", SIMPLE)
    rig.driver("three", "devices=3", "uuid=1", "context_error=-9999", f"bad_device={dead}")
    results = rig.json(*command.split(), "--all-devices", status=1)["results"]
    passed = [result.get("ok", result.get("probes", [{}])[0].get("supported")) for result in results]
    assert passed == [place != dead for place in range(3)]
    assert [result["copied_from"] for result in results] == origins


def test_a_copied_build_says_whose_it_is(rig):
    rig.driver("pair", "devices=2")
    out = rig.run("build", rig.write("k.cl", SIMPLE), "--all-devices").out
    assert "0:1: ran a trivial kernel; the other results are copied from the equal 0:0" in out


def test_a_large_join_has_a_short_title_and_its_whole_name_in_the_json(healthy):
    names = [healthy.write(f"part{place}.cl", f"kernel void k{place}(void) {{}}").name for place in range(13)]
    outcome = healthy.run("build", "--join", *names)
    assert "part0.cl + 12 more" in outcome.out and "part5" not in outcome.out + outcome.err
    assert healthy.json("build", "--join", *names)["files"][0]["path"] == " + ".join(names)


def test_two_versions_of_one_driver_have_different_headings(rig, quick_backend):
    for version in (1, 2):
        rig.driver(f"v{version}", "platform=One driver", f"driver_version={version}")
    out = rig.run("build", rig.write("k.cl", "kernel void k(void) {}"), "--all-devices").out
    assert "on One driver, driver 1" in out and "on One driver, driver 2" in out


def test_rusticl_launches_a_required_size_above_the_limit_that_it_reports(with_driver):
    rig = with_driver("rusticl")
    kernel = "kernel __attribute__((reqd_work_group_size(8, 8, 1))) void k(global int *a) { *a = 1; }"
    assert rig.json("build", "--strict", rig.write("k.cl", kernel)).ids == []
