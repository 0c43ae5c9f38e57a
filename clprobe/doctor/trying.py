"""The one standard for "tried", for drivers and for programs."""

from collections.abc import Callable, Sequence

# A fault that strikes at random spares 6 runs with a useless fix, and none of 6 without,
# at most once in 4,096 tries.
RUNS = 6

Claim = Callable[[], bool]


def _in_turn(claims: Sequence[Claim]) -> bool:
    return all(claim() for claim in claims)


def is_no_luck(
    passes_with: Claim, passes_without: Claim, all_hold: Callable[[Sequence[Claim]], bool] = _in_turn
) -> bool:
    """After one run of each. Runs with and without it take turns, as a fault may end by itself."""
    return all_hold([lambda: not passes_without(), passes_with] * (RUNS - 1))
