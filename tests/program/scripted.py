"""An OpenCL program whose statements are its argument. It ends with 1 at the first failed call."""

import ctypes
import os
import sys

loader = ctypes.CDLL("libOpenCL.so.1")
NULL = None


def words(*numbers):
    return (ctypes.c_size_t * len(numbers))(*numbers)


def _call(name, result, *arguments):
    function = getattr(loader, f"cl{name}")
    function.restype = result
    return function(*(ctypes.c_size_t(one) if isinstance(one, int) else one for one in arguments))


def _check(status):
    if status:
        sys.stdout.flush()
        os._exit(1)  # a driver may hang at the exit of a program that has done wrong


def do(name, *arguments):
    _check(_call(name, ctypes.c_int, *arguments))


def make(name, *arguments):
    status = ctypes.c_int()
    made = _call(name, ctypes.c_size_t, *arguments, ctypes.byref(status))
    _check(status.value)
    return made


def ask(code, room=1 << 16):
    do("GetDeviceInfo", device, code, room, ctypes.create_string_buffer(room), NULL)


def buffer(size=1024):
    return make("CreateBuffer", context, 1, size, NULL)


def program(source):
    return make("CreateProgramWithSource", context, 1, ctypes.byref(ctypes.c_char_p(source.encode())), NULL)


def built(source):
    do("BuildProgram", made := program(source), 0, NULL, NULL, NULL, NULL)
    return make("CreateKernel", made, b"k")


def kernel(parameters="global int *out"):
    return built(f"kernel void k({parameters}) {{ out[0] = 1; }}")


def give(kernel, index, value):
    do("SetKernelArg", kernel, index, 8, words(value))
    return kernel


def launch(kernel, event=NULL):
    do("EnqueueNDRangeKernel", queue, kernel, 1, NULL, words(1), NULL, 0, NULL, event)


do("GetPlatformIDs", 1, platforms := words(0), NULL)
do("GetDeviceIDs", platforms[0], 0xFFFFFFFF, 1, devices := words(0), NULL)
device = devices[0]
context = make("CreateContext", NULL, 1, devices, NULL, NULL)
queue = make("CreateCommandQueue", context, device, 0)
exec(sys.argv[1])
