import re
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.usefixtures("quick_backend")

SIMPLE = "kernel void k(global int *a) { a[0] = 1; }\n"
USES_N = "kernel void k(global int *a) { a[0] = N; }\n"


def test_kernels_are_described(real):
    scratch = "local int t[64]; t[a[1]] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[0] = t[a[2]];"
    real.write("k.cl", f"{SIMPLE}kernel void tiled(global int *a) {{ {scratch} }}")
    kernels = {
        each["name"]: each for each in real.json("build", "k.cl", "--kernel", "tiled")["files"][0]["kernels"]
    }
    assert kernels.keys() == {"k", "tiled"}
    assert kernels["tiled"]["local_memory"] >= 256 and kernels["k"]["work_group_size"] >= 1


@pytest.mark.parametrize("defines", [[], ["-D", 'TEXT="a b"']])
def test_the_log_has_the_users_names_and_lines(real, defines):
    real.write("my dir/h.h", "\nint f(void) { return missing_in_header; }\n")
    real.write("my dir/bad.cl", '#include "h.h"\n\nkernel void k(global int *a) { a[0] = missing_here; }')
    (result,) = real.json("build", "my dir/bad.cl", *defines, status=1)["files"]
    assert re.search(r"^my dir/bad.cl:3:\d+: error: .*missing_here", result["log"], re.M)
    assert re.search(r"^my dir/h.h:2:\d+: error: .*missing_in_header", result["log"], re.M)


def test_includes_and_definitions(real):
    real.write("h.h", "#error the working folder's header was taken")
    real.write("é dir/h.h", '#include "../up.h"\n#include <lib.h>')
    real.write("up.h", "#define UP 1")
    real.write("lib 'x'/lib.h", "#define LIB 1")
    check = "#if UP + LIB + ONE + SUM + OPTION != 7\n#error wrong\n#endif\nconstant char text[] = TEXT;\n"
    real.write(
        "é dir/k.cl",
        f'\ufeff#include "h.h"\n{check}'.replace("\n", "\r\n").encode() + b"// caf\xe9\r\n" + SIMPLE.encode(),
    )
    options = ["-I", "lib 'x'", "-DONE", "-D", "SUM=(1 + 2)", "-D", 'TEXT="a -b"', "--options=-DOPTION=1"]
    assert real.json("build", "é dir/k.cl", *options)["files"][0]["ok"]


def test_mstringify(real):
    real.write("wrapped.cl", f"/* (licence) */\nMSTRINGIFY(\n\\n#define N 3 \\n\n{USES_N});\n// end\n")
    real.write("mention.cl", f"// once MSTRINGIFY( wrapped );\n{SIMPLE}")
    assert [len(each["kernels"]) for each in real.json("build", "wrapped.cl", "mention.cl")["files"]] == [
        1,
        1,
    ]


def test_a_kernel_that_fails_only_when_created(healthy):
    healthy.write("k.cl", "int nowhere(int);\nkernel void k(global int *a) { a[0] = nowhere(a[1]); }")
    report = healthy.json("build", "k.cl", status=1)
    assert (
        "clCreateKernel" in report.problem("build-failed")["message"]
        and "nowhere" in report["files"][0]["log"]
    )


@pytest.mark.slow
def test_one_bad_file_does_not_stop_the_others(rig):
    rig.driver("bad", "build=crash", "marker=FATAL", "bad_log")
    files = [
        rig.write(name, text) for name, text in (("a.cl", "// FATAL"), ("b.cl", "no C"), ("c.cl", SIMPLE))
    ]
    report = rig.json("build", *files, status=1)
    assert [each["ok"] for each in report["files"]] == [False, False, True]
    assert report.ids == ["driver-crashed", "build-failed"]
    assert r"caf\xe9 \x1b]0;title\x07 [/bold] log" in rig.run("build", "c.cl").out


@pytest.mark.slow
def test_a_file_without_kernels_warns(real):
    assert real.json("build", real.write("empty.cl", "int f(int x) { return x; }")).ids == ["no-kernels"]


def test_a_required_kernel(healthy):
    healthy.write("k.cl", SIMPLE.replace(" k(", " saxpy("))
    report = healthy.json("build", "k.cl", "--kernel", "saxpi", "-o", "k.bin", status=1)
    assert (
        "Did you mean saxpy" in report.problem("kernel-missing")["fix"]
        and not (healthy.folder / "k.bin").exists()
    )


