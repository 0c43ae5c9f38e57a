"""Shares a buffer with a headless OpenGL context: a kernel writes it, and OpenGL reads it back."""

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_int, c_ssize_t, c_uint, c_uint64, c_void_p
from typing import Any

import numpy as np
import pyopencl as cl

from clprobe.worker.child import exercises, loader, queries
from clprobe.worker.child.channel import step
from clprobe.worker.child.runtime import Runtime
from clprobe.worker.replies import ExerciseResult
from clprobe.worker.status import status_name

EGL_PLATFORM_DEVICE_EXT = 0x313F
EGL_PLATFORM_SURFACELESS_MESA = 0x31DD
EGL_OPENGL_API = 0x30A2
GL_ARRAY_BUFFER = 0x8892
GL_DYNAMIC_DRAW = 0x88E8
CL_CONTEXT_PLATFORM = 0x1084
CL_GL_CONTEXT_KHR = 0x2008
CL_EGL_DISPLAY_KHR = 0x2009
_COUNT = 4096
_MOST_DISPLAYS = 32


def share() -> ExerciseResult:
    step("context", "making an OpenGL context")
    try:
        egl = ctypes.CDLL("libEGL.so.1", ctypes.RTLD_GLOBAL)  # where Intel's and Mesa's drivers look for it
    except OSError:
        return "skipped", "there is no libEGL.so.1 to make an OpenGL context with"
    egl.eglGetProcAddress.restype = egl.eglCreateContext.restype = c_void_p
    device, why = loader.handle(queries.selected), "EGL gives no OpenGL context"
    # Only the OpenGL context of the same card can be shared, so each is offered in turn.
    for display, gl_context in _contexts(egl):
        step("context", "creating a shared context")
        platform, status = loader.handle(queries.selected[:1]).value, c_int(0)
        sharing = CL_GL_CONTEXT_KHR, gl_context, CL_EGL_DISPLAY_KHR, display
        settings = (c_void_p * 7)(CL_CONTEXT_PLATFORM, platform, *sharing, 0)
        create = loader.api().clCreateContext
        create.restype = c_void_p
        context = create(settings, 1, byref(device), None, None, byref(status))
        if context:
            context_device = cl.Device.from_int_ptr(device.value or 0)
            shared = Runtime(context_device, context=cl.Context.from_int_ptr(context, retain=False))
            if result := _round_trip(egl, shared, status):
                return result
        why = f"the driver shares with none of EGL's OpenGL contexts ({status_name(status.value)})"
    return "skipped", why


def _function(egl: ctypes.CDLL, name: str) -> Any:
    address = egl.eglGetProcAddress(name.encode())
    return ctypes.CFUNCTYPE(c_void_p)(address) if address else None


def _contexts(egl: ctypes.CDLL) -> Iterator[tuple[int, int]]:
    """Each display with a context that has been made current."""
    cards, count = (c_void_p * _MOST_DISPLAYS)(), c_int(0)
    if list_cards := _function(egl, "eglQueryDevicesEXT"):
        list_cards(_MOST_DISPLAYS, cards, byref(count))
    sources = [(EGL_PLATFORM_DEVICE_EXT, card) for card in cards[: count.value]]
    sources.append((EGL_PLATFORM_SURFACELESS_MESA, None))
    get_display = _function(egl, "eglGetPlatformDisplayEXT")
    for platform, card in sources if get_display else ():
        display = c_void_p(get_display(platform, c_void_p(card), None))
        if display.value and egl.eglInitialize(display, None, None) and egl.eglBindAPI(EGL_OPENGL_API):
            context = egl.eglCreateContext(display, None, None, None)
            if context and egl.eglMakeCurrent(display, None, None, c_void_p(context)):
                yield display.value, context


def _round_trip(egl: ctypes.CDLL, device: Runtime, status: c_int) -> ExerciseResult | None:
    """None if the driver refuses the buffer: Intel accepts another card's context, and refuses only here."""
    api, name = loader.api(), c_uint(0)
    words = np.arange(_COUNT, dtype=np.uint32)
    actual, size = np.zeros_like(words), c_ssize_t(words.nbytes)
    _function(egl, "glGenBuffers")(1, byref(name))
    _function(egl, "glBindBuffer")(GL_ARRAY_BUFFER, name)
    _function(egl, "glBufferData")(GL_ARRAY_BUFFER, size, c_void_p(words.ctypes.data), GL_DYNAMIC_DRAW)
    _function(egl, "glFinish")()
    api.clCreateFromGLBuffer.restype = c_void_p
    flags = c_uint64(cl.mem_flags.READ_WRITE)
    handle = c_void_p(api.clCreateFromGLBuffer(c_void_p(device.context.int_ptr), flags, name, byref(status)))
    if status.value:
        return None
    buffer = cl.Buffer.from_int_ptr(handle.value or 0, retain=False)
    advance = exercises.kernel(device, "advance", buffer)
    device.enqueue("clEnqueueAcquireGLObjects", c_uint(1), byref(handle))
    device.launch(advance, _COUNT, 1)
    device.enqueue("clEnqueueReleaseGLObjects", c_uint(1), byref(handle))
    device.queue.finish()
    _function(egl, "glGetBufferSubData")(GL_ARRAY_BUFFER, c_ssize_t(0), size, c_void_p(actual.ctypes.data))
    return exercises.compared(actual, exercises.advanced(words), "an OpenGL buffer that a kernel wrote")
