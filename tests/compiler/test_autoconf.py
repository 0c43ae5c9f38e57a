import os

import pytest
from rig import PROJECT

from clprobe.common.problems import InputError
from clprobe.compiler.probes import catalogue

pytestmark = pytest.mark.usefixtures("quick_backend")

FIVE = ["OPENCL", "ATTRIBUTE_OPENCL_UNROLL_HINT", "ATTRIBUTE_UNUSED", "BUILTIN_EXPECT", "PRAGMA_UNROLL"]
FLAGS = " ".join(f"-DHAVE_{name}" for name in FIVE)
KERNEL = "kernel void probe(global const int *in, global int *out)"
LOOP = KERNEL + " {\nint sum = 0;\n%s\nfor (int i = 0; i < in[0]; i++) sum += in[i];\nout[0] = sum; }\n"

# Every answer other than a plain yes.
FOREIGN = "amd_media_ops asm_gcn float_atomics intel_subgroups opencl_c_3_1 subgroup_shuffle subgroups"
POCL_LACKS = f"{FOREIGN} asm_ptx fp16 generic_address_space opencl_c_2_0 work_group_collectives"
EXPECTED = {
    "pocl": (POCL_LACKS, {"asm_ptx": "wrong-result"}, "program_scope_globals"),
    "intel": (
        "amd_media_ops asm_gcn asm_ptx",
        {"asm_ptx": "wrong-result"},
        "c11_atomics float_atomics generic_address_space opencl_c_2_0 opencl_c_3_0 opencl_c_3_1 "
        "program_scope_globals work_group_collectives",
    ),
    "rusticl": (
        f"{POCL_LACKS} fp64 int64_base_atomics int64_extended_atomics program_scope_globals",
        {"asm_ptx": "crashed"},
        "c11_atomics opencl_c_3_0",
    ),
    "oclgrind": (
        f"{POCL_LACKS} builtin_assume builtin_overflow c11_atomics opencl_c_3_0",
        {"asm_ptx": "crashed", "fp16": "wrong-result"},
        "program_scope_globals",
    ),
    "nvidia": (FOREIGN, {"asm_ptx": "yes", "fp16": "yes"}, ""),
}


def outcomes(report):
    return {each["name"]: each["outcome"] for each in report["probes"]}


@pytest.mark.slow
def test_the_five_are_yes_even_with_warnings_off(real):
    outcome = real.run("autoconf", "--options=-w")
    assert outcome.out == FLAGS
    assert outcome.err.splitlines()[1:] == [f"Testing for HAVE_{name}... yes" for name in FIVE]


@pytest.mark.slow
def test_the_catalogue_on_each_driver(real):
    lacks, particular, needing = EXPECTED[real.driver_name]
    report = real.json("autoconf", "--all-probes", "--jobs", "2")
    probes = report["probes"]
    assert [each["name"] for each in probes] == [
        each["name"] for each in real.json("autoconf", "--list")["catalogue"]
    ]
    assert {each["name"] for each in probes if not each["supported"]} == set(lacks.split())
    assert particular.items() <= outcomes(report).items()
    assert {each["name"] for each in probes if each["needs"]} == set(needing.split())
    assert report["flags"] == " ".join(
        f"-{'D' if each['supported'] and not each['needs'] else 'U'}{each['macro']}" for each in probes
    )
    assert ("undefine-refused" in report.ids) == (real.driver_name in ("pocl", "intel"))


@pytest.mark.slow
def test_no_probe_is_lost_to_werror(with_driver):
    rig = with_driver("oclgrind")
    strict, lax = (
        rig.json("autoconf", "--all-probes", f"--options={each}")["flags"] for each in ("-Werror", "")
    )
    assert strict == lax


@pytest.mark.parametrize("options", ["", "-w"])
@pytest.mark.slow
def test_invented_pragmas_and_attributes_are_no(real, options):
    for name, real_name in (("pragma_unroll", "unroll"), ("attribute_unused", "unused")):
        source = (PROJECT / f"probes/{name}.cl").read_text()
        real.write(f"own/made_up_{real_name}.cl", source.replace(real_name, "frobnicate"))
    real.write("own/bare_pragma.cl", LOOP % "#pragma frobnicate 4")
    real.write("own/bare_attribute.cl", "__attribute__((noinline, frobnicate(1))) int f(int x) { return x; }")
    real.write("own/bare_real.cl", LOOP % "int u __attribute__((unused, aligned(4)));\n#pragma unroll 2")
    real.write("own/guarded.cl", LOOP % "#ifdef NEVER\n#pragma frobnicate\n#endif\n// #pragma frobnicate")
    picks = [f"--probe={path.stem}" for path in (real.folder / "own").iterdir()]
    report = real.json("autoconf", "--probe-dir", "own", *picks, f"--options={options}")
    assert {each["name"] for each in report["probes"] if each["supported"]} == {"bare_real", "guarded"}


