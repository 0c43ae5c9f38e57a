"""Runs the user's program once and follows it, or looks at one that is running."""

import ctypes
import fcntl
import os
import signal
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

assert sys.platform != "win32"

import psutil

from clprobe.common.problems import InputError
from clprobe.host.linux import kernel_log, processes
from clprobe.host.linux.following import Family
from clprobe.host.processes import Command, Wait, Watched
from clprobe.host.variables import changed

_BUSY_S = 0.05  # after a new process, look often for this long: it may live only for milliseconds
_SHORT_PAUSE_S, _UNRECORDED_PAUSE_S, _LONG_PAUSE_S = 0.0001, 0.002, 0.25
_STOPPING_S = 2
_SET_CHILD_SUBREAPER = 36


def look_at(pid: int) -> Watched:
    family = Family()
    with suppress(psutil.NoSuchProcess):
        for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
            if process.pid != os.getpid():
                family.add(process.pid)
    family.refresh()
    if pid not in family.alive or not (seen := family.described({}))[0].rights:
        raise InputError(f"no process with the id {pid} is running", "Find its id with `pgrep -a NAME`.")
    return Watched(seen)


def run(command: Command) -> Watched:
    wait = Wait(command.notify, command.deadline)
    environment = changed(processes.ourselves().environment or {}, command.variables)
    signals = {signal.SIGIO, signal.SIGCHLD}
    signals |= {signal.SIGINT, signal.SIGTERM, signal.SIGHUP} - set(command.ignored_signals)
    with (
        _adopting_orphans(),
        _keeping_the_terminal(wait),
        _held_back(signals, command.record) as usual_mask,
        kernel_log.crashes_from_now() as crashes,
    ):

        def restore_signals() -> None:
            for number in command.ignored_signals:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)

        family = Family(command.record)
        family.find_new_members()
        program = command.start(environment, close_fds=False, preexec_fn=restore_signals)
        family.add(program.pid)
        _follow(family, program.pid, wait, signals, is_rerun=command.output == "none")
        family.read_the_rest()
        watched = wait.result(family.described(crashes()))
        if wait.must_stop:
            _stop(family)
    return watched


def _stop(family: Family) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        family.find_new_members()
        _send(family.alive, number)
        give_up = time.monotonic() + _STOPPING_S
        while family.alive and time.monotonic() < give_up:
            time.sleep(_BUSY_S)
            _take_statuses(family)
            family.read_the_rest()


def _follow(family: Family, first: int, wait: Wait, signals: set[signal.Signals], is_rerun: bool) -> None:
    began = last_news = last_full_look = time.monotonic()
    while True:
        now = time.monotonic()
        family.find_new_members()
        if family.refresh():
            last_news = now
        _take_statuses(family)
        if now - last_full_look > _BUSY_S or first not in family.alive:
            family.read_the_rest()
            last_full_look = now
        if not wait.goes_on(first in family.alive, bool(family.alive)):
            return
        if now - began > 1:  # a program that starts processes all the time must not be slowed
            time.sleep(min((time.monotonic() - now) * 25, _LONG_PAUSE_S))
        pause = _UNRECORDED_PAUSE_S if family.has_unrecorded else _LONG_PAUSE_S
        woken = signal.sigtimedwait(signals, _SHORT_PAUSE_S if now - last_news < _BUSY_S else pause)
        if woken and woken.si_signo == signal.SIGINT:
            wait.ctrl_c(is_typed=woken.si_code > 0)
        elif woken and woken.si_signo == signal.SIGHUP and not is_rerun:
            _send(family.alive & {first}, signal.SIGHUP)
            wait.hang_up(signal.SIGHUP)
        elif woken and woken.si_signo in (signal.SIGTERM, signal.SIGHUP):
            wait.terminate(woken.si_signo)


def _take_statuses(family: Family) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            family.find_new_members()  # it may have started one as its last act
            family.has_ended(ended[0], os.waitstatus_to_exitcode(ended[1]))


def _send(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


@contextmanager
def _keeping_the_terminal(wait: Wait) -> Iterator[None]:
    """A prompt that we stop cannot switch the echo on again."""
    modes = termios.tcgetattr(0) if os.isatty(0) else None
    yield
    if modes and wait.must_stop:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, modes)


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """What a launcher leaves in the background becomes our child, so we learn how it ends."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


@contextmanager
def _held_back(signals: set[signal.Signals], record: Path | None) -> Iterator[set[int | signal.Signals]]:
    """The signals wait until they are asked for. SIGIO tells that a new process has read from the record."""
    usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        with ExitStack() as stack:
            with suppress(OSError):  # then short-lived processes may be missed
                if record:
                    stack.callback(os.close, folder := os.open(record.parent, os.O_RDONLY))
                    fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_ACCESS | fcntl.DN_MULTISHOT)
            yield usual_mask
    finally:
        while signal.sigtimedwait({signal.SIGIO, signal.SIGCHLD, signal.SIGINT} & signals, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
