"""The work that a fix must make pass, and the one standard for "tried", for drivers and for programs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure import vecadd

# A fault that strikes at random spares 6 runs with a useless fix, and none of 6 without,
# at most once in 4,096 tries.
RUNS = 6

Claim = Callable[[], bool]


@dataclass(frozen=True)
class Work:
    name: str
    # Gets a connection in the changed environment, and the device as it was listed when it failed.
    passes: Callable[[Connection, Device], bool]
    is_heavy: bool = False  # then two runs of it must not share a device


VECTOR_ADD = Work("the vector add", lambda connection, _: vecadd.smoke_test(connection).ok)


def _in_turn(claims: Sequence[Claim]) -> bool:
    return all(claim() for claim in claims)


def is_no_luck(
    passes_with: Claim, passes_without: Claim, all_hold: Callable[[Sequence[Claim]], bool] = _in_turn
) -> bool:
    """After one run of each. Runs with and without it take turns, as a fault may end by itself."""
    return all_hold([lambda: not passes_without(), passes_with] * (RUNS - 1))
