"""Records of programs, for the tests of pure rules."""

from dataclasses import replace
from pathlib import Path

from clprobe.doctor.facts import Limits
from clprobe.host.linux import inspection
from clprobe.program.calls import Calls, FailedCall, Features, LaunchedKernel, UsedDevice
from clprobe.program.ending import Ending
from clprobe.program.reach import records
from clprobe.program.records import Program

LIMITS = Limits(
    max_work_group_size=1024,
    max_work_item_sizes=(1024, 1024, 64),
    local_memory=49152,
    memory=1 << 30,
    max_buffer_size=1 << 28,
    has_fp64=True,
    has_images=True,
    max_image_size=(16384, 16384),
)
FEATURES = Features(
    version=(3, 0),
    c_version=(1, 2),
    has_svm=True,
    alignment=128,
    max_volume_size=(2048,) * 3,
    max_image_layers=256,
)
CARD = UsedDevice(name="card", platform="P", type="gpu", library="", limits=LIMITS, features=FEATURES)
ON_CARD = Calls(devices=(CARD,))
KERNEL = LaunchedKernel(name="k", device=0, launches=1, time=5)
_HOST = inspection.inspect(Path("/none"), [])


def card(**changes):
    limits = {name: changes.pop(name) for name in list(changes) if hasattr(LIMITS, name)}
    return replace(CARD, limits=replace(LIMITS, **limits), features=replace(FEATURES, **changes))


def failed(call, error, more=None, **numbers):
    arguments = {name: value if isinstance(value, tuple) else (value,) for name, value in numbers.items()}
    return FailedCall(
        call=call,
        error=f"CL_{error}",
        arguments=arguments,
        **{"device": 0, "kernel": "k", "time": 9, **(more or {})},
    )


def program(calls=None, status=0, ending=None, reach=None, tested=None, command=(), reruns=None):
    return Program(
        command=command,
        ending=Ending(
            **{"subject": "app", "kind": "exited", "status": status, "seconds": 1, **(ending or {})}
        ),
        reach=records.Reach(
            **{
                "name": "app",
                "pid": 1,
                "loader": "/lib/libOpenCL.so.1",
                "variables": {},
                "libraries": (),
                **(reach or {}),
            }
        ),
        tested=records.Tested(**{"host": _HOST, **(tested or {})}),
        calls=calls,
        reruns=reruns,
    )
