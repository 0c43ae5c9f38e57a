"""What a build gave, and the warnings that follow from it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from clprobe.common.problems import INTERNAL
from clprobe.common.text import format_bytes
from clprobe.compiler.buildlog import Diagnostic
from clprobe.devices.connection import Connection
from clprobe.worker.faults import Fault


@dataclass(frozen=True, kw_only=True)
class BuiltKernel:
    name: str
    work_group_size: int | None
    preferred_multiple: int | None
    local_memory: int | None
    private_memory: int | None
    required_work_group_size: list[int] | None
    registers: int | None = None
    spilled: int | None = None  # bytes


@dataclass(frozen=True)
class Built:
    path: str
    title: str = field(metadata=INTERNAL)
    ok: bool
    interrupted: bool = False  # then it is not `ok`, but has not failed
    cached: bool = False
    cache_note: str | None = None  # why the cache could not be used
    kernels: Sequence[BuiltKernel] = ()
    log: str = ""
    diagnostics: Sequence[Diagnostic] = ()
    # Ours, as pairs of a problem's id and its message.
    warnings: Sequence[tuple[str, str]] = field(default=(), metadata=INTERNAL)
    binary: bytes | None = field(default=None, metadata=INTERNAL)
    fault: Fault | None = field(default=None, metadata=INTERNAL)
    # Set if the device fails a trivial kernel too, and the file is not to blame.
    device_failure: Fault | str = field(default="", metadata=INTERNAL)
    # Those with which an empty kernel fails too.
    refused_options: Sequence[str] = field(default=(), metadata=INTERNAL)

    @property
    def warning_count(self) -> int:
        """Ours and the compiler's."""
        return len(self.warnings) + sum(diagnostic.severity == "warning" for diagnostic in self.diagnostics)


def warnings(connection: Connection, built: Built) -> Iterator[tuple[str, str]]:
    """For a build that succeeded."""
    if not built.kernels:
        yield "no-kernels", f"{built.title} contains no kernel"
    if errors := [diagnostic.message for diagnostic in built.diagnostics if diagnostic.severity == "error"]:
        yield "error-in-log", f"{built.title} counts as built, but its log has an error: {errors[0]}"
    for kernel in built.kernels:
        for obstacle in _obstacles(connection, kernel):
            message = f"kernel {kernel.name} of {built.title} cannot be launched: {obstacle}"
            yield "kernel-cannot-launch", message


def _obstacles(connection: Connection, kernel: BuiltKernel) -> Iterator[str]:
    local_memory = connection.value("CL_DEVICE_LOCAL_MEM_SIZE")
    if local_memory and kernel.local_memory and kernel.local_memory > local_memory:
        needed, offered = format_bytes(kernel.local_memory), format_bytes(local_memory)
        yield f"it needs {needed} of local memory, and the device has {offered}"
    if not (required := kernel.required_work_group_size):
        return
    limits = [connection.value("CL_DEVICE_MAX_WORK_GROUP_SIZE")]
    # NVIDIA says 256 of every kernel and launches 1,024. rusticl says 32 of one that it launches with 64.
    if connection.device.gpu_vendor != "nvidia" and connection.device.platform != "rusticl":
        limits.append(kernel.work_group_size)
    most = min(filter(None, limits), default=None)
    sizes = connection.value("CL_DEVICE_MAX_WORK_ITEM_SIZES") or ()
    wanted = f"it requires a work-group of {' x '.join(map(str, required))}"
    if most and math.prod(required) > most:
        yield f"{wanted}, and the device allows {most:,} work-items"
    elif any(size > limit > 0 for size, limit in zip(required, sizes, strict=False)):
        yield f"{wanted}, and the device allows {' x '.join(map(str, sizes))}"
