"""Reading the system's files, which may be missing or closed to us."""

import os
from pathlib import Path

_MOST_LINKS = 40


def system_root() -> Path:
    """Where /etc, /sys, /proc and /dev are read."""
    return Path(os.environ.get("CLPROBE_SYSROOT") or "/")


def files_in(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def text_of(path: Path) -> str:
    """Of a file in /sys or /proc; empty if it cannot be read."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def link_of(path: Path | str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def below(root: Path, path: Path) -> Path:
    """Where a process with this root finds a path. Its links must not lead to our own files."""
    done: list[str] = []
    ahead, links = list(path.parts), 0
    while ahead:
        part = ahead.pop(0)
        if part.startswith("/"):
            done = []
        elif part == "..":
            done = done[:-1]
        elif target := link_of(root.joinpath(*done, part)):
            links += 1
            if links > _MOST_LINKS:
                return Path(os.devnull, "loop")  # nothing can be there
            ahead[:0] = Path(target).parts
        else:
            done.append(part)
    return root.joinpath(*done)
