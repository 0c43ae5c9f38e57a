"""Runs one saved launch alone, from its own inputs."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_uint, c_uint64
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from clprobe.worker.child import api, channel, comparing, images
from clprobe.worker.child.channel import step
from clprobe.worker.child.comparing import Bytes, read
from clprobe.worker.child.runtime import Program, Runtime, runtime, set_arguments
from clprobe.worker.launches import Conditions, ImageLayout, Launch, Memory, Overrun, Replayed

_GUARD = 16 << 10  # bytes on each side. It is a multiple of every device's alignment
_REFILL = 0x3F  # as a float this is finite, so 0 times it is still 0
_ORIGIN = (0, 0, 0)
_FILL_LOCAL = b"""kernel void fill(volatile local uint *words, uint count, uint value, global uint *kept) {
    for (uint i = get_local_id(0); i < count; i += get_local_size(0)) words[i] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (words[0] != value) *kept = words[1];
}"""


@lru_cache(maxsize=8)
def _program(device: Runtime, what: str, source: bytes, options: bytes) -> Program:
    return device.build(what, source, options)


def run(launch: Launch, conditions: Conditions, folder: str) -> Replayed:
    """Writes each result that is not there yet into `folder`."""
    device, filler = runtime(), conditions["filler"]
    step("context", "making the launch's memory")
    # Before the build, as Oclgrind numbers a program's constants with the buffers.
    memories = _Memories(device, launch["memories"], list(_inputs(launch, conditions)), filler)
    program = _program(device, f"the source of {launch['kernel']}", launch["source"], launch["options"])
    kernel = cl.Kernel(program, launch["kernel"])
    step("context", "setting the launch's arguments")
    samplers = list(_set_arguments(device, kernel, launch, memories.objects))
    if filler is not None and b"local" in launch["source"]:
        _fill_local_memory(device, filler)
    step("run", f"running {launch['kernel']}")
    sizes = launch["offset"] if any(launch["offset"]) else None, launch["items"], launch["group"]
    with _time_limit(conditions["seconds"]):
        device.enqueue("clEnqueueNDRangeKernel", kernel, c_uint(len(launch["items"])), *sizes)
        api.call("clFinish", device.queue)
    del samplers
    results, overrun = memories.read()
    for index, usual in enumerate(conditions["refills"] or ()):
        if launch["memories"][index]["is_unwritten"]:  # what the kernel did not touch is no result
            before = read(launch["before"][index])
            np.copyto(results[index], before, where=(results[index] == _REFILL) & (read(usual) == before))
    return {"after": tuple(_stored(result, Path(folder)) for result in results), "overrun": overrun}


def _inputs(launch: Launch, conditions: Conditions) -> Iterator[Bytes]:
    for memory, file in zip(launch["memories"], launch["before"], strict=True):
        data = read(file)
        if conditions["refills"] and memory["is_unwritten"]:
            data[:] = _REFILL
        yield comparing.nudged(memory, data) if conditions["nudges"] else data


class _Memories:
    def __init__(
        self, device: Runtime, memories: Sequence[Memory], inputs: Sequence[Bytes], filler: int | None
    ) -> None:
        self._device, self._memories, self._filler = device, memories, filler
        self._guard = 0 if filler is None else _GUARD
        self._allocations: dict[int, cl.Buffer] = {}
        self.objects: list[Any] = []
        for memory, data in zip(memories, inputs, strict=True):
            if memory["image"]:
                self.objects.append(_image(device, memory["image"], data))
                continue
            if memory["allocation"] not in self._allocations:
                self._allocations[memory["allocation"]] = self._allocation(memory["allocation"], inputs)
            whole = self._allocations[memory["allocation"]]
            is_part = whole.size != memory["size"]
            self.objects.append(
                whole.get_sub_region(self._guard + memory["offset"], memory["size"]) if is_part else whole
            )

    def _allocation(self, number: int, inputs: Sequence[Bytes]) -> cl.Buffer:
        parts = [pair for pair in zip(self._memories, inputs, strict=True) if pair[0]["allocation"] == number]
        size = max(memory["offset"] + memory["size"] for memory, _ in parts) + 2 * self._guard
        if self._filler is None and parts[0][0]["is_unwritten"]:
            return self._device.buffer(size)
        whole = np.full(size, self._filler or 0, np.uint8)
        for memory, data in parts:
            whole[self._guard + memory["offset"] :][: memory["size"]] = data
        # Until a buffer is on the card, NVIDIA gives its sub-buffers memory of their own, with no guard.
        self._device.write(buffer := self._device.buffer(size), whole)
        self._device.enqueue("clEnqueueMigrateMemObjects", c_uint(1), (buffer.int_ptr,), 0)
        return buffer

    def read(self) -> tuple[list[Bytes], Overrun | None]:
        device, guard = self._device, self._guard
        wholes = {
            number: device.read(buffer, np.empty(buffer.size, np.uint8))
            for number, buffer in self._allocations.items()
        }
        results: list[Bytes] = []
        overrun: Overrun | None = None
        for index, (memory, made) in enumerate(zip(self._memories, self.objects, strict=True)):
            if image := memory["image"]:
                results.append(np.empty(memory["size"], np.uint8))
                device.enqueue(
                    "clEnqueueReadImage", made, api.BLOCKING, _ORIGIN, image["shape"], 0, 0, results[-1]
                )
                continue
            whole, start = wholes[memory["allocation"]], guard + memory["offset"]
            results.append(whole[start:][: memory["size"]])
            for place in (0, whole.size - guard):
                spoiled = np.flatnonzero(whole[place:][:guard] != self._filler)
                if spoiled.size and not overrun:
                    overrun = {"memory": index, "offset": int(place + spoiled[0]) - start}
        return results, overrun


def _image(device: Runtime, image: ImageLayout, pixels: Bytes) -> Any:
    kinds = cl.mem_object_type
    width, height, depth = image["shape"]
    backing = device.buffer_of(pixels) if image["type"] == kinds.IMAGE1D_BUFFER else None
    layers = (
        height if image["type"] == kinds.IMAGE1D_ARRAY else depth * (image["type"] == kinds.IMAGE2D_ARRAY)
    )
    height *= image["type"] in (kinds.IMAGE2D, kinds.IMAGE2D_ARRAY, kinds.IMAGE3D)
    depth *= image["type"] == kinds.IMAGE3D
    description = (image["type"], width, height, depth, layers, 0, 0, 0, backing.int_ptr if backing else 0)
    flags = c_uint64(image["access"] | (0 if backing else cl.mem_flags.COPY_HOST_PTR))
    channels = np.array(image["format"], np.uint32)
    handle = api.create(
        "clCreateImage", device.context, flags, channels, description, None if backing else pixels
    )
    return cl.MemoryObject.from_int_ptr(handle, retain=False)


def _set_arguments(
    device: Runtime, kernel: cl.Kernel, launch: Launch, objects: Sequence[Any]
) -> Iterator[cl.Sampler]:
    """Gives the samplers, which must outlive the launch."""
    for index, argument in enumerate(launch["arguments"]):
        if argument[0] == "memory":
            kernel.set_arg(index, objects[argument[1]])
        elif argument[0] == "sampler":
            yield (sampler := images.sampler(device, *argument[1]))
            kernel.set_arg(index, sampler)
        elif argument[0] == "value":
            api.call("clSetKernelArg", kernel, index, len(argument[1]), argument[1])
        else:
            api.call("clSetKernelArg", kernel, index, argument[1], None)


def _fill_local_memory(device: Runtime, filler: int) -> None:
    """Most devices leave local memory as the last kernel had it."""
    kernel = cl.Kernel(_program(device, "a kernel that fills local memory", _FILL_LOCAL, b""), "fill")
    words = min(device.device.local_mem_size - 1024, 64 << 10) // 4
    group = min(64, device.largest_group(kernel))
    kept = device.buffer(4)
    set_arguments(kernel, cl.LocalMemory(4 * words), np.uint32(words), np.uint32(filler * 0x01010101), kept)
    step("context", "filling local memory")
    device.launch(kernel, group * 16 * device.device.max_compute_units, group).wait()


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """A kernel cannot be stopped, so the child ends. It runs in this thread, or Oclgrind would crash."""

    def give_up() -> None:
        channel.finish("fault", ("hung", f"no result within {seconds:.0f} s", "", 0))
        os._exit(0)

    timer = threading.Timer(seconds, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _stored(data: Bytes, folder: Path) -> str:
    path = folder / hashlib.sha256(data.data).hexdigest()
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(data.data)
        partial.replace(path)
    return str(path)
