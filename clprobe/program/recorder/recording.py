"""The record of a run, in a folder that only this user can read."""

import os
import shutil
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from clprobe.host.processes import Command
from clprobe.program.recorder import building, reading
from clprobe.program.recorder.errors import NotRecorded
from clprobe.program.recorder.layout import RECORD
from clprobe.program.recorder.reading import Recorded


class Recording:
    def __init__(self, library: Path, folder: Path) -> None:
        self._library, self._path = library, folder / "record"

    def start(
        self,
        command: Command,
        switches_optimiser_off: bool = False,
        forced: Mapping[str, str | None] | None = None,
    ) -> Command:
        """Gives the command with the recorder. Each of its processes gets the `forced` variables."""
        changes = (name if value is None else f"{name}={value}" for name, value in (forced or {}).items())
        text = b"".join(os.fsencode(change) + b"\0" for change in changes)
        if len(text) >= RECORD.fields["forced_variables"].size:
            raise NotRecorded("its variables are too long")
        try:
            self._path.unlink(missing_ok=True)  # what is left of an earlier run keeps the old file
            with open(self._path, "xb", buffering=0) as file:
                os.posix_fallocate(
                    file.fileno(), 0, RECORD.size
                )  # or a full disk would later crash the program
                os.pwrite(
                    file.fileno(),
                    struct.pack("Q", switches_optimiser_off),
                    RECORD.offset("switches_optimiser_off"),
                )
                os.pwrite(file.fileno(), text, RECORD.offset("forced_variables"))
        except OSError as error:
            raise NotRecorded(f"the record could not be made: {error.strerror}") from None
        others = (
            name for name in os.environ.get("LD_AUDIT", "").split(":") if name and name != str(self._library)
        )
        variables = {
            "LD_AUDIT": ":".join([str(self._library), *others]),
            "CLPROBE_RECORD_FILE": str(self._path),
        }
        return command._replace(variables={**command.variables, **variables}, record=self._path)

    def read(self, ended_at: float) -> Recorded:
        try:
            return reading.parse(self._path.read_bytes(), ended_at)
        except OSError:  # a program may empty the temporary folder
            return Recorded()


@contextmanager
def opened() -> Iterator[Recording]:
    """Raises NotRecorded."""
    if os.environ.get("CLPROBE_RECORD") == "0":
        raise NotRecorded("CLPROBE_RECORD is 0")
    library = building.library()
    try:
        folder = Path(tempfile.mkdtemp(prefix="clprobe-")).absolute()
    except OSError as error:
        raise NotRecorded(f"the record has no folder: {error.strerror}") from None
    with _removed_afterwards(folder):
        yield Recording(library, folder)


@contextmanager
def _removed_afterwards(folder: Path) -> Iterator[None]:
    """It holds the user's sources, so a small process removes it if clprobe is killed."""
    reading_end, writing_end = os.pipe()
    if not os.fork():
        try:
            os.setsid()
            os.dup2(reading_end, 0)
            os.closerange(1, os.sysconf("SC_OPEN_MAX"))
            os.read(0, 1)  # until clprobe is done, or dead
            shutil.rmtree(folder, ignore_errors=True)
        finally:
            os._exit(0)
    os.close(reading_end)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(writing_end)
