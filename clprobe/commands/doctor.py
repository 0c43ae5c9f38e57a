from collections.abc import Sequence
from typing import TYPE_CHECKING

from clprobe.common.problems import InputError, Problem
from clprobe.devices.selection import Selector
from clprobe.doctor import examination
from clprobe.doctor.examination import InSession, Report
from clprobe.host.operating_system import OS

if TYPE_CHECKING:
    from clprobe.program.running import Examined, Launch


def run(in_session: InSession, selector: Selector) -> tuple[Report, Sequence[Problem]]:
    return in_session(lambda session: examination.examine(session, selector), Report())


def with_program(in_session: InSession, selector: Selector, program: "Launch | int") -> "Examined":
    """`program` is one to run, or the id of a process. Its examination takes several sessions."""
    if not (watcher := OS.watcher()):
        raise InputError("watching a program works only on Linux and Windows")
    from clprobe.program import running

    if isinstance(program, int):
        return running.look_at(watcher, program, in_session, selector)
    return running.run(watcher, program, in_session, selector)
