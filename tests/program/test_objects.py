"""What the record of a program's objects and queries shows, on real drivers."""

import sys
from pathlib import Path

import pytest

slow = pytest.mark.slow
FILL = "do('EnqueueFillBuffer', queue, {}, b'1234', 4, 0, {}, 0, NULL, NULL)"
IMAGE = "make('CreateImage', context, 1, words(0x10DE000010B5), words({}, 0, 0, 0, 0, 0), NULL)"


def scripted(statements):
    return sys.executable, "-S", Path(__file__).with_name("scripted.py"), statements


def cause(report):
    (failed,) = (problem for problem in report["problems"] if problem["id"] == "program-failed")
    others = [
        problem for problem in report["problems"] if problem["severity"] == "error" and problem != failed
    ]
    return (others or [failed])[0]["message"]


# fmt: off
@pytest.mark.parametrize(("driver", "statements", "words"), [
    ("oclgrind", FILL.format("buffer()", 4096), "4,096 bytes from offset 0 of a buffer, which has 1,024"),
    ("oclgrind", "launch(give(kernel('global int *out, int count'), 0, buffer()))",
     "argument 1, `count`, of"),
    *(pytest.param(*row, marks=slow) for row in [
        ("oclgrind", "give(kernel('global int *out, int count'), 1, 5)", "was given 8 bytes, but takes 4"),
        ("oclgrind", FILL.format("make('CreateSubBuffer', buffer(), 0, 0x1220, words(0, 256))", 512),
         "has 256"),
        ("oclgrind", "k = kernel('global int *out, int n')\n"
                     "_call('SetKernelArg', ctypes.c_int, k, 1, 8, bytes(8))\n"
                     f"do('SetKernelArg', k, 1, 4, bytes(4)); {FILL.format('buffer()', 2048)}", "2,048"),
        ("pocl", "do('EnqueueReadBuffer', queue, buffer(), 1, 0, 4, NULL, 0, NULL, NULL)", "as `ptr`"),
        ("pocl", IMAGE.format("0x10F2, 4, 4, 1 << 20"), "1,048,576 pixels; this device allows"),
        ("oclgrind", "ask(0x102B, room=2)", "for CL_DEVICE_NAME, with room for 2 bytes"),
        ("oclgrind", "ask(0x1010); sys.exit(1)",
         "most likely gave up because Oclgrind Simulator allows buffers"),
        ("oclgrind", "ask(0x1010); buffer(); sys.exit(1)", "the cause is unknown"),
        ("pocl", "make('CreateContextFromType', words(0x1084, platforms[0], 7, 7, 0), 2, NULL, NULL)",
         "FromType gave CL_INVALID_PROP"),
        ("rusticl", "ask(0x1032); sys.exit(1)", "lacks fp64"),
        ("rusticl", "do('EnqueueSVMMemcpy', queue, 1, b'to', b'from', 2, 0, NULL, NULL)",
         "needs shared virtual"),
        ("rusticl", IMAGE.format("0x10F2, 4096, 4, 4"),
         "4,096 x 4 x 4 pixels; this device allows 2,048 x 2,048"),
        ("pocl", f"do('EnqueueReadImage', queue, {IMAGE.format('0x10F1, 8, 8, 0')}, 1, words(1, 0, 0), "
                 "words(8, 8, 1), 0, 0, bytes(1024), 0, NULL, NULL)", "of an image, which has 8 x 8"),
        ("pocl", "k = give(kernel(), 0, b := buffer()); do('ReleaseMemObject', b); launch(k); os.abort()",
         "a buffer of 1,024 bytes after releasing it, in clEnqueueNDRangeKernel, as argument 0, `out`"),
        ("pocl", "do('ReleaseKernel', k := kernel()); launch(k); os.abort()",
         "kernel `k` after releasing it"),
        ("pocl", "k = give(kernel(), 0, buffer())\nif os.fork(): os.wait()\nlaunch(k); do('Finish', queue)",
         "in a process that it forked after OpenCL had started"),
    ]),
])
def test_the_cause_is_named_with_its_numbers(with_driver, driver, statements, words):
    flags = ("--deadline", 4) * ("fork" in statements)
    assert words in cause(with_driver(driver).watch(*scripted(statements), flags=flags, status=1))
# fmt: on


@slow
def test_a_wait_for_its_own_user_event_is_no_slow_kernel(pocl):
    wait = "do('WaitForEvents', 1, words(make('CreateUserEvent', context)))"
    assert (
        "user events" in pocl.watch(*scripted(wait), flags=("--deadline", 2), status=1)["problems"][0]["fix"]
    )


@slow
def test_the_failure_of_another_process_is_no_symptom(healthy, computing):
    script = '"$@" no_arguments; "$@" group=7'
    report = healthy.watch("sh", "-c", script, "-", *computing(), status=1)
    assert (
        len({problem["fix"] for problem in report["problems"] if problem["id"] == "program-call-failed"}) == 2
    )


@slow
def test_memory_that_only_grew(pocl):
    leak = f"while True: {FILL.format('buffer(1 << 27)', 4)}; do('Finish', queue)"
    report = pocl.watch("prlimit", f"--as={4 << 30}", *scripted(leak), status=1)
    assert (
        "and had released none" in str(report["problems"])
        and "only ever grew" in report["problems"][0]["fix"]
    )


@slow
def test_handles_that_are_used_again_or_kept_alive_are_no_misuse(pocl):
    statements = """
k = kernel()
do('ReleaseContext', context)
for _ in range(3000):
    do('RetainMemObject', b := buffer()), do('ReleaseMemObject', b)
    launch(give(k, 0, b), event := words(0))
    do('WaitForEvents', 1, event), do('ReleaseEvent', event[0]), do('ReleaseMemObject', b)
"""
    assert pocl.watch(*scripted(statements)).ids == []


@slow
@pytest.mark.parametrize(
    ("wait", "is_unfinished"),
    [
        ("do('Flush', queue)", True),
        ("do('WaitForEvents', 1, event)", False),
        ("do('EnqueueMarker', queue, event); do('WaitForEvents', 1, event)", False),
        ("make('EnqueueMapBuffer', queue, b, 1, 1, 0, 4, 0, NULL, NULL)", False),
    ],
)
def test_any_way_of_waiting_finishes_a_kernel(healthy, wait, is_unfinished):
    report = healthy.watch(*scripted(f"launch(give(kernel(), 0, b := buffer()), event := words(0)); {wait}"))
    assert report["program"]["calls"]["kernels"][0]["unfinished"] == is_unfinished
