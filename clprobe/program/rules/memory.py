"""Ranges that lie outside a buffer, buffers that are too large, and memory that has run out."""

from collections.abc import Iterator

from clprobe.common.text import counted, format_bytes
from clprobe.program.calls import FailedCall, Held
from clprobe.program.rules.reasons import ITS_OWN_BUG, Failure, Reason

LESS_DATA = "Give the program less data, or lower its memory setting."
_MANY_BUFFERS = 16  # a program that makes only a few at its start has no leak
_CREATING = ("clCreateBuffer", "clCreateBufferWithProperties", "clSVMAlloc")
# Each buffer's parameter, how it is called, and what the names of its offset and of its rectangle start with.
_BUFFERS = (
    ("buffer", "a buffer", "", "buffer_"),
    ("src_buffer", "its source", "src_", "src_"),
    ("dst_buffer", "its target", "dst_", "dst_"),
)


def held_words(held: Held) -> str:
    words = f"{counted(held.buffers, 'buffer')}, {format_bytes(held.bytes)} in all"
    if not held.is_exact:
        return f"it held up to {words}"
    return f"it held {words}, and had released {f'{held.released:,} others' if held.released else 'none'}"


def has_only_grown(held: Held) -> bool:
    return held.is_exact and not held.released and held.buffers >= _MANY_BUFFERS


def _ranges(call: FailedCall) -> Iterator[tuple[str, int, int, int]]:
    """How each buffer is called, its size, and the start and the length of what the call uses."""
    for name, words, offset, rectangle in _BUFFERS:
        if not (buffer := call.objects.get(name)) or not buffer.size:
            continue
        origin, region = call.arguments.get(f"{rectangle}origin"), call.arguments.get("region")
        if "buffer_create_info" in call.arguments:
            start, length = call.arguments["buffer_create_info"]
            yield words, buffer.size, start, length
        elif "size" in call.arguments:
            yield words, buffer.size, call.number(f"{offset}offset"), call.number("size")
        elif call.call.endswith("Rect") and origin and region and all(region):
            row = call.number(f"{rectangle}row_pitch") or region[0]
            layer = call.number(f"{rectangle}slice_pitch") or row * region[1]
            start = origin[2] * layer + origin[1] * row + origin[0]
            yield words, buffer.size, start, (region[2] - 1) * layer + (region[1] - 1) * row + region[0]


def bad_range(failure: Failure) -> Reason | None:
    call, alignment = failure.call, failure.device.features.alignment
    pattern = call.number("pattern_size")
    is_misaligned = "MISALIGNED" in call.error and call.call == "clCreateSubBuffer"
    for words, size, start, length in _ranges(call):
        used = f"{call.call} was given {counted(length, 'byte')} from offset {start:,}"
        if call.error in ("CL_INVALID_VALUE", "CL_INVALID_BUFFER_SIZE") and start + length > size:
            return Reason(f"{used} of {words}, which has {counted(size, 'byte')}")
        if call.error in ("CL_INVALID_VALUE", "CL_INVALID_BUFFER_SIZE") and not length:
            return Reason(
                f"{call.call} was given 0 bytes",
                f"Check the program's input. If that is not empty: {ITS_OWN_BUG.lower()}",
            )
        if call.error == "CL_INVALID_VALUE" and pattern and (start % pattern or length % pattern):
            return Reason(f"{used}; both must be multiples of its pattern's {counted(pattern, 'byte')}")
        if is_misaligned and alignment and start % alignment:
            return Reason(
                f"a sub-buffer was to start at {start:,}; this device needs a multiple of {alignment:,}"
            )
    if call.error == "CL_MEM_COPY_OVERLAP":
        return Reason(f"{call.call} was given a source and a target that overlap")
    return None


def too_large(failure: Failure) -> Reason | None:
    call, device, _ = failure
    size, limit = call.number("size"), device.limits.max_buffer_size
    if call.call in _CREATING and not size:
        return Reason(
            "it asked for a buffer of 0 bytes",
            f"Check its input. If that is not empty: {ITS_OWN_BUG.lower()}",
        )
    if call.call not in _CREATING:  # NVIDIA accepts a buffer of any size, and fails when it is first used
        is_about_memory = "ALLOCATION" in call.error or "OUT_OF" in call.error
        size, limit = device.largest_buffer * is_about_memory, device.limits.memory
    # NVIDIA also gives buffers above its own limit. Such a one has failed only for lack of memory.
    if not 0 < limit < size or (device.largest_buffer >= size and call.call in _CREATING):
        return None
    words = f"it asked for a buffer of {format_bytes(size)}; this device allows {format_bytes(limit)}"
    return Reason(words, LESS_DATA, lambda other: other.limits.max_buffer_size >= size)


def ran_out(failure: Failure) -> Reason | None:
    call, memory = failure.call, failure.device.limits.memory
    asked = call.number("size") if call.call in _CREATING else 0
    is_vague = call.error == "CL_OUT_OF_RESOURCES" or call.call == "clSVMAlloc"
    is_full = 0 < memory < 2 * (call.held.bytes + asked)
    if call.error == "CL_OUT_OF_HOST_MEMORY":
        words = "the driver says that the host's memory ran out"
        fix = "Close other programs, or raise its memory limit."
    elif is_full and (is_vague or "ALLOCATION" in call.error):
        words, fix = f"the device's {format_bytes(memory)} of memory ran out", LESS_DATA
    elif "ALLOCATION" in call.error:
        words = "the driver got no more memory"
        fix = f"Other programs may hold it, or a limit may be set. {LESS_DATA}"
    else:
        return None
    if has_only_grown(call.held):
        fix = "Its memory only ever grew, so it may have a leak: tell its authors. Or give it less data."
    more = f" when it asked for {format_bytes(asked)}" if asked else ""
    return Reason(f"{words}{more}: {held_words(call.held)}", fix)
