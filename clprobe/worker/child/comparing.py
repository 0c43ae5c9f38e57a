"""Compares two results of a launch. Many kernels declare bytes whatever they hold, so types are guessed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clprobe.worker.launches import Difference, Launch, Memory, State

Bytes = NDArray[np.uint8]

# As a share of the largest value. Healthy launches differ between drivers by up to 0.0002.
_ROUNDING = {"float16": 1e-2}
_USUAL_ROUNDING = 2e-3
_DOUBLES_ROUNDING = 1e-9  # no change of a float that is taken for half of a double is so small
_LARGE = 0.99  # of the values are at most the "largest", so that a few huge ones hide no error
_NEARLY_ALL = 0.95  # a list with a limit keeps other entries in another order
_LARGEST_FLAG = 8
_SENTINEL = 1e30  # such as FLT_MAX for "no value"
_QUIET_NANS = (0x7FC00000, 0xFFC00000)


def read(file: str) -> Bytes:
    return np.fromfile(file, np.uint8)


def _view(data: Bytes, name: str) -> NDArray[Any]:
    return data[: data.size - data.size % np.dtype(name).itemsize].view(name)


def _bits(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(f"u{values.itemsize}")


@np.errstate(all="ignore")
def _look_like(values: NDArray[Any]) -> bool:
    """Whether nearly all that are not 0 have a size that programs compute with."""
    sizes = np.abs(values[_bits(values) != 0])
    return bool(sizes.size) and float(np.mean((sizes > 1e-12) & (sizes < 1e12))) >= 0.9


def _shared(one: NDArray[Any], other: NDArray[Any]) -> int:
    """How many values they have in common, wherever those stand."""
    (ours, our_counts), (theirs, their_counts) = (
        np.unique(values, return_counts=True) for values in (one, other)
    )
    _, here, there = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
    return int(np.minimum(our_counts[here], their_counts[there]).sum())


@np.errstate(all="ignore")
def _measured(
    index: int, name: str, found: Bytes, expected: Bytes, before: Bytes, is_exact: bool
) -> Difference | None:
    ours, theirs, start = (_view(data, name) for data in (found, expected, before))
    places = np.flatnonzero((_bits(ours) != _bits(theirs)) | (_bits(theirs) != _bits(start)))
    one, other = ours[places].astype(np.float64), theirs[places].astype(np.float64)
    sizes = np.fmax(np.abs(one), np.abs(other))
    usual = sizes[(sizes > 0) & (sizes < _SENTINEL)]
    largest = float(np.quantile(usual, _LARGE, method="lower")) if usual.size else 1.0
    scales = np.fmax(np.where(np.isfinite(sizes), sizes, 0), largest)
    errors = np.fmin(np.abs(one - other), scales)
    errors[(one == other) | (np.isnan(one) & np.isnan(other))] = 0
    if is_exact:
        allowed, is_wrong = 0.0, ours[places] != theirs[places]
    else:
        # A denormal may be flushed, and an integer be rounded the other way.
        least = np.finfo(name).tiny if name.startswith("float") else int(largest > _LARGEST_FLAG)
        allowed = max(float(least), _ROUNDING.get(name, _USUAL_ROUNDING) * largest)
        is_wrong = errors > np.fmax(allowed, _ROUNDING.get(name, _USUAL_ROUNDING) * scales)
    if not is_wrong.any():
        return None
    worst = int(np.argmax(np.where(is_wrong, errors / scales, -1)))
    return {
        "memory": index,
        "type": name,
        "allowed": allowed,
        "amount": float(errors[worst] / scales[worst]),
        "wrong": int(is_wrong.sum()),
        "written": int(places.size),
        "is_reordered": _shared(one, other) >= _NEARLY_ALL * places.size,
    }


@np.errstate(all="ignore")
def _guessed(index: int, found: Bytes, expected: Bytes, before: Bytes) -> Difference | None:
    """Of the types that the data may have, the widest by which it differs about least."""
    if not (by_bytes := _measured(index, "uint8", found, expected, before, False)) or found.size < 4:
        return by_bytes
    doubles = [_view(data, "float64") for data in (found, expected)]
    if (
        found.size % 8 == 0
        and _look_like(doubles[1])
        and np.allclose(doubles[0], doubles[1], _DOUBLES_ROUNDING, 0)
    ):
        return None

    def seems(name: str) -> bool:
        ours, theirs, start = (_view(data, name) for data in (found, expected, before))
        written = (_bits(theirs) != _bits(start)) | (_bits(ours) != _bits(start))
        return _look_like(theirs[written]) or _look_like(ours[written])

    names = next(([name] for name in ("float32", "float64") if seems(name)), ["int32", "int16", "uint16"])
    others = [_measured(index, name, found, expected, before, False) for name in names]
    candidates = [*filter(None, others), *[by_bytes] * (len(names) > 1)]
    least = min((one["amount"] for one in candidates), default=0)
    return next(one for one in candidates if one["amount"] <= 2 * least) if all(others) else None


def difference(launch: Launch, found: State, expected: State) -> Difference | None:
    """None where they differ only by rounding."""
    differences = []
    for index, memory in enumerate(launch["memories"]):
        if found[index] != expected[index]:
            data = read(found[index]), read(expected[index]), read(launch["before"][index])
            for values in data if (lane := memory["padding"]) else ():
                _view(values, f"u{lane}")[3::4] = 0
            name = memory["holds"] or ("int32" if memory["size"] % 4 == 0 else "uint8") * launch["is_exact"]
            is_exact = launch["is_exact"] and not name.startswith("float")
            differences.append(_measured(index, name, *data, is_exact) if name else _guessed(index, *data))
    return max(
        filter(None, differences), key=lambda one: one["amount"] * one["wrong"] / one["written"], default=None
    )


def _floats(memory: Memory, data: Bytes) -> NDArray[Any] | None:
    if memory["holds"]:
        return _view(data, memory["holds"]) if memory["holds"].startswith("float") else None
    return _view(data, "float32") if _look_like(_view(data, "float32")) else None


@np.errstate(all="ignore")
def nudged(memory: Memory, data: Bytes) -> Bytes:
    """Whole numbers stay, as they may be indices."""
    if (values := _floats(memory, data)) is not None:
        _bits(values)[np.isfinite(values) & (values != np.floor(values))] ^= 1
    return data


def new_nans(launch: Launch, after: State) -> tuple[int, int] | None:
    """The first memory that gets NaN although all inputs are finite, and how many."""
    pairs = list(zip(launch["memories"], launch["before"], strict=True))
    for index, (memory, file) in enumerate(pairs):
        name = memory["holds"] or "uint32"
        may_hold_floats = name.startswith("float") or not memory["holds"]
        if after[index] == file or launch["is_exact"] or not may_hold_floats:
            continue
        values, start = _view(read(after[index]), name), _view(read(file), name)
        is_nan = np.isnan(values) if memory["holds"] else np.isin(values, _QUIET_NANS)
        if count := int(np.sum(is_nan & (_bits(values) != _bits(start)))):
            inputs = (_floats(other, read(path)) for other, path in pairs if not other["is_unwritten"])
            return (index, count) if all(one is None or np.isfinite(one).all() for one in inputs) else None
    return None
