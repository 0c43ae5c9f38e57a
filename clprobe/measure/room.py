"""How much memory work on a device may take, where a driver's figures cannot always be believed."""

from clprobe.common.text import format_bytes
from clprobe.devices.cards import sources
from clprobe.devices.cards.state import CardState
from clprobe.devices.connection import Connection

SMALLEST_LIMIT = 1 << 20  # the least that OpenCL allows as the largest allocation, in the embedded profile
_LARGEST_MEMORY = 1 << 50


class ImpossibleClaim(str):
    """The words for a limit under which no program could work."""


def free_host_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def uses_host_memory(connection: Connection) -> bool:
    return "cpu" in connection.device.types or sources.is_integrated(connection.device)


def free_memory(connection: Connection, card: CardState) -> int | None:
    """Of a card with memory of its own, where that is known."""
    if card.free_memory is not None and not card.is_partitioned:
        return card.free_memory
    return next(iter(connection.value("CL_DEVICE_GLOBAL_FREE_MEMORY_AMD") or ()), None)


def card_with_context(connection: Connection) -> CardState:
    """The card's state once our context exists, which takes up to 0.6 GiB. Raises Fault."""
    if uses_host_memory(connection):
        return CardState()
    connection.open_context()
    return sources.read(connection.session, [connection.device])[connection.device]


def is_believable(size: int | None) -> bool:
    return size is not None and SMALLEST_LIMIT <= size < _LARGEST_MEMORY


def impossible_claim(connection: Connection) -> ImpossibleClaim | None:
    limits = {
        "a largest allocation": connection.value("CL_DEVICE_MAX_MEM_ALLOC_SIZE"),
        "a memory": connection.device.memory,
    }
    for name, size in limits.items():
        if size is not None and size < SMALLEST_LIMIT:
            return ImpossibleClaim(
                f"claims {name} of {format_bytes(size)}, where OpenCL requires at least 1 MiB"
            )
    return None


def largest_buffer(connection: Connection, share: int) -> int:
    """The most bytes for a buffer that is to take at most one part in `share` of the memory."""
    allocation, memory = (
        size if size and is_believable(size) else _LARGEST_MEMORY
        for size in (connection.value("CL_DEVICE_MAX_MEM_ALLOC_SIZE"), connection.device.memory)
    )
    return min(allocation, memory // share)
