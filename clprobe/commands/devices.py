from collections.abc import Sequence
from dataclasses import dataclass

from clprobe.commands import choice
from clprobe.devices import selection
from clprobe.devices.model import Platform
from clprobe.devices.selection import Selector
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Listing:
    platforms: Sequence[Platform] = ()
    default: str | None = None  # the id of the device that other commands would take


def run(session: Session, selector: Selector) -> Listing:
    chosen = choice.look(session, selector)
    default = selection.best(chosen.devices, selector.preferred_vendors).id if chosen.devices else None
    return Listing(chosen.platforms, default)
