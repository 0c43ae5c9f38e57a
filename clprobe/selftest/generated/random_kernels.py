"""Random kernels that are free of races by construction.

A kernel with shared memory is a row of phases, with a barrier after each. In one phase, work-items read any
cell, or write only their own, or apply one atomic function. Loops and branches around phases depend only on
values that the whole work-group shares.
"""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from clprobe.selftest.generated import expressions as e
from clprobe.selftest.generated import statements as s
from clprobe.selftest.generated.expressions import Expression, Lvalue, Variable
from clprobe.selftest.generated.kernel import GLOBAL_ARRAY, LOCAL_ARRAY, Kernel
from clprobe.selftest.generated.random_code import INPUTS, Writer, converted, plus
from clprobe.selftest.generated.types import UCHAR, UINT, Array, Struct, Type, Union, Vector
from clprobe.selftest.math.scalars import INTEGERS, Integer

_LARGE_INPUT = e.Input(UINT, INPUTS - 1)  # above every id
_UNSIGNED = (UCHAR, INTEGERS["ushort"], UINT)


def make(random: Random, has_barriers: bool) -> Kernel:
    variables = [Variable(kind, f"v{number}") for number, kind in enumerate(_types(random, has_barriers))]
    counters = [Variable(UINT, name) for name in "ijk"]
    inputs = [e.Input(UINT, index) for index in random.sample(range(INPUTS - 1), 3)]
    writer = Writer(random, variables, [e.ID, e.ID, e.GROUP, *inputs], counters)
    writer = replace(
        writer, functions=[_function(writer, f"f{number}") for number in range(random.randint(0, 2))]
    )
    outputs = [_digest(variable) for variable in variables]
    body: s.Block = (s.Assignment(variables[0], plus(e.ID, inputs[0])),)
    if has_barriers:
        arrays = [LOCAL_ARRAY, GLOBAL_ARRAY] if writer.chance(0.3) else [LOCAL_ARRAY]
        body += (s.Assignment(e.Cell(UINT, LOCAL_ARRAY), plus(variables[0], e.GROUP)), s.Barrier())
        body += _phases(writer, arrays, random.randint(2, 4), depth=2)
        outputs += [e.Cell(UINT, array) for array in arrays]
    else:
        body += writer.block(random.randint(8, 12), depth=2)
    values = (*(random.getrandbits(random.choice((2, 8, 32))) for _ in range(INPUTS - 1)), 1000)
    size, groups = random.choice((4, 8, 8, 16)), random.randint(1, 3)
    return Kernel(size, groups, values, (*variables, *counters), body, tuple(outputs))


def _types(random: Random, has_barriers: bool) -> list[Type]:
    def scalar() -> Integer:
        return random.choice(list(INTEGERS.values()))

    def vector() -> Vector:
        return Vector(random.choice(_UNSIGNED), random.choice((2, 3, 4, 8)))

    def array() -> Array:
        return Array(scalar(), random.randint(2, 5))

    members = [random.choice((scalar, scalar, vector, array))() for _ in range(random.randint(1, 2))]
    struct = Struct("Record", (scalar(), *members))
    choices: list[list[Type]] = [
        [scalar()],
        [vector()],
        [vector()],
        [array()],
        [struct, struct],
        [Union(random.choice(_UNSIGNED[:2]))],
    ]
    chosen = random.sample(choices, random.randint(0, 2) if has_barriers else random.randint(3, 4))
    return [UINT, scalar(), *(kind for kinds in chosen for kind in kinds)]


def _function(caller: Writer, name: str) -> s.Function:
    random = caller.random
    passable = [variable.type for variable in caller.variables if not isinstance(variable.type, Array)]
    parameters = (Variable(UINT, "a"), Variable(random.choice(passable), "b"))
    writer = Writer(random, parameters)
    result = writer.expression(random.choice(parameters).type, 2)
    return s.Function(name, parameters, writer.block(random.randint(1, 2), depth=1), result)


def _phases(writer: Writer, arrays: list[str], count: int, depth: int) -> s.Block:
    return tuple(statement for _ in range(count) for statement in _phase(writer, arrays, depth))


def _phase(writer: Writer, arrays: list[str], depth: int) -> Iterator[s.Statement]:
    random = writer.random
    shared = random.choice([constant for constant in writer.constants if constant != e.ID])
    if depth and writer.chance(0.25):
        yield s.Loop(
            writer.counters[0], shared, _phases(writer.inside_loop(), arrays, random.randint(1, 2), depth - 1)
        )
    elif depth and writer.chance(0.25):
        is_odd = e.Operation(UINT, e.AND, shared, e.Constant(UINT, 1))
        yield s.If(
            is_odd, *(_phases(writer, arrays, random.randint(least, 1), depth - 1) for least in (1, 0))
        )
    elif writer.chance(0.2):
        functions = {array: random.choice(list(s.ATOMICS)) for array in arrays}
        yield from (*replace(writer, atomics=functions).block(random.randint(1, 2), depth=1), s.Barrier())
    else:
        reads = _neighbours_value(writer)
        reads += replace(writer, readable=arrays).block(random.randint(0, 2), depth=1)
        yield from _ended(writer, reads)
        yield from _ended(writer, replace(writer, writable=arrays).block(random.randint(1, 2), depth=1))


def _neighbours_value(writer: Writer) -> s.Block:
    """What most real kernels do with local memory."""
    variable = writer.variables[0]
    cell = e.Cell(UINT, LOCAL_ARRAY, plus(e.ID, e.Constant(UINT, writer.random.randint(1, 3))))
    return (s.Assignment(variable, plus(variable, cell)),) if writer.chance(0.7) else ()


def _ended(writer: Writer, block: s.Block) -> s.Block:
    """With its barrier, and sometimes with a bounds check somewhere before that."""
    position = writer.random.randint(0, len(block))
    check = (s.UntakenReturn(e.Less(UINT, _LARGE_INPUT, e.ID)),) if writer.chance(0.2) else ()
    return (*block[:position], *check, *block[position:], s.Barrier())


def _digest(variable: Variable) -> Expression:
    """A uint that depends on all of a variable's parts."""
    first, *others = _words(variable)
    for word in others:
        first = plus(e.Operation(UINT, e.TIMES, first, e.Constant(UINT, 31)), word)
    return first


def _words(lvalue: Lvalue) -> Iterator[Expression]:
    kind = lvalue.type
    if isinstance(kind, Integer):
        yield converted(lvalue, UINT)
        if kind.bits > UINT.bits:
            yield e.HighWord(UINT, lvalue)
    elif isinstance(kind, Union):
        yield e.Piece(UINT, lvalue)
    elif isinstance(kind, Struct):
        for index, member in enumerate(kind.members):
            yield from _words(e.Member(member, lvalue, index))
    elif isinstance(kind, Vector):
        for index in range(kind.length):
            yield from _words(e.Swizzle(kind.element, lvalue, (index,)))
    else:
        for index in range(kind.length):
            yield from _words(e.Element(kind.element, lvalue, kind.length, e.Constant(UINT, index)))
