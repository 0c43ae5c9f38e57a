"""Makes a failing kernel smaller, as long as it still fails."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from clprobe.selftest.generated import expressions as e
from clprobe.selftest.generated import statements as s
from clprobe.selftest.generated.interpreter import Undefined
from clprobe.selftest.generated.kernel import Kernel, parts_of
from clprobe.selftest.generated.random_code import converted
from clprobe.selftest.math.scalars import Integer

Change = Callable[[Kernel], Iterator[Kernel]]


class Shrinker:
    """A try on the device costs a build, so the changes that take most away come first."""

    def __init__(self, kernel: Kernel, fails: Callable[[Kernel], bool], has_time: Callable[[], bool]) -> None:
        self.kernel = kernel
        self._fails, self._has_time = fails, has_time
        self._tried = {_identity(kernel)}

    def run(self, wrong_output: int | None) -> bool:
        """Returns whether it finished in time."""
        if wrong_output is not None:
            alone = replace(self.kernel, outputs=(self.kernel.outputs[wrong_output],))
            if not self._accepts(_without_dead_code(alone)):
                self._accepts(alone)
        while self._has_time():
            before = self.kernel
            for change in (_smaller_launches, _without_a_construct, _fewer_statements, _simpler_expressions):
                self._apply(change)
            if self.kernel is before:
                return self._has_time()
        return False

    def _apply(self, change: Change) -> None:
        """After a success it goes on from the same index, as what came before would mostly fail again."""
        passed = 0
        while self._has_time():
            for index, candidate in enumerate(change(self.kernel)):
                if not self._has_time():
                    return
                if index >= passed and self._accepts(candidate):
                    passed = index
                    break
            else:
                return

    def _accepts(self, candidate: Kernel) -> bool:
        """Taking a statement away can make a race, or leave a `break` without its loop."""
        if _identity(candidate) in self._tried or len(candidate.source) > len(self.kernel.source):
            return False
        self._tried.add(_identity(candidate))
        if _has_stray_jump(candidate.body) or _answer(candidate) is None or not self._fails(candidate):
            return False
        self.kernel = candidate
        return True


def _identity(kernel: Kernel) -> tuple[int, int, str]:
    return kernel.groups, kernel.size, kernel.source


def _answer(kernel: Kernel) -> list[int] | None:
    try:
        return kernel.answer()
    except Undefined:
        return None


def _has_stray_jump(block: s.Block) -> bool:
    return any(
        isinstance(statement, s.Jump)
        or (isinstance(statement, s.If) and _has_stray_jump(statement.body + statement.otherwise))
        for statement in block
    )


def _without_dead_code(kernel: Kernel) -> Kernel:
    """Without the assignments that do not change the answer. Python alone can tell which those are."""
    answer = kernel.answer()
    for node in reversed(kernel.nodes):
        if isinstance(node, s.Assignment | s.Atomic):
            candidate = replace(kernel, body=_without(kernel.body, partial(operator.is_, node)))
            if _answer(candidate) == answer:
                kernel = candidate
    return kernel


def _without(block: s.Block, goes: Callable[[s.Statement], bool]) -> s.Block:
    """Loops and branches that are left empty go too."""
    kept: list[s.Statement] = []
    for statement in block:
        if goes(statement):
            continue
        if isinstance(statement, s.If):
            body, otherwise = _without(statement.body, goes), _without(statement.otherwise, goes)
            kept += [replace(statement, body=body, otherwise=otherwise)] if body or otherwise else []
        elif isinstance(statement, s.Loop):
            kept += [replace(statement, body=body)] if (body := _without(statement.body, goes)) else []
        else:
            kept.append(statement)
    return tuple(kept)


def _smaller_launches(kernel: Kernel) -> Iterator[Kernel]:
    yield replace(kernel, groups=1)
    yield replace(kernel, size=4)
    for output in kernel.outputs:
        yield replace(kernel, outputs=(output,))


def _without_a_construct(kernel: Kernel) -> Iterator[Kernel]:
    for construct in (s.UntakenReturn, s.Atomic, s.Jump, s.Loop, s.If, s.Barrier):
        yield replace(kernel, body=_without(kernel.body, partial(_is_a, construct)))


def _is_a(construct: type, statement: s.Statement) -> bool:
    return isinstance(statement, construct)


def _fewer_statements(kernel: Kernel) -> Iterator[Kernel]:
    return (replace(kernel, body=block) for block in _shorter(kernel.body))


def _shorter(block: s.Block) -> Iterator[s.Block]:
    """Without a half, a quarter and so on; then with one loop or branch opened up, or shorter inside."""
    length = len(block)
    while length:
        for end in range(len(block), 0, -length):
            yield block[: max(end - length, 0)] + block[end:]
        length = (length + 1) // 2 if length > 1 else 0
    for index, statement in enumerate(block):
        for name, inner in parts_of(statement):
            if isinstance(inner, tuple) and inner:
                before, after = block[:index], block[index + 1 :]
                yield before + inner + after
                yield from ((*before, _with(statement, name, shorter), *after) for shorter in _shorter(inner))


def _simpler_expressions(kernel: Kernel) -> Iterator[Kernel]:
    yield from (replace(kernel, body=body) for body in _simpler(kernel.body))
    yield from (replace(kernel, outputs=outputs) for outputs in _simpler(kernel.outputs))


def _simpler(node: Any, is_target: bool = False) -> Iterator[Any]:
    """The node with one expression in it replaced by a part of that, by `id` or by a number."""
    if type(node) is tuple:
        for index, part in enumerate(node):
            yield from ((*node[:index], simpler, *node[index + 1 :]) for simpler in _simpler(part))
        return
    if not isinstance(node, e.Expression | s.Statement) or isinstance(node, e.Variable):
        return
    if isinstance(node, e.Expression) and not is_target:
        if isinstance(node.type, Integer):
            yield converted(e.ID, node.type)
            if isinstance(node, e.Lvalue | s.Call):  # where `id` would hide the fault, its type can still go
                yield e.Constant(node.type, 7)
        parts = node.arguments if isinstance(node, s.Call) else [part for _, part in parts_of(node)]
        yield from (part for part in parts if isinstance(part, e.Expression) and part.type == node.type)
    for name, part in parts_of(node):
        must_stay_an_lvalue = name in ("target", "cell") or (isinstance(node, e.Lvalue) and name != "index")
        yield from (_with(node, name, simpler) for simpler in _simpler(part, must_stay_an_lvalue))


def _with(node: Any, name: str, part: object) -> Any:
    return replace(node, **{name: part})
