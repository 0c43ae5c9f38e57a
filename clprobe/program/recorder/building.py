"""Builds the recorder once for each version of its code, where no other user can replace it."""

import hashlib
import mmap
import os
import platform
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from clprobe.common.text import Version, from_driver, parse_version
from clprobe.compiler.buildlog import first_error
from clprobe.program.recorder.errors import NotRecorded

_HERE = Path(__file__).parent
_BUILDING_S = 120


def refusal(machine: str, glibc: Version | None) -> str:
    """Why the recorder cannot be safe there, in words that follow "as"; else nothing."""
    if not glibc:
        return "the recorder needs glibc"
    if machine not in ("x86_64", "aarch64"):
        return "the recorder is only for x86-64 and arm64"
    if machine == "aarch64" and glibc < (2, 35):  # it does not keep register x8 in a call that it audits
        return "on arm64, a glibc before 2.35 can make a watched program go wrong"
    return ""


def options(machine: str, glibc: Version) -> list[str]:
    return [
        *("-std=gnu11", "-O1", "-shared", "-fPIC", "-fvisibility=hidden"),
        *("-nostdlib", "-ffreestanding", "-fno-stack-protector"),
        *(["-mno-outline-atomics"] if machine == "aarch64" else []),
        f"-DPAGE_SIZE={mmap.PAGESIZE}",
        f"-DCAN_ADD_THREAD_DATA={int(glibc >= (2, 32))}",
    ]


def library() -> Path:
    """Raises NotRecorded."""
    name, version = platform.libc_ver()
    machine, glibc = platform.machine(), parse_version(version) if name == "glibc" else None
    if (why := refusal(machine, glibc)) or not glibc:
        raise NotRecorded(why)
    given = options(machine, glibc)
    digest = hashlib.sha256(" ".join([machine, *given]).encode())
    for source in sorted(path for path in _HERE.iterdir() if path.suffix in (".c", ".h", ".py")):
        digest.update(source.read_bytes())
    path = own_folder(["/var/tmp", "/tmp", tempfile.gettempdir()]) / f"recorder-{digest.hexdigest()[:16]}.so"
    try:
        if path.exists():
            os.utime(path)  # systemd removes files there that have not been used for long
        else:
            build(path, shutil.which("cc"), given)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NotRecorded(f"the recorder could not be made: {error}") from None
    return path


def build(path: Path, compiler: str | None, given: list[str]) -> None:
    from clprobe.program.recorder import generating

    if not compiler:
        raise NotRecorded("there is no C compiler (cc) to build the recorder")
    with tempfile.TemporaryDirectory(dir=path.parent) as name:
        folder = Path(name)
        for file, text in generating.files().items():
            (folder / file).write_text(text)
        sources = [*_HERE.glob("*.c"), folder / "generated.c"]
        command = [compiler, *given, f"-I{_HERE}", f"-I{folder}", "-o", folder / path.name, *sources]
        built = subprocess.run(
            list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, timeout=_BUILDING_S
        )
        if built.returncode:
            raise NotRecorded(f"the recorder does not build: {first_error(from_driver(built.stderr))}")
        (folder / path.name).chmod(0o755)
        (folder / path.name).replace(path)


def own_folder(parents: list[str]) -> Path:
    """Every user can read it, as the linker complains in a process that cannot load the recorder."""
    if sys.platform == "win32":
        raise NotRecorded("the recorder is for Linux")
    for parent in (Path(name).resolve() for name in parents if ":" not in name):
        folder = parent / f"clprobe-{os.geteuid()}"
        with suppress(OSError):
            if os.statvfs(parent).f_flag & (getattr(os, "ST_NOEXEC", 0) | os.ST_RDONLY):
                continue
            if not all(_keeps_others_out(place, os.geteuid()) for place in (parent, *parent.parents)):
                continue
            folder.mkdir(mode=0o755, exist_ok=True)
            status = folder.lstat()
            is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
            if is_ours and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                folder.chmod(0o755)
                return folder
    raise NotRecorded("no temporary folder is both safe from other users and able to run a library")


def _keeps_others_out(folder: Path, user: int) -> bool:
    """From renaming what is ours in it."""
    status = folder.stat()
    is_closed = not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) or bool(status.st_mode & stat.S_ISVTX)
    return is_closed and status.st_uid in (0, user, os.stat("/").st_uid)
