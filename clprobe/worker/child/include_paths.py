"""Lets a compiler that works in another folder find the user's headers."""

import os
import re
from functools import cache

# An include folder, or else any other word, so that `-I` in a quoted value is passed over.
_OPTION = re.compile(rb'-I\s*(?:"(?P<quoted>[^"]*)"|(?P<plain>\S+))|(?:"[^"]*"|\S)+')


def anchored(options: bytes, folder: bytes) -> bytes:
    """The options as they would work in `folder`, which is searched last."""
    folder = _quotable(folder)

    def spelled(path: bytes) -> bytes:
        whole = os.path.join(folder, path).replace(os.fsencode(os.sep), b"/")
        return b'-I"%s"' % whole if re.search(rb"[^\w/.+-]", whole) else b"-I" + whole  # PoCL takes no quotes

    def anchor(match: re.Match[bytes]) -> bytes:
        path = match["quoted"] or match["plain"]
        return spelled(path) if path and not os.path.isabs(path) else match[0]

    return _OPTION.sub(anchor, options) + b" " + spelled(b".")


def as_written(log: bytes, folder: bytes) -> bytes:
    """With the paths that the compiler would have given in `folder`."""
    return log.replace(_quotable(folder).rstrip(b"/") + b"/./", b"./") if folder else log


@cache
def _quotable(folder: bytes) -> bytes:
    """No option can hold a quote. Only Linux has both such names and a compiler that works elsewhere."""
    if b'"' not in folder:
        return folder
    return b"/proc/self/fd/%d" % os.open(folder, os.O_RDONLY)
