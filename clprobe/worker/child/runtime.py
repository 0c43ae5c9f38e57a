"""Contexts, programs and kernels on one device, through pyopencl."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import pyopencl as cl

from clprobe.worker.child import loader, queries
from clprobe.worker.child.channel import Refused, check, step
from clprobe.worker.status import status_name

Address = tuple[int, int]
Program = cl._cl._Program

_BUILD_LOG = 0x1183


@contextmanager
def named_errors() -> Iterator[None]:
    """Turns pyopencl's exceptions into the call and its `CL_*` code. Also a decorator."""
    try:
        yield
    except cl.Error as error:
        raise Refused(f"{error.routine}: {status_name(error.code)}") from None


class BuildFailed(Refused):
    def __init__(self, reason: str, log: bytes) -> None:
        super().__init__(reason)
        self.log = log


class Runtime:
    def __init__(self, address: Address) -> None:
        self.device = cl.Device.from_int_ptr(loader.handle(address).value or 0)
        step("creating a context")
        self.context = cl.Context([self.device])
        self.queue = cl.CommandQueue(self.context, self.device, cl.command_queue_properties.PROFILING_ENABLE)

    def build(self, what: str, source: bytes, options: bytes = b"", is_binary: bool = False) -> Program:
        # pyopencl.Program would add options of its own and split ours anew.
        step(f"building {what}")
        program = None
        try:
            with named_errors():
                program = (
                    Program(self.context, [self.device], [source]) if is_binary else self._create(source)
                )
                program._build(options, [self.device])
        except Refused as error:
            raise BuildFailed(str(error), self.log(program) if program else b"") from None
        return program

    def _create(self, source: bytes) -> Program:
        # Most versions of pyopencl take only text, which a Latin-1 source is not.
        create, status = loader.api().clCreateProgramWithSource, c_int(0)
        create.restype = c_void_p
        handle = create(c_void_p(self.context.int_ptr), 1, byref(c_char_p(source)), None, byref(status))
        check(status.value, "clCreateProgramWithSource")
        return Program.from_int_ptr(handle, retain=False)

    def build_own(self, name: str, options: str) -> Program:
        """Build one of the .cl files beside this module."""
        try:
            source = Path(__file__).with_name(f"{name}.cl").read_bytes()
            return self.build(f"the {name} kernel", source, options.encode())
        except BuildFailed as error:
            log = " ".join(error.log.decode(errors="replace").split())[:400]
            raise Refused(f"{error}; {log}" if log else str(error)) from None

    def log(self, program: Program) -> bytes:
        # Not through pyopencl, which raises on a log that is not UTF-8.
        handles = c_void_p(program.int_ptr), c_void_p(self.device.int_ptr)
        try:
            return queries.read(loader.api().clGetProgramBuildInfo, *handles, _BUILD_LOG).rstrip(b"\0")
        except Refused as error:
            return f"[no build log: {error}]".encode()

    def binary(self, program: Program) -> bytes:
        step("reading the program binary")
        binaries: Any = program.get_info(cl.program_info.BINARIES)
        if not binaries or not binaries[0]:
            raise Refused("the driver returned an empty binary")
        return bytes(binaries[0])

    def kernel_info(self, kernel: cl.Kernel, name: str) -> int:
        value: Any = kernel.get_work_group_info(getattr(cl.kernel_work_group_info, name), self.device)
        return int(value)

    def buffer(self, size: int, flags: int = 0) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE | flags, size)

    def launch(self, kernel: cl.Kernel, items: int, group: int) -> cl.Event:
        return cl.enqueue_nd_range_kernel(self.queue, kernel, (items,), (group,))


def set_arguments(kernel: cl.Kernel, *arguments: Any) -> None:
    for index, argument in enumerate(arguments):
        kernel.set_arg(index, argument)


runtime = cache(Runtime)
