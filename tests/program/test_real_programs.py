"""Programs that people use: no healthy one gets an error, and a broken one gets its cause."""

import sys

import pytest

pytestmark = pytest.mark.slow
FFMPEG = (
    "ffmpeg -v error -init_hw_device opencl=d -filter_hw_device d -f lavfi -i testsrc=s=64x64:d=0.2"
    " -vf format=rgba,hwupload,{},hwdownload,format=rgba -f null -"
)
OPENCV = "import cv2, numpy; cv2.blur(cv2.UMat(numpy.ones((64, 64), 'f')), (3, 3)).get()"
PYOPENCL = """
import sys, pyopencl, pyopencl.array
sys.tracebacklimit = 0
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
(pyopencl.array.zeros(queue, {}, "f") + 1).get()
"""
LIGHTGBM = """
import lightgbm, numpy
data = numpy.random.default_rng(0).random((200, 4))
lightgbm.train(dict(device="gpu", max_bin=15, verbose=-1), lightgbm.Dataset(data, data[:, 0]), 2)
"""
HASHCAT = "hashcat --force -D1 --potfile-disable -O -a3 -m0 0cc175b9c0f1b6a831c399e269772661 ?l"


@pytest.fixture
def machine(pocl):
    pocl.env |= {"OCL_ICD_VENDORS": pocl.vendors, "OPENCV_OPENCL_DEVICE": ":CPU:", "PYOPENCL_CTX": "portable"}
    pocl.env |= dict.fromkeys(("XDG_CACHE_HOME", "XDG_DATA_HOME"), pocl.folder)  # hashcat ignores HOME
    return pocl


@pytest.mark.parametrize("name", ["ffmpeg", "hashcat", "opencv", "lightgbm", "pyopencl"])
def test_a_healthy_one_is_seen_at_work_and_gets_no_error(machine, with_driver, tool, need, name):
    if name in ("hashcat", "lightgbm"):  # PoCL takes twice as long to build their kernels
        (machine.vendors / "pocl.icd").unlink()
        with_driver("intel")
    command = {
        "ffmpeg": FFMPEG.format("avgblur_opencl").split(),
        "hashcat": HASHCAT.split(),
        "opencv": ["/usr/bin/python3", "-c", OPENCV],
        "lightgbm": [sys.executable, "-c", LIGHTGBM],
        "pyopencl": [sys.executable, "-c", PYOPENCL.format(64)],
    }[name]
    tool(command[0])
    need(name != "opencv" or not machine.execute(command[0], "-c", "import cv2").status, "Debian's OpenCV")
    report = machine.watch(*command)
    assert set(report.ids) <= {"program-mostly-compiling"} and report["program"]["calls"]["kernels"]


def test_ffmpeg_with_a_filter_that_does_not_build(machine, tool):
    tool("ffmpeg")
    machine.write(
        "k.cl", "kernel void k(write_only image2d_t to, uint n, read_only image2d_t from) { tpyo; }"
    )
    report = machine.watch(*FFMPEG.format("program_opencl=source=k.cl:kernel=k").split(), status=1)
    assert "'tpyo'" in report.problem("program-build-failed")["evidence"][0]


def test_a_rerun_finds_the_bad_write_of_ffmpegs_pad_filter(with_driver, tool):
    tool("ffmpeg")
    report = with_driver("intel").watch(
        *("sh", "-c", '"$@"; exit 1', "-"),  # now and then the write hits nothing that matters
        *FFMPEG.format("pad_opencl=200:160:10:10").replace("rgba", "yuv420p").split(),
        flags=["--rerun"],
        status=1,
    )
    assert "an invalid write in kernel `pad`" in report.problem("program-kernel-bug")["message"]


def test_opencv_falls_back_to_the_cpu_without_a_word(machine, need):
    need(not machine.execute("/usr/bin/python3", "-c", "import cv2").status, "Debian's OpenCV")
    report = machine.watch("/usr/bin/python3", "-c", OPENCV, env={"OPENCV_OPENCL_DEVICE": None})
    assert report.ids == ["program-got-no-gpu"]


def test_opencv_has_loaded_a_library_that_is_too_old_for_intels_runtime(with_driver, need):
    rig = with_driver("intel")
    need(not rig.execute("/usr/bin/python3", "-c", "import cv2").status, "Debian's OpenCV")
    problem = rig.watch("/usr/bin/python3", "-c", OPENCV, status=1).problem("program-breaks-driver")
    assert "libtbb" in problem["message"] and "mv " not in problem["fix"]


def test_pyopencl_with_too_large_an_array(machine):
    report = machine.watch(sys.executable, "-c", PYOPENCL.format(1 << 38), status=1)
    assert "a buffer of 1 TiB" in report.problem("program-call-failed")["message"]
