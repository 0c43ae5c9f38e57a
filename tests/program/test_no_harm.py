"""Awkward, healthy programs have the same files, output and status, whether they are watched or not."""

import shutil
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest
from rig import CLPROBE, compile_c

slow = pytest.mark.slow
DATABASE = """
import ctypes, os, sqlite3
os.closerange(3, 1024)
database = sqlite3.connect("jobs.db")
database.execute("create table jobs(name)")
print(ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, bytes(4)))
"""
# Each is a script in which $P is awkward.c, with its compiler's options, and what must be installed.
PROGRAMS = {
    "database": (f"$PYTHON -c '{DATABASE}'", "", ""),
    "own descriptor": ("exec 3>file; echo mine >&3; $P", "", ""),
    "closes all": ("$P closes-all", "", ""),
    "daemon": ("$P daemon | cat", "", ""),
    "stopped server": ("$P serves & until [ -e ready ]; do sleep 0.1; done; kill $!; wait; exit 0", "", ""),
    "orphaned server": (
        "($P serves & echo $! >../pid); until [ -e ready ]; do sleep 0.1; done; kill $(cat ../pid)",
        "",
        "",
    ),
    "no exit handlers": ("exec $P leaves-at-once", "", ""),
    "small stack": ("$P small-stack", "", ""),
    "closed streams": ("$P <&- >&- 2>&-", "", ""),
    "no room for a file": ("ulimit -n 5; /bin/echo fine", "", ""),
    "little address space": ("ulimit -v 20000; /bin/echo fine", "", ""),
    "many processes": ("for i in $(seq 300); do /bin/true; done; $P", "", ""),
    "jemalloc": ("$P small-stack", "-Wl,--no-as-needed -l:libjemalloc.so.2", "jemalloc"),
    "preloaded jemalloc": (
        "LD_PRELOAD=libjemalloc.so.2 sh -c '$P; env | grep -c -e TUNABLES -e SECOND; true'",
        "",
        "jemalloc",
    ),
    "ThreadSanitizer": ("setarch -R $P", "-fsanitize=thread", "tsan"),
    "LeakSanitizer": ("$P", "-fsanitize=leak", "lsan"),
    "AddressSanitizer": ("$P", "-fsanitize=address", "asan"),
    "valgrind": ("valgrind -q --error-exitcode=9 /bin/echo fine", "", "valgrind"),
    "read-only sandbox": ("bwrap --ro-bind / / --bind . $PWD --dev /dev $P", "", "bwrap"),
    "sandbox with its own /var": ("bwrap --bind / / --tmpfs /var/tmp --dev /dev $P", "", "bwrap"),
    "linker as launcher": ("$(ldd $P | grep -o '/lib.*ld-linux[^ ]*') $P", "", ""),
}


@pytest.mark.parametrize(
    "name", [name if name == "database" else pytest.param(name, marks=slow) for name in PROGRAMS]
)
def test_it_runs_as_it_does_alone(healthy, need, name):
    script, options, needed = PROGRAMS[name]
    need(not needed or shutil.which(needed) or find_library(needed), needed)
    program = compile_c(
        healthy.folder / "awkward",
        Path(__file__).with_name("awkward.c"),
        *options.split(),
        "-ldl",
        "-pthread",
    )
    env = {"P": program, "PYTHON": sys.executable, "LSAN_OPTIONS": "detect_leaks=0"}  # drivers leak
    runs = []
    for start in ((), (CLPROBE, "doctor", "--")):
        (folder := healthy.folder / f"run{len(runs)}").mkdir()
        outcome = healthy.execute("env", "-C", folder, *start, "sh", "-c", script, env=env)
        out, _, report = outcome.out.partition("Program  ")
        runs.append(
            (outcome.status, out, outcome.err, {path.name: path.read_bytes() for path in folder.iterdir()})
        )
    assert runs[1] == runs[0] and runs[0][0] == 0 and (runs[0][1] or runs[0][3])
    assert "PASSED  0 errors" in report and ("program-failed" in report) == (name == "stopped server")
