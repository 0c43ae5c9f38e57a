"""Oclgrind, which simulates a launch and sees races, bad accesses and unset values. It is no reference."""

import glob
import math
import re
import shutil
from pathlib import Path

from clprobe.host import icd_files
from clprobe.program.replay.records import KernelBug
from clprobe.worker.launches import Launch

MEMORY_ALLOWED = 2 << 30
RACE_CHECK_COST = 49  # times the size of the buffers
SETTINGS = {
    "OCLGRIND_MAX_ERRORS": "50",
    "OCLGRIND_MAX_WGSIZE": "8192",
    "OCLGRIND_LOCAL_MEM_SIZE": str(16 << 20),
    "OCLGRIND_CONSTANT_MEM_SIZE": str(1 << 30),
    "OCLGRIND_GLOBAL_MEM_SIZE": str(1 << 30),
}
FOR_UNSET_VALUES = {"OCLGRIND_UNINITIALIZED": "1", "OCLGRIND_NUM_THREADS": "1"}
# That check gives up at a built-in function that writes through a pointer.
WITHOUT_POINTERS = b"""#define sincos(x, c) (*(c) = cos(x), sin(x))
#define fract(x, whole) (*(whole) = floor(x), (x) - floor(x))
#define modf(x, whole) (*(whole) = trunc(x), (x) - trunc(x))
#line 1
"""
# Oclgrind's first words, and ours. The gravest come first.
_FAULTS = {
    "Invalid write of|Invalid memory store": "invalid write",
    "Read-write data race": "read-write data race",
    "Write-write data race": "write-write data race",
    "Work-group divergence": "work-group divergence",
    "Index .* exceeds static array size": "index past an array",
    "Invalid read of|Invalid memory load|Unaligned address": "invalid read",
    "Uninitialized |Controlflow depends on uninitialized": "use of an unset value",
}
_BUFFER_SHIFT = 48  # an address has its buffer's number in the bits above
_LARGEST_GROUP = 256


def library() -> str | None:
    """The system's, or else that of the extra `cpu`."""
    program = shutil.which("oclgrind")
    prefix = glob.escape(str(Path(program).resolve().parent.parent)) if program else ""
    patterns = [
        f"{prefix}/lib*/{folder}liboclgrind-rt-icd.so"
        for folder in ("", "oclgrind/", "*/oclgrind/")
        if prefix
    ]
    patterns.append(f"{glob.escape(str(icd_files.of_pyopencl().bundled_folder))}/liboclgrind-rt-icd*.so")
    return next((path for pattern in patterns for path in glob.glob(pattern)), None)


def group_for(launch: Launch, most: int = _LARGEST_GROUP) -> tuple[int, ...]:
    """Left to itself, Oclgrind makes groups of 1, which hides races."""
    group: tuple[int, ...] = launch["group"] or ()
    for items in launch["items"][len(group) :]:
        group += (max(size for size in range(1, most // math.prod(group) + 1) if items % size == 0),)
    return group


def bug_in(printed: str, launch: Launch) -> KernelBug | None:
    for words, fault in _FAULTS.items():
        if report := re.search(rf"(?m)^(?:{words}).*\n(?:\t.*\n|\n(?=\t))*", printed + "\n"):
            place = re.search(r"At line (\d+)(?: \(column \d+\))?(?: of (.+):)?", report[0])
            item = re.search(r"Global\((\d+),(\d+),(\d+)\)", report[0])
            address = re.search(r"(?:global|constant) memory address 0x([0-9a-f]+)", report[0])
            return KernelBug(
                fault,
                line=int(place[1]) if place else None,
                file=place[2] if place and place[2] != "input.cl" else None,
                argument=_argument_at(int(address[1], 16), launch)
                if address and "unset" not in fault
                else None,
                work_item=tuple(map(int, item.groups()))[: len(launch["items"])] if item else None,
            )
    return None


def _argument_at(address: int, launch: Launch) -> int | None:
    """The buffers were made in this order. An address just before one has the number of the one before."""
    allocations: dict[int, int] = {}
    for memory in launch["memories"]:
        allocations.setdefault(memory["allocation"], memory["argument"])
    return dict(enumerate(allocations.values(), 1)).get(round(address / (1 << _BUFFER_SHIFT)))
