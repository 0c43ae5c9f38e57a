"""Statements and functions. Python runs a statement for all work-items that reach it, then the next."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from clprobe.selftest.generated.expressions import Cell, Expression, Lvalue, Variable
from clprobe.selftest.generated.interpreter import Item, Undefined
from clprobe.selftest.generated.types import UINT, Value, copied, declared

INDENT = "    "
# The order in which work-items apply one of these does not change the result.
ATOMICS: dict[str, Callable[[int, int], int]] = {
    "atomic_add": operator.add,
    "atomic_sub": operator.sub,
    "atomic_xor": operator.xor,
    "atomic_or": operator.or_,
    "atomic_max": max,
    "atomic_min": min,
}


class Statement(ABC):
    @abstractmethod
    def lines(self) -> Iterator[str]: ...

    @abstractmethod
    def run(self, items: Sequence[Item]) -> None: ...


Block = tuple[Statement, ...]


def run_block(block: Block, items: Sequence[Item]) -> None:
    for statement in block:
        items = [item for item in items if not item.jump]
        if items:
            statement.run(items)


def indented(block: Block) -> Iterator[str]:
    return (INDENT + line for statement in block for line in statement.lines())


@dataclass(frozen=True)
class Assignment(Statement):
    target: Lvalue
    source: Expression

    def lines(self) -> Iterator[str]:
        yield f"{self.target.code()} = {self.source.code()};"

    def run(self, items: Sequence[Item]) -> None:
        for item in items:
            self.target.store(item, self.source.value(item))


@dataclass(frozen=True)
class Atomic(Statement):
    function: str
    cell: Cell
    operand: Expression

    def lines(self) -> Iterator[str]:
        yield f"{self.function}(&{self.cell.code()}, {self.operand.code()});"

    def run(self, items: Sequence[Item]) -> None:
        for item in items:
            address, group = self.cell.address(item), item.group
            group.use(address, item.id, self.function)
            result = ATOMICS[self.function](group.load(address), self.operand.value(item))
            group.store(address, UINT.wrapped(result))


@dataclass(frozen=True)
class Barrier(Statement):
    def lines(self) -> Iterator[str]:
        yield "barrier(FENCE);"

    def run(self, items: Sequence[Item]) -> None:
        if len(items) < items[0].group.size:
            raise Undefined("only some work-items reach a barrier")
        items[0].group.barrier()


@dataclass(frozen=True)
class If(Statement):
    condition: Expression
    body: Block
    otherwise: Block = ()

    def lines(self) -> Iterator[str]:
        yield f"if ({self.condition.code()}) {{"
        yield from indented(self.body)
        if self.otherwise:
            yield "} else {"
            yield from indented(self.otherwise)
        yield "}"

    def run(self, items: Sequence[Item]) -> None:
        holds = [(item, self.condition.value(item)) for item in items]
        run_block(self.body, [item for item, is_true in holds if is_true])
        run_block(self.otherwise, [item for item, is_true in holds if not is_true])


@dataclass(frozen=True)
class Loop(Statement):
    """Nothing else assigns to its counter, so it ends after at most three rounds."""

    counter: Variable
    rounds: Expression
    body: Block

    def lines(self) -> Iterator[str]:
        name = self.counter.name
        yield f"for ({name} = 0; {name} < ({self.rounds.code()} & 3); {name}++) {{"
        yield from indented(self.body)
        yield "}"

    def run(self, items: Sequence[Item]) -> None:
        for item in items:
            self.counter.store(item, 0)
        looping = items
        while looping := [item for item in looping if self.counter.value(item) < self.rounds.value(item) & 3]:
            run_block(self.body, looping)
            looping = [item for item in looping if item.jump != "break"]
            for item in looping:
                item.jump = ""
                self.counter.store(item, self.counter.value(item) + 1)
        for item in items:
            item.jump = ""


@dataclass(frozen=True)
class Jump(Statement):
    """`break` or `continue`, inside a loop."""

    is_break: bool
    condition: Expression

    def lines(self) -> Iterator[str]:
        yield f"if ({self.condition.code()}) {'break' if self.is_break else 'continue'};"

    def run(self, items: Sequence[Item]) -> None:
        for item in items:
            if self.condition.value(item):
                item.jump = "break" if self.is_break else "continue"


@dataclass(frozen=True)
class UntakenReturn(Statement):
    """As a bounds check that every work-item passes. The compiler cannot know that."""

    condition: Expression

    def lines(self) -> Iterator[str]:
        yield f"if ({self.condition.code()}) return;"

    def run(self, items: Sequence[Item]) -> None:
        if any(self.condition.value(item) for item in items):
            raise Undefined("a work-item returns before it has written its results")


@dataclass(frozen=True)
class Function:
    """Works on its own copies of its arguments."""

    name: str
    parameters: tuple[Variable, ...]
    body: Block
    result: Expression

    def lines(self) -> Iterator[str]:
        parameters = ", ".join(declared(parameter.type, parameter.name) for parameter in self.parameters)
        yield f"{declared(self.result.type, self.name)}({parameters})"
        yield from ("{", *indented(self.body), f"{INDENT}return {self.result.code()};", "}")


@dataclass(frozen=True)
class Call(Expression):
    function: Function
    arguments: tuple[Expression, ...]

    def code(self) -> str:
        return f"{self.function.name}({', '.join(argument.code() for argument in self.arguments)})"

    def value(self, item: Item) -> Value:
        pairs = zip(self.function.parameters, self.arguments, strict=True)
        variables = {parameter.name: copied(argument.value(item)) for parameter, argument in pairs}
        callee = Item(item.id, item.group, variables)
        run_block(self.function.body, [callee])
        return self.function.result.value(callee)
