"""The files of the i915 and xe kernel drivers as a source of cards' states. They count no memory errors."""

from clprobe.devices.cards.state import CardState, Slowdown
from clprobe.devices.cards.sysfs import Files, Source, whole
from clprobe.devices.model import Device

_HWMON = "hwmon/hwmon*/"
_CLOCKS = ("drm/card*/gt_act_freq_mhz", "tile0/gt0/freq0/act_freq")
_REASONS = ("drm/card*/gt/gt0/throttle_reason_*", "tile0/gt0/freq0/throttle/reason_*")
_SLOWDOWNS: dict[str, Slowdown] = {
    "thermal": "heat",
    "prochot": "heat",
    "thermalert": "heat",
    "pl1": "power-limit",
    "pl2": "power-limit",
}
# Only Intel's own builds of i915 tell how much memory is in use.
_MEMORY = "drm/card*/*lmem_total_bytes"
_FREE_MEMORY = "drm/card*/*lmem_avail_bytes"
_POWER_LIMIT = f"{_HWMON}power?_max"
_DEFAULT_POWER_LIMIT = f"{_HWMON}power?_rated_max"


def _state(device: Device, files: Files) -> CardState:
    reasons = {name.rpartition("_")[2] for name, is_set in files.numbers(*_REASONS).items() if is_set}
    return CardState(
        temperature=whole(files.scaled(1e3, f"{_HWMON}temp?_input")),
        energy_j=files.scaled(1e6, f"{_HWMON}energy?_input"),
        clock_mhz=files.number(*_CLOCKS),
        slowdowns=tuple(sorted({name for reason, name in _SLOWDOWNS.items() if reason in reasons})),
        memory=files.number(_MEMORY),
        free_memory=files.number(_FREE_MEMORY),
        power_limit_w=files.scaled(1e6, _POWER_LIMIT),
        default_power_limit_w=files.scaled(1e6, _DEFAULT_POWER_LIMIT),
    )


SOURCE = Source(
    sensors=(f"{_HWMON}temp?_input", f"{_HWMON}energy?_input", *_CLOCKS, *_REASONS),
    others=(_MEMORY, _FREE_MEMORY, _POWER_LIMIT, _DEFAULT_POWER_LIMIT),
    state=_state,
)
