"""What one device is held to. A new requirement is one function, listed in `_REQUIREMENTS`."""

from collections.abc import Iterator

from clprobe.check.records import Check, Requirements, compared
from clprobe.common.text import format_bytes
from clprobe.compiler.probes import trial
from clprobe.devices.connection import Connection
from clprobe.measure import bench, room

_UNTRIED = "nothing, as the device fails the vector add"


def of_device(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    for requirement in _REQUIREMENTS:
        yield from requirement(connection, needs, works)


def _memory(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    if needs.min_memory is None:
        return
    memory = connection.device.memory
    wanted = format_bytes(needs.min_memory)
    if not memory:
        ok, found = False, "no figure"
    elif not room.is_believable(memory):
        ok, found = False, f"a claim of {memory:,} B, which cannot be true"
    else:
        ok, found = memory >= needs.min_memory, format_bytes(memory)
        if wanted == found and memory != needs.min_memory:
            wanted, found = f"{needs.min_memory:,} B", f"{memory:,} B"
    yield compared("min-memory", ok, wanted, found, connection.device)


def _version(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    if needs.min_version:
        version = connection.device.opencl_version
        found = "{}.{}".format(*version) if version else "no version"
        ok = version is not None and version >= needs.min_version
        yield compared("min-version", ok, "OpenCL {}.{}".format(*needs.min_version), found, connection.device)


def _extensions(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    offered = {name.casefold() for name in connection.device.extensions}
    for name in needs.extensions:
        ok = name.strip().casefold() in offered
        yield compared("require-extension", ok, name, "it" if ok else "it missing", connection.device)


def _features(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    for probe in needs.features:
        ok, found = False, _UNTRIED
        if works:
            answer = trial.ask(connection, probe, "")
            ok, found = answer.supported, f"{answer.outcome}: {answer.detail}"
            if ok:
                found = f"it working with {answer.needs}" if answer.needs else "it working"
        yield compared("require-feature", ok, probe.macro, found, connection.device)


def _bandwidth(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    if needs.min_bandwidth is None:
        return
    ok, found = False, _UNTRIED
    if works:
        result = bench.run(connection, ["memory"])
        if figure := result.figures.get("memory"):
            ok, found = figure.median >= needs.min_bandwidth, f"{figure.median:,.1f} GB/s"
        else:
            found = f"no figure: {result.failures['memory']}"
    yield compared("min-bandwidth", ok, f"{needs.min_bandwidth:,g} GB/s", found, connection.device)


_REQUIREMENTS = (_memory, _version, _extensions, _features, _bandwidth)
