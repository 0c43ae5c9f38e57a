"""Builds a source that failed again, there and with other compilers."""

import re

from clprobe.common.files import to_bytes
from clprobe.compiler import buildlog
from clprobe.devices.connection import Connection
from clprobe.program.calls import RecordedBuild, UsedDevice
from clprobe.program.replay import sources
from clprobe.program.replay.devices import Devices
from clprobe.program.replay.records import Rebuilt
from clprobe.program.replay.trial import name_of
from clprobe.worker.faults import Fault, quoted

_INTERNAL_ERROR = re.compile(r"internal (?:compiler )?error|llvm error|cannot select|(?<!static )assertion")


def run(build: RecordedBuild, options: str, used: UsedDevice, devices: Devices) -> Rebuilt | None:
    if build.has_refused_options or not (own := devices.own(used)):
        return None
    fault = _fault(devices.connection(own, 0, build.folder), build, options)
    if not fault and build.has_odd_folders:  # `options` has them in plain spelling
        return Rebuilt("unknown", "it builds there once its -I folders are named without quotes or spaces")
    if not fault:
        return Rebuilt("unknown", "built again alone, the source builds there")
    said = quoted(buildlog.without_source(fault.printed))
    if not fault.is_conclusive:
        return Rebuilt("unknown", fault.told_of("built again alone, the driver"), said)
    is_broken = fault.kind in ("crashed", "exited") or _is_internal_error(fault, build)
    elsewhere = sources.for_other_drivers(to_bytes(options)).decode(errors="surrogateescape")
    for device in filter(None, [*devices.references(used), devices.checker]):
        other, name = _fault(devices.connection(device, 0, build.folder), build, elsewhere), name_of(device)
        if not other and is_broken:
            words = f"{fault.told_of(f'the compiler of {used.platform}')}, which {name} builds"
            return Rebuilt("driver-fault", words, said, "" if device.is_simulator or device.bundled else name)
        if not other:
            return Rebuilt(
                "unknown",
                f"it fails again there, but {name} builds it; compilers differ in what they accept",
                said,
            )
        if lines := _error_lines(fault) & _error_lines(other):
            return Rebuilt(
                "program-bug",
                f"{name} refuses line {min(lines)} too, so the fault is most likely the source's",
            )
    return Rebuilt("unknown", "it fails again there, and no other compiler could decide why", said)


def _fault(connection: Connection, build: RecordedBuild, options: str) -> Fault | None:
    try:
        connection.build("the program's source", to_bytes(build.source), options)
    except Fault as fault:
        return fault
    return None


def _is_internal_error(fault: Fault, build: RecordedBuild) -> bool:
    """A log also quotes the source, its comments and its `#error` lines."""
    said = buildlog.without_source(f"{fault.log}\n{fault.printed}").lower()
    own_words = f"{sources.code_behind_errors(build)} {build.options}".lower()
    return any(words not in own_words for words in _INTERNAL_ERROR.findall(said))


def _error_lines(fault: Fault) -> set[int]:
    found = buildlog.diagnostics(buildlog.rename(fault.log, [buildlog.Part("kernel")]))
    return {error.line for error in found if error.severity == "error" and error.line}