def test_a_twin_that_fails_for_another_reason_proves_nothing(healthy):
    header = '/* clprobe\ntwin = { replace = "bogus(1)", with = "bogus(1;" }\n*/\n'
    healthy.write("own/sloppy.cl", header + "__attribute__((bogus(1))) int f(int x) { return x; }")
    assert outcomes(healthy.json("autoconf", "--probe-dir", "own", "--probe", "sloppy")) == {
        "sloppy": "ignored"
    }


@pytest.mark.slow
def test_answers_hold_under_the_users_options(cpu):
    def answer(name, options):
        return cpu.json("autoconf", "--probe", name, f"--options={options}")["probes"][0]

    assert answer("isnan", "")["supported"] and not answer("isnan", "-cl-fast-relaxed-math")["supported"]
    assert not answer("opencl_c_3_0", "-cl-std=CL1.2")["supported"]


@pytest.mark.slow
def test_a_macro_that_needs_an_option_is_no_and_stderr_names_the_option(with_driver):
    rig = with_driver("rusticl")
    outcome = rig.run("autoconf", "--probe", "HAVE_OPENCL_C_3_0", "--format", "header")
    assert "no (yes with -cl-std=CL3.0)" in outcome.err and "probe-needs-option" in outcome.err
    assert "/* HAVE_OPENCL_C_3_0 needs -cl-std=CL3.0 */\n#undef HAVE_OPENCL_C_3_0\n" in outcome.out
    given = rig.run("autoconf", "--probe", "opencl_c_3_0", "--options=-cl-std=CL3.0", "--options=-w")
    assert given.out == "-DHAVE_OPENCL_C_3_0"
    assert "with -cl-std=CL3.0" in rig.run("check", "--require-feature", "opencl_c_3_0").out


def test_disagreement_with_the_extensions_is_pointed_out(rig):
    rig.driver("boasts", "extensions=cl_khr_fp16")
    report = rig.json("autoconf", "--probe", "fp16", "--probe", "fp64", "--format", "defines")
    assert report.ids == ["advertised-but-fails", "works-unadvertised"]
    assert [each["advertised"] for each in report["probes"]] == [True, False]


@pytest.mark.parametrize(
    ("action", "outcome"), [("crash", "crashed"), ("exit", "crashed"), ("hang", "timed-out")]
)
@pytest.mark.slow
def test_a_probe_that_kills_the_compiler_is_no(rig, action, outcome):
    picks = "--probe=builtin_expect", "--probe=int64"
    if action == "hang":  # fills the cache, so that the others are well within the timeout
        rig.driver("bad")
        rig.run("autoconf", *picks)
    rig.driver("bad", f"build={action}", "marker=__builtin_expect")
    report = rig.json("autoconf", *picks, "--timeout", "3" if action == "hang" else "30")
    assert list(outcomes(report).values()) == [outcome, "yes"]
    assert "building probe builtin_expect" in report.problem(f"probe-{outcome}")["message"]


@pytest.mark.parametrize("setting", ["no_compiler", "lying_build", "idle_kernel", "build=crash"])
@pytest.mark.slow
def test_without_opencl_there_are_no_flags(rig, setting):
    rig.driver("bad", setting)
    old = rig.write("flags.txt", "old")
    report = rig.json("autoconf", "--probe", "fp64", "-o", old, "--jobs", "3", status=1)
    assert "opencl-failed" in report.ids and report["flags"] == "" and old.read_text() == "old"
    if setting == "no_compiler":
        assert rig.run("autoconf", status=1).out == ""


def test_bad_options_get_the_blame(real):
    outcome = real.run("autoconf", "--options=-cl-std=CL9.9", status=1)
    assert outcome.out == "" and "does not work with the options '-cl-std=CL9.9'" in outcome.err


def test_options_reach_the_driver_as_given(rig):
    rig.driver("traced")
    rig.run(
        "autoconf", "--probe", "opencl", "--options", "-D  A=1  -w", env={"PYOPENCL_BUILD_OPTIONS": "-DB"}
    )
    assert rig.trace().endswith(" options -D  A=1  -w\n")


def test_logs(healthy):
    healthy.run("autoconf", "--no-logs")
    assert not (healthy.folder / "clprobe-logs").exists()
    healthy.run("autoconf", "--options=-DMINE", "--log-dir", "deep/logs")
    assert len(list((healthy.folder / "deep/logs").iterdir())) == 5
    log = (healthy.folder / "deep/logs/test_pragma_unroll.log").read_text()
    assert all(part in log for part in ("#pragma unroll 4", "-DMINE", "must be positive"))


