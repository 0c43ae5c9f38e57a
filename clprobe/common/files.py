"""Reading users' files within the size limit, and writing files atomically."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import webencodings

from clprobe.common.problems import InputError

INPUT_LIMIT = 16 << 20


def too_large(name: object) -> InputError:
    return InputError(f"{name} is larger than the limit of {INPUT_LIMIT >> 20} MiB for one input")


def read_bytes(path: Path, takes_stdin: bool = False) -> bytes:
    """`takes_stdin`: `-` stands for that."""
    is_stdin = takes_stdin and str(path) == "-"
    try:
        with open(0 if is_stdin else path, "rb", closefd=not is_stdin) as file:
            data = file.read(INPUT_LIMIT + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > INPUT_LIMIT:
        raise too_large("stdin" if is_stdin else path)
    return data


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def decode(data: bytes, name: object) -> str:
    """UTF-8, or what a byte order mark says, with plain line ends. Stray bytes survive `to_bytes`."""
    try:
        text: str = webencodings.decode(data, "utf-8", "surrogateescape")[0]
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not text: {error.reason}") from None
    if "\0" in text:
        raise InputError(f"{name} is not text: it contains NUL bytes")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def write_atomically(path: Path, data: bytes, make_folder: bool = False) -> None:
    """Replace the file in one step. One that already holds `data` keeps its time.

    `-`, /dev/stdout and their like are written to as they stand, so that a log behind them loses nothing.
    """
    try:
        if (descriptor := _descriptor(path)) is not None:
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
            return
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        _write(path, data)
    except OSError as error:
        if isinstance(error, BrokenPipeError) or (is_stream(path) and is_closed_pipe(error)):
            return
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _descriptor(path: Path) -> int | None:
    """Our own open file that the path means, if it means one."""
    if str(path) == "-":
        return 1
    if match := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,6})", str(path)):
        return int(match[1])
    for descriptor in (1, 2):
        with suppress(OSError):
            opened = os.fstat(descriptor)
            # Windows gives pipes and NUL no number.
            if opened.st_ino and os.path.samestat(opened, path.stat()):
                return descriptor
    return None


def is_closed_pipe(error: OSError) -> bool:
    """Of an error while writing to an open file."""
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


def is_null(path: Path) -> bool:
    return os.path.normcase(path) == os.devnull


def is_stream(path: Path) -> bool:
    return _descriptor(path) is not None


def is_stdout(path: Path | None) -> bool:
    return path is not None and _descriptor(path) == 1 and not is_null(path)


def refuse_overwriting(output: Path | None, inputs: Iterable[Path]) -> None:
    """By whatever name or link the input is reached."""
    if output and str(output) != "-" and os.path.isfile(output):
        for path in inputs:
            if os.path.exists(path) and output.samefile(path):
                raise InputError(f"the output {output} would overwrite the input {path}")


def refuse_unwritable(file: Path | None) -> None:
    """Before the work whose results are to go there. What a device or a pipe takes cannot be tried."""
    if not file or is_stream(file):
        return
    with _naming(file):
        if file.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(file.stat().st_mode):
                return
        _try_writing_in(Path(os.path.realpath(file)).parent)


def refuse_unwritable_folder(folder: Path | None) -> None:
    if folder:
        with _naming(folder):
            _try_writing_in(folder)


def _try_writing_in(folder: Path) -> None:
    """Leaves nothing behind, so a folder that is still to be made is tried by its parent."""
    existing = next((path for path in (folder, *folder.parents) if os.path.lexists(path)), folder)
    with _partial_file(existing, b"."):
        pass


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _partial_file(folder: Path, data: bytes) -> Iterator[Path]:
    partial = folder / f".clprobe-{os.urandom(8).hex()}.tmp"
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        with suppress(FileNotFoundError):
            partial.unlink()


def _write(path: Path, data: bytes) -> None:
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):
        path.write_bytes(data)  # a device or a pipe must not be replaced
        return
    if old and old.st_size == len(data) and path.read_bytes() == data:
        return
    target = Path(os.path.realpath(path))
    with _partial_file(target.parent, data) as partial:
        if old:
            partial.chmod(stat.S_IMODE(old.st_mode))
        partial.replace(target)


def working_folder_exists() -> bool:
    try:
        os.getcwd()
    except FileNotFoundError:
        return False
    return True
