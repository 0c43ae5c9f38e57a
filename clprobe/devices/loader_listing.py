"""Asks the loader itself for its drivers, so that one that clprobe did not find is still offered."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clprobe.devices.connection import DriverConnection
from clprobe.host.records import Registration
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

# For a loader that has more platforms, and does not tell whose.
THE_REST = Registration("", "the loader's other drivers", kind="loader")

# Khronos's loader says this before it loads each, so it has said it even if that one crashes.
_ATTEMPT = re.compile(r"attempting to add vendor (.+)\.\.\.\s*$", re.MULTILINE)


class Listing(NamedTuple):
    libraries: list[str]
    platforms: int

    def others_than(self, known: Sequence[Registration]) -> list[Registration]:
        names = {registration.library.casefold() for registration in known}
        # It prints other letters in a code page of its own.
        new = (name for name in self.libraries if name.casefold() not in names and _is_plain(name))
        return [Registration("the loader", library, kind="unknown") for library in dict.fromkeys(new)]


def ask(session: Session, settings: Mapping[str, str]) -> Listing:
    traced = (*settings.items(), ("OCL_ICD_ENABLE_TRACE", "1"))
    target = Target("the loader", settings=traced, is_experiment=True)
    try:
        reply = DriverConnection(session, Route(target)).load()
    except Fault as fault:  # the driver's own child will tell of it
        return Listing(_ATTEMPT.findall(fault.printed), 0)
    session.dismiss(lambda worker: worker.target == target)
    return Listing(_ATTEMPT.findall(reply.printed), reply.value["platforms"])


def _is_plain(name: str) -> bool:
    return name.isascii() and "?" not in name and not re.search(r"\\x[89a-f][0-9a-f]", name)
