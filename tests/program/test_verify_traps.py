"""Healthy launches that look wrong when they are replayed, and wrong ones that look like rounding."""

import sys

import pytest
from program.test_verify import verdicts
from rig import real_library

pytestmark = pytest.mark.slow
PRELUDE = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
def built(source, options=""):
    return cl.Program(context, "#define i get_global_id(0)\\n" + source).build(options)
def buffer(values): return cl.Buffer(context, 1 | 32, hostbuf=values)
def launch(kernel, items, *arguments): kernel(queue, (items,), (64,), *arguments).wait()
floats, zeros = np.random.default_rng(1).random(4096, "f"), np.zeros(4096, "f")
"""
TRIPLES = """
program = built("kernel void k(global const float3 *a, global float3 *o) { o[i] = a[i] + 1; }")
launch(program.k, 1024, buffer(floats), buffer(zeros))
"""
HEADER = """
for share in (2, 4):
    open("share.h", "w").write(f"#define SHARE {share}")
    kernel = "kernel void k(global int *o) { for (int k = 0; k < SHARE; k++) o[i * SHARE + k] = 1; }"
    launch(built(f'#include "share.h"\\n{kernel}', "-I.").k, 4096 // share, buffer(zeros))
"""
VARIABLE = """
start = "global int last; kernel void start(int count) { if (!i) last = count - 1; }"
program = built(start + "kernel void k(global int *o) { o[last - (int)i] = 1; }", "-cl-std=CL2.0")
launch(program.start, 64, np.int32(4096))
launch(program.k, 4096, buffer(zeros))
"""
STRUCTS = """
program = built('''typedef struct { char kind; int value; } Item;
kernel void k(global Item *work, global Item *o) {
    work[i].kind = 1, work[i].value = i; barrier(CLK_GLOBAL_MEM_FENCE); o[i] = work[i ^ 63];
}''')
launch(program.k, 1024, *(cl.Buffer(context, 1, 8192) for _ in "ab"))
"""
NOISE = """
noise = "float s = sin(a[i] * 1298.98f) * 43758.5453f; n[i] = s - floor(s);"
head = "kernel void k(global float *a, global float *o, global float *n)"
program = built(head + "{ o[i] = 2 * a[i] + 1;" + noise + "}")
launch(program.k, 4096, buffer(floats), buffer(zeros), buffer(zeros))
"""
NANS = """
floats[::10] = np.nan
program = built("kernel void k(global float *a, global float *o) { o[i] = a[i] != a[i] ? 0 : 2 * a[i] + 1; }")
launch(program.k, 4096, buffer(floats), buffer(zeros))
"""
# These leave the size of their groups to the driver.
SIZES = """
default = "#ifndef SLIP\\n#define SLIP 0\\n#endif\\n"
head = default + "kernel void k(global int *a, global int *o, global int *sizes)"
program = built(head + "{ o[i] = a[i] ^ (SLIP && get_local_size(0) > 1); sizes[i] = get_local_size(0); }")
program.k(queue, (4096,), None, buffer(floats), buffer(zeros), buffer(zeros)).wait()
"""
SUMS = """
program = built('''kernel void k(global int *a, global int *sums) {
    local int part[4096];
    part[get_local_id(0)] = a[i] & 255; barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) for (int k = 0; k < get_local_size(0); k++) sums[get_group_id(0)] += part[k];
}''')
program.k(queue, (4096,), None, buffer(floats), buffer(zeros)).wait()
"""
PAIRS = """
program = built('''kernel void k(global int *a, global int *o) {
    local int part[4096];
    part[get_local_id(0)] = a[i]; barrier(CLK_LOCAL_MEM_FENCE); o[i] = part[get_local_id(0) ^ 1];
}''')
program.k(queue, (4096,), None, buffer(floats), buffer(zeros)).wait()
"""
RACE = "part[get_local_id(0)] = 0; barrier(CLK_LOCAL_MEM_FENCE); part[get_local_id(0)] = a[i];"


def verify(rig, driver, statements, status):
    env = {"OCL_ICD_VENDORS": rig.vendors / f"{driver}.icd"}
    return rig.watch(sys.executable, "-c", PRELUDE + statements, flags=["--verify"], env=env, status=status)


@pytest.fixture
def machine(with_driver):
    with_driver("pocl")
    return with_driver("intel")


@pytest.mark.parametrize(
    ("driver", "statements", "allowed"),
    [
        ("intel", TRIPLES, set()),
        ("intel", NOISE, set()),
        ("intel", HEADER, {"program-unchecked"}),
        ("intel", VARIABLE, {"program-unchecked"}),
        ("pocl", STRUCTS, {"program-launch-differs"}),
        ("pocl", SIZES, {"program-launch-differs"}),
        ("intel", SUMS, {"program-launch-differs"}),
        ("pocl", PAIRS, set()),
    ],
    ids=["triples", "noise", "header", "variable", "structs", "sizes", "sums", "pairs"],
)
def test_a_healthy_program_is_not_blamed_and_nor_is_its_driver(machine, driver, statements, allowed):
    report = verify(machine, driver, statements, status=int(statements == HEADER))  # its only saved launch
    assert verdicts(report) and set(report.ids) - {"program-mostly-compiling"} <= allowed


@pytest.mark.parametrize(
    ("statements", "status"), [(TRIPLES, 1), (NOISE, 0), (NANS, 0)], ids=["triples", "noise", "nans"]
)
def test_what_may_differ_hides_no_work_that_was_left_out(machine, statements, status):
    machine.backend = real_library("pocl")
    machine.driver("bad", "idle_half", "only_kernel=k")
    assert verdicts(verify(machine, "bad", statements, status=status)) == [
        ("differs", "driver-fault")[status]
    ]


@pytest.mark.parametrize(
    ("statements", "fault"),
    [(SUMS, "idle_half"), (PAIRS, "idle_half"), (SIZES, "miscompile=-DSLIP")],
    ids=["sums", "pairs", "only in groups"],
)
def test_a_size_of_groups_that_the_driver_chooses_hides_no_fault(machine, statements, fault):
    machine.backend = real_library("pocl")
    machine.driver("bad", fault, "only_kernel=k")
    assert verdicts(verify(machine, "bad", statements, status=1)) == ["driver-fault"]


@pytest.mark.parametrize(("own", "other"), [(4096, 128), (32, 4096)])
def test_a_small_limit_for_groups_hides_no_fault(rig, own, other):
    rig.backend = real_library("intel")
    rig.driver("bad", "idle_half", "only_kernel=k", f"kernel_limit={own}")
    rig.driver("good", f"kernel_limit={other}")
    rig.driver("better", f"kernel_limit={other}")
    assert verdicts(verify(rig, "bad", PAIRS, status=1)) == ["driver-fault"]


@pytest.mark.parametrize("limit", [128, 4])
def test_a_small_limit_for_groups_hides_no_race(machine, limit):
    machine.backend = real_library("intel")
    machine.driver("small", f"kernel_limit={limit}")
    racing = PAIRS.replace("part[get_local_id(0)] = a[i]; barrier(CLK_LOCAL_MEM_FENCE);", RACE)
    racing = racing.replace("get_local_id(0) ^ 1", "get_local_size(0) - 1 - get_local_id(0)")
    assert verdicts(verify(machine, "small", racing, status=1)) == ["program-bug"]


def test_a_saved_launch_leaves_its_groups_to_the_driver_as_the_program_did(machine):
    start = sys.executable, "-c", PRELUDE + SIZES
    machine.watch(*start, flags=["--verify", "--save-kernels", "saved"])
    assert "(size_t[]){4096}, NULL" in (machine.folder / "saved/launch-k/launch.c").read_text()


@pytest.mark.parametrize(("driver", "folder"), [("pocl", "."), ("intel", "."), ("pocl", "my app")])
def test_a_replay_takes_the_working_folders_header_as_the_program_did(machine, driver, folder):
    for place, value in {".": 3, f"{folder}/inc": 2, folder: 1}.items():
        machine.write(f"{place}/v.h", f"#define V {value}\n")
    source = '#include "v.h"\nkernel void k(global int *o) { o[i] = V; }'
    statements = f"import os; os.chdir({folder!r}); launch(built({source!r}, '-I inc').k, 64, buffer(zeros))"
    assert verdicts(verify(machine, driver, statements, status=0)) == ["agrees"]


def test_a_header_that_a_macro_names_is_read_and_saved(machine):
    machine.write("cl/k.h", "kernel void k(global int *o) { o[i] = get_local_size(0); }")
    source = "#define TEXT(x) #x\n#define NAME(x) TEXT(x)\n#include NAME(FOLDER/k.h)"
    statements = f"built({source!r}, '-D FOLDER=cl').k(queue, (1000,), None, buffer(zeros)).wait()"
    start = sys.executable, "-c", PRELUDE + statements
    report = machine.watch(*start, flags=["--verify", "--save-kernels", "saved"])
    assert "changes with the size of its groups" in report.problem("program-launch-differs")["message"]
    assert [path.name for path in machine.folder.glob("saved/launch-k/headers/**/*.h")] == ["k.h"]
