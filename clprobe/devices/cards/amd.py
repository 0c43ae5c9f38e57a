"""The amdgpu kernel driver's files as a source of cards' states."""

import re
from pathlib import Path

from clprobe.devices.cards.state import CardState
from clprobe.devices.cards.sysfs import Files, Source, whole
from clprobe.devices.model import Device
from clprobe.host.files import system_root, text_of
from clprobe.host.linux import pcie

_HWMON = "hwmon/hwmon*/"
_BUSY_PERCENT = 50
# The APUs in LLVM's list of processors.
_APU_NAME = re.compile(r"\bgfx(70[035]|801|810|90[29c]|1013|103[3567]|1103|115[0-3])\b")
_HBM_BITS = 1024
_TEMPERATURES, _CRITICAL_TEMPERATURES = f"{_HWMON}temp?_input", f"{_HWMON}temp?_crit"
_POWER = f"{_HWMON}power1_average", f"{_HWMON}power1_input"
_POWER_LIMIT, _DEFAULT_POWER_LIMIT = f"{_HWMON}power1_cap", f"{_HWMON}power1_cap_default"
_CLOCK = f"{_HWMON}freq1_input"
# One file for each block of the chip. Newer kernels put "aca_" before the block's name.
_ERROR_COUNTS = ("ras/*_err_count", "ras/aca_*")
_LINK_BLOCKS = ("pcie_bif", "xgmi_wafl")  # the others count errors in memory, caches and registers
_UNCORRECTED = "ue|de"  # an MI300 counts bad data that nothing has used yet as "deferred"
_FIRST_KERNEL_WITH_RIGHT_FLAGS = (6, 10)


def is_apu(device: Device) -> bool:
    """ROCm before 6.1 does not report it, and HSA_OVERRIDE_GFX_VERSION changes the name."""
    if _APU_NAME.search(device.name):
        return True
    if not device.pci_address:
        return False
    folder = pcie.folder_of(system_root(), device.pci_address)
    has_northbridge = any(text_of(label) == "vddnb" for label in folder.glob(f"{_HWMON}in1_label"))
    video_memory = text_of(folder / "mem_info_vram_total")
    return has_northbridge or (video_memory.isdecimal() and 1.5 * int(video_memory) < (device.memory or 0))


def _state(device: Device, files: Files) -> CardState:
    memory, used = files.number("mem_info_vram_total"), files.number("mem_info_vram_used")
    busy = files.number("gpu_busy_percent")
    flags = [
        line.rpartition(":")[2].strip()
        for text in files.texts("ras/*_bad_pages").values()
        for line in text.splitlines()
    ]
    modes = files.texts("current_compute_partition").values()
    blocks = {
        name.removeprefix("ras/").removeprefix("aca_").removesuffix("_err_count"): text
        for name, text in files.texts(*_ERROR_COUNTS).items()
    }
    of_memory = [text for block, text in blocks.items() if block not in _LINK_BLOCKS]
    of_links = [text for block, text in blocks.items() if block in _LINK_BLOCKS]
    return CardState(
        is_idle=None if busy is None else busy < _BUSY_PERCENT,
        temperature=whole(files.scaled(1e3, _TEMPERATURES)),
        power_w=files.scaled(1e6, *_POWER),
        clock_mhz=whole(files.scaled(1e6, _CLOCK)),
        slowdowns=("heat",) if _is_too_hot(files) else (),
        memory=memory,
        free_memory=max(memory - used, 0) if memory and used is not None else None,
        is_partitioned=any(mode != "SPX" for mode in modes),
        memory_limit_gb_s=_memory_limit(system_root(), device) if memory else None,
        power_limit_w=files.scaled(1e6, _POWER_LIMIT),
        default_power_limit_w=files.scaled(1e6, _DEFAULT_POWER_LIMIT),
        uncorrected_errors=_errors(of_memory, _UNCORRECTED),
        corrected_errors=_errors(of_memory, "ce"),
        remapped_rows=len(flags) if files.texts("ras/*_bad_pages") else None,
        repair_pending="P" in flags,
        repair_failed="F" in flags and _are_believable(flags),
        link_replays=files.number("pcie_replay_count"),
        uncorrected_link_errors=_errors(of_links, _UNCORRECTED),
    )


def _are_believable(flags: list[str]) -> bool:
    """Older kernels may flag every retired page as failed. Any other flag shows that ours has the fix."""
    release = text_of(system_root() / "proc/sys/kernel/osrelease")
    version = tuple(map(int, re.findall("[0-9]+", release)[:2]))
    return version >= _FIRST_KERNEL_WITH_RIGHT_FLAGS or "R" in flags or "P" in flags


def _is_too_hot(files: Files) -> bool:
    limits = files.numbers(_CRITICAL_TEMPERATURES)
    return any(
        0 < limits.get(name.replace("_input", "_crit"), 0) <= temperature
        for name, temperature in files.numbers(_TEMPERATURES).items()
    )


def _errors(texts: list[str], kinds: str) -> int | None:
    counts = re.findall(rf"^(?:{kinds}): ([0-9]+)$", "\n".join(texts), re.MULTILINE)
    return sum(map(int, counts)) if counts else None


def _memory_limit(root: Path, device: Device) -> float | None:
    """From the compute driver's table. It does not name the kind of memory, but the generation does."""
    address = re.fullmatch(r"(\w+):(\w+):(\w+)\.(\d)", device.pci_address or "")
    if not address:
        return None
    domain, bus, slot, function = (int(part, 16) for part in address.groups())
    for folder in (root / "sys/class/kfd/kfd/topology/nodes").glob("*"):
        node, bank = _properties(folder), _properties(folder / "mem_banks/0")
        if (node.get("domain", 0), node.get("location_id")) == (domain, bus << 8 | slot << 3 | function):
            bits = bank.get("width", 0)
            transfers = _transfers_in_a_cycle(node.get("gfx_target_version", 0) // 100, bits)
            return bits / 8 * bank.get("mem_clk_max", 0) * transfers / 1000 or None
    return None


def _transfers_in_a_cycle(generation: int, bits: int) -> int:
    """`generation` is 904 for gfx94x. 0 where the kind of memory is not known."""
    if bits >= _HBM_BITS:
        return 2 if 800 <= generation <= 900 else 4 if generation in (904, 905) else 0
    return 4 if generation == 800 else 16 if 1001 <= generation <= 1200 else 0  # GDDR5, GDDR6


def _properties(folder: Path) -> dict[str, int]:
    pairs = re.findall(r"^(\w+) ([0-9]+)$", text_of(folder / "properties"), re.MULTILINE)
    return {name: int(number) for name, number in pairs}


SOURCE = Source(
    sensors=("gpu_busy_percent", _TEMPERATURES, _CRITICAL_TEMPERATURES, *_POWER, _CLOCK),
    others=(
        "mem_info_vram_*",
        "current_compute_partition",
        "pcie_replay_count",
        *_ERROR_COUNTS,
        "ras/gpu_vram_bad_pages",
        _POWER_LIMIT,
        _DEFAULT_POWER_LIMIT,
    ),
    state=_state,
)
