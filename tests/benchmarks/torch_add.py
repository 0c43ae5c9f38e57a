"""Prints the bandwidth in GB/s of PyTorch's add over 2^28 floats: the median of 15 launches."""

import statistics

import torch

size = 1 << 28
a, b, c = (torch.rand(size, device="cuda") for _ in range(3))
times = []
for _ in range(18):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.add(a, b, out=c)  # keeps the GPU busy, so that the launch itself is not timed
    start.record()
    torch.add(a, b, out=c)
    end.record()
    end.synchronize()
    times.append(start.elapsed_time(end) / 1e3)
print(12 * size / statistics.median(times[3:]) / 1e9)
