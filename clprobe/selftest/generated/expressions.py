"""Expressions. Each node writes itself in OpenCL C, and computes its own value. None has a side effect."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.selftest.generated.interpreter import Item
from clprobe.selftest.generated.types import UINT, Type, Value, Vector, copied
from clprobe.selftest.math.scalars import Integer


@dataclass(frozen=True)
class Expression(ABC):
    type: Type

    @abstractmethod
    def code(self) -> str: ...

    @abstractmethod
    def value(self, item: Item) -> Value: ...


@dataclass(frozen=True)
class Lvalue(Expression):
    """An expression that can be assigned to."""

    @abstractmethod
    def store(self, item: Item, value: Value) -> None: ...


@dataclass(frozen=True)
class Constant(Expression):
    type: Integer
    number: int

    def code(self) -> str:
        literal = self.type.literal(self.number)
        return literal if self.type.bits >= 32 and self.number >= 0 else f"({self.type.name}){literal}"

    def value(self, item: Item) -> int:
        return self.number


@dataclass(frozen=True)
class Input(Expression):
    """A value that no compiler can know."""

    index: int

    def code(self) -> str:
        return f"in[{self.index}]"

    def value(self, item: Item) -> int:
        return item.group.inputs[self.index]


@dataclass(frozen=True)
class Variable(Lvalue):
    name: str

    def code(self) -> str:
        return self.name

    def value(self, item: Item) -> Value:
        return item.variables[self.name]

    def store(self, item: Item, value: Value) -> None:
        item.variables[self.name] = copied(value)


@dataclass(frozen=True)
class Member(Lvalue):
    struct: Lvalue
    index: int

    def code(self) -> str:
        return f"{self.struct.code()}.m{self.index}"

    def value(self, item: Item) -> Value:
        return self.struct.value(item)[self.index]

    def store(self, item: Item, value: Value) -> None:
        self.struct.value(item)[self.index] = copied(value)


@dataclass(frozen=True)
class Element(Lvalue):
    """Of a private array. The index wraps around."""

    array: Lvalue
    length: int
    index: Expression

    def code(self) -> str:
        if isinstance(self.index, Constant):
            return f"{self.array.code()}[{self.index.number % self.length}]"
        return f"{self.array.code()}[{self.index.code()} % {self.length}]"

    def value(self, item: Item) -> Value:
        return self.array.value(item)[self.index.value(item) % self.length]

    def store(self, item: Item, value: Value) -> None:
        self.array.value(item)[self.index.value(item) % self.length] = value


@dataclass(frozen=True)
class Swizzle(Lvalue):
    vector: Lvalue
    lanes: tuple[int, ...]  # all different

    def code(self) -> str:
        return f"{self.vector.code()}.s{''.join(map(str, self.lanes))}"

    def value(self, item: Item) -> Value:
        whole = self.vector.value(item)
        return [whole[lane] for lane in self.lanes] if len(self.lanes) > 1 else whole[self.lanes[0]]

    def store(self, item: Item, value: Value) -> None:
        whole = self.vector.value(item)
        for lane, part in zip(self.lanes, list(value) if len(self.lanes) > 1 else [value], strict=True):
            whole[lane] = part


@dataclass(frozen=True)
class Piece(Lvalue):
    """Of a union, on a little-endian device. Without an index it is the whole word."""

    type: Integer
    union: Lvalue
    index: int | None = None

    def code(self) -> str:
        member = "word" if self.index is None else f"pieces[{self.index}]"
        return f"{self.union.code()}.{member}"

    def value(self, item: Item) -> int:
        return self.type.wrapped(self.union.value(item) >> self._shift)

    def store(self, item: Item, value: Value) -> None:
        rest = self.union.value(item) & ~(self.type.high << self._shift)
        self.union.store(item, rest | value << self._shift)

    @property
    def _shift(self) -> int:
        return (self.index or 0) * self.type.bits


@dataclass(frozen=True)
class Cell(Lvalue):
    """Of the work-group's array in local or in global memory, which has a cell for each work-item."""

    array: str
    index: Expression | None = None  # None: the work-item's own

    def code(self) -> str:
        index = f"{self.index.code()} % SIZE" if self.index else "id"
        return f"{self.array}[{index}]"

    def address(self, item: Item) -> tuple[str, int]:
        return self.array, self.index.value(item) % item.group.size if self.index else item.id

    def value(self, item: Item) -> int:
        item.group.use(address := self.address(item), item.id, "read")
        return item.group.load(address)

    def store(self, item: Item, value: Value) -> None:
        item.group.use(address := self.address(item), item.id, "write")
        item.group.store(address, value)


