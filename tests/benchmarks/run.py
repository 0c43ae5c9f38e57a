"""Times clprobe beside its peers, and prints a Markdown table. Arguments pick groups by name.

Runs of the two sides alternate, so that a busy machine slows both. Figures are medians.
"""

import compileall
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from timing import CLPROBE, PYTHON, ask, environment, output, peak_memory, race, row, seconds

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))


def start_up(device, platform):
    ours, theirs = race([CLPROBE, "--help"], [PYTHON, "-c", "import click"], runs=40)
    row("`--help`", ours, "s", "`import click`", theirs, "at most 1.3")
    ours, theirs = race([CLPROBE, "devices"], [PYTHON, HERE / "bare_listing.py"])
    row("`devices`", ours, "s", "pyopencl script", theirs, "at most 0.9")
    row("`devices`, peak memory", peak_memory([CLPROBE, "devices"]), "MB", target="under 200 MB")
    if shutil.which("clinfo"):
        ours, theirs = race([CLPROBE, "devices"], ["clinfo", "-l"], runs=9)
        row("`devices`", ours, "s", "`clinfo -l`", theirs)
        ours, theirs = race([CLPROBE, "info", "--json"], ["clinfo", "--json"], runs=9)
        row(
            "`info --json`",
            ours,
            "s",
            "`clinfo --json`",
            theirs,
            "under 1" if is_gpu(device) else "at most 3",
        )
        ours, theirs = race([CLPROBE, "info", "--json"], ["clinfo", "--json"], runs=3, cold=True)
        row("`info --json`, cold", ours, "s", "`clinfo --json`", theirs)
        ours, theirs = race([CLPROBE, "info", "--json", "--prop", "CL_"], ["clinfo", "--json"], runs=9)
        row("`info --json` without image formats", ours, "s", "`clinfo --json`", theirs)
    ours, theirs = race([CLPROBE, "vecadd"], [PYTHON, HERE / "bare_vecadd.py", platform["version"]], runs=9)
    row("`vecadd`", ours, "s", "pyopencl script", theirs, "at most 1.5")
    if is_gpu(device):
        command = [CLPROBE, "check", "--type", "gpu"]
        row("`check --type gpu`", race(command, runs=5)[0], "s", target="under 2.5 s")
        row("`check --type gpu`, cold", race(command, runs=3, cold=True)[0], "s", target="under 2.5 s")


def probes(device, platform):
    command = [CLPROBE, "autoconf", "--all-probes", "--log-dir", "logs"]
    serial = [PYTHON, HERE / "bare_builds.py", platform["version"], "logs"]
    ours, theirs, one_job = race(command, serial, [*command, "--jobs", "1"], runs=3, cold=True)
    target = "under 4 s" if is_gpu(device) else "under 1"
    row("`autoconf --all-probes`, cold", ours, "s", "its builds in turn", theirs, target)
    row("`autoconf --all-probes`, cold", ours, "s", "`--jobs 1`", one_job)


def peaks(device, platform):
    target = "under 5 s" if is_gpu(device) else "under 20 s"
    row("`bench`, cold", race([CLPROBE, "bench"], runs=3, cold=True)[0], "s", target=target)
    if not is_gpu(device):
        return
    large = [CLPROBE, "vecadd", "--size", "256M"]
    row(
        "`vecadd --size 256M`, peak host memory",
        peak_memory(large),
        "MB",
        "default size",
        peak_memory(large[:2]),
    )
    if find_spec("torch"):
        ours = ask("vecadd", "--size", "256M", "--width", "4")["results"][0]["bandwidth_gb_s"]
        theirs = float(output(PYTHON, HERE / "torch_add.py"))
        row("`vecadd --size 256M --width 4`", ours, "GB/s", "PyTorch", theirs, "at least 0.97")
    if shutil.which("clpeak") and shutil.which("clinfo"):
        index = re.search(rf"Platform #(\d+): {re.escape(platform['name'])}", output("clinfo", "-l"))[1]
        began = time.perf_counter()
        text = output("clpeak", "-p", index, "-d", "0")
        taken = time.perf_counter() - began
        row("`bench`", race([CLPROBE, "bench"], runs=3)[0], "s", "clpeak", taken, target)
        found = ask("bench")["results"][0]
        for key, unit, section, lines, goal in (
            ("memory_gb_s", "GB/s", "Global memory", "float", "at least 0.97"),
            ("fp32_gflops", "GFLOPS", "Single-precision", "float", "at least 0.97"),
            ("fp64_gflops", "GFLOPS", "Double-precision", "double", "at least 0.97"),
            ("to_device_gb_s", "GB/s", "Transfer", "enqueueWriteBuffer", "at least 1"),
            ("from_device_gb_s", "GB/s", "Transfer", "enqueueReadBuffer", "at least 1"),
        ):
            if found[key]:
                block = text.partition(section)[2].partition("\n\n")[0]
                best = max(map(float, re.findall(rf"{lines}.*: ([\d.]+)", block)))
                row(f"`bench`: `{key}`", found[key], unit, "clpeak's best", best, goal)


