from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from clprobe.commands import choice
from clprobe.common.problems import Failure, Problem
from clprobe.devices import info
from clprobe.devices.model import Device, Platform
from clprobe.devices.selection import Selector
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Description:
    platforms: Sequence[Platform] = ()
    details: Mapping[Platform | Device, info.Details] = field(default_factory=dict)
    values: Sequence[Any] = ()  # of --get


def run(session: Session, selector: Selector, names: set[str]) -> Description:
    chosen = choice.look(session, selector)
    if not chosen.is_complete:
        raise Failure
    return Description(chosen.platforms, info.gather(session, chosen.platforms, names))


def get(session: Session, selector: Selector, names: Sequence[str]) -> Description:
    """Some values of the best device: all of them, or none."""
    chosen = choice.require(session, selector)
    device = chosen.only("info --get", "Use --raw and --prop for several.")
    platform = next(
        replace(platform, devices=(device,)) for platform in chosen.platforms if device in platform.devices
    )
    details = info.gather(session, [platform], set(names))
    known = details[platform].properties | details[device].properties
    errors = details[platform].errors | details[device].errors
    missing = [name for name in names if name not in known]
    for name in missing:
        message = f"{device.title} has no {name}: {errors.get(name) or info.condition(name)}"
        session.report(Problem("property-unavailable", "error", message))
    return Description([platform], details, [] if missing else [known[name] for name in names])
