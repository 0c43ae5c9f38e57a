"""The child's functions, as the main process names them.

mypy sees the real modules, so it checks each request's arguments and its reply against the function that
will run. The main process must not import them, and gets a stand-in that gives only a function's name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class _Name:
    """`child.bench.measure` gives "clprobe.worker.child.bench.measure"."""

    def __init__(self, dotted: str) -> None:
        self._dotted = dotted

    def __str__(self) -> str:
        return self._dotted

    def __getattr__(self, member: str) -> "_Name":
        return _Name(f"{self}.{member}")


if TYPE_CHECKING:
    from clprobe.worker import child as child
    from clprobe.worker.child import (  # noqa: F401 - mypy finds only imported modules in `child`
        bench,
        burn,
        calls,
        comparing,
        exercises,
        images,
        loader,
        memory,
        nvml,
        opengl,
        programs,
        queries,
        replay,
        runtime,
        sysfs,
        vecadd,
    )
else:
    child = _Name("clprobe.worker.child")


@dataclass(frozen=True)
class Request(Generic[Value]):
    """A call that a child is to make, whose reply is a `Value`."""

    message: tuple[str, tuple[object, ...], dict[str, object]]


def request(
    function: Callable[Arguments, Value], *arguments: Arguments.args, **named: Arguments.kwargs
) -> Request[Value]:
    return Request((str(function), arguments, named))
