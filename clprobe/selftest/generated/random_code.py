"""Random expressions and statements of one work-item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from clprobe.selftest.generated import expressions as e
from clprobe.selftest.generated import statements as s
from clprobe.selftest.generated.expressions import Expression, Lvalue, Variable
from clprobe.selftest.generated.types import UINT, Array, Struct, Type, Union, Vector
from clprobe.selftest.math.scalars import Integer

INPUTS = 8


@dataclass(frozen=True)
class Writer:
    """Knows what code may use at one point in a kernel or function."""

    random: Random
    variables: Sequence[Variable]
    constants: Sequence[Expression] = ()  # uints that may be read, but not written
    counters: Sequence[Variable] = ()  # free for further loops
    functions: Sequence[s.Function] = ()
    readable: Sequence[str] = ()  # the shared arrays of which any cell may be read
    writable: Sequence[str] = ()  # those of which a work-item may read and write its own cell
    atomics: dict[str, str] = field(default_factory=dict)  # shared array -> the one function to use on it
    is_in_loop: bool = False

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def lvalues(self) -> list[Lvalue]:
        lvalues = [part for variable in self.variables for part in self._parts(variable)]
        return [*lvalues, *(e.Cell(UINT, array) for array in self.writable)]

    def _parts(self, lvalue: Lvalue) -> Iterator[Lvalue]:
        kind, random = lvalue.type, self.random
        if isinstance(kind, Array):
            index = random.choice([*self.constants, e.Constant(UINT, random.randrange(kind.length))])
            yield e.Element(kind.element, lvalue, kind.length, index)
            return  # C cannot assign an array
        yield lvalue
        if isinstance(kind, Vector):
            count = random.choice([length for length in (2, 3, 4) if length <= kind.length])
            yield e.Swizzle(
                Vector(kind.element, count), lvalue, tuple(random.sample(range(kind.length), count))
            )
            yield e.Swizzle(kind.element, lvalue, (random.randrange(kind.length),))
        elif isinstance(kind, Union):
            pieces = [e.Piece(kind.piece, lvalue, index) for index in range(kind.length)]
            yield random.choice([e.Piece(UINT, lvalue), *pieces])
        elif isinstance(kind, Struct):
            for number, member in enumerate(kind.members):
                yield from self._parts(e.Member(member, lvalue, number))

    def expression(self, kind: Type, depth: int) -> Expression:
        random = self.random
        functions = [function for function in self.functions if function.result.type == kind]
        if depth and functions and self.chance(0.2 if isinstance(kind, Integer) else 0.7):
            function = random.choice(functions)
            return s.Call(
                kind, function, tuple(self.expression(p.type, depth - 1) for p in function.parameters)
            )
        if not isinstance(kind, Integer | Vector):
            return random.choice([lvalue for lvalue in self.lvalues() if lvalue.type == kind])
        if not depth or self.chance(0.15):
            return self._leaf(kind)
        left, right = self.expression(kind, depth - 1), self.expression(kind, random.randrange(depth))
        if self.chance(0.1):
            return e.Conditional(kind, self.condition(), left, right)
        operators = [row for row in e.OPERATORS if row.on_vectors or isinstance(kind, Integer)]
        return e.Operation(kind, random.choice(e.LOSSLESS if self.chance(0.5) else operators), left, right)

    def _leaf(self, kind: Integer | Vector) -> Expression:
        random, lvalues = self.random, self.lvalues()
        if isinstance(kind, Vector):
            alike = [
                lvalue
                for lvalue in lvalues
                if isinstance(lvalue.type, Vector) and lvalue.type.length == kind.length
            ]
            source = random.choice(alike) if alike and self.chance(0.7) else self._leaf(kind.element)
            return converted(source, kind)
        if self.readable and self.chance(0.5):
            distance = e.Constant(UINT, random.randrange(1, 8))
            return converted(e.Cell(UINT, random.choice(self.readable), plus(e.ID, distance)), kind)
        if self.chance(0.15):
            return e.Constant(kind, kind.wrapped(random.getrandbits(random.choice((3, 8, kind.bits)))))
        scalars: list[Expression] = [lvalue for lvalue in lvalues if isinstance(lvalue.type, Integer)]
        candidates = self.constants if self.constants and self.chance(0.35) else scalars
        return converted(random.choice(candidates), kind)

    def condition(self) -> Expression:
        kind = self.random.choice(
            [lvalue.type for lvalue in self.lvalues() if isinstance(lvalue.type, Integer)]
        )
        return e.Less(UINT, self.expression(kind, 0), self.expression(kind, 1))

    def block(self, length: int, depth: int) -> s.Block:
        return tuple(self._statement(depth) for _ in range(length))

    def _statement(self, depth: int) -> s.Statement:
        random = self.random
        if depth and self.chance(0.25):
            bodies = self.block(random.randint(1, 2), depth - 1), self.block(random.randint(0, 1), depth - 1)
            return s.If(self.condition(), *bodies)
        if depth and self.counters and self.chance(0.2):
            inner = replace(self.inside_loop(), is_in_loop=True)
            return s.Loop(
                self.counters[0], self.expression(UINT, 0), inner.block(random.randint(1, 3), depth - 1)
            )
        if self.is_in_loop and self.chance(0.2):
            return s.Jump(self.chance(0.5), self.condition())
        if self.atomics and self.chance(0.7):
            array = random.choice(list(self.atomics))
            return s.Atomic(
                self.atomics[array], e.Cell(UINT, array, self.expression(UINT, 0)), self.expression(UINT, 1)
            )
        if self.writable and self.chance(0.7):
            return self.update(e.Cell(UINT, random.choice(self.writable)))
        return self.update(random.choice(self.lvalues()))

    def update(self, lvalue: Lvalue) -> s.Assignment:
        source = self.expression(lvalue.type, self.random.randint(1, 2))
        # So that the old value still matters.
        if isinstance(lvalue.type, Integer | Vector) and self.chance(0.6):
            source = e.Operation(lvalue.type, self.random.choice(e.LOSSLESS), lvalue, source)
        return s.Assignment(lvalue, source)

    def inside_loop(self) -> "Writer":
        return replace(self, constants=[*self.constants, self.counters[0]], counters=self.counters[1:])


def converted(expression: Expression, kind: Integer | Vector) -> Expression:
    return expression if expression.type == kind else e.Conversion(kind, expression)


def plus(left: Expression, right: Expression) -> Expression:
    return e.Operation(UINT, e.PLUS, left, right)
