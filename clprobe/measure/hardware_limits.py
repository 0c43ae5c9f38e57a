"""What the hardware could do at best, where that can be known."""

from collections.abc import Mapping

from clprobe.devices.cards.state import CardState
from clprobe.measure.bench import Figure

# Below this share of its limit, a figure is worth a warning. A healthy H200 gets 0.9, 0.97 and 0.8.
FAR_BELOW = {"memory": 0.6, "fp32": 0.5, "to_device": 0.35, "from_device": 0.35}
_MOST_BELIEVABLE = 1.05


def of(card: CardState, figures: Mapping[str, Figure]) -> dict[str, float]:
    """For each measure with a figure and a known limit. fp64 has none, as one chip's models differ in it."""
    if card.is_partitioned:
        return {}
    link_gb_s = card.link.gb_s if card.link else None
    limits = {
        "memory": card.memory_limit_gb_s,
        "fp32": card.fp32_limit_gflops,
        "to_device": link_gb_s,
        "from_device": link_gb_s,
    }
    # A figure above the limit shows that the data took another way, such as NVLink.
    return {
        name: limit
        for name, limit in limits.items()
        if limit and name in figures and figures[name].median <= limit * _MOST_BELIEVABLE
    }
