"""The peer of `clprobe devices`: what one would write with pyopencl alone."""

import pyopencl as cl

for platform in cl.get_platforms():
    print(platform.name)
    for device in platform.get_devices():
        print(device.name, device.type, device.vendor, device.version, device.driver_version)
        print(device.max_compute_units, device.global_mem_size)