def scaling(device, platform):
    from rig import Rig, build_library

    rig = Rig(Path.cwd(), build_library(Path.cwd()))
    snapshot = ask("info", "--device", device["id"])

    def devices(count):
        icd = rig.driver(f"many{count}", f"devices={count}")
        return [CLPROBE, "info", "--json"], {"OCL_ICD_VENDORS": str(icd), "OCL_ICD_FILENAMES": ""}

    def kernels(count):
        folder = Path(f"kernels{count}")
        folder.mkdir(exist_ok=True)
        for index in range(count):
            (folder / f"own_{index}.cl").write_text(f"kernel void k(global int *a) {{ a[0] = {index}; }}")
        return folder

    def own_probes(count):
        picks = [f"--probe=own_{index}" for index in range(count)]
        return [CLPROBE, "autoconf", "--probe-dir", kernels(count), "--jobs", "2", *picks], {"cold": True}

    def files(count):
        return [CLPROBE, "build", *kernels(count).iterdir()], {}

    def snapshots(count):
        paths = [Path(f"node{index}.json") for index in range(count)]
        for index, path in enumerate(paths):  # the worst case: no two are equal
            snapshot["host"] = path.stem
            snapshot["platforms"][0]["devices"][0]["properties"]["CL_DEVICE_GLOBAL_MEM_SIZE"] = index
            path.write_text(json.dumps(snapshot))
        return [CLPROBE, "diff", *paths], {}

    eight, one = (
        statistics.median(seconds([CLPROBE, "check"], **devices(count)[1]) for _ in range(5))
        for count in (8, 1)
    )
    row("`check`, 8 stand-in devices", eight, "s", "1", one)
    for name, count, make in (
        ("devices in `info`", 6, devices),
        ("probes", 10, own_probes),
        ("files in `build`", 10, files),
        ("snapshots", 100, snapshots),
        ("snapshots", 1000, snapshots),
    ):
        cases = make(count), make(10 * count)
        status = int(make is snapshots)
        few, many = (seconds(command, status=status, **settings) for command, settings in cases)
        row(f"{10 * count:,} {name}", many, "s", f"{count:,}", few, "at most 10")
        few, many = (peak_memory(command, **settings) for command, settings in cases)
        row(f"{10 * count:,} {name}, peak memory", many, "MB", f"{count:,}", few, "at most 10")


def watching_cost(platform):
    """The program times itself, as clprobe goes on working after it."""
    timed = ["bash", "-c", 'TIMEFORMAT=took=%R; time "$@"', "-", PYTHON, str(HERE / "bare_vecadd.py")]
    timed.append(platform["version"])

    def took(*start):
        printed = subprocess.run([*start, *timed], capture_output=True, text=True).stderr
        return float(printed.partition("took=")[2].split()[0])

    alone, watched = zip(*((took(), took(CLPROBE, "doctor", "--")) for _ in range(7)), strict=True)
    return statistics.median(watched) / statistics.median(alone) - 1


def recording_costs(platform):
    """The lowest of 7 runs, as a driver's own time varies by more than the recorder takes."""
    source = HERE.parent / "computing_client.c"
    subprocess.run(["cc", "-O1", "-o", "client", source, "-ldl", "-pthread"], check=True)
    index = ask("doctor")["system_loader"]["platforms"].index(platform["name"])

    def added(launches, runs):
        client = "./client", "libOpenCL.so.1", f"platform={index}", f"launches={launches}", "timed"

        def lowest(*start):
            figures = [dict(re.findall(r"(\w+)=(\d+)", output(*start, *client))[:3]) for _ in range(runs)]
            return {name: min(int(run[name]) for run in figures) for name in figures[0]}

        alone, watched = lowest(), lowest(CLPROBE, "doctor", "--")
        return {name: (watched[name] - alone[name]) / 1000 for name in alone}

    few, many = added(20_000, runs=7), added(1_000_000, runs=1)
    row("`doctor -- PROGRAM`: time added to a launch", few["launch"], "us", target="under 1 us")
    row("`doctor -- PROGRAM`: time added to an argument", few["argument"], "us", target="under 1 us")
    row(
        "`doctor -- PROGRAM`: memory added, a million launches", many["memory"], "MB", "20,000", few["memory"]
    )


