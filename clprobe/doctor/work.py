"""The work that failed, which is what a fix must make pass."""

from collections.abc import Callable
from dataclasses import dataclass

from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure import vecadd


@dataclass(frozen=True)
class Work:
    name: str
    # Gets a connection in the changed environment, and the device as it was listed when it failed.
    passes: Callable[[Connection, Device], bool]
    is_heavy: bool = False  # then two runs of it must not share a device


VECTOR_ADD = Work("the vector add", lambda connection, _: vecadd.smoke_test(connection).ok)
