"""The peer of `clprobe vecadd`: one pass with pyopencl alone, on the platform named by the argument."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """kernel void add(global const float8 *a, global const float8 *b, global float8 *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + b[i];
}"""

platform = next(each for each in cl.get_platforms() if each.version.strip() == sys.argv[1])
context = cl.Context(platform.get_devices()[:1])
queue = cl.CommandQueue(context)
size = 800_000
a, b, c = np.arange(size, dtype=np.float32), np.full(size, 2, np.float32), np.full(size, -1, np.float32)
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
buffers = [cl.Buffer(context, flags, hostbuf=each) for each in (a, b, c)]
cl.Program(context, SOURCE).build().add(queue, (size // 8,), None, *buffers)
cl.enqueue_copy(queue, c, buffers[2])
sys.exit(0 if (c == a + b).all() else 1)