@pytest.mark.slow
def test_bad_input_is_refused_before_any_driver(rig):
    rig.driver("traced")
    rig.write("k.cl", SIMPLE)
    for arguments, cause in (
        (["gone.cl"], "No such file"),
        (["k.cl", "."], "Is a directory"),
        ([rig.write("big.cl", b" " * ((16 << 20) + 1))], "16 MiB"),
        ([rig.write("binary.cl", b"\x7fELF\2\1\1\0")], "not text"),
        (["k.cl", "-o", "k.cl"], "overwrite"),
        (["k.cl", "k.cl", "-o", "k.bin"], "several files"),
        (["k.cl", "-D", "1X"], "NAME=VALUE"),
        (["k.cl", "--flags-file", rig.write("f", "HAVE_X := 1")], "--format flags"),
    ):
        assert cause in rig.refuses("build", *arguments)
    assert rig.trace() == ""


@pytest.mark.slow
def test_a_hit_gives_the_same_log_kernels_and_binary(real):
    real.write("k.cl", "#warning careful\n" + SIMPLE)
    first, second = (real.json("build", "k.cl", "--cache-dir", "c", "-o", name)["files"][0] for name in "ab")
    assert not first["cached"] and second["cached"] and first["log"] == second["log"]
    assert [each["name"] for each in second["kernels"]] == ["k"]
    assert (real.folder / "a").read_bytes() == (real.folder / "b").read_bytes() != b""


@pytest.mark.slow
def test_a_drivers_own_cache_cannot_hide_a_changed_include(real):
    real.write("k.cl", '#include "n.h"\n' + USES_N)
    real.write("n.h", "#define N 1")
    real.run("build", "k.cl")
    real.write("n.h", "#error changed")
    assert "changed" in real.run("build", "k.cl", status=1).out


def cached(rig, *arguments, **how):
    return rig.json("build", "src/k.cl", "--cache-dir", "c", *arguments, **how)["files"][0]["cached"]


@pytest.mark.slow
def test_every_change_is_a_miss(healthy):
    healthy.write("src/k.cl", '#include "a.h"\n' + USES_N)
    healthy.write("src/a.h", "#pragma once\n# /* odd */ incl\\\nude <b.h>\n")
    healthy.write("far/b.h", '#include "a.h"\n#define N 1')
    folders = ["-I", "near", "--options=-I far"]
    assert not cached(healthy, *folders) and cached(healthy, *folders)
    for name, text in (("far/b.h", "#define N 2"), ("near/b.h", "#define N 2"), ("src/k.cl", SIMPLE)):
        healthy.write(name, text)
        assert not cached(healthy, *folders) and cached(healthy, *folders)
    assert not cached(healthy, *folders, "-DX") and not cached(healthy, *folders, "-DX=a b")
    assert not cached(healthy, *folders, env={"OCLGRIND_BUILD_OPTIONS": "-DY"})
    assert "cache hit" in healthy.run("build", "src/k.cl", "--cache-dir", "c", *folders).out


@pytest.mark.slow
def test_another_device_or_driver_version_is_a_miss(rig):
    rig.write("src/k.cl", SIMPLE)
    for settings, hit in (([], False), ([], True), (["name=Other"], False), (["driver_version=2"], False)):
        rig.driver("changing", *settings)
        assert cached(rig) == hit


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('#define NAME "n.h"\n#include NAME', ""),
        ('#if __has_include("later.h")\n#endif', ""),
        ("#if 0\n#include <absent.h>\n#endif", ""),
        ("", "-include src/n.h"),
    ],
)
def test_what_cannot_be_followed_is_not_cached(healthy, text, options):
    healthy.write("src/n.h", "")
    healthy.write("src/k.cl", f"{text}\n{SIMPLE}")
    assert "not cached: " in healthy.run("build", "src/k.cl", "--cache-dir", "c", f"--options={options}").out
    assert not (healthy.folder / "c").exists()


@pytest.mark.slow
def test_a_damaged_entry_never_reaches_the_driver(rig):
    rig.driver("traced")
    rig.write("src/k.cl", SIMPLE)
    cached(rig)
    (entry,) = (rig.folder / "c").iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-100], whole[:-1] + bytes([whole[-1] ^ 1])):
        entry.write_bytes(damaged)
        assert not cached(rig)
    assert "binary" not in rig.trace() and cached(rig)


