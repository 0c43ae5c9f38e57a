"""A card's PCI Express link, as /sys tells it."""

import re
from pathlib import Path
from typing import NamedTuple

from clprobe.host.hardware import text_of


class Link(NamedTuple):
    width: int  # now
    full_width: int  # the most that the card and every bridge above it can do
    gigatransfers: float  # likewise. The current speed says nothing: an idle link slows down by design

    @property
    def gb_s(self) -> float:
        """In one direction, at the full width."""
        payload = 8 / 10 if self.gigatransfers <= 5 else 128 / 130
        return self.gigatransfers * payload * self.full_width / 8


def link_of(root: Path, address: str | None) -> Link | None:
    if not address:
        return None
    card = (root / "sys/bus/pci/devices" / address).resolve()
    own, *bridges = (_hop(folder) for folder in (card, *card.parents))
    if not own:
        return None
    widths, full_widths, speeds = zip(own, *filter(None, bridges), strict=True)
    return Link(min(widths), min(full_widths), min(speeds))


def _hop(folder: Path) -> Link | None:
    texts = (text_of(folder / name) for name in ("current_link_width", "max_link_width", "max_link_speed"))
    width, full_width, speed = (
        float(match[0]) if (match := re.match(r"\d{1,3}(\.\d)?", text)) else 0 for text in texts
    )
    # Built-in and virtual devices give 0, 63 or 255.
    return (
        Link(int(width), int(full_width), speed)
        if 0 < width <= 32 and 0 < full_width <= 32 and speed
        else None
    )
