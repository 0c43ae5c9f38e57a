"""Runs and times commands, and prints the rows of the table."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

CLPROBE = shutil.which("clprobe", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
PYTHON = sys.executable
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def environment(cold=False, **settings):
    if cold:
        settings |= dict.fromkeys(("POCL_CACHE_DIR", "CUDA_CACHE_PATH"), tempfile.mkdtemp(dir="."))
    return {**os.environ, **settings}


def seconds(command, cold=False, status=0, **settings):
    env, began = environment(cold, **settings), time.perf_counter()
    ended = subprocess.run(command, env=env, **QUIET).returncode
    assert ended == status, f"{command} exited with {ended}"
    return time.perf_counter() - began


def race(*commands, runs=15, cold=False):
    rounds = [[seconds(each, cold) for each in commands] for _ in range(runs + (not cold))]
    return [statistics.median(times) for times in zip(*rounds[-runs:], strict=True)]


def peak_memory(command, **settings):
    """In MB: the highest sum of proportional set sizes over the process and its children."""
    process, peak = psutil.Popen(command, env=environment(**settings), **QUIET), 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        except psutil.Error:
            continue
        time.sleep(0.005)
    return peak / 1e6


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def ask(*arguments):
    return json.loads(output(CLPROBE, *arguments, "--json"))


def row(work, ours, unit, peer="", theirs=None, target=""):
    def shown(value):
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

    compared = f"{peer}: {shown(theirs)} | {ours / theirs:.2f}" if theirs else " | "
    print(f"| {work} | {shown(ours)} | {compared} | {target} |", flush=True)