def test_only_a_chosen_log_folder_must_be_writable(healthy):
    healthy.write("clprobe-logs", "a file is in the way")
    outcome = healthy.run("autoconf")
    assert outcome.out == FLAGS and outcome.err.count("logs-unwritable") == 1
    assert "cannot write" in healthy.refuses("autoconf", "--log-dir", "clprobe-logs/below")


@pytest.mark.slow
def test_an_unchanged_output_keeps_its_time(healthy):
    assert "cannot write" in healthy.refuses("autoconf", "-o", "mistyped/flags.txt")
    path = healthy.folder / "flags.txt"
    assert healthy.run("autoconf", "-o", path).out == "" and path.read_text() == FLAGS
    os.utime(path, (1, 1))
    path.chmod(0o640)
    healthy.run("autoconf", "-o", path)
    assert path.stat().st_mtime == 1
    healthy.run("autoconf", "-o", path, "--probe", "opencl")
    assert path.read_text() == "-DHAVE_OPENCL" and path.stat().st_mode & 0o777 == 0o640


def test_list_touches_no_driver(rig):
    rig.driver("bad", "load=crash")
    assert "HAVE_ASM_PTX" in rig.run("autoconf", "--list").out and rig.trace() == ""
    assert "Did you mean pragma_unroll" in rig.refuses("autoconf", "--probe", "pragma_unrol")


def test_own_probes_follow_the_five(healthy):
    healthy.write("own/my_feature.cl", "typedef float4 vector;")
    healthy.write("own/Broken.CL", "this is no C")
    healthy.write("own/idle.cl", "/* clprobe\nexpect = [0]\n*/\n" + KERNEL + " {}")
    healthy.write("own/notes.txt", "not a probe")
    out = healthy.run("autoconf", "--probe-dir", "own", "--probe-dir", "./own").out
    assert out == f"{FLAGS} -UHAVE_BROKEN -UHAVE_IDLE -DHAVE_MY_FEATURE"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_probe_as_saved_elsewhere(healthy, encoding):
    source = f'\n// © Zoë\n/* CLPROBE\n\nMacro = "HAS_IT"\ninput = [2, 5]\nexpect = [7]\n*/\n{LOOP % ""}'
    healthy.write("own/déjà vu.cl", source.replace("\n", "\r\n").encode(encoding))
    assert healthy.run("autoconf", "--probe-dir", "own", "--probe", "has_it").out == "-DHAS_IT"


@pytest.mark.parametrize(
    ("name", "header", "cause"),
    [
        ("a", "expect = [1", "not valid TOML"),
        ("a", "\n\n= 1", "line 4"),
        ("a", "expekt = [1]", "Did you mean expect"),
        ("a", 'expect = "1"', "a list of numbers"),
        ("a", "expect = [4294967296]", "32 bits"),
        ("a", "expect = [1]", "no kernel called `probe`"),
        ("a", "expect = [1]\nulp = -1", "from 0 to"),
        ("a", "input = [1]", "need values in `expect`"),
        ("a", 'macro = "X; rm"', "not a valid macro name"),
        ("a", 'needs = ["-x $(y)"]', "plain compiler options"),
        ("a", "format = 2", "format 2"),
        ("a", 'twin = { replace = "b", with = "b(1)" }', "not in the code"),
        ("my-feature", "", "not a valid macro name"),
        ("fp64", "", "duplicate macro HAVE_FP64"),
    ],
)
def test_a_bad_probe_names_the_file_and_the_cause(rig, name, header, cause):
    rig.write(f"own/{name}.cl", f"/* clprobe\n{header}\n*/\nint x;")
    with pytest.raises(InputError) as refusal:
        catalogue.load([rig.folder / "own"])
    message = f"{refusal.value} {refusal.value.fix.prose}"
    assert f"own/{name}.cl" in message and cause in message


def test_too_many_probes(rig):
    for index in range(1001):
        rig.write(f"own/p{index}.cl", "int x;")
    assert "limit is 1,000" in rig.refuses("autoconf", "--probe-dir", "own")


@pytest.mark.parametrize(
    "function",
    [
        "int f(int x[4]) { return CALLED(x[0]); }",
        "int f(read_only image2d_t in, sampler_t s) { return CALLED(read_imagei(in, s, (int2)0).x); }",
        "#line 500\nint odd(event_t e) { return 1; }\nint f(int x) { return CALLED(x); }",
    ],
    ids=["array", "image", "beside one that cannot be called"],
)
def test_an_undefined_function_is_no_yes_whatever_its_caller_takes(cpu, function):
    cpu.write("own/absent.cl", f"int nosuch(int);\n{function.replace('CALLED', 'nosuch')}")
    cpu.write("own/present.cl", function.replace("CALLED", "abs"))
    report = cpu.json("autoconf", "--probe-dir", "own", "--probe", "absent,present", "--no-logs")
    assert [probe["supported"] for probe in report["probes"]] == [False, True]
