"""A card's PCI Express link, as /sys tells it."""

import re
from itertools import dropwhile
from pathlib import Path

from clprobe.host.files import text_of
from clprobe.host.records import Link

_VENDORS_WITH_A_SWITCH = ("0x1002", "0x8086")  # AMD's GPUs, and Intel


def folder_of(root: Path, address: str) -> Path:
    return root / "sys/bus/pci/devices" / address


def link_of(root: Path, address: str | None) -> Link | None:
    """The narrowest part counts: AMD's and Intel's cards hold a switch, and the real link is above it."""
    if not address:
        return None
    card = folder_of(root, address).resolve()
    card_hop, *bridges = (_hop(folder) for folder in (card, *card.parents))
    if not card_hop:
        return None
    hops = [card_hop, *filter(None, bridges)]
    if text_of(card / "vendor") == "0x8086":  # behind its switch, an Arc card claims one slow lane
        hops = list(dropwhile(lambda hop: hop[1:3] == (1, 2.5), hops))
    if not hops:
        return None
    width, full_width, full_speed, speed = map(min, zip(*hops, strict=True))
    return Link(int(width), int(full_width), full_speed, speed >= full_speed)


def _hop(folder: Path) -> tuple[float, ...] | None:
    names = "current_link_width", "max_link_width", "max_link_speed", "current_link_speed"
    numbers = tuple(
        float(match[0]) if (match := re.match(r"\d{1,3}(\.\d)?", text_of(folder / name))) else 0
        for name in names
    )
    width, full_width, full_speed, _ = numbers
    # Built-in and virtual devices give 0, 63 or 255.
    return numbers if 0 < width <= 32 and 0 < full_width <= 32 and full_speed else None


def errors_of(root: Path, address: str | None) -> tuple[int | None, int | None]:
    """How many corrected and fatal errors the card's link has had, where the kernel counts them."""
    folders = _up_to_the_slot(folder_of(root, address).resolve()) if address else []

    def total(name: str) -> int | None:
        text = "\n".join(text_of(folder / name) for folder in folders)
        counts = re.findall(r"^TOTAL_ERR_\w+ (\d+)", text, re.MULTILINE)
        return sum(map(int, counts)) if counts else None

    return total("aer_dev_correctable"), total("aer_dev_fatal")


def _up_to_the_slot(card: Path) -> list[Path]:
    """The GPU, the two ports of the card's own switch, and the slot's port. An error shows at either end."""
    folders = [card, *card.parents][:4]
    vendor, *above = (text_of(folder / "vendor") for folder in folders)
    has_switch = vendor in _VENDORS_WITH_A_SWITCH and above[:2] == [vendor, vendor]
    return folders if has_switch else folders[:2]
