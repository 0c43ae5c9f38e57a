"""`every_call.py STUB STATUS` sends each call of the table to stub_driver.c, and checks what arrives."""

import ctypes
import sys

from clprobe.program.recorder.api import CALLS

WORD = ctypes.c_size_t
NARROW = ("uint", "int", "blocking")
stub, status = ctypes.CDLL(sys.argv[1]), int(sys.argv[2])
table, arrived = (WORD * 160).in_dll(stub, "table"), (WORD * 14).in_dll(stub, "arguments")
own_functions = list(table)
stub.clGetExtensionFunctionAddress.restype = ctypes.CFUNCTYPE(ctypes.c_int, WORD, ctypes.c_void_p, WORD)
stub.clGetExtensionFunctionAddress(b"clIcdGetPlatformIDsKHR")(1, (WORD * 1)(), 0)

for call in CALLS:
    assert table[call.slot] != own_functions[call.slot], f"{call.name} has no hook"
    kinds = [kind for kind, _ in call.parameters]
    targets = [ctypes.create_string_buffer(256) for _ in kinds]
    # All differ. Counts must fit their lists, and the others have high bits, as addresses do.
    given = [
        place if kind in NARROW else ctypes.addressof(targets[place - 1])
        for place, kind in enumerate(kinds, 1)
    ]
    made = ctypes.create_string_buffer(256)
    answer = status if call.returns == "status" else 0 if status else ctypes.addressof(made)
    place = kinds.index("status") + 1 if "status" in kinds else 0
    for name, value in {
        "awaited_slot": call.slot,
        "answer": answer,
        "status_place": place,
        "status": status,
    }.items():
        ctypes.c_long.in_dll(stub, name).value = value
    result = ctypes.CFUNCTYPE(ctypes.c_long, *[WORD] * len(given))(table[call.slot])(*given)
    assert (arrived[: len(given)], result) == (given, answer), call.name
    if place:
        assert ctypes.c_int.from_buffer(targets.pop(place - 1)).value == status, call.name
    assert not any(target.value for target in targets), call.name
