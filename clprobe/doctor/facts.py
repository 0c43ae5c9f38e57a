"""Everything that the findings are drawn from, as plain data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from clprobe.common.fixes import Fix, SetToNewFolder, SetVariable
from clprobe.common.problems import Problem
from clprobe.devices import physical
from clprobe.devices.cards.state import CardState
from clprobe.devices.inventory import Driver, Inventory
from clprobe.devices.model import Device
from clprobe.host import vendors
from clprobe.host.operating_system import OS
from clprobe.host.records import Gpu, Host
from clprobe.worker.faults import Fault

SYSTEM_LOADER = OS.LOADER
PLAIN_LOADER = "libOpenCL.so"  # a link for linkers, which some programs open

# Kernel driver -> the name that RUSTICL_ENABLE wants for its cards.
_MESA_DRIVERS = {
    "amdgpu": "radeonsi",
    "radeon": "r600",
    "i915": "iris",
    "xe": "iris",
    "nouveau": "nouveau",
    "panfrost": "panfrost",
    "panthor": "panfrost",
    **dict.fromkeys(("msm", "msm_dpu", "msm_mdp", "adreno"), "freedreno"),
    "asahi": "asahi",
    "v3d": "v3d",
}


@dataclass(frozen=True)
class Attempt:
    finding: str
    fix: Fix
    gained: str  # the name of a device that then did the work; empty if none does

    @property
    def variables(self) -> list[str]:
        return [step.name for step in self.fix.steps if isinstance(step, SetVariable | SetToNewFolder)]


@dataclass(frozen=True)
class DriverExperiments:
    """All that was tried with one driver."""

    driver: str
    work: str = ""  # what had to pass, in words
    attempts: tuple[Attempt, ...] = ()  # the first run with each change
    proven: Attempt | None = None  # the work passed in all RUNS with it, and in none without
    works_unchanged: bool = False
    missing_libraries: Mapping[str, str] | None = None  # each with the dlopen that it was for, where known
    missing_files: tuple[str, ...] = ()  # that the driver named when it failed, and that are not there

    @property
    def is_intermittent(self) -> bool:
        """The work passed at least once, and no change can take the credit."""
        return not self.proven and (self.works_unchanged or any(attempt.gained for attempt in self.attempts))


@dataclass(frozen=True)
class Loader:
    path: str = ""
    name: str = ""
    version: str = ""
    platforms: tuple[str, ...] | None = None  # in its order. None: not asked, or no answer
    error: str | None = None
    has_plain_name: bool | None = None  # whether libOpenCL.so opens too. Only of the system's


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What decides whether a device can run a program. 0 where the driver does not say."""

    max_work_group_size: int = 0
    max_work_item_sizes: tuple[int, ...] = ()
    max_buffer_size: int = 0
    memory: int = 0
    local_memory: int = 0
    has_fp64: bool = False
    has_images: bool = False
    max_image_size: tuple[int, ...] = ()  # in 2D
    is_integrated: bool = False


@dataclass(frozen=True)
class Listed:
    """A platform, as a loader lists it."""

    name: str
    devices: tuple[str, ...]
    has_gpu: bool


@dataclass(frozen=True)
class Clash:
    drivers: tuple[Driver, ...]
    reason: str
    quoted: tuple[str, ...] = ()


@dataclass(frozen=True)
class DeviceFailure:
    device: Device
    cause: Fault | str  # a fault, or what the device got wrong


@dataclass(frozen=True)
class Facts:
    host: Host
    inventory: Inventory
    failures: tuple[DeviceFailure, ...] = ()
    unregistered: tuple[Driver, ...] = ()  # libraries that no loader reads, as they behaved when tried
    # The fixes after which the loader would find one of them that runs a kernel, each with that one's path.
    working_fixes: frozenset[tuple[Fix, str]] = frozenset()
    experiments: tuple[DriverExperiments, ...] = ()
    cards: Mapping[Device, CardState] = field(default_factory=dict)  # of the devices that failed
    loader: Loader = field(default_factory=Loader)
    system_loader: Loader | None = None
    loaders_agree_after: Attempt | None = None
    # Where this is a program's environment: this shell's value of each variable that differs.
    shell_values: Mapping[str, str | None] = field(default_factory=dict)
    clash: Clash | None = None
    limits: Mapping[str, Limits] = field(default_factory=dict)  # by the id of each device that ran a kernel

    @property
    def all_drivers(self) -> tuple[Driver, ...]:
        return (*self.inventory.drivers, *self.unregistered)

    @property
    def failed(self) -> list[Device]:
        return [failure.device for failure in self.failures]

    def experiments_on(self, driver: str) -> DriverExperiments | None:
        return next((tried for tried in self.experiments if tried.driver == driver), None)

    def working(self, driver: Driver) -> list[Device]:
        """Its devices that have not failed."""
        return [device for device in driver.devices if device not in self.failed]

    def gpu_devices(self, vendor: str = "") -> list[Device]:
        gpus = [device for device in self.inventory.devices if device.is_real_gpu]
        return [gpu for gpu in gpus if not vendor or _may_be_of(gpu, vendor)]

    def unserved(self, vendor: str = "") -> list[Gpu]:
        """The cards without a working device. Counts decide, as virtual machines change addresses."""
        if not vendor:
            return [card for maker in vendors.VENDORS for card in self.unserved(maker.key)]
        cards = [gpu for gpu in self.host.gpus if gpu.vendor == vendor]
        devices = [device for device in self.gpu_devices(vendor) if device not in self.failed]
        # The partitions of one card share its address.
        served = {group[0].pci_address or group[0].id for group in physical.group(devices)}
        return [card for card in cards if card.pci_address not in served][: max(len(cards) - len(served), 0)]

    def loaded_drivers(self, vendor: str) -> list[Driver]:
        """The vendor's own, as opposed to Mesa's."""
        loaded = (driver for driver in self.all_drivers if driver.path)
        return [driver for driver in loaded if driver.vendor == vendor and not driver.is_mesa]

    def mesa_drivers(self) -> str:
        """What RUSTICL_ENABLE should name. A GPU's owner is not sent to Mesa's CPU device."""
        return mesa_drivers_of(self.unserved()) or ("" if self.host.gpus else "llvmpipe")


def mesa_drivers_of(cards: Iterable[Gpu]) -> str:
    return ",".join(dict.fromkeys(filter(None, (_MESA_DRIVERS.get(card.kernel_driver) for card in cards))))


def _may_be_of(gpu: Device, vendor: str) -> bool:
    # Mesa puts its own name on some GPUs that are not on the PCI bus.
    return gpu.maker.key == vendor if gpu.maker else vendor in vendors.ON_CHIP


def about(driver: Driver, problem: Problem) -> Problem:
    """Lets a symptom be matched with its cause."""
    return replace(problem, vendor=driver.vendor, drivers=(driver.name,))
