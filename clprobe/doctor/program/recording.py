"""Builds recorder.c for one run, and reads its record."""

import mmap
import os
import platform
import re
import shutil
import stat
import struct
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from clprobe.common.text import from_driver
from clprobe.compiler.buildlog import first_error
from clprobe.doctor.program.calls import (
    Calls,
    DeviceRequest,
    FailedCall,
    LaunchedKernel,
    Limits,
    OngoingCall,
    RecordedBuild,
    UsedDevice,
)
from clprobe.worker.status import status_name

SOURCE = Path(__file__).with_name("recorder.c")
DEVICE, REQUEST, BUILD, KERNEL, FAILURE, BUFFERS, FAILED_BUILD = range(1, 8)
_QUEUES, _ONGOING, _ENTRIES, _TEXT_SIZE = 256, 64, 8192, 16 << 20
_COUNTERS = 13
_HEAD = struct.Struct(f"{_COUNTERS + _QUEUES + 3 * _ONGOING}Q")
_ENTRY = struct.Struct("20Q8I")
_TEXT_START = _HEAD.size + _ENTRIES * _ENTRY.size
RECORD_SIZE = _TEXT_START + _TEXT_SIZE
_TYPES = {4: "gpu", 8: "accelerator", 2: "cpu", 1: "default"}
_ANY_TYPE = 0xFFFFFFFF
_LOADERS_SORTING = {(4, 1), (2, 2), (_ANY_TYPE, 3)}  # the types that ocl-icd counts, each with its turn
# The numbers that are kept of a failed call, each name with how many it has.
_IMAGE = {"image_format": 2, "image_size": 2}
_ARGUMENTS = {
    "clEnqueueNDRangeKernel": {
        "global_size": 3,
        "local_size": 3,
        "kernel_limit": 1,
        "local_memory": 1,
        "required_size": 3,
    },
    "clCreateBuffer": {"size": 1},
    "clSetKernelArg": {"index": 1, "size": 1},
    **dict.fromkeys(("clCreateImage", "clCreateImage2D", "clCreateImage3D"), _IMAGE),
}


class NotRecorded(Exception):
    """Says why, in words that follow "as"."""


def compiler_words(folder: Path, machine: str = platform.machine()) -> list[str]:
    record = "".join(f"\\{byte:03o}" for byte in os.fsencode(folder / "record"))
    return [
        *("-std=gnu11", "-O1", "-shared", "-fPIC", "-fvisibility=hidden"),
        *("-nostdlib", "-ffreestanding", "-fno-stack-protector"),
        *(["-mno-outline-atomics"] if machine == "aarch64" else []),
        *(f'-DRECORD="{record}"', f"-DRECORD_SIZE={RECORD_SIZE}", f"-DPAGE_SIZE={mmap.PAGESIZE}"),
        *("-o", str(folder / "recorder.so"), str(SOURCE)),
    ]


