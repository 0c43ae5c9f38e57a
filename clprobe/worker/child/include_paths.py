"""Lets a compiler that works in another folder find the user's headers."""

import os
import re
from functools import cache

# An include folder, or else any other word, so that `-I` in a quoted value is passed over.
_OPTION = re.compile(rb'-I\s*(?:"(?P<quoted>[^"]*)"|(?P<plain>\S+))|(?:"[^"]*"|\S)+')


def anchored(options: bytes, folder: bytes) -> bytes:
    """The options as they would work in `folder`, where a compiler also looks first."""
    folder = _quotable(folder)

    def spelled(path: bytes) -> bytes:
        return b'-I"' + os.path.join(folder, path).replace(os.fsencode(os.sep), b"/") + b'"'

    def anchor(match: re.Match[bytes]) -> bytes:
        path = match["quoted"] or match["plain"]
        return spelled(path) if path and not os.path.isabs(path) else match[0]

    return spelled(b".") + b" " + _OPTION.sub(anchor, options)


def as_written(log: bytes, folder: bytes) -> bytes:
    """With the paths that the compiler would have given in `folder`."""
    return log.replace(_quotable(folder).rstrip(b"/") + b"/./", b"./") if folder else log


@cache
def _quotable(folder: bytes) -> bytes:
    """No option can hold a quote. Only Linux has both such names and a compiler that works elsewhere."""
    if b'"' not in folder:
        return folder
    return b"/proc/self/fd/%d" % os.open(folder, os.O_RDONLY)
