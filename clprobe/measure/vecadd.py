"""The smoke check: does the device add two vectors correctly?"""

from dataclasses import dataclass, field

from clprobe.common.problems import INTERNAL, InputError, Problem
from clprobe.common.text import counted, format_bytes
from clprobe.devices.model import Device
from clprobe.doctor.remedies import device_failure
from clprobe.worker.faults import DriverFault

DEFAULT_SIZE = 800_000
DEFAULT_WIDTH = 8
_ALWAYS_FREE = 32 << 20  # less than the child itself takes, so not worth asking about


@dataclass(frozen=True)
class Settings:
    size: int = DEFAULT_SIZE
    width: int = DEFAULT_WIDTH
    local_size: int | None = None
    from_binary: bool = False


@dataclass(frozen=True)
class Mismatch:
    inputs: str
    index: int
    expected: str  # as text, since JSON has no NaN
    found: str


@dataclass(frozen=True)
class Result:
    device: Device
    ok: bool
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
    problem: Problem | None = field(default=None, metadata=INTERNAL)
    fault: DriverFault | None = field(default=None, metadata=INTERNAL)


def free_host_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def uses_host_memory(device: Device) -> bool:
    return "cpu" in device.types or bool(device.get("CL_DEVICE_HOST_UNIFIED_MEMORY"))


def refuse_past_limits(device: Device, settings: Settings) -> None:
    one = 4 * settings.size
    limits = [
        (1, device.get("CL_DEVICE_MAX_MEM_ALLOC_SIZE"), f"the largest allocation on {device.title}"),
        (3, device.memory, f"the memory of {device.title}"),
    ]
    if 3 * one > _ALWAYS_FREE and uses_host_memory(device):
        limits.append((3, free_host_memory(), "the host's free memory"))
    for buffers, limit, name in limits:
        if limit and buffers * one > limit:
            needed = f"{settings.size:,} floats need {counted(buffers, 'buffer')} of {format_bytes(one)}"
            most = min(limit // (4 * buffers) for buffers, limit, _ in limits if limit)
            raise InputError(f"{needed}, but {name} is {format_bytes(limit)}", f"Use at most --size {most}.")
    if settings.local_size:
        largest = device.get("CL_DEVICE_MAX_WORK_GROUP_SIZE")
        if largest and settings.local_size > largest:
            raise InputError(
                f"--local-size {settings.local_size} is past the limit of {largest} on {device.title}"
            )


def fitted(device: Device, width: int = DEFAULT_WIDTH, size: int = DEFAULT_SIZE) -> Settings:
    """The default check, made smaller for a device that cannot hold it."""
    room = min(device.get("CL_DEVICE_MAX_MEM_ALLOC_SIZE") or 1 << 40, (device.memory or 1 << 40) // 3)
    return Settings(max(min(size, room // 4), 1), width)


def run(device: Device, settings: Settings) -> Result:
    worker = device.worker
    asked = (settings.size, settings.width, settings.from_binary)
    try:
        reply = worker.call("vecadd.run", address=device.address, **vars(settings))
    except DriverFault as fault:
        worker.discard()
        return Result(device, False, *asked, problem=device_failure(device, fault), fault=fault)
    first = reply["first_mismatches"] = tuple(Mismatch(**each) for each in reply["first_mismatches"])
    if not first:
        return Result(
            device, True, *asked, **reply, bandwidth_gb_s=12 * settings.size / reply["kernel_s"] / 1e9
        )
    message = (
        f"{device.title} added wrongly: {reply['mismatches']:,} of {counted(settings.size, 'element')} differ"
    )
    if all(each.found == "-1.0" for each in first):
        message += ", and the first were never written"
    return Result(device, False, *asked, **reply, problem=wrong_result(message))


def wrong_result(message: str) -> Problem:
    fix = "Do not use this device. Update its driver; if that does not help, test the hardware."
    return Problem("wrong-result", "error", message, fix)