def health(device, platform):
    gpu = is_gpu(device)
    row("`doctor`", race([CLPROBE, "doctor"], runs=3)[0], "s", target="under 2.5 s" if gpu else "")
    row(
        "`doctor -- PROGRAM`: time added to the program",
        100 * watching_cost(platform),
        "%",
        target="under 5%",
    )
    recording_costs(platform)
    memory = [CLPROBE, "selftest", "--only", "memory"]
    row(
        "`selftest --only memory`, cold",
        race(memory, runs=3, cold=True)[0],
        "s",
        target="under 3 s" if gpu else "",
    )
    # Every driver tried so far gets something wrong.
    row(
        "`selftest`, cold",
        seconds([CLPROBE, "selftest"], cold=True, status=1),
        "s",
        target=f"under {12 if gpu else 120} s",
    )
    if not gpu:
        return
    row("`selftest --only memory`, peak host memory", peak_memory(memory), "MB", target="under 300 MB")
    Path("baseline.json").write_text(json.dumps(baseline := ask("bench")))
    row(
        "`check --baseline`",
        race([CLPROBE, "check", "-t", "gpu", "--baseline", "baseline.json"], runs=3)[0],
        "s",
        target="under 4 s",
    )
    peak = baseline["results"][0]
    burnt = ask("selftest", "--only", "memory,stress", "--duration", "14")
    scan, card = burnt["results"][0]["tests"][0], burnt["cards"][0]
    row(
        "`selftest`: memory covered",
        scan["figures"]["covered"] / 2**30,
        "GiB",
        "all",
        device["memory"] / 2**30,
    )
    rate = scan["figures"]["bandwidth_gb_s"]
    row("`selftest`: memory passes", rate, "GB/s", "`bench`", peak["memory_gb_s"], "at least 0.9")
    if limit := card["before"]["power_limit_w"]:
        watts = statistics.median(reading["power_w"] for reading in card["readings"])
        row("`selftest`: power under stress", watts, "W", "its limit", limit, "at least 0.95")


def all_devices(device, platform):
    from rig import real_library

    folder = Path("vendors").resolve()
    folder.mkdir()
    for name in ("pocl", "intel", "rusticl", "oclgrind", "nvidia"):
        if library := real_library(name):
            (folder / f"{name}.icd").write_text(library)
    settings = {"OCL_ICD_VENDORS": str(folder), "OCL_ICD_FILENAMES": "", "RUSTICL_ENABLE": "llvmpipe"}
    listing = subprocess.run(
        [CLPROBE, "devices", "--json"], env=environment(**settings), capture_output=True
    ).stdout
    ids = [each["id"] for platform in json.loads(listing)["platforms"] for each in platform["devices"]]
    command = [CLPROBE, "autoconf", "--all-probes", "--no-logs"]
    slowest = max(seconds([*command, "-d", each], cold=True, **settings) for each in ids)
    together = seconds([*command, "--all-devices"], cold=True, **settings)
    row(
        f"`autoconf --all-devices` on {len(ids)}, cold",
        together,
        "s",
        "the slowest alone",
        slowest,
        "1.3, given the cores",
    )


def large_inputs(device, platform):
    from clprobe.compiler import buildlog, includes
    from clprobe.compiler.probes import probe, twins

    def parse(text):
        return twins.twins(probe.parse(Path("p.cl"), text))

    for name, work, piece in (
        ("a long `/****`", lambda text: parse("/" + text), "*"),
        ("repeated `__attribute__((`", parse, "__attribute__(("),
        (
            "a log line of slashes",
            lambda text: buildlog.diagnostics(buildlog.rename(text, [buildlog.Part("k")])),
            " /a",
        ),
        ("repeated `# /*`", lambda text: includes.follow([(Path(), text)], [], ""), "# /*\n"),
    ):
        few, many = (
            min(timeit.repeat(partial(work, piece * count), number=1, repeat=3)) for count in (5_000, 50_000)
        )
        row(f"{name}, ten times the size", many, "s", "before", few, "about 10")
    speeds = ask("bench", "--only", "launch")
    speeds["results"] *= 8
    paths = [Path(f"bench{index}.json") for index in range(10_000)]
    for path in paths:
        path.write_text(json.dumps(speeds | {"host": path.stem}))
    row("`diff`, 10,000 benches of 8 cards", seconds([CLPROBE, "diff", *paths]), "s", target="under 15 s")
    row("`diff`, the same, peak memory", peak_memory([CLPROBE, "diff", *paths]), "MB", target="under 500 MB")


def is_gpu(device):
    return device["type"] == "gpu"


def main():
    groups = {
        each.__name__: each for each in (start_up, probes, peaks, health, all_devices, scaling, large_inputs)
    }
    # pip compiled the peers when it installed them; an editable clprobe may not be compiled yet.
    compileall.compile_dir(find_spec("clprobe").submodule_search_locations[0], quiet=1)
    listing = ask("devices")
    platform, device = next(
        (platform, device)
        for platform in listing["platforms"]
        for device in platform["devices"]
        if device["id"] == listing["default"]
    )
    print(f"{device['name']}, driver {device['driver_version']}, {os.cpu_count()} cores")
    print(
        "Platforms:",
        ", ".join(each["name"] + " (bundled)" * each["bundled"] for each in listing["platforms"]),
    )
    print("\n| Work | clprobe | Beside | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or groups:
            groups[name](device, platform)


if __name__ == "__main__":
    main()
