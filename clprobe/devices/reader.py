"""Reads properties from one platform or device, so that a crash costs only the property at hand."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from clprobe.common.text import parse_version
from clprobe.devices.properties import DEVICE, PLATFORM, Property
from clprobe.worker.client import Worker
from clprobe.worker.faults import DriverFault

# A driver that dies on everything must not cost two hundred restarts or timeouts.
_PATIENCE = 12
_COST_OF_A_HANG = 4


@dataclass(eq=False)
class Reader:
    """The address is `(platform,)` or `(platform, device)`, as the driver itself counts them."""

    worker: Worker
    address: tuple[int, ...]
    values: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    _patience: int = _PATIENCE

    @property
    def table(self) -> dict[str, Property]:
        return PLATFORM if len(self.address) == 1 else DEVICE

    def read(self, names: Iterable[str]) -> None:
        """Ask for those of the properties that apply here and are not known yet."""
        rows = [self.table[name] for name in names if self._is_unknown(name)]
        self._ask([row for row in rows if not row.gate])
        if gated := [row for row in rows if row.gate]:
            facts = self._facts({word for row in gated for word in row.gate.split() if word in self.table})
            self._ask([row for row in gated if self._is_unknown(row.name) and _allows(row.gate, *facts)])

    def _is_unknown(self, name: str) -> bool:
        return name not in self.values and name not in self.errors

    def _facts(self, switches: set[str]) -> tuple[tuple[int, int], set[str]]:
        prefix = "CL_PLATFORM" if len(self.address) == 1 else "CL_DEVICE"
        self.read([f"{prefix}_VERSION", f"{prefix}_EXTENSIONS", *switches])
        traits = {*self.values.get(f"{prefix}_EXTENSIONS", ()), *filter(self.values.get, switches)}
        if "CL_DEVICE_TYPE_GPU" in self.values.get("CL_DEVICE_TYPE", ()):
            traits.add("gpu")
        return parse_version(self.values.get(f"{prefix}_VERSION", "")) or (1, 0), traits

    def _ask(self, pending: list[Property]) -> None:
        while pending and self._patience > 0:
            wanted = [(row.name, row.code) for row in pending]
            try:
                self.worker.call(
                    "queries.properties",
                    lambda answer: self._keep(pending.pop(0), answer),
                    address=self.address,
                    wanted=wanted,
                )
            except DriverFault as fault:
                self.worker.session.report(fault.problem("warning"))
                self._patience -= _COST_OF_A_HANG if fault.kind == "hung" else 1
                if pending:
                    self.errors[pending.pop(0).name] = f"the driver {fault.reason}"
        self.errors.update({row.name: "not asked, as the driver keeps failing" for row in pending})

    def _keep(self, row: Property, answer: bytes | str) -> None:
        if isinstance(answer, str):
            self.errors[row.name] = answer
            return
        try:
            self.values[row.name] = row.decode(answer)
        except ValueError as error:
            self.errors[row.name] = str(error)


def _allows(gate: str, version: tuple[int, int], traits: set[str]) -> bool:
    def holds(condition: str) -> bool:
        if condition[0] not in "<123456789":
            return condition in traits
        return (version < (parse_version(condition) or version)) == condition.startswith("<")

    return any(all(map(holds, alternative.split())) for alternative in gate.split("|"))
