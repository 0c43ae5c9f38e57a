"""One launch of a user's kernel, and what comes of replaying it. On the wire these are plain dictionaries."""

from typing import Literal, TypedDict

# For each memory of a launch, the file with its bytes. A file is named after its contents.
State = tuple[str, ...]
# An index among the memories; a value's bytes; the size of local memory or of a null buffer; or a sampler.
Argument = (
    tuple[Literal["memory"], int]
    | tuple[Literal["value"], bytes]
    | tuple[Literal["null"], int]
    | tuple[Literal["sampler"], tuple[int, ...]]
)


class ImageLayout(TypedDict):
    type: int
    format: tuple[int, int]
    shape: tuple[int, ...]  # an array's layers count as its last dimension
    access: int


class Memory(TypedDict):
    argument: int  # the first that has it
    size: int
    allocation: int  # sub-buffers that overlap share one
    offset: int  # in that
    image: ImageLayout | None
    holds: str  # numpy's name for its type, such as float32; empty if that is not known
    is_unwritten: bool
    padding: int  # bytes of the unused fourth lane, if it holds vectors of three
    may_hold_structs: bool


class Launch(TypedDict):
    source: bytes
    options: bytes
    kernel: str
    offset: tuple[int, ...]
    items: tuple[int, ...]
    group: tuple[int, ...] | None
    arguments: list[Argument]
    memories: list[Memory]
    before: State
    is_exact: bool  # its source has no floating-point numbers


class Conditions(TypedDict):
    """What a correct launch does not depend on."""

    # The byte in the guards and in local memory. None for a checker, which sees more without.
    filler: int | None
    refills: State | None  # if given, unwritten buffers get other contents. It is the result without that
    nudges: bool  # floats in memory get another last bit
    seconds: float


class Overrun(TypedDict):
    memory: int
    offset: int  # of the first byte, from the buffer's start


class Replayed(TypedDict):
    after: State
    overrun: Overrun | None


class Difference(TypedDict):
    """Beyond rounding, in the memory that differs most."""

    memory: int
    type: str
    allowed: float  # for rounding
    amount: float  # as a share of the largest value
    wrong: int
    written: int
    is_reordered: bool
