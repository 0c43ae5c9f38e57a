"""Lets a compiler that works in another folder find the user's headers."""

import os
import re

# An include folder, or else any other word, so that `-I` in a quoted value is passed over.
_OPTION = re.compile(rb'-I\s*(?:"(?P<quoted>[^"]*)"|(?P<plain>\S+))|(?:"[^"]*"|\S)+')


def anchored(options: bytes, folder: bytes) -> bytes:
    """The options as they would work in `folder`, where a compiler also looks first."""

    def spelled(path: bytes) -> bytes:
        return b'-I"' + os.path.join(folder, path).replace(os.fsencode(os.sep), b"/") + b'"'

    def anchor(match: re.Match[bytes]) -> bytes:
        path = match["quoted"] or match["plain"]
        return spelled(path) if path and not os.path.isabs(path) else match[0]

    return spelled(b".") + b" " + _OPTION.sub(anchor, options)
