"""What the child's functions return. On the wire these are plain dictionaries."""

from typing import Literal, NotRequired, TypedDict

Form = Literal["source", "spirv", "binary"]
LanguageExercise = Literal[
    "ranges",
    "contended_atomics",
    "sub_buffers",
    "copies",
    "maps",
    "fills",
    "events",
    "svm",
    "separate_linking",
]
Exercise = LanguageExercise | Literal["all_devices", "gl_sharing"]
# The outcome and why. Where words were compared, also how many were wrong, and of how many.
ExerciseResult = tuple[Literal["passed", "failed", "skipped"], str] | tuple[Literal["failed"], str, int, int]


class Loaded(TypedDict):
    platforms: int
    path: str
    defect: str  # unloadable, loader or no-icd
    detail: str


class ProbeRun(TypedDict):
    """What a probe's kernel is given."""

    inputs: bytes
    fill: bytes  # what its output starts as
    work_items: int
    work_groups: int
    image: bool
    image_format: tuple[int, int] | None


class Image(TypedDict):
    kind: int  # cl_mem_object_type
    format: tuple[int, int]
    size: tuple[int, int, int]  # an array's layers count as its last dimension
    pixels: bytes
    is_output: bool


class ImageRun(TypedDict):
    """The kernel `probe` takes its inputs, its output, the images, and then the sampler."""

    inputs: bytes
    output_size: int
    images: list[Image]
    sampler: tuple[bool, int, int] | None  # normalized, addressing mode, filter
    work_items: int


class LoaderFacts(TypedDict):
    path: str
    name: str
    version: str
    has_plain_name: bool | None


class KernelFacts(TypedDict):
    name: str
    work_group_size: int | None
    preferred_multiple: int | None
    local_memory: int | None
    private_memory: int | None
    spilled: int | None
    required_work_group_size: list[int] | None


class ProgramFacts(TypedDict):
    kernels: list[KernelFacts]
    binary: bytes | None


class Mismatch(TypedDict):
    inputs: str
    index: int
    expected: str  # as text, since JSON has no NaN
    found: str


class Addition(TypedDict):
    mismatches: int
    first_mismatches: tuple[Mismatch, ...]
    local_size: int
    build_s: float
    transfer_s: float
    kernel_s: float | None
    wrong_built_in: str  # in words


class Samples(TypedDict):
    samples: list[float]
    width: NotRequired[int]
    wrong: NotRequired[str]  # what the device got wrong; then there are no samples


Load = Literal["arithmetic", "doubles", "traffic"]


class Slice(TypedDict):
    """A stretch of the stress test."""

    load: Load
    elapsed_s: float
    rate: float  # operations or bytes a second


class BadRange(TypedDict):
    buffer: int
    count: int  # of wrong words
    first: int  # in bytes, through all buffers
    last: int
    bits: int


class MemoryScan(TypedDict):
    covered: int
    passes: int
    bytes_per_s: float
    bad: list[BadRange]
    flaw: str  # why the checker cannot be trusted


class Burn(TypedDict):
    load: Load  # the last one
    covered: int
    elapsed_s: float
    rest_s: float  # how long the bad words were idle; without any, the longest such time
    bad: list[BadRange]
    flaw: str
    is_miscompiled: NotRequired[bool]  # the device agrees with itself, but not with the host


class CardProcess(TypedDict):
    pid: int
    name: str  # empty for one in another container
    memory: int | None


class NvmlSensors(TypedDict):
    """What is read often. A number that NVML would not give is None."""

    pci_address: str | None
    uuid: str
    is_lost: bool
    xids: list[int]  # since the first request
    temperature: int | None
    power_mw: int | None
    clock_mhz: int | None
    clock_reasons: int  # bits that say why the clocks are lowered
    performance_state: int | None  # 0 is the fastest


class NvmlCard(NvmlSensors):
    memory: int | None
    free_memory: int | None
    processes: list[CardProcess]
    compute_mode: int | None
    is_partitioned: bool
    drives_display: bool
    bus_bits: int | None
    memory_mhz: int | None  # the highest
    cores: int | None
    core_mhz: int | None  # the highest
    power_limit_mw: int | None
    default_power_limit_mw: int | None
    # The errors are counted since the driver was loaded.
    uncorrected_errors: int | None
    corrected_errors: int | None
    remapped_rows: int | None
    uncorrected_rows: int  # those of them that had an uncorrected error
    retired_pages: int | None  # by cards too old to remap rows
    repair_pending: bool
    repair_failed: bool
    recovery_action: int | None
    link_replays: int | None
    link_errors: int | None
    fatal_link_errors: int | None


CALL_GROUP = 32
UNWRITTEN = 0xA5  # every byte of an output before its kernel runs


class CallsRun(TypedDict):
    count: int
    inputs: bytes
    output_size: int
    work_items: int  # of each call; a multiple of CALL_GROUP