class Operator(NamedTuple):
    form: str  # of its operands {a} and {b}
    compute: Callable[[int, int], int]
    can_overflow: bool = False  # then it is done without a sign, where overflow is defined
    on_vectors: bool = True


PLUS = Operator("({a} + {b})", operator.add, can_overflow=True)
MINUS = Operator("({a} - {b})", operator.sub, can_overflow=True)
TIMES = Operator("({a} * {b})", operator.mul, can_overflow=True)
XOR = Operator("({a} ^ {b})", operator.xor)
AND = Operator("({a} & {b})", operator.and_)
LOSSLESS = (PLUS, MINUS, XOR)  # an error in either operand reaches the result
OPERATORS = (
    *LOSSLESS,
    TIMES,
    AND,
    Operator("({a} | {b})", operator.or_),
    Operator("min({a}, {b})", min),
    Operator("max({a}, {b})", max),
    Operator("({a} << ({b} & 7))", lambda a, b: a << (b & 7), can_overflow=True, on_vectors=False),
    Operator("({a} >> ({b} & 7))", lambda a, b: a >> (b & 7), on_vectors=False),
    # C rounds a quotient towards zero.
    Operator(
        "({a} / (({b} & 7) + 1))",
        lambda a, b: -(-a // ((b & 7) + 1)) if a < 0 else a // ((b & 7) + 1),
        on_vectors=False,
    ),
)


@dataclass(frozen=True)
class Operation(Expression):
    """Both operands have the type of the result."""

    type: Integer | Vector
    operator: Operator
    left: Expression
    right: Expression

    def code(self) -> str:
        kind, left, right = self.type, self.left.code(), self.right.code()
        if isinstance(kind, Vector) or (kind.bits >= 32 and not kind.low):
            return self.operator.form.format(a=left, b=right)
        if self.operator.can_overflow:  # C would compute a narrow type as an int, which has a sign
            left = f"({'ulong' if kind.bits > 32 else 'uint'}){left}"
        return f"({kind.name}){self.operator.form.format(a=left, b=right)}"

    def value(self, item: Item) -> Value:
        left, right, compute = self.left.value(item), self.right.value(item), self.operator.compute
        if isinstance(self.type, Vector):
            return [self.type.element.wrapped(compute(a, b)) for a, b in zip(left, right, strict=True)]
        return self.type.wrapped(compute(left, right))


@dataclass(frozen=True)
class Conversion(Expression):
    """Between scalars, between vectors of one length, or from a vector's element type to all its lanes."""

    type: Integer | Vector
    operand: Expression

    def code(self) -> str:
        if isinstance(self.operand.type, Vector):
            return f"convert_{self.type.name}({self.operand.code()})"
        if isinstance(self.type, Vector):
            return f"(({self.type.name})({self.operand.code()}))"
        return f"({self.type.name}){self.operand.code()}"

    def value(self, item: Item) -> Value:
        value = self.operand.value(item)
        if not isinstance(self.type, Vector):
            return self.type.wrapped(value)
        lanes = value if isinstance(value, list) else [value] * self.type.length
        return [self.type.element.wrapped(lane) for lane in lanes]


@dataclass(frozen=True)
class HighWord(Expression):
    """Of a 64-bit operand."""

    operand: Expression

    def code(self) -> str:
        return f"(uint)({self.operand.code()} >> 32)"

    def value(self, item: Item) -> int:
        return UINT.wrapped(self.operand.value(item) >> 32)


@dataclass(frozen=True)
class Less(Expression):
    """1 or 0, as a uint."""

    left: Expression
    right: Expression

    def code(self) -> str:
        return f"(uint)({self.left.code()} < {self.right.code()})"

    def value(self, item: Item) -> int:
        return int(self.left.value(item) < self.right.value(item))


@dataclass(frozen=True)
class Conditional(Expression):
    type: Integer | Vector
    condition: Expression
    if_true: Expression
    if_false: Expression

    def code(self) -> str:
        choice = f"({self.condition.code()} ? {self.if_true.code()} : {self.if_false.code()})"
        is_promoted = isinstance(self.type, Integer) and self.type.bits < 32
        return f"({self.type.name}){choice}" if is_promoted else choice

    def value(self, item: Item) -> Value:
        return (self.if_true if self.condition.value(item) else self.if_false).value(item)


ID = Variable(UINT, "id")
GROUP = Variable(UINT, "group")
