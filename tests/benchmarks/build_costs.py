"""Runs a clprobe command on one core, and prints the CPU seconds of each of its builds as JSON.

The steps of `-v` tell where a build begins and ends. Its launch counts too, as some drivers compile then.
"""

import json
import os
import re
import subprocess
import sys

import psutil


def childrens_seconds(process):
    """Of those that have ended too."""
    ended = process.cpu_times()
    total = ended.children_user + ended.children_system
    for child in process.children(recursive=True):
        try:
            total += sum(child.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return total


def main():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # so that there is one build at a time
    process = psutil.Popen(
        [*sys.argv[1:], "-v"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    builds, before, is_building = [], 0.0, False
    for line in process.stderr:
        step = re.match(r" *[\d.]+ s  \S+: (building |running |creating the kernels of )?(.*)", line)
        if not step:
            sys.stderr.write(line)
            continue
        now = childrens_seconds(process)
        if is_building:
            builds[-1][0] += now - before
        if step[1] == "building ":
            builds.append([0.0, step[2]])
        before, is_building = now, bool(step[1] and builds) and step[2] == builds[-1][1]
    process.wait()
    print(json.dumps(builds))


if __name__ == "__main__":
    main()
