"""What a program did with OpenCL, as the recorder saw it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clprobe.common.problems import INTERNAL


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What decides whether a device can run a program. 0 where the driver does not say."""

    max_work_group_size: int = 0
    max_work_item_sizes: tuple[int, ...] = ()
    max_buffer_size: int = 0
    memory: int = 0
    local_memory: int = 0
    has_fp64: bool = False
    has_images: bool = False
    max_image_size: tuple[int, ...] = ()  # in 2D
    is_integrated: bool = False


@dataclass(frozen=True, kw_only=True)
class UsedDevice:
    """Equal cards of one platform are one."""

    name: str
    platform: str
    type: str
    library: str
    limits: Limits
    largest_buffer: int = 0  # that the program got
    last_buffer_time: int = field(default=0, metadata=INTERNAL)
    extensions: tuple[str, ...] = field(default=(), metadata=INTERNAL)


@dataclass(frozen=True)
class DeviceRequest:
    platform: str
    type: str  # gpu, cpu, accelerator, default or any
    found: bool


@dataclass(frozen=True, kw_only=True)
class RecordedBuild:
    """All that had the same source, options and device."""

    device: int | None  # its index among the devices
    options: str
    count: int = 1
    seconds: float = 0
    has_ended: bool = True
    error: str | None = None
    log: str = ""
    source: str = field(default="", metadata=INTERNAL)  # empty for a binary
    has_headers: bool = field(default=False, metadata=INTERNAL)  # given in memory, and not recorded
    source_key: int = field(default=0, metadata=INTERNAL)
    folder: str = field(default="", metadata=INTERNAL)
    time: int = field(default=0, metadata=INTERNAL)  # of the last, on a clock that counts events
    saved_as: str = field(default="", metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class LaunchedKernel:
    name: str
    device: int | None
    launches: int
    unfinished: bool = False  # nothing has waited for its queue since its last launch
    time: int = field(default=0, metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class FailedCall:
    call: str
    error: str
    count: int = 1
    device: int | None = None
    kernel: str | None = None
    arguments: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # of the last one
    time: int = field(default=0, metadata=INTERNAL)


@dataclass(frozen=True)
class OngoingCall:
    call: str
    kernel: str | None = None
    seconds: float | None = None  # of a wait or a build


@dataclass(frozen=True, kw_only=True)
class Calls:
    requests: tuple[DeviceRequest, ...] = ()
    devices: tuple[UsedDevice, ...] = ()
    builds: tuple[RecordedBuild, ...] = ()
    kernels: tuple[LaunchedKernel, ...] = ()
    failed: tuple[FailedCall, ...] = ()
    in_progress: tuple[OngoingCall, ...] = ()  # at the end
    is_complete: bool = True  # else the record had no room for some

    def device(self, index: int | None) -> UsedDevice | None:
        return None if index is None else self.devices[index]

    @property
    def working_devices(self) -> list[UsedDevice]:
        """Those on which it ran kernels."""
        used = {kernel.device for kernel in self.kernels if kernel.launches}
        return [device for index, device in enumerate(self.devices) if index in used]

    @property
    def platforms_in_use(self) -> set[str]:
        indices = {kernel.device for kernel in self.kernels} or {build.device for build in self.builds}
        return {device.platform for index, device in enumerate(self.devices) if index in indices}

    @property
    def unfinished(self) -> list[str]:
        return [kernel.name for kernel in self.kernels if kernel.unfinished]
