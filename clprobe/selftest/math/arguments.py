"""The arguments on which a float built-in is tested."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from random import Random

from clprobe.selftest.math.builtins import ROUNDED, Builtin
from clprobe.selftest.math.calls import Case
from clprobe.selftest.math.scalars import HALF, Real

# A double's reference costs about twenty times a float's.
_RANDOM_CASES = {"float": 1200, "double": 160, "half": 400}
_ON_A_SIMULATOR = 40
_INTEGERS = (0, 1, -1, 2, -2, 3, -3, 4, 127, -128, 1100, -1100, 2**31 - 1, -(2**31))
_LANES = 48  # a multiple of every width
_HALF_SPAN = 12  # few of its results are finite beyond this


def for_scalars(
    builtin: Builtin, real: Real, names: Sequence[str], seed: int, is_simulator: bool
) -> list[Case]:
    """Stored baselines rely on these staying the same for a seed."""
    random = _random_for(builtin, real, seed)
    specials = (_INTEGERS if name == "k" else _specials(real, len(names)) for name in names)
    cases = [] if builtin.only_in_span else list(product(*specials))
    count = _ON_A_SIMULATOR if is_simulator else _RANDOM_CASES[real.name]
    for index in range(count // len(names) // (1 if builtin.ulp > ROUNDED else 4)):
        draw = _anywhere if index % 3 == 0 and not builtin.only_in_span else _in_span
        cases.append(
            tuple(random.randint(-40, 40) if name == "k" else draw(builtin, real, random) for name in names)
        )
    if len(names) == 1 and names[0] != "k" and not is_simulator:
        cases += [(value,) for value in _below_powers_of_two(builtin, real, random, count // 80)]
    return cases


@cache  # all widths share them
def for_vectors(builtin: Builtin, real: Real, names: tuple[str, ...], seed: int) -> list[Case]:
    """A library picks one method for a whole vector, so a lane must not depend on its neighbours.

    The first vectors mix tiny, usual and huge values. The others add special values.
    """
    random = _random_for(builtin, real, seed)
    mixes = [(_tiny, _in_span, _huge), (_in_span, _special, _tiny, _special, _anywhere)]
    draws = [
        _in_span if builtin.only_in_span else mix[lane % len(mix)] for mix in mixes for lane in range(_LANES)
    ]
    return [
        tuple(random.randint(-9, 9) if name == "k" else draw(builtin, real, random) for name in names)
        for draw in draws
    ]


def _random_for(builtin: Builtin, real: Real, seed: int) -> Random:
    return Random(f"{seed} {builtin.name} {real.name}")


def _in_span(builtin: Builtin, real: Real, random: Random) -> float:
    low, high = builtin.span
    if real is HALF:
        low, high = max(low, -_HALF_SPAN), min(high, _HALF_SPAN)
    return real.nearest(random.uniform(low, high))


def _anywhere(builtin: Builtin, real: Real, random: Random) -> float:
    reach = min(random.choice((30, -real.least_exponent)), -real.least_exponent)
    return real.nearest(math.ldexp(random.uniform(-1, 1), random.randint(-reach, reach)))


def _tiny(builtin: Builtin, real: Real, random: Random) -> float:
    return real.nearest(10 ** random.uniform(-4, -1))


def _huge(builtin: Builtin, real: Real, random: Random) -> float:
    return real.nearest(min(10 ** random.uniform(3, 9), real.largest))


def _special(builtin: Builtin, real: Real, random: Random) -> float:
    return random.choice(_specials(real, 2))


def _below_powers_of_two(builtin: Builtin, real: Real, random: Random, count: int) -> Iterator[float]:
    """Errors peak there, and that is where libraries change from one approximation to the next."""
    low, high = builtin.span
    for edge in (sign * 2.0**exponent for exponent in range(-2, 8) for sign in (1, -1)):
        if low <= edge <= high:
            yield from (real.nearest(edge * (1 - random.random() / 256)) for _ in range(count))


@cache
def _specials(real: Real, arguments: int) -> list[float]:
    """Fewer for more arguments, as all their combinations are tried."""
    sizes = [0.0, 1.0, math.inf, real.largest, real.ulp(0)]
    if arguments < 3:
        sizes += [0.5, 2.0, 3.0, 2.5, real.least_normal]
    if arguments < 2:
        whole = 2.0 ** (real.digits - 1)  # from here on, every number is
        sizes += [0.25, 1.5, 10.0, 100.0, math.pi, math.pi / 2, math.pi / 4, math.e]
        sizes += [whole - 0.5, whole + 1, 2 * whole, 1 - real.ulp(0.5), 1 + real.ulp(1), 0.5 - real.ulp(0.25)]
        sizes += [real.least_normal - real.ulp(0), 1e-10, 1e10]
    return [math.nan, *(sign * real.nearest(size) for size in sizes for sign in (1, -1))]
