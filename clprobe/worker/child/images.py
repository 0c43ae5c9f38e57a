"""Runs a kernel on images."""

from ctypes import Structure, byref, c_size_t, c_uint, c_uint64, c_void_p
from typing import cast

import numpy as np
import pyopencl as cl

from clprobe.worker.child import api, queries
from clprobe.worker.child.channel import step
from clprobe.worker.child.runtime import Program, Runtime, runtime, set_arguments
from clprobe.worker.replies import UNWRITTEN, Image, ImageRun

_KINDS = cl.mem_object_type
_programs: dict[bytes, Program] = {}  # one kernel serves many formats, and a child one device


class _Description(Structure):
    _fields_ = (
        ("kind", c_uint),
        *((name, c_size_t) for name in ("width", "height", "depth", "layers", "row_pitch", "slice_pitch")),
        *((name, c_uint) for name in ("mip_levels", "samples")),
        ("buffer", c_void_p),
    )


def advertised(kind: int, is_output: bool) -> list[tuple[int, int]]:
    context = c_void_p(runtime().context.int_ptr)
    step("list", "listing image formats")
    codes = queries.formats(context, c_uint64(_access(is_output)), kind)
    return list(zip(codes[::2], codes[1::2], strict=True))


def run(what: str, source: bytes, given: ImageRun) -> bytes:
    device = runtime()
    if source not in _programs:
        _programs[source] = device.build(what, source)
    kernel = cl.Kernel(_programs[source], "probe")
    step("run", f"running {what}")
    output = np.full(given["output_size"], UNWRITTEN, np.uint8)
    buffers = device.buffer_of(given["inputs"]), device.buffer_of(output)
    images = [create(device, image) for image in given["images"]]
    samplers = [sampler(device, *given["sampler"])] if given["sampler"] else []
    set_arguments(kernel, *buffers, *images, *samplers)
    device.launch(kernel, given["work_items"], 1).wait()
    for image, described in zip(images, given["images"], strict=True):
        if described["is_output"]:
            pixels = np.zeros(len(described["pixels"]), np.uint8)
            region = (0, 0, 0), described["size"], 0, 0
            device.enqueue("clEnqueueReadImage", image, api.BLOCKING, *region, pixels)
            return pixels.tobytes()
    return device.read(buffers[1], output).tobytes()


def create(device: Runtime, image: Image) -> cl.Image:
    kind, (width, height, depth) = image["kind"], image["size"]
    pixels, layout = np.frombuffer(image["pixels"], np.uint8), np.array(image["format"], np.uint32)
    access = _access(image["is_output"])
    start = device.context, c_uint64(access | cl.mem_flags.COPY_HOST_PTR), layout
    if kind == _KINDS.IMAGE2D:  # these two functions are all that OpenCL 1.1 has
        handle = api.create("clCreateImage2D", *start, width, height, 0, pixels)
    elif kind == _KINDS.IMAGE3D:
        handle = api.create("clCreateImage3D", *start, width, height, depth, 0, 0, pixels)
    elif kind == _KINDS.IMAGE1D_BUFFER:
        buffer = device.buffer_of(pixels)
        description = _Description(kind=kind, width=width, buffer=buffer.int_ptr)
        handle = api.create(
            "clCreateImage", device.context, c_uint64(access), layout, byref(description), None
        )
    else:
        layers = height if kind == _KINDS.IMAGE1D_ARRAY else depth
        description = _Description(kind=kind, width=width, height=height, layers=layers)
        handle = api.create("clCreateImage", *start, byref(description), pixels)
    return cast(cl.Image, cl.Image.from_int_ptr(handle, retain=False))


def sampler(device: Runtime, is_normalized: int, addressing: int, filtering: int) -> cl.Sampler:
    handle = api.create(
        "clCreateSampler", device.context, c_uint(is_normalized), c_uint(addressing), c_uint(filtering)
    )
    return cl.Sampler.from_int_ptr(handle, retain=False)


def _access(is_output: bool) -> int:
    return cl.mem_flags.WRITE_ONLY if is_output else cl.mem_flags.READ_ONLY
