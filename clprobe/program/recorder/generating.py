"""The C code that follows from api.py and layout.py."""

from collections.abc import Iterable
from typing import get_args

from clprobe.program.recorder import layout, structs
from clprobe.program.recorder.api import CALLS, MOST_PARAMETERS, OBJECT_KINDS, Call, Role, Type
from clprobe.program.recorder.constants import CONSTANTS, NEEDS

_MOST_DRIVERS = 8
_NAMES = sorted({parameter.name for call in CALLS for parameter in call.parameters})
# In the order of their definitions, which C needs too.
_STRUCTS = [kind for kind in vars(layout).values() if isinstance(kind, structs.Type) and kind.fields]
C_TYPES = {"uint": "uint", "blocking": "uint", "int": "int"}  # all others are a word


def files() -> dict[str, str]:
    return {"generated.h": _header(), "generated.c": _tables() + _hooks()}


def _enum(name: str, members: Iterable[str]) -> str:
    return f"typedef enum {{ {', '.join(members)} }} {name};\n"


def _header() -> str:
    sizes = {
        "MOST_DRIVERS": _MOST_DRIVERS,
        "MOST_PARAMETERS": MOST_PARAMETERS,
        "NEED_COUNT": len(NEEDS),
        "MOST_ARGUMENTS": layout.MOST_ARGUMENTS,
    }
    parts = [
        _enum("Constant", (f"{name} = {value}" for name, value in (sizes | CONSTANTS).items())),
        _enum("CallId", [*(call.name for call in CALLS), "CALL_COUNT"]),
        _enum("Parameter", [*(f"PARAMETER_{name}" for name in _NAMES), "PARAMETER_COUNT"]),
        _enum("Type", (f"TYPE_{name.upper()}" for name in get_args(Type))),
        _enum("Role", (f"ROLE_{name.upper()}" for name in get_args(Role))),
        _enum("Kind", ["NO_OBJECT", *(kind.upper() for kind in OBJECT_KINDS)]),
        _enum("Obstacle", (f"OBSTACLE_{name.upper()}" for name in layout.OBSTACLES)),
        *(kind.declaration for kind in _STRUCTS),
    ]
    return "".join(parts)


def _row(call: Call) -> str:
    parameters = call.parameters
    places = (f"[PARAMETER_{name}] = {place}" for place, (_, name) in enumerate(parameters, 1))
    fields = {
        "name": f'"{call.name}"',
        "slot": call.slot,
        "since": call.since.replace(".", ""),
        "role": f"ROLE_{call.role.upper()}",
        "returns_status": int(call.returns == "status"),
        "creates": call.returns.upper() if call.returns in OBJECT_KINDS else "NO_OBJECT",
        "count": len(parameters),
        "types": f"{{{', '.join(f'TYPE_{kind.upper()}' for kind, _ in parameters) or 0}}}",
        "places": f"{{{', '.join(places) or 0}}}",
    }
    return f"    {{{', '.join(f'.{name} = {value}' for name, value in fields.items())}}},\n"


def _tables() -> str:
    rows = "".join(map(_row, CALLS))
    needs = f"const uint needs[NEED_COUNT] = {{{', '.join(NEEDS)}}};\n"
    return f'#include "recorder.h"\nconst Row rows[CALL_COUNT] = {{\n{rows}}};\n{needs}'


def _hooks() -> str:
    """Each driver gets functions of its own, as nothing else tells for certain whose call it is."""
    functions, addresses = [], []
    for driver in range(_MOST_DRIVERS):
        for call in CALLS:
            declared = ", ".join(f"{C_TYPES.get(kind, 'word')} {name}" for kind, name in call.parameters)
            values = ", ".join(name for _, name in call.parameters)
            body = f"return pass_on({driver}, {call.name}, (word[]){{{values or 0}}});"
            functions.append(f"static word {call.name}_{driver}({declared or 'void'}) {{ {body} }}\n")
        addresses.append(f"    {{{', '.join(f'{call.name}_{driver}' for call in CALLS)}}},\n")
    return f"{''.join(functions)}void *const hooks[MOST_DRIVERS][CALL_COUNT] = {{\n{''.join(addresses)}}};\n"
