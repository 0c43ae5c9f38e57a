"""Reads the properties of one platform or device, so that a crash costs only the property at hand."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from clprobe.common.text import Version, parse_version
from clprobe.devices.properties import PLATFORM, Property
from clprobe.worker.faults import Blame, Fault

Query = Callable[[list[tuple[str, int]], Callable[[str, bytes | str], None]], None]

# A driver that dies on everything must not cost two hundred restarts or timeouts.
_MOST_FAULTS = 12
_FAULTS_IN_A_HANG = 4


class Reader:
    def __init__(
        self, table: Mapping[str, Property], query: Query, on_fault: Callable[[Fault], None]
    ) -> None:
        self.values: dict[str, Any] = {}
        self.errors: dict[str, str] = {}
        self.raw: dict[str, bytes] = {}
        self._table, self._query, self._on_fault = table, query, on_fault
        self._faults = 0

    def read(self, names: Iterable[str]) -> None:
        """Ask for those of the properties that apply here and are not known yet."""
        rows = [self._table[name] for name in names if self._is_unknown(name)]
        self._ask([row for row in rows if not row.condition])
        if conditional := [row for row in rows if row.condition]:
            switches = {word for row in conditional for word in row.condition.split() if word in self._table}
            version, traits = self._version_and_traits(switches)
            self._ask([row for row in conditional if allows(row.condition, version, traits)])

    def _is_unknown(self, name: str) -> bool:
        return name not in self.values and name not in self.errors

    def _version_and_traits(self, switches: set[str]) -> tuple[Version, set[str]]:
        prefix = "CL_PLATFORM" if self._table is PLATFORM else "CL_DEVICE"
        self.read([f"{prefix}_VERSION", f"{prefix}_EXTENSIONS", *switches])
        traits = {*self.values.get(f"{prefix}_EXTENSIONS", ()), *filter(self.values.get, switches)}
        if "CL_DEVICE_TYPE_GPU" in self.values.get("CL_DEVICE_TYPE", ()):
            traits.add("gpu")
        return parse_version(self.values.get(f"{prefix}_VERSION", "")) or (1, 0), traits

    def _ask(self, rows: list[Property]) -> None:
        while pending := [row for row in rows if self._is_unknown(row.name)]:
            if self._faults >= _MOST_FAULTS:
                self.errors.update({row.name: "not asked, as the driver keeps failing" for row in pending})
                return
            try:
                self._query([(row.name, row.code) for row in pending], self._keep)
            except Fault as fault:
                self._on_fault(fault)
                self._faults += _FAULTS_IN_A_HANG if fault.kind == "hung" else 1
                lost = [row.name for row in pending if self._is_unknown(row.name)]
                # A driver's fault concerns the property at hand; any other would affect the rest too.
                for name in lost[:1] if fault.blame is Blame.DRIVER else lost:
                    self.errors[name] = fault.told_of("the driver")

    def _keep(self, name: str, answer: bytes | str) -> None:
        if isinstance(answer, str):
            self.errors[name] = answer
            return
        self.raw[name] = answer
        try:
            self.values[name] = self._table[name].decode(answer)
        except ValueError as error:
            self.errors[name] = str(error)


def allows(condition: str, version: Version, traits: set[str]) -> bool:
    """See `Property.condition`."""

    def holds(part: str) -> bool:
        bound = parse_version(part)
        if bound is None:
            return part in traits
        if part.startswith("<"):
            return version < bound
        return version >= bound

    return any(all(map(holds, alternative.split())) for alternative in condition.split("|"))
