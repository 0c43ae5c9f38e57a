"""The smoke check: does the device add two vectors correctly, and do ordinary built-in functions work?"""

from dataclasses import dataclass, field, replace

from clprobe.common.problems import INTERNAL, InputError
from clprobe.common.text import counted, format_bytes
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure import room
from clprobe.worker.faults import Fault
from clprobe.worker.replies import Mismatch

DEFAULT_SIZE = 800_000
DEFAULT_WIDTH = 8
_ON_A_SIMULATOR = 20_000
_ALWAYS_FREE = 32 << 20  # less than the child itself takes, so not worth asking about


class WrongResult(str):
    """The words for what a device got wrong."""

    printed = ""  # by its driver, meanwhile


@dataclass(frozen=True)
class Settings:
    size: int = DEFAULT_SIZE
    width: int = DEFAULT_WIDTH
    local_size: int | None = None
    from_binary: bool = False


@dataclass(frozen=True, kw_only=True)
class Result:
    device: Device
    ok: bool = False
    elements: int
    width: int
    from_binary: bool
    local_size: int | None = None
    mismatches: int | None = None  # None: nothing could be compared
    first_mismatches: tuple[Mismatch, ...] = ()
    build_s: float | None = None
    transfer_s: float | None = None
    kernel_s: float | None = None
    bandwidth_gb_s: float | None = None
    wrong_built_in: str = field(default="", metadata=INTERNAL)
    # Why it is not ok: a fault, or what the device got wrong.
    failure: Fault | str = field(default="", metadata=INTERNAL)


def refuse_past_limits(connection: Connection, settings: Settings) -> None:
    title, buffer_size = connection.device.title, 4 * settings.size
    known = [
        (1, connection.value("CL_DEVICE_MAX_MEM_ALLOC_SIZE"), f"the largest allocation on {title}"),
        (3, connection.device.memory, f"the memory of {title}"),
    ]
    if 3 * buffer_size > _ALWAYS_FREE and room.uses_host_memory(connection):
        known.append((3, room.free_host_memory(), "the host's free memory"))
    limits = [(buffers, limit, name) for buffers, limit, name in known if limit]
    for buffers, limit, name in limits:
        if buffers * buffer_size > limit:
            needed = (
                f"{settings.size:,} floats need {counted(buffers, 'buffer')} of {format_bytes(buffer_size)}"
            )
            most = min(limit // (4 * buffers) for buffers, limit, _ in limits)
            raise InputError(f"{needed}, but {name} is {format_bytes(limit)}", f"Use at most --size {most}.")
    if settings.local_size:
        largest = connection.value("CL_DEVICE_MAX_WORK_GROUP_SIZE")
        if largest and settings.local_size > largest:
            raise InputError(f"--local-size {settings.local_size} is above the limit of {largest} on {title}")


def smoke_test(connection: Connection, width: int = DEFAULT_WIDTH, size: int = DEFAULT_SIZE) -> Result:
    """The default check, made smaller for a simulator or a device that cannot hold it, but never trivial."""
    if claim := room.impossible_claim(connection):
        return Result(device=connection.device, elements=size, width=width, from_binary=False, failure=claim)
    if connection.device.is_simulator:
        size = min(size, _ON_A_SIMULATOR)
    return run(connection, Settings(min(size, room.largest_buffer(connection, share=3) // 4), width))


def run(connection: Connection, settings: Settings) -> Result:
    size = settings.size
    result = Result(
        device=connection.device, elements=size, width=settings.width, from_binary=settings.from_binary
    )
    try:
        reply = connection.add_vectors(
            size=size, width=settings.width, local_size=settings.local_size, from_binary=settings.from_binary
        )
    except Fault as fault:
        return replace(result, failure=fault)
    result = replace(result, **reply.value)
    if result.kernel_s and not result.wrong_built_in:
        return replace(result, ok=True, bandwidth_gb_s=12 * size / result.kernel_s / 1e9)
    wrong = WrongResult(result.wrong_built_in or _wrong_sums(result))
    wrong.printed = reply.printed
    return replace(result, failure=wrong)


def _wrong_sums(result: Result) -> str:
    words = f"added incorrectly: {result.mismatches:,} of {counted(result.elements, 'element')} differ"
    if all(mismatch["found"] == "-1.0" for mismatch in result.first_mismatches):
        words += ", and the first were never written"
    return words
