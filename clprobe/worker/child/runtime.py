"""Contexts, programs and kernels on one device, through pyopencl."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clprobe.common.text import Version, from_driver, parse_version
from clprobe.worker.child import api, channel, include_paths, loader, queries
from clprobe.worker.child.channel import Refused, refusal, step
from clprobe.worker.replies import Form

Program = cl._cl._Program

Array = TypeVar("Array", bound=NDArray[Any])
Words = NDArray[np.uint32]
Sizes = tuple[int, ...]

_BUILD_LOG = 0x1183


class Runtime:
    def __init__(self, *devices: cl.Device, context: cl.Context | None = None) -> None:
        """Work goes to the first device. Programs are built for all."""
        self.device, self._devices = devices[0], list(devices)
        step("context", "creating a context")
        try:
            self.context = context or cl.Context(self._devices)
        except cl.Error as error:
            raise refusal(error.code, "clCreateContext") from None  # pyopencl names another routine
        self.queue = cl.CommandQueue(self.context, self.device, cl.command_queue_properties.PROFILING_ENABLE)

    def build(self, what: str, source: bytes, options: bytes = b"", form: Form = "source") -> Program:
        # pyopencl.Program would add options of its own and split ours anew.
        step("build", f"building {what}")
        program = self.create(source, form)
        folder = os.fsencode(loader.users_folder())
        if form == "source" and folder:
            options = include_paths.anchored(options, folder)
        try:
            program._build(options, self._devices)
        finally:
            channel.log(include_paths.as_written(self._log(program), folder))
        return program

    def create(self, source: bytes, form: Form = "source") -> Program:
        if form == "binary":
            return Program(self.context, [self.device], [source])
        if form == "spirv":
            return self._from_spirv(source)
        # Most versions of pyopencl take only text, which a Latin-1 source is not.
        handle = api.create(
            "clCreateProgramWithSource", self.context, c_uint(1), byref(c_char_p(source)), None
        )
        return Program.from_int_ptr(handle, retain=False)

    def _from_spirv(self, module: bytes) -> Program:
        if self.version >= (2, 1):
            return cl._cl._create_program_with_il(self.context, module)
        # Before that it is an extension, and the driver's table has no entry for the plain function.
        find = loader.api().clGetExtensionFunctionAddressForPlatform
        find.restype = c_void_p
        address = find(loader.handle(queries.selected[:1]), b"clCreateProgramWithILKHR")
        if not address:
            raise Refused("the driver has no clCreateProgramWithILKHR", "rejected")
        create, status = CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_size_t, c_void_p)(address), c_int(0)
        handle = create(self.context.int_ptr, module, len(module), byref(status))
        channel.check(status.value, "clCreateProgramWithILKHR")
        return Program.from_int_ptr(handle, retain=False)

    @property
    def version(self) -> Version:
        text = queries.read(
            loader.api().clGetDeviceInfo, c_void_p(self.device.int_ptr), cl.device_info.VERSION
        )
        return parse_version(from_driver(text)) or (1, 0)

    def build_file(self, name: str, options: str, prelude: str = "") -> Program:
        """Build one of the .cl files beside this module, after another one."""
        parts = (Path(__file__).with_name(f"{part}.cl").read_bytes() for part in (prelude, name) if part)
        return self.build(f"the {name} kernel", b"".join(parts), options.encode())

    def _log(self, program: Program) -> bytes:
        # Not through pyopencl, which raises on a log that is not UTF-8.
        handles = c_void_p(program.int_ptr), c_void_p(self.device.int_ptr)
        try:
            return queries.read(loader.api().clGetProgramBuildInfo, *handles, _BUILD_LOG).rstrip(b"\0")
        except Refused:  # as ROCm does once it has refused the options
            return b""

    def binary(self, program: Program) -> bytes:
        step("build", "reading the program binary")
        binaries: Any = program.get_info(cl.program_info.BINARIES)
        if not binaries or not binaries[0]:
            raise Refused("the driver returned an empty binary")
        return bytes(binaries[0])

    def kernel_info(self, kernel: cl.Kernel, name: str) -> int:
        value: Any = kernel.get_work_group_info(getattr(cl.kernel_work_group_info, name), self.device)
        return int(value)

    def largest_group(self, kernel: cl.Kernel) -> int:
        """A kernel's own limit, which can be far below the device's."""
        return max(self.kernel_info(kernel, "WORK_GROUP_SIZE"), 1)

    def build_to_fit(
        self, name: str, options: Callable[[int], str], group: int, kernels: Sequence[str], prelude: str = ""
    ) -> tuple[Program, int]:
        """For kernels that are compiled for one size of work-group. Gives the size that they all accept."""
        while True:
            program = self.build_file(name, options(group), prelude)
            largest = min(self.largest_group(cl.Kernel(program, kernel)) for kernel in kernels)
            if group <= largest:
                return program, group
            group = self.group_size(largest)

    def group_size(self, most: int = 256) -> int:
        """The largest power of two that the device allows as a work-group, up to `most`."""
        allowed = max(min(self.device.max_work_group_size, most), 1)
        return 1 << (allowed.bit_length() - 1)

    def buffer(self, size: int, flags: int = 0, host: NDArray[Any] | None = None) -> cl.Buffer:
        access = c_uint64(cl.mem_flags.READ_WRITE | flags)
        handle = api.create("clCreateBuffer", self.context, access, size, host)
        return cast(cl.Buffer, cl.Buffer.from_int_ptr(handle, retain=False))

    def buffer_of(self, data: NDArray[Any] | bytes) -> cl.Buffer:
        host = np.frombuffer(data, np.uint8)
        return self.buffer(host.nbytes, cl.mem_flags.COPY_HOST_PTR, host)

    def enqueue(self, call: str, *arguments: object) -> None:
        """For a clEnqueue function that waits for no event and gives none."""
        api.call(call, self.queue, *arguments, *api.NO_EVENTS)

    def write(self, buffer: cl.Buffer, data: NDArray[Any], offset: int = 0) -> None:
        self.enqueue("clEnqueueWriteBuffer", buffer, api.BLOCKING, offset, data.nbytes, data)

    def read(self, buffer: cl.Buffer, into: Array, offset: int = 0) -> Array:
        self.enqueue("clEnqueueReadBuffer", buffer, api.BLOCKING, offset, into.nbytes, into)
        return into

    @contextmanager
    def mapped(self, buffer: cl.Buffer, flags: int, start: int, count: int) -> Iterator[Words]:
        """`start` and `count` are in words."""
        access, region = (api.BLOCKING, c_uint64(flags)), (4 * start, 4 * count)
        address = api.create("clEnqueueMapBuffer", self.queue, buffer, *access, *region, *api.NO_EVENTS)
        yield np.ctypeslib.as_array((c_uint * count).from_address(address))
        self.enqueue("clEnqueueUnmapMemObject", buffer, c_void_p(address))
        self.queue.finish()

    def launch(self, kernel: cl.Kernel, items: int, group: int) -> cl.Event:
        return launch_range(self.queue, kernel, (items,), (group,))

    def launcher(self, kernel: cl.Kernel, items: int, group: int) -> Callable[[], None]:
        """For launches that are timed. Each has an event, as in the figures of stored baselines."""
        event = c_void_p()
        sizes = c_uint(1), None, (items,), (group,)
        enqueue = api.prepared(
            "clEnqueueNDRangeKernel", self.queue, kernel, *sizes, c_uint(0), None, byref(event)
        )
        release = api.prepared("clReleaseEvent", event)

        def launch() -> None:
            enqueue()
            release()

        return launch


def launch_range(
    queue: cl.CommandQueue,
    kernel: cl.Kernel,
    items: Sizes,
    group: Sizes,
    offsets: Sizes | None = None,
    after: cl.Event | None = None,
) -> cl.Event:
    event = c_void_p()
    waits = (c_uint(1), (after.int_ptr,)) if after else (c_uint(0), None)
    sizes = c_uint(len(items)), offsets, items, group
    api.call("clEnqueueNDRangeKernel", queue, kernel, *sizes, *waits, byref(event))
    return cl.Event.from_int_ptr(event.value or 0, retain=False)


def set_arguments(kernel: cl.Kernel, *arguments: Any) -> None:
    for index, argument in enumerate(arguments):
        kernel.set_arg(index, argument)


_runtimes: dict[tuple[int, ...], Runtime] = {}


def runtime() -> Runtime:
    """That of the selected device, made at first use."""
    if queries.selected not in _runtimes:
        device = cl.Device.from_int_ptr(loader.handle(queries.selected).value or 0)
        _runtimes[queries.selected] = Runtime(device)
    return _runtimes[queries.selected]


def open_context() -> None:
    """A driver may take a context's memory only when it is first used."""
    device = runtime()
    device.write(device.buffer(4), np.zeros(1, np.uint32))


def release() -> None:
    _runtimes.clear()
