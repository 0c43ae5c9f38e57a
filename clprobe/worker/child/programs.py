"""Builds probes and users' kernels, and runs probes."""

import sys
from contextlib import suppress
from ctypes import c_void_p
from typing import Any

import numpy as np
import pyopencl as cl

from clprobe.worker.child import images, loader, queries
from clprobe.worker.child.channel import Refused, step
from clprobe.worker.child.runtime import Program, Runtime, runtime, set_arguments
from clprobe.worker.replies import Form, Image, KernelFacts, ProbeRun, ProgramFacts
from clprobe.worker.status import INVALID_WORK_GROUP_SIZE, OUT_OF_RESOURCES

_SPILL_MEM_SIZE_INTEL = 0x4109


def build(what: str, source: bytes, options: bytes, form: Form, want_binary: bool) -> ProgramFacts:
    device = runtime()
    program = device.build(what, source, options, form)
    step("build", f"creating the kernels of {what}")
    kernels = [_describe(device, kernel) for kernel in _kernels(program)]
    return {"kernels": kernels, "binary": device.binary(program) if want_binary else None}


def _kernels(program: Program) -> list[cl.Kernel]:
    try:
        if not program.get_info(cl.program_info.NUM_KERNELS):
            return []  # NVIDIA crashes when asked for the names of none
        names = str(program.get_info(cl.program_info.KERNEL_NAMES))
    except cl.Error:  # before OpenCL 1.2
        return list(program.all_kernels())
    # One by one: clCreateKernelsInProgram may skip a kernel that cannot be created.
    return [cl.Kernel(program, name) for name in names.strip("\0").split(";") if name]


def _describe(device: Runtime, kernel: cl.Kernel) -> KernelFacts:
    def ask(name: str) -> int | None:
        try:
            return device.kernel_info(kernel, name)
        except cl.Error:
            return None

    required: Any = [0]
    with suppress(cl.Error):
        required = kernel.get_work_group_info(
            cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, device.device
        )
    return {
        "name": kernel.function_name,
        "work_group_size": ask("WORK_GROUP_SIZE"),
        "preferred_multiple": ask("PREFERRED_WORK_GROUP_SIZE_MULTIPLE"),
        "local_memory": ask("LOCAL_MEM_SIZE"),
        "private_memory": ask("PRIVATE_MEM_SIZE"),
        "spilled": _intels_spills(device, kernel),
        "required_work_group_size": list(required) if any(required) else None,
    }


def _intels_spills(device: Runtime, kernel: cl.Kernel) -> int | None:
    if "cl_intel_required_subgroup_size" in device.device.extensions:
        handles = c_void_p(kernel.int_ptr), c_void_p(device.device.int_ptr)
        with suppress(Refused):
            answer = queries.read(loader.api().clGetKernelWorkGroupInfo, *handles, _SPILL_MEM_SIZE_INTEL)
            return int.from_bytes(answer, sys.byteorder)
    return None


def probe(what: str, source: bytes, options: bytes, run: ProbeRun) -> bytes | int:
    """Runs the kernel `probe`, and returns its output; or its largest work-group, if it refuses the size."""
    device = runtime()
    program = device.build(what, source, options)
    step("build", f"creating the kernel of {what}")
    kernel, size = cl.Kernel(program, "probe"), run["work_items"]
    largest = device.largest_group(kernel) if size > 1 else size
    step("run", f"running {what}")
    out = device.buffer_of(run["fill"])
    arguments: list[object] = [device.buffer_of(run["inputs"]), out]
    if run["image"]:
        arguments.append(_image(device, run))
    set_arguments(kernel, *arguments)
    try:
        launch = device.launch(kernel, size * run["work_groups"], size)
    except Refused as refusal:
        # It is tried even above the limit, as NVIDIA and rusticl launch more than they say.
        if size > largest and refusal.status in (INVALID_WORK_GROUP_SIZE, OUT_OF_RESOURCES):
            return largest
        raise
    launch.wait()
    output = device.read(out, np.frombuffer(run["fill"], np.uint8).copy())
    device.queue.finish()  # flushes a kernel's printf
    return output.tobytes()


def _image(device: Runtime, run: ProbeRun) -> cl.Image:
    pixels = run["inputs"] + bytes(-len(run["inputs"]) % 16)
    words = cl.channel_order.RGBA, cl.channel_type.SIGNED_INT32
    size = 1 if run["image_format"] else len(pixels) // 16, 1, 1
    kind = cl.mem_object_type.IMAGE2D
    layout = run["image_format"] or words
    return images.create(device, Image(kind=kind, format=layout, size=size, pixels=pixels, is_output=False))
