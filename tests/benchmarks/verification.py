"""`verification.py PART DRIVER [PROGRAM ...]` measures `doctor --verify`, and prints a Markdown table.

healthy   Real programs run on DRIVER (pocl, intel or nvidia). None may get an error.
spoiled   The faulty driver, over DRIVER, leaves out work of one kernel. That kernel must be named.
known     reikna's FFT is wrong on DRIVER (pocl7), and its reproducer must tell that driver from PoCL's other.

The programs must be installed, and so must the Python packages mako and reikna 0.9.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from rig import Rig, build_library, real_library

SPOILED_KERNELS = 7  # of each program
LANES = max(os.cpu_count() // 4, 1)
FFT = """
import numpy, pyopencl, reikna.cluda, reikna.fft
thread = reikna.cluda.ocl_api().Thread(pyopencl.CommandQueue(pyopencl.create_some_context(False)))
signal = thread.to_device((numpy.arange(1024) % 7).astype(numpy.complex64))
reikna.fft.FFT(signal).compile(thread)(thread.empty_like(signal), signal)
"""
FILTERS = "avgblur boxblur convolution dilation erosion prewitt roberts sobel unsharp transpose colorkey"
FFMPEG = f"""ffmpeg -v error -init_hw_device opencl=d -filter_hw_device d
    -f lavfi -i testsrc2=s=128x128:d=0.08
    -vf format=rgba,hwupload,{"_opencl,".join(FILTERS.split())}_opencl,hwdownload,format=rgba -f null -"""
HASHCAT = "hashcat --force -D1,2 --potfile-disable -O -a3 -m0 0cc175b9c0f1b6a831c399e269772661 ?l"
# darktable switches a CPU device off when it first meets it.
DARKTABLE = r"""ffmpeg -v error -y -f lavfi -i testsrc2=s=256x192 -frames 1 in.png
settings='--conf opencl=true --conf opencl_checksum=OFF --conf opencl_device_priority=+*/+*/+*/+*/+*'
export_it() { darktable-cli in.png $1 --width 128 --core $settings; }
export_it first.jpg
sed -i -E '/^cldevice_v4/s/ 1 [0-9.]+ ([0-9.]+)$/ 0 1.0 \1/' .config/darktable/darktablerc
export_it second.jpg"""
PROGRAMS = {
    "ffmpeg": FFMPEG.split(),
    "opencv": [os.environ.get("OPENCV_PYTHON", "/usr/bin/python3"), HERE / "workloads.py", "opencv"],
    "pyopencl": [sys.executable, HERE / "workloads.py", "pyopencl"],
    "lightgbm": [sys.executable, HERE / "workloads.py", "lightgbm"],
    "hashcat": HASHCAT.split(),
    "darktable": ["sh", "-c", DARKTABLE],
}


def watch(rig, library, command, *flags):
    """The program gets only this driver, and clprobe also the machine's others."""
    settings = [f"OCL_ICD_VENDORS={library}", f"OCL_ICD_FILENAMES={library}", "OPENCV_OPENCL_DEVICE=:ALL:0"]
    if intel := real_library("intel"):  # Debian's OpenCV loads a TBB that is too old for Intel's runtime
        settings += [f"LD_PRELOAD={Path(intel).with_name('libtbb.so.12')}"] * (rig.backend == intel)
    began = time.monotonic()
    printed = rig.execute(*rig.command, "doctor", "--json", *flags, "--", "env", *settings, *command).out
    return json.loads(printed), time.monotonic() - began


def healthy(rig, names):
    print("| Program | Kernels | Verdicts on launches | Seconds | Findings |\n|---|---|---|---|---|")
    for name in names or PROGRAMS:
        report, seconds = watch(rig, rig.backend, PROGRAMS[name], "--verify")
        launches = report["program"]["launches"] or []
        kernels = {launch["kernel"] for launch in launches if launch["verdict"] != "unchecked"}
        verdicts = dict(Counter(launch["verdict"] for launch in launches))
        findings = [
            f"{found['severity']} {found['id']}" for found in report["problems"] if "program-" in found["id"]
        ]
        print(f"| {name} | {len(kernels)} | {verdicts} | {seconds:.0f} | {', '.join(findings)} |", flush=True)
        if folder := os.environ.get("REPORTS"):
            Path(folder, f"{name}.json").write_text(json.dumps(report))


def spoiled(rig, names):
    print("| Program | Spoiled | Named | Finding |\n|---|---|---|---|")
    for name in names or ("ffmpeg", "opencv", "pyopencl"):
        sound, _ = watch(rig, rig.backend, PROGRAMS[name])
        kernels = sorted({kernel["name"] for kernel in sound["program"]["calls"]["kernels"]})
        fault = (
            "idle_kernel=0" if name == "pyopencl" else "idle_half"
        )  # there, other groups would do the work
        chosen = random.Random(0).sample(kernels, min(SPOILED_KERNELS, len(kernels)))
        with ThreadPoolExecutor(LANES) as pool:
            for row in pool.map(partial(with_one_spoiled, rig, name, fault), chosen):
                print(row, flush=True)


def with_one_spoiled(rig, name, fault, kernel):
    library = rig.faulty_library(f"libspoiling_{kernel}.so", fault, f"only_kernel={kernel}")
    report, _ = watch(rig, library, PROGRAMS[name], "--verify")
    ids = "program-driver-fault", "program-kernel-bug", "program-launch-differs"
    found = [problem for problem in report["problems"] if problem["id"] in ids]
    named = [re.search(r"kernel `(\w+)`", problem["message"])[1] for problem in found]
    return f"| {name} | {kernel} | {named} | {[problem['id'] for problem in found]} |"


def known(rig, _):
    report, _ = watch(rig, rig.backend, [sys.executable, "-c", FFT], "--verify", "--save-kernels", "saved")
    for problem in report["problems"]:
        print(problem["id"], problem["message"], *problem["evidence"], problem["fix"], sep="\n  ")
    (folder,) = rig.folder.glob("saved/launch-*")
    subprocess.run(["cc", "launch.c", "-o", "launch", "-lOpenCL"], cwd=folder, check=True)
    for library in (rig.backend, real_library("pocl")):
        print(library, rig.execute("env", "-C", folder, f"OCL_ICD_VENDORS={library}", "./launch").status)


def main(part, driver, *names):
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), build_library(Path(folder)))
        rig.backend = real_library(driver)
        rig.env |= {"CLPROBE_BUNDLED": None, "PYTHONPATH": os.environ.get("PYTHONPATH")}
        for name in filter(real_library, ("pocl", "nvidia")):
            rig.register(name, real_library(name))
        {"healthy": healthy, "spoiled": spoiled, "known": known}[part](rig, names)


if __name__ == "__main__":
    main(*sys.argv[1:])
