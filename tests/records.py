"""Made-up records for the tests of pure logic."""

from types import SimpleNamespace

from clprobe.devices.model import Device
from clprobe.worker.client import Reply, Route, Target

GIB = 1 << 30


def device(id="0:0", name="card", kinds=("GPU",), platform="P", **properties):
    """Properties are named without CL_DEVICE_."""
    values = {"NAME": name, "GLOBAL_MEM_SIZE": 8 * GIB, "VERSION": "OpenCL 3.0", **properties}
    values = {f"CL_DEVICE_{key}": value for key, value in values.items()}
    values |= {"CL_DEVICE_TYPE": [f"CL_DEVICE_TYPE_{kind}" for kind in kinds], "CL_DRIVER_VERSION": "1"}
    return Device.described(id, platform, False, Route(Target("d.icd")), values, {})


def connection(described, **replies):
    """Gives the device's properties, and these replies to requests."""
    requests = {name: lambda *_, reply=reply: Reply(reply, "", "") for name, reply in replies.items()}
    return SimpleNamespace(device=described, value=described.properties.get, **requests)