class Recorder:
    """In a new folder that only this user can change. Raises NotRecorded."""

    def __init__(self) -> None:
        if os.environ.get("CLPROBE_RECORD") == "0":
            raise NotRecorded("CLPROBE_RECORD is 0")
        if not (compiler := shutil.which("cc")):
            raise NotRecorded("there is no C compiler (cc) to build the recorder")
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="clprobe-", dir=_safe_temporary_folder()))
        except OSError as error:
            raise NotRecorded(f"the recorder has no folder: {error.strerror}") from None
        try:
            self._build(compiler)
        except BaseException:
            shutil.rmtree(self.folder)
            raise

    def _build(self, compiler: str) -> None:
        library = self.folder / "recorder.so"
        try:
            built = subprocess.run(
                [compiler, *compiler_words(self.folder)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=120,
            )
            if built.returncode:
                raise NotRecorded(f"the recorder does not build: {first_error(from_driver(built.stderr))}")
            for path in (library, self.folder):  # another user's process must load it without a complaint
                path.chmod(0o755)
            self.start()
        except (OSError, subprocess.TimeoutExpired) as error:
            raise NotRecorded(f"the recorder could not be made: {error}") from None

    def variables(self, earlier: str) -> dict[str, str]:
        return {"LD_AUDIT": ":".join(filter(None, [str(self.folder / "recorder.so"), earlier]))}

    def start(self, switches_optimiser_off: bool = False) -> None:
        """With all of its room taken now, as a full disk would later crash the program."""
        (self.folder / "record").unlink(missing_ok=True)
        with open(
            self.folder / "record", "xb", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as file:
            file.write(struct.pack("Q", switches_optimiser_off).ljust(RECORD_SIZE, b"\0"))

    def read(self, ended_at: float) -> Calls | None:
        """None if it met no driver."""
        try:
            return parse((self.folder / "record").read_bytes(), ended_at)
        except OSError:  # a program may empty the temporary folder
            return None


def _safe_temporary_folder() -> str:
    for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        path = Path(folder).resolve()
        can_run = (
            sys.platform != "win32"
            and path.is_dir()
            and not os.statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0)
        )
        if (
            can_run
            and ":" not in str(path)
            and os.access(path, os.W_OK)
            and all(map(_is_safe, (path, *path.parents)))
        ):
            return str(path)
    raise NotRecorded("no temporary folder is both safe from other users and able to run a library")


def _is_safe(folder: Path) -> bool:
    status = folder.stat()
    return not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) or bool(status.st_mode & stat.S_ISVTX)


class _Entry(NamedTuple):
    number: int  # by which others name it
    count: int  # type: ignore[assignment]
    time: int
    numbers: Sequence[int]
    texts: Sequence[str]


def parse(record: bytes, now: float) -> Calls | None:
    """The program could write anything into it, so no number is trusted."""
    if len(record) != RECORD_SIZE or not (head := _HEAD.unpack_from(record))[1]:
        return None
    entries: dict[int, list[_Entry]] = defaultdict(list)
    for number, fields in enumerate(_ENTRY.iter_unpack(record[_HEAD.size : _TEXT_START]), 1):
        if kind := fields[1]:
            spans = (
                (_TEXT_START + start, size) for start, size in zip(fields[20::2], fields[21::2], strict=True)
            )
            texts = [record[start : start + size].decode("utf-8", "surrogateescape") for start, size in spans]
            entries[kind].append(_Entry(number, fields[2], fields[3], fields[4:20], texts))
    device_of = {entry.number: index for index, entry in enumerate(entries[DEVICE])}.get
    buffers = {entry.numbers[0]: entry for entry in entries[BUFFERS]}
    waited_until, ongoing = head[_COUNTERS : _COUNTERS + _QUEUES], head[_COUNTERS + _QUEUES :]
    kernels = {entry.number: _kernel(entry, device_of, waited_until) for entry in entries[KERNEL]}
    in_progress = [
        OngoingCall(
            _call_name(hook - 1),
            kernels[kernel].name if kernel in kernels else None,
            max(now - since / 1e9, 0) if since else None,
        )
        for hook, kernel, since in zip(ongoing[::3], ongoing[1::3], ongoing[2::3], strict=True)
        if hook
    ]
    return Calls(
        requests=tuple(dict.fromkeys(_requests(entries[REQUEST]))),
        devices=tuple(_device(entry, buffers.get(entry.number)) for entry in entries[DEVICE]),
        builds=tuple(
            sorted(_builds(entries[BUILD] + entries[FAILED_BUILD], device_of), key=lambda build: build.time)
        ),
        kernels=tuple(sorted(kernels.values(), key=lambda kernel: kernel.time)),
        failed=tuple(
            sorted((_failure(entry, device_of) for entry in entries[FAILURE]), key=lambda call: call.time)
        ),
        in_progress=tuple(in_progress),
        is_complete=not head[2],
    )


@cache
def _call_names() -> list[str]:
    return re.findall(r"X\(driver, (\w+),", SOURCE.read_text("utf-8"))


