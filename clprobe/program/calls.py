"""What a program did with OpenCL, as the recorder saw it. A `time` is on a clock that counts events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from clprobe.common.problems import INTERNAL
from clprobe.common.text import Version
from clprobe.compiler.options import with_values
from clprobe.doctor.facts import Limits


@dataclass(frozen=True, kw_only=True)
class Features:
    """What else decides whether a device can do a call."""

    version: Version | None = None
    c_version: Version | None = None
    extensions: tuple[str, ...] = ()
    has_svm: bool = False
    has_non_uniform_groups: bool = False
    alignment: int = 0  # of a sub-buffer, in bytes
    max_volume_size: tuple[int, ...] = ()  # of a 3D image
    max_image_layers: int = 0
    max_image_buffer_size: int = 0


@dataclass(frozen=True, kw_only=True)
class UsedDevice:
    """Equal cards of one platform are one."""

    name: str
    platform: str
    type: str
    library: str
    limits: Limits
    largest_buffer: int = 0  # that the program got
    features: Features = field(default_factory=Features, metadata=INTERNAL)
    last_buffer_time: int = field(default=0, metadata=INTERNAL)
    last_kernel_time: int = field(default=0, metadata=INTERNAL)  # when it last made one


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
    source: str = field(default="", metadata=INTERNAL)  # empty for a binary, or if there was no room
    headers: Mapping[str, str] = field(default_factory=dict, metadata=INTERNAL)  # that were given in memory
    pid: int = field(default=0, metadata=INTERNAL)
    job: int = field(default=0, metadata=INTERNAL)
    source_key: int = field(default=0, metadata=INTERNAL)
    folder: str = field(default="", metadata=INTERNAL)
    time: int = field(default=0, metadata=INTERNAL)  # of the last
    run_began_at: float = field(default=0, metadata=INTERNAL)  # as a time of day
    saved_as: str = field(default="", metadata=INTERNAL)

    @property
    def has_refused_options(self) -> bool:
        return "OPTIONS" in (self.error or "")

    @property
    def has_odd_folders(self) -> bool:
        """With quotes or spaces, which drivers read in different ways."""
        return any(word.startswith("-I") and set(word) & set(' "') for word in with_values(self.options))


@dataclass(frozen=True, kw_only=True)
class LaunchedKernel:
    name: str
    device: int | None
    launches: int
    unfinished: bool = False  # nothing has waited for its queue since its last launch
    largest_group: int = field(default=0, metadata=INTERNAL)  # with which a launch was accepted
    time: int = field(default=0, metadata=INTERNAL)


class Held(NamedTuple):
    """The buffers, images and shared memory of one process."""

    buffers: int = 0
    bytes: int = 0
    released: int = 0
    is_exact: bool = True  # else there were too many to tell which of them it has released


@dataclass(frozen=True, kw_only=True)
class ReleasedUse:
    """The program gave a call an object that it had released."""

    call: str
    kind: str
    size: int = 0
    kernel: str | None = None
    argument: int | None = None  # of that kernel, if the object was one
    argument_count: int = 0
    is_certain: bool = True  # else the object may have been alive, unless the driver refused it or crashed
    time: int = 0


class KnownObject(NamedTuple):
    kind: str
    size: int = 0
    shape: tuple[int, ...] = ()  # of an image


@dataclass(frozen=True, kw_only=True)
class KernelState:
    argument_count: int = 0
    unset_arguments: int = 0
    first_unset: int = 0
    # These are asked for only after a launch.
    max_work_group_size: int = 0
    local_memory: int = 0
    required_size: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FailedCall:
    """The details are those of the last one."""

    call: str
    error: str
    count: int = 1
    device: int | None = None
    kernel: str | None = None
    arguments: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # the numbers, by Khronos's names
    null_arguments: frozenset[str] = field(default=frozenset(), metadata=INTERNAL)  # pointers and handles
    objects: Mapping[str, KnownObject] = field(default_factory=dict, metadata=INTERNAL)
    kernel_state: KernelState = field(default_factory=KernelState, metadata=INTERNAL)
    pid: int = field(default=0, metadata=INTERNAL)
    is_corrected: bool = field(default=False, metadata=INTERNAL)
    released: ReleasedUse | None = field(default=None, metadata=INTERNAL)
    held: Held = field(default=Held(), metadata=INTERNAL)
    has_cancelled: bool = field(default=False, metadata=INTERNAL)  # its process gave a user event an error
    time: int = field(default=0, metadata=INTERNAL)

    def number(self, name: str) -> int:
        return self.arguments.get(name, (0,))[0]


@dataclass(frozen=True, kw_only=True)
class Question:
    """A query that failed, or one about something that programs need of a device."""

    call: str
    code: int
    device: UsedDevice | None
    error: str | None = None
    room: int = 0  # for the answer
    followed_by: int | None = None  # so many other questions. None: the program went on to do work


@dataclass(frozen=True)
class OngoingCall:
    call: str
    kernel: str | None = None
    seconds: float | None = None  # of a wait or a build
    released: ReleasedUse | None = field(default=None, metadata=INTERNAL)
    is_in_late_fork: bool = field(default=False, metadata=INTERNAL)  # made after OpenCL had started
    has_open_user_event: bool = field(default=False, metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class Calls:
    requests: tuple[DeviceRequest, ...] = ()
    devices: tuple[UsedDevice, ...] = ()
    builds: tuple[RecordedBuild, ...] = ()
    kernels: tuple[LaunchedKernel, ...] = ()
    failed: tuple[FailedCall, ...] = ()
    in_progress: tuple[OngoingCall, ...] = ()  # at the end
    is_complete: bool = True  # else the record had no room for some
    released_uses: tuple[ReleasedUse, ...] = field(default=(), metadata=INTERNAL)
    questions: tuple[Question, ...] = field(default=(), metadata=INTERNAL)  # of the process that asked last
    held: Held = field(default=Held(), metadata=INTERNAL)  # at the end, by the process that held most
    has_late_fork: bool = field(default=False, metadata=INTERNAL)  # that made calls

    def device(self, index: int | None) -> UsedDevice | None:
        return None if index is None else self.devices[index]

    @property
    def working_devices(self) -> list[UsedDevice]:
        """Those on which it ran kernels."""
        used = {kernel.device for kernel in self.kernels if kernel.launches}
        return [device for index, device in enumerate(self.devices) if index in used]

    @property
    def unfinished(self) -> list[str]:
        return [kernel.name for kernel in self.kernels if kernel.unfinished]
