"""The record of a run, in a folder that only this user can read."""

import os
import shutil
import struct
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from clprobe.host.processes import Command
from clprobe.program.recorder import building, reading
from clprobe.program.recorder.errors import NotRecorded
from clprobe.program.recorder.layout import RECORD
from clprobe.program.recorder.reading import Recorded

BYTES_ALLOWED, SAVING_S = 1 << 30, 20  # for saved launches


class Recording:
    def __init__(self, library: Path, folder: Path) -> None:
        self._library, self._path, self._began_at = library, folder / "record", time.time()

    def new_folder(self) -> str:
        """It is as private as the record, and goes with it."""
        return tempfile.mkdtemp(dir=self._path.parent)

    def start(
        self,
        command: Command,
        switches_optimiser_off: bool = False,
        forced: Mapping[str, str | None] | None = None,
        save_folder: Path | None = None,
    ) -> Command:
        """Gives the command with the recorder. Each of its processes gets the `forced` variables."""
        changes = (name if value is None else f"{name}={value}" for name, value in (forced or {}).items())
        texts = {
            "forced_variables": b"".join(os.fsencode(change) + b"\0" for change in changes),
            "save_folder": os.fsencode(save_folder or ""),
        }
        if any(len(text) >= RECORD.fields[name].size for name, text in texts.items()):
            raise NotRecorded("its variables are too long")
        try:
            numbers = {
                "switches_optimiser_off": switches_optimiser_off,
                "bytes_allowed": min(BYTES_ALLOWED, shutil.disk_usage(self._path.parent).free // 4),
                "nanoseconds_allowed": SAVING_S * 10**9,
            }
            record = bytearray(RECORD.size)  # written whole, or a full disk would later crash the program
            for name, data in (
                texts | {name: struct.pack("Q", value) for name, value in numbers.items()}
            ).items():
                record[RECORD.offset(name) : RECORD.offset(name) + len(data)] = data
            self._path.unlink(missing_ok=True)  # what is left of an earlier run keeps the old file
            self._path.write_bytes(record)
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
            return reading.parse(self._path.read_bytes(), ended_at, self._began_at)
        except OSError:  # a program may empty the temporary folder
            return Recorded()


@contextmanager
def opened() -> Iterator[Recording]:
    """Raises NotRecorded."""
    if sys.platform == "win32":
        raise NotRecorded("the recorder is for Linux")
    if os.environ.get("CLPROBE_RECORD") == "0":
        raise NotRecorded("CLPROBE_RECORD is 0")
    library = building.library()
    try:
        folder = Path(tempfile.mkdtemp(prefix="clprobe-")).absolute()
    except OSError as error:
        raise NotRecorded(f"the record has no folder: {error.strerror}") from None
    # It holds the user's sources, so a small process removes it if clprobe is killed.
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
        yield Recording(library, folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(writing_end)
