"""What every system tells of other processes, and how long clprobe waits for one that it has started."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from clprobe.common.problems import INTERNAL, InputError
from clprobe.host.records import Registration

BACKGROUND_S = 10  # for what a command leaves running
_SECOND_CTRL_C_S = 30  # a later one is meant for the program again
_GRACE_S = 2  # a program that ends this soon after Ctrl-C was ended by it


class Command(NamedTuple):
    words: Sequence[str]
    output: Literal["stdout", "stderr", "none"]
    ignored_signals: Sequence[int]  # as clprobe got them, and has changed them since
    notify: Callable[[str], None]
    deadline: float | None = None
    variables: Mapping[str, str | None] = {}  # changes to ours
    input: int | None = None  # a descriptor, in the place of our own
    record: Path | None = None  # each process that has the recorder reads from this file as it starts

    def start(self, environment: Mapping[str, str], **settings: Any) -> subprocess.Popen[bytes]:
        if self.output == "none":
            settings.update(stdin=self.input, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        elif self.output == "stderr":
            settings.update(stdout=sys.stderr)
        try:
            return subprocess.Popen(self.words, env=environment, **settings)
        except OSError as error:
            raise InputError(f"cannot run {self.words[0]}: {error.strerror}") from None


class Rights(NamedTuple):
    """Of a process on Linux."""

    user: int
    group: int
    groups: tuple[int, ...]
    capabilities: int = 0
    restraints: tuple[str, ...] = ()  # whatever else takes rights from it


@dataclass(frozen=True, kw_only=True)
class Process:
    """None means unknown."""

    pid: int
    parent: int = 0
    name: str = ""  # its file, or else its short name
    inner_pid: int = 0  # as it knows itself, in a namespace
    is_fork: bool = False  # it was not seen to run another program than its parent
    has_recorder: bool = False  # by its variables, user and files
    environment: Mapping[str, str] | None = None  # as it started with it
    folders: tuple[str, ...] = ()  # in which it has worked, the first one first
    ulimits: Mapping[str, int] = field(default_factory=dict)  # the tight ones
    user: str | None = None
    groups: tuple[str, ...] = ()
    rights: Rights | None = None
    root: Path | None = None  # its root folder, if it sees other files than we do
    service: str = ""  # its systemd unit
    is_user_service: bool = False
    is_windows_service: bool = False

    libraries: tuple[str, ...] | None = None  # that it was seen to load
    has_all_libraries: bool = False  # else it may have loaded more
    opened: tuple[tuple[str, str], ...] | None = None  # each name given to dlopen, and the file that gave it
    missing: tuple[str, ...] = ()  # the libraries that it could not find
    # The path of each name that it asked for and found, also where loading then failed.
    found: Mapping[str, str] = field(default_factory=dict)
    crashed_in: str = ""  # a library
    loader_error: str = ""  # where the OpenCL loader lacks a function

    is_running: bool = False
    was_cut_short: bool = False  # it is known not to have ended in the usual way
    status: int | None = None  # as Popen gives it. Only of the command, and of what outlived its parent


class Watched(NamedTuple):
    processes: Sequence[Process]  # the first is the one that clprobe started or was told of
    was_interrupted: bool = False
    was_stopped: bool = False  # by clprobe
    signal: int = 0  # that clprobe got, and must end by
    seconds: float = 0
    ended_at: float = 0  # by the monotonic clock


@dataclass(frozen=True)
class DeviceFile:
    path: str
    group: str
    can_open: bool | None  # by its mode. None where an access list decides
    user_is_member: bool = field(default=False, metadata=INTERNAL)  # by now, though the process may not be
    is_denied_by_unit: bool = field(default=False, metadata=INTERNAL)


class FoundFiles(NamedTuple):
    """What a process finds, with its own root folder and rights."""

    registrations: Sequence[Registration]
    device_files: tuple[DeviceFile, ...] | None = None
    container: str | None = None


class Imitation(NamedTuple):
    """How clprobe can work as another process does, without more rights for what that one names."""

    is_exact: bool  # else clprobe has rights that it lacks, and must load no library that it names
    takes_user: bool = False


class HelperFailed(Exception):
    """Work in another process's environment gave no result."""


class Watcher(NamedTuple):
    """A system's side of `doctor -- PROGRAM`."""

    run: Callable[[Command], Watched]
    look_at: Callable[[int], Watched]  # a running process and its descendants
    ourselves: Callable[[], Process]
    # Under these variables, in this working folder, and through this loader.
    files_of: Callable[[Process, Mapping[str, str], str, str | None], FoundFiles]
    imitation: Callable[[Process, bool], Imitation]  # the flag: clprobe has started it
    # Does the work with the environment, first folder and rights that the process has, if any.
    run_as: Callable[[Process, Callable[[], Any]], Any]


class Wait:
    """A program may handle Ctrl-C, and a launcher may leave it in the background."""

    def __init__(
        self,
        notify: Callable[[str], None],
        deadline: float | None = None,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self.was_interrupted = False
        self.must_stop = False  # the user wants the program ended
        self._notify, self._now, self._began = notify, now, now()
        self._deadline, self._signal = self._began + (deadline or math.inf), 0
        self._ctrl_c_at: float | None = None
        self._command_ended_at: float | None = None
        self._end: float | None = None
        self._hung_up_at = math.inf
        self._told: set[str] = set()

    def ctrl_c(self, is_typed: bool = True) -> None:
        """A script that sends the signal will send no second one."""
        if self._ctrl_c_at is None and self._command_ended_at is not None:
            self._end = self._now()  # what runs in the background stays
        elif self._ctrl_c_at is None or not is_typed or self._now() - self._ctrl_c_at > _SECOND_CTRL_C_S:
            self._told.clear()
            self._ctrl_c_at, self._end = self._now(), None if is_typed else self._now() + _GRACE_S
        else:
            self._end = self._now()

    def terminate(self, signal: int) -> None:
        self._deadline, self._signal = self._now(), signal

    def hang_up(self, signal: int) -> None:
        """The program gets this signal too, and may outlive it."""
        self._hung_up_at, self._signal = self._now(), signal

    def result(self, processes: Sequence[Process]) -> Watched:
        now = self._now()
        return Watched(processes, self.was_interrupted, self.must_stop, self._signal, now - self._began, now)

    def goes_on(self, command_runs: bool, anything_runs: bool) -> bool:
        now = self._now()
        if now >= self._deadline and anything_runs:
            self.must_stop = True
            return False
        if now >= self._hung_up_at + _GRACE_S:
            return False
        is_over = not anything_runs or (self._end is not None and now >= self._end)
        if self._ctrl_c_at is not None:
            is_recent = now - self._ctrl_c_at < _GRACE_S
            self.must_stop = is_over and anything_runs
            self.was_interrupted = is_recent or self.must_stop
            if not is_recent and not is_over:
                self._tell("clprobe waits for the program. Press Ctrl-C again to stop it and get the report.")
        elif not command_runs and self._command_ended_at is None:
            self._command_ended_at, self._end = now, now + BACKGROUND_S
        elif self._command_ended_at is not None and now - self._command_ended_at > 1 and not is_over:
            self._tell(f"The command has left processes running. clprobe follows them for {BACKGROUND_S} s.")
        return not is_over

    def _tell(self, words: str) -> None:
        if words not in self._told:
            self._told.add(words)
            self._notify(words)
