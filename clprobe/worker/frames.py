"""The messages between the main process and a child.

They are marshalled, as both ends run the same Python, marshal carries bytes as they are,
and it costs a child no import.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False  # importing typing would slow every child's start
if TYPE_CHECKING:
    from typing import IO, Any

REPLY_LIMIT = 16 << 20
# Written after a request's last output, so that what a driver prints belongs to that request.
END_OF_OUTPUT = b"\0clprobe: end of output\0\n"
EXIT = None  # the last request


def write(stream: IO[bytes], message: Any) -> None:
    data = marshal.dumps(message)
    stream.write(len(data).to_bytes(8, "little") + data)
    stream.flush()


def read(stream: IO[bytes], limit: int | None = None) -> Any:
    """The next message; EOFError once the other end has gone."""
    size = int.from_bytes(stream.read(8), "little")
    if limit and size > limit:
        raise ValueError(f"the reply is larger than the limit of {limit >> 20} MiB")
    return marshal.loads(stream.read(size))
