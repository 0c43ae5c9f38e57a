"""Opens a driver's library as this system's OpenCL loader does."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import c_char_p, c_void_p

from clprobe.worker.child.channel import libc

if sys.platform == "win32":
    _SEARCH_ITS_FOLDER = 0x8  # LOAD_WITH_ALTERED_SEARCH_PATH
    _BY_ADDRESS = 0x6  # GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, and leave its count of users alone

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.LoadLibraryExW.restype = _kernel.GetProcAddress.restype = c_void_p

    def load(name: str) -> tuple[int | None, str]:
        """The library, or why there is none."""
        opened = _kernel.LoadLibraryExW(name, None, _SEARCH_ITS_FOLDER if os.path.isabs(name) else 0)
        code = ctypes.get_last_error()
        return opened, "" if opened else f"{ctypes.FormatError(code).strip('. ')} (Windows error {code})"

    def symbol(library: int, name: bytes) -> int | None:
        address: int | None = _kernel.GetProcAddress(c_void_p(library), name)
        return address

    def file_of(address: int) -> str:
        module, path = c_void_p(), ctypes.create_unicode_buffer(1 << 15)
        if _kernel.GetModuleHandleExW(_BY_ADDRESS, c_void_p(address), ctypes.byref(module)):
            _kernel.GetModuleFileNameW(module, path, len(path))
        return path.value and os.path.realpath(path.value)

else:

    def load(name: str) -> tuple[int | None, str]:
        """The library, or why there is none."""
        # Lazily, as loaders do: ctypes.CDLL would refuse a library with an unused undefined symbol.
        dlopen, dlerror = libc.dlopen, libc.dlerror
        dlopen.restype, dlerror.restype = c_void_p, c_char_p
        opened = dlopen(os.fsencode(name), os.RTLD_LAZY)
        return opened, "" if opened else os.fsdecode(dlerror() or b"")

    def symbol(library: int, name: bytes) -> int | None:
        libc.dlsym.restype = c_void_p
        address: int | None = libc.dlsym(c_void_p(library), name)
        return address

    def file_of(address: int) -> str:
        info = (c_char_p * 4)()  # Dl_info, whose first member is the file name
        is_known = libc.dladdr(c_void_p(address), info)
        return os.path.realpath(os.fsdecode(info[0])) if is_known and info[0] else ""
