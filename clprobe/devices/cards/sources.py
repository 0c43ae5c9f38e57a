"""Reads cards' states from whichever source knows them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.devices import fanout
from clprobe.devices.cards import amd, intel, nvml
from clprobe.devices.cards.state import CardState
from clprobe.devices.cards.sysfs import Files
from clprobe.devices.connection import DriverConnection
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.host import vendors
from clprobe.host.files import system_root
from clprobe.host.linux import hardware, pcie
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

States = Mapping[Device, CardState]

_IN_SYSFS = {"amd": amd.SOURCE, "intel": intel.SOURCE}
_SYSFS = Route(Target("the kernel driver", is_experiment=True, is_observer=True))
_INTEL_INTEGRATED_ADDRESS = "0000:00:02.0"
_TRY_NVIDIA_SMI = Fix("See whether `nvidia-smi` works. It uses the same library.")
_READ_THE_LOG = Fix("Look for the card in the kernel's log, with `dmesg`.")


def read(session: Session, devices: Sequence[Device], only_sensors: bool = False) -> States:
    """Our own children show among a card's users too."""
    states = dict.fromkeys(devices, CardState())
    states |= _from_nvml(session, list(filter(nvml.serves, devices)), only_sensors)
    states |= _from_sysfs(session, devices, only_sensors)
    return {device: _with_bus_state(device, state) for device, state in states.items()}


def prepare_during(session: Session, listing: Callable[[], Inventory]) -> Inventory:
    """Starts NVML while the devices are listed. Its failure is reported by the first `read` that needs it."""

    def start() -> None:
        with suppress(Fault):
            nvml.connect(session).nvml_sensors()

    return fanout.both(session, listing, start)[0] if nvml.is_expected() else listing()


def unlisted_lost_cards(session: Session, listed: Sequence[Device]) -> int:
    """A card that was lost before clprobe started has no device, and NVML gives not even its address."""
    if not (nvml.is_expected() or any(map(nvml.serves, listed))):
        return 0
    with suppress(Fault):
        cards = nvml.connect(session).nvml_sensors()
        listed_cards = [nvml.find(device, cards) for device in listed]
        return sum(card["is_lost"] and card not in listed_cards for card in cards)
    return 0


def is_integrated(device: Device) -> bool:
    """Whether it is a GPU that shares the host's memory, and not a card."""
    flags = "CL_DEVICE_HOST_UNIFIED_MEMORY", "CL_DEVICE_INTEGRATED_MEMORY_NV"
    vendor = device.gpu_vendor
    return (
        any(map(device.properties.get, flags))
        or vendor in vendors.ON_CHIP
        or (vendor == "amd" and amd.is_apu(device))
        or (vendor == "intel" and device.pci_address == _INTEL_INTEGRATED_ADDRESS)
    )


def _from_nvml(session: Session, devices: Sequence[Device], only_sensors: bool) -> dict[Device, CardState]:
    if not devices:
        return {}
    with _warning_of_faults(session, "NVIDIA's cards", "NVML", _TRY_NVIDIA_SMI):
        if only_sensors:
            sensors = nvml.connect(session).nvml_sensors()
            return {
                device: nvml.of_sensors(card) for device in devices if (card := nvml.find(device, sensors))
            }
        cards = nvml.connect(session).nvml_cards()
        return {device: nvml.of_card(card) for device in devices if (card := nvml.find(device, cards))}
    return {}


def _from_sysfs(session: Session, devices: Sequence[Device], only_sensors: bool) -> dict[Device, CardState]:
    states = {}
    with _warning_of_faults(session, "the AMD and Intel cards", "the kernel driver", _READ_THE_LOG):
        for device in devices:
            source, folder = _IN_SYSFS.get(device.gpu_vendor), _folder(device)
            if source and folder:
                patterns = [*source.sensors, *(() if only_sensors else source.others)]
                files = DriverConnection(session, _SYSFS).read_files(folder, patterns)
                states[device] = source.state(device, Files(files))
    return states


def _folder(device: Device) -> str:
    folder = device.pci_address and pcie.folder_of(system_root(), device.pci_address)
    return str(folder) if folder and folder.is_dir() else ""


def is_on_the_bus(device: Device) -> bool:
    return bool(_folder(device))


def may_drive_display(device: Device, state: CardState) -> bool:
    """Of AMD's and Intel's cards only /sys tells, which Windows and macOS lack."""
    return state.drives_display or (device.gpu_vendor in _IN_SYSFS and not is_on_the_bus(device))


@contextmanager
def _warning_of_faults(session: Session, cards: str, source: str, fix: Fix) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        if fault.kind != "deadline":
            message = f"the state of {cards} is unknown: {fault.told_of(source)}"
            session.report(Problem("card-state-unknown", "warning", message, fix))


def _with_bus_state(device: Device, state: CardState) -> CardState:
    root, address = system_root(), device.pci_address
    if is_integrated(device):  # its figures for memory and link mean nothing
        return replace(state, is_integrated=True, memory=None, free_memory=None, memory_limit_gb_s=None)
    corrected, fatal = pcie.errors_of(root, address)
    return replace(
        state,
        link=pcie.link_of(root, address),
        drives_display=state.drives_display or hardware.drives_display(root, address),
        link_errors=corrected if state.link_errors is None else state.link_errors,
        fatal_link_errors=fatal if state.fatal_link_errors is None else state.fatal_link_errors,
    )
