"""The child's functions, as the main process names them.

mypy sees the real modules, so it checks each request's arguments and its reply against the function that
will run. The main process must not import them, and gets stand-ins that give only a function's name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class _Names:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, function: str) -> str:
        return f"{self._module}.{function}"


if TYPE_CHECKING:
    from clprobe.worker.child import (
        bench,
        burn,
        calls,
        exercises,
        images,
        loader,
        memory,
        nvml,
        programs,
        queries,
        runtime,
        sysfs,
        vecadd,
    )
else:
    bench = _Names("bench")
    burn = _Names("burn")
    exercises = _Names("exercises")
    calls = _Names("calls")
    images = _Names("images")
    memory = _Names("memory")
    loader = _Names("loader")
    nvml = _Names("nvml")
    programs = _Names("programs")
    queries = _Names("queries")
    runtime = _Names("runtime")
    sysfs = _Names("sysfs")
    vecadd = _Names("vecadd")

__all__ = [
    "Request",
    "bench",
    "burn",
    "calls",
    "exercises",
    "images",
    "loader",
    "memory",
    "nvml",
    "programs",
    "queries",
    "request",
    "runtime",
    "sysfs",
    "vecadd",
]


@dataclass(frozen=True)
class Request(Generic[Value]):
    """A call that a child is to make, whose reply is a `Value`."""

    message: tuple[str, tuple[object, ...], dict[str, object]]


def request(
    function: Callable[Arguments, Value], *arguments: Arguments.args, **named: Arguments.kwargs
) -> Request[Value]:
    return Request((str(function), arguments, named))