def _call_name(index: int) -> str:
    return _call_names()[index % len(_call_names())]


def _type_name(bits: int) -> str:
    kinds = [name for bit, name in _TYPES.items() if bits & bit]
    return kinds[0] if kinds and not {"gpu", "cpu"} <= set(kinds) else "any"


def _requests(entries: Sequence[_Entry]) -> Iterator[DeviceRequest]:
    for entry in entries:
        on_its_platform = {
            (other.numbers[0], other.numbers[2]) for other in entries if other.texts == entry.texts
        }
        bits, found, turn = entry.numbers[:3]
        if not (on_its_platform >= _LOADERS_SORTING and (bits, turn) in _LOADERS_SORTING):
            yield DeviceRequest(entry.texts[0], _type_name(bits), bool(found))


def _device(entry: _Entry, buffers: _Entry | None) -> UsedDevice:
    bits, group, buffer, memory, local, images, is_shared = entry.numbers[:7]
    name, platform_name, extensions, library = entry.texts
    limits = Limits(
        max_work_group_size=group,
        max_work_item_sizes=tuple(entry.numbers[9:12]),
        max_buffer_size=buffer,
        memory=memory,
        local_memory=local,
        has_fp64="cl_khr_fp64" in extensions.split(),
        has_images=bool(images),
        max_image_size=tuple(entry.numbers[7:9]),
        is_integrated=bool(is_shared),
    )
    kind = _type_name(bits).replace("any", "gpu")  # a simulator claims every type
    device = UsedDevice(
        name=name.strip(), platform=platform_name.strip(), type=kind, library=library, limits=limits
    )
    if buffers:
        device = replace(device, largest_buffer=buffers.numbers[1], last_buffer_time=buffers.time)
    return replace(device, extensions=tuple(extensions.split()))


def _error(number: int) -> str:
    return status_name(number - (1 << 64) if number >> 63 else number)


def _builds(entries: Sequence[_Entry], device_of: Callable[[int], int | None]) -> Iterator[RecordedBuild]:
    """A build has one entry for its start, and one for each way in which it has ended."""
    sources = {entry.numbers[4]: entry.texts[3] for entry in entries if entry.texts[3]}
    ended: Counter[int] = Counter()
    for entry in entries:
        ended[entry.numbers[3]] += entry.count * bool(entry.numbers[5])
    for entry in entries:
        device, status, nanoseconds, key, source_key, has_ended, headers = entry.numbers[:7]
        if has_ended or entry.count > ended[key]:
            yield RecordedBuild(
                device=device_of(device),
                options=entry.texts[0].strip(),
                count=entry.count if has_ended else entry.count - ended[key],
                seconds=nanoseconds / 1e9,
                has_ended=bool(has_ended),
                error=_error(status) if status else None,
                log=entry.texts[1].strip(),
                source=sources.get(source_key, ""),
                has_headers=bool(headers),
                source_key=source_key,
                folder=entry.texts[2],
                time=entry.time,
            )


def _kernel(
    entry: _Entry, device_of: Callable[[int], int | None], waited_until: Sequence[int]
) -> LaunchedKernel:
    device, launches, queue = entry.numbers[:3]
    kernel = LaunchedKernel(name=entry.texts[0], device=device_of(device), launches=launches, time=entry.time)
    return replace(kernel, unfinished=entry.time > waited_until[queue % _QUEUES])


def _failure(entry: _Entry, device_of: Callable[[int], int | None]) -> FailedCall:
    device, status, hook, *rest = entry.numbers
    details, call = iter(rest), _call_name(hook)
    arguments = {name: tuple(islice(details, size)) for name, size in _ARGUMENTS.get(call, {}).items()}
    failure = FailedCall(
        call=call, error=_error(status), count=entry.count, arguments=arguments, time=entry.time
    )
    return replace(failure, device=device_of(device), kernel=entry.texts[0] or None)
