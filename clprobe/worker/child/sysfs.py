"""Reads a kernel driver's files in /sys. A read asks the card, so on a broken one it can hang."""

import glob
import os

from clprobe.worker.child.channel import step

_LONGEST = 1 << 20


def read(folder: str, patterns: list[str]) -> dict[str, bytes]:
    """By their paths below the folder. Those that cannot be read are left out."""
    step("list", "reading the card's files in /sys")
    files = {}
    for pattern in patterns:
        for name in sorted(glob.glob(pattern, root_dir=folder)):
            try:
                with open(os.path.join(folder, name), "rb") as file:
                    files[name] = file.read(_LONGEST)
            except OSError:
                continue  # as while the card is suspended
    return files
