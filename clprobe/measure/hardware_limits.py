"""What the hardware could do at best, where that can be known."""

from collections.abc import Mapping

from clprobe.host.pcie import Link
from clprobe.measure.bench import Figure
from clprobe.worker.replies import NvidiaCard

# Below this share of its limit, a figure is worth a warning. A healthy H200 gets 0.9, 0.97 and 0.8.
FAR_BELOW = {"memory": 0.6, "fp32": 0.5, "to_device": 0.35, "from_device": 0.35}
_MOST_BELIEVABLE = 1.05


def of(card: NvidiaCard | None, link: Link | None, figures: Mapping[str, Figure]) -> dict[str, float]:
    """For each measure with a figure and a known limit. fp64 has none, as one chip's models differ in it."""
    limits: dict[str, float] = {}
    if card and card["is_partitioned"]:
        return limits
    if card and card["bus_bits"] and card["memory_mhz"]:
        limits["memory"] = card["bus_bits"] / 8 * card["memory_mhz"] * 2 / 1000  # twice a cycle
    if card and card["cores"] and card["core_mhz"]:
        limits["fp32"] = card["cores"] * card["core_mhz"] * 2 / 1000  # a multiply-add each cycle
    if link:
        limits["to_device"] = limits["from_device"] = link.gb_s
    # A figure above the limit shows that the data took another way, such as NVLink.
    return {
        name: limit
        for name, limit in limits.items()
        if name in figures and figures[name].median <= limit * _MOST_BELIEVABLE
    }
