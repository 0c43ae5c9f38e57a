"""Contexts, programs and kernels on one device, through pyopencl."""

from ctypes import byref, c_char_p, c_int, c_void_p
from pathlib import Path
from typing import Any

import pyopencl as cl

from clprobe.worker.child import channel, loader, queries
from clprobe.worker.child.channel import Refused, check, refusal, step
from clprobe.worker.replies import Form

Program = cl._cl._Program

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
        program = self._create(source, form)
        try:
            program._build(options, self._devices)
        finally:
            channel.log(self._log(program))
        return program

    def _create(self, source: bytes, form: Form) -> Program:
        if form == "binary":
            return Program(self.context, [self.device], [source])
        if form == "spirv":
            return cl._cl._create_program_with_il(self.context, source)
        # Most versions of pyopencl take only text, which a Latin-1 source is not.
        create, status = loader.api().clCreateProgramWithSource, c_int(0)
        create.restype = c_void_p
        handle = create(c_void_p(self.context.int_ptr), 1, byref(c_char_p(source)), None, byref(status))
        check(status.value, "clCreateProgramWithSource")
        return Program.from_int_ptr(handle, retain=False)

    def build_own(self, name: str, options: str) -> Program:
        """Build one of the .cl files beside this module."""
        return self.build(
            f"the {name} kernel", Path(__file__).with_name(f"{name}.cl").read_bytes(), options.encode()
        )

    def _log(self, program: Program) -> bytes:
        # Not through pyopencl, which raises on a log that is not UTF-8.
        handles = c_void_p(program.int_ptr), c_void_p(self.device.int_ptr)
        try:
            return queries.read(loader.api().clGetProgramBuildInfo, *handles, _BUILD_LOG).rstrip(b"\0")
        except Refused as error:
            return f"[no build log: {error}]".encode()

    def binary(self, program: Program) -> bytes:
        step("build", "reading the program binary")
        binaries: Any = program.get_info(cl.program_info.BINARIES)
        if not binaries or not binaries[0]:
            raise Refused("the driver returned an empty binary")
        return bytes(binaries[0])

    def kernel_info(self, kernel: cl.Kernel, name: str) -> int:
        value: Any = kernel.get_work_group_info(getattr(cl.kernel_work_group_info, name), self.device)
        return int(value)

    def group_size(self, most: int = 256) -> int:
        """The largest power of two that the device allows as a work-group, up to `most`."""
        allowed = max(self.device.max_work_group_size, 1)
        return min(most, 1 << (allowed.bit_length() - 1))

    def buffer(self, size: int, flags: int = 0) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE | flags, size)

    def launch(self, kernel: cl.Kernel, items: int, group: int) -> cl.Event:
        return cl.enqueue_nd_range_kernel(self.queue, kernel, (items,), (group,))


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


def release() -> None:
    _runtimes.clear()
