"""The only way to a driver: one typed method for each operation. Each raises Fault."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from clprobe.common.files import to_bytes
from clprobe.devices.fault_policy import FaultPolicy
from clprobe.devices.model import Device
from clprobe.devices.properties import DEVICE, PLATFORM
from clprobe.devices.reader import Reader
from clprobe.host.caches import POCL_PLATFORM
from clprobe.worker.client import Reply, Route
from clprobe.worker.faults import Fault
from clprobe.worker.operations import child, request
from clprobe.worker.session import Session

if TYPE_CHECKING:
    from clprobe.worker import launches, replies


class DriverConnection:
    """To a driver, or to a platform or device that is still being described."""

    def __init__(self, session: Session, route: Route, device: Device | None = None) -> None:
        self._policy = FaultPolicy(session, route, device)
        table = DEVICE if len(route.address) == 2 else PLATFORM
        self.reader = Reader(table, self._properties, self.note)
        self._reading = threading.Lock()

    def value(self, name: str) -> Any:
        """A property, asked for at first use; None where the driver gives none."""
        with self._reading:  # jobs that run side by side share the connection
            self.reader.read([name])
        return self.reader.values.get(name)

    def note(self, fault: Fault) -> None:
        """Have a fault reported that cost no result."""
        self._policy.note(fault)

    def load(self) -> Reply[replies.Loaded]:
        return self._policy.ask(request(child.loader.load), uses_context=False)

    def describe_loader(self) -> Reply[replies.LoaderFacts]:
        return self._policy.ask(request(child.loader.describe), uses_context=False)

    def nvml_cards(self) -> list[replies.NvmlCard]:
        return self._policy.observe(request(child.nvml.cards)).value

    def nvml_sensors(self) -> list[replies.NvmlSensors]:
        return self._policy.observe(request(child.nvml.sensors)).value

    def read_files(self, folder: str, patterns: list[str]) -> dict[str, bytes]:
        return self._policy.observe(request(child.sysfs.read, folder, patterns)).value

    def count_devices(self) -> Reply[int]:
        return self._policy.ask(request(child.queries.count_devices), uses_context=False)

    def _properties(
        self, wanted: list[tuple[str, int]], on_answer: Callable[[str, bytes | str], None]
    ) -> None:
        asked = request(child.queries.properties, wanted)
        self._policy.ask(asked, uses_context=False, on_item=lambda answer: on_answer(*answer))


class Connection(DriverConnection):
    """To one device. `fanout.on_devices` hands these out."""

    def __init__(self, session: Session, device: Device) -> None:
        super().__init__(session, device.route, device)
        self.session, self.device = session, device
        self._is_cpu = "cpu" in device.types
        self.reader.values.update(device.properties)
        self.reader.errors.update(device.property_errors)

    def image_formats(self, wanted: list[tuple[int, int]]) -> Reply[list[list[int]]]:
        asked = request(child.queries.image_formats, wanted)
        return self._policy.ask(asked, uses_context=False)  # it frees the context that it makes

    def build(
        self,
        what: str,
        program: bytes,
        options: str,
        *,
        form: replies.Form = "source",
        want_binary: bool = False,
    ) -> Reply[replies.ProgramFacts]:
        asked = request(child.programs.build, what, program, to_bytes(options), form, want_binary)
        return self._policy.judge(asked, program)

    def run_probe(
        self, what: str, source: bytes, options: str, run: replies.ProbeRun, is_final: bool = True
    ) -> Reply[bytes | int]:
        """Gives the output, or the kernel's largest work-group. `is_final` is as for `run_calls`."""
        asked = request(child.programs.probe, what, source, to_bytes(options), run)
        return self._policy.judge(asked, source) if is_final else self._policy.ask(asked)

    def advertised_formats(self, kind: int, is_output: bool) -> set[tuple[int, int]]:
        return set(self._policy.ask(request(child.images.advertised, kind, is_output)).value)

    def run_on_images(self, what: str, source: bytes, run: replies.ImageRun) -> Reply[bytes]:
        """Gives the pixels of the output image if there is one, else the output buffer."""
        return self._policy.judge(request(child.images.run, what, source, run), source)

    def add_vectors(
        self, *, size: int, width: int, local_size: int | None, from_binary: bool
    ) -> Reply[replies.Addition]:
        return self._policy.ask(request(child.vecadd.run, size, width, local_size, from_binary))

    def measure(self, name: str, size: int) -> Reply[replies.Samples]:
        return self._policy.ask(request(child.bench.measure, name, size, self._is_cpu))

    def run_calls(
        self,
        what: str,
        source: bytes,
        options: str,
        run: replies.CallsRun,
        *,
        is_final: bool,
        on_launch: Callable[[int], None],
    ) -> Reply[bytes]:
        """`is_final`: a failure counts against this source, and is not narrowed down further."""
        # Only there is a further launch known to cost nothing: rusticl compiles the kernel for each.
        one_by_one = self._is_cpu and self.device.platform == POCL_PLATFORM
        asked = request(child.calls.run, what, source, to_bytes(options), run, self._is_cpu, one_by_one)
        return self._policy.judge(asked, source) if is_final else self._policy.ask(asked, on_item=on_launch)

    def exercise(self, name: replies.Exercise) -> Reply[replies.ExerciseResult]:
        if name == "gl_sharing":
            return self._policy.ask(request(child.opengl.share))
        return self._policy.ask(request(child.exercises.run, name))

    def scan_memory(self, size: int, buffer_size: int, seed: int) -> Reply[replies.MemoryScan]:
        return self._policy.ask(request(child.memory.scan, size, buffer_size, seed, self._is_cpu))

    def burn(
        self,
        loads: list[replies.Load],
        size: int,
        buffer_size: int,
        seconds: float,
        seed: int,
        on_slice: Callable[[replies.Slice], None],
    ) -> Reply[replies.Burn]:
        asked = request(child.burn.run, loads, size, buffer_size, seconds, seed, self._is_cpu)
        return self._policy.ask(asked, on_item=on_slice)

    def replay(
        self, launch: launches.Launch, conditions: launches.Conditions, folder: str
    ) -> Reply[launches.Replayed]:
        return self._policy.ask(request(child.replay.run, launch, conditions, folder))

    def compare(
        self, launch: launches.Launch, found: launches.State, expected: launches.State
    ) -> launches.Difference | None:
        asked = request(child.comparing.difference, launch, found, expected)
        return None if found == expected else self._policy.ask(asked, uses_context=False).value

    def new_nans(self, launch: launches.Launch, after: launches.State) -> tuple[int, int] | None:
        return self._policy.ask(request(child.comparing.new_nans, launch, after), uses_context=False).value

    def open_context(self) -> None:
        self._policy.ask(request(child.runtime.open_context))

    def vacate(self) -> None:
        self._policy.vacate()

    def release(self) -> None:
        self._policy.release()
