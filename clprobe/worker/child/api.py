"""Calls OpenCL directly, wherever pyopencl would hide an error.

When making a buffer or putting work in a queue gives one of the out-of-memory errors, pyopencl collects
Python's garbage and makes the call again. CL_OUT_OF_RESOURCES is also how a GPU reports a failed kernel.
"""

from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from typing import Any

import numpy as np

from clprobe.worker.child import loader
from clprobe.worker.child.channel import check

BLOCKING = c_uint(1)
NO_EVENTS = (c_uint(0), None, None)  # none to wait for, and none to give back


def call(name: str, *arguments: object) -> None:
    """For a function that returns a status. An int is passed as a size_t, and a tuple as an array of them."""
    prepared(name, *arguments)()


def prepared(name: str, *arguments: object) -> Callable[[], None]:
    """As `call`, for one that is timed. The caller keeps the arguments alive."""
    function, converted = getattr(loader.api(), name), [_converted(argument) for argument in arguments]
    return lambda: check(function(*converted), name)


def create(name: str, *arguments: object) -> int:
    """For a function that returns a pointer, and takes the status as a further argument."""
    function, status = getattr(loader.api(), name), c_int(0)
    function.restype = c_void_p
    pointer: int = function(*map(_converted, arguments), byref(status))
    check(status.value, name)
    return pointer


def _converted(argument: Any) -> object:
    if isinstance(argument, int):
        return c_size_t(argument)
    if isinstance(argument, tuple):
        return (c_size_t * len(argument))(*argument)
    if isinstance(argument, np.ndarray):
        return c_void_p(argument.ctypes.data)
    return c_void_p(argument.int_ptr) if hasattr(argument, "int_ptr") else argument