@pytest.mark.slow
def test_concurrent_runs_share_a_cache(healthy):
    healthy.write("src/k.cl", SIMPLE)
    with ThreadPoolExecutor(4) as pool:
        runs = pool.map(lambda _: healthy.shell("clprobe build src/k.cl --cache-dir c").status, range(4))
    assert list(runs) == [0] * 4 and len(list((healthy.folder / "c").iterdir())) == 1 and cached(healthy)


def test_a_write_that_fails_midway_leaves_no_entry_and_the_old_output(healthy):
    healthy.write("src/k.cl", SIMPLE)
    old = healthy.write("k.bin", "old")
    # Python would leave cut-off bytecode in the package, which breaks later tests.
    healthy.env["PYTHONDONTWRITEBYTECODE"] = "1"
    outcome = healthy.shell("ulimit -f 1; clprobe build src/k.cl --cache-dir c -o k.bin")
    assert outcome.status == 2 and "cannot write k.bin" in outcome.err
    assert old.read_text() == "old" and not list((healthy.folder / "c").iterdir())


def test_a_device_that_builds_and_never_runs_is_not_intermittent(rig):
    rig.driver("idle", "idle_kernel=0")
    rig.write("k.cl", SIMPLE)
    problem = rig.json("build", "k.cl", "--all-devices", status=1).problem("wrong-result")
    assert "failed again" in str(problem) and "intermittent" not in str(problem)


def test_the_option_that_fails_with_no_log_is_named(rig):
    rig.driver("picky", "refused_option=-cl-mad-enable", "option_error=-11")
    rig.write("k.cl", SIMPLE)
    report = rig.json("build", "k.cl", "-DA", "-cl-mad-enable", "-w", status=1)
    assert report.problem("build-failed")["fix"] == "The driver refuses this option: -cl-mad-enable"


def test_the_last_line_tells_of_an_error_where_every_file_built(healthy):
    healthy.write("k.cl", SIMPLE)
    out = healthy.run("build", "k.cl", "--kernel", "other", status=1).out
    assert out.endswith("FAILED  1 of 1 file built, but with 1 error and 0 warnings\n")


def test_a_crash_points_at_the_devices_limits(rig):
    rig.driver("fragile", "build=crash", "marker=fatal")
    rig.write("k.cl", "kernel void fatal(global int *a) { a[0] = 1; }")
    assert "local memory" in rig.json("build", "k.cl", status=1).problem("driver-crashed")["fix"]


@pytest.mark.parametrize("folder", ["plain", "with space"])
def test_the_working_folder_is_searched_last(real, folder):
    kernels = "".join(f"kernel void {name}(global int *a) {{ *a = 1; }}\n" for name in "ABCD")
    real.write(f"{folder}/src/k.cl", f'#include "a.h"\n#include <b.h>\n#include "sub/more.h"\n{kernels}')
    real.write(f"{folder}/src/sub/more.h", '#include "c.h"\n#include "d.h"\n')
    for name in "abcd":
        real.write(f"{folder}/{name}.h", f"#define {name.upper()} working_{name}\n")
    for name, place in {"a": "inc", "b": "src", "c": "other"}.items():
        real.write(f"{folder}/{place}/{name}.h", f"#define {name.upper()} {place}_{name}\n")
    outcome = real.shell(f"cd '{folder}' && clprobe build src/k.cl -I inc --options=-Iother")
    assert sorted(re.findall(r"\b[a-z]+_[a-d]\b", outcome.out)) == [
        "inc_a",
        "other_c",
        "src_b",
        "working_d",
    ], outcome


def test_the_last_definition_of_a_name_counts(healthy):
    healthy.write("k.cl", f"#if N != 5\n#error\n#endif\n{SIMPLE}")
    healthy.run("build", "k.cl", "--strict", "-D", "N=1 + 1", "-D", "N=5")


@pytest.mark.slow
def test_the_working_folder_is_last_for_an_include_through_a_macro(real):
    real.write("a.h", "#error\n")
    real.write("src/a.h", SIMPLE)
    real.write("src/k.cl", '#define H "a.h"\n#include H\n')
    assert real.json("build", "src/k.cl")["ok"]


@pytest.mark.slow
def test_a_folder_in_a_drivers_variable_is_found_beside_a_header_of_the_same_name(with_driver):
    rig = with_driver("pocl")
    for name in ("a.h", "src/a.h", "extra/z.h"):
        rig.write(name, "\n")
    rig.write("src/k.cl", f'#include "a.h"\n#include "z.h"\n{SIMPLE}')
    assert rig.json("build", "src/k.cl", env={"POCL_EXTRA_BUILD_FLAGS": "-Iextra"})["ok"]
