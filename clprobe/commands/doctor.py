from collections.abc import Sequence

from clprobe.common.problems import InputError, Problem
from clprobe.devices.selection import Selector
from clprobe.doctor import examination
from clprobe.doctor.examination import InSession, Report
from clprobe.host.operating_system import OS
from clprobe.host.processes import Command


def run(
    in_session: InSession, selector: Selector, program: Command | int | None, hides_arguments: bool
) -> tuple[Report, Sequence[Problem]]:
    """`program` is a command to run, or the id of a process. Its examination takes several sessions."""
    if program is None:
        return in_session(lambda session: examination.examine(session, selector), Report())
    if not (watcher := OS.watcher()):
        raise InputError("watching a program works only on Linux and Windows")
    from clprobe.doctor.program.examination import examine

    if isinstance(program, int):
        return examine(watcher, watcher.look_at(program), (), in_session, selector)
    words = (program.words[0], "ARGS") if hides_arguments and program.words[1:] else program.words
    return examine(watcher, watcher.run(program), words, in_session, selector)
