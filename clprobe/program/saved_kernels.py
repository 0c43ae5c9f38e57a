"""`--save-kernels`: each source that the program built, with its options."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from clprobe.common.files import to_bytes, write_atomically
from clprobe.common.problems import InputError, Problem
from clprobe.program.calls import Calls
from clprobe.program.replay import sources


def save(calls: Calls, folder: Path) -> tuple[Calls, list[Problem]]:
    """The problem is that a file could not be written."""
    builds = list(calls.builds)
    try:
        for index, build in enumerate(builds):
            if build.source:
                name = re.search(r"kernel\s[^;{]*?void\s+(\w{1,60})", build.source, re.ASCII)
                files = {
                    ".cl": to_bytes(build.source),
                    ".flags": to_bytes(" ".join(sources.flags(build)) + "\n"),
                }
                path = _free_path(folder, f"{index + 1:03}-{name[1] if name else 'program'}", files)
                for suffix, content in files.items():
                    write_atomically(path.with_suffix(suffix), content, make_folder=True)
                builds[index] = replace(build, saved_as=str(path))
    except InputError as error:
        return replace(calls, builds=tuple(builds)), [Problem("bad-input", "error", str(error), error.fix)]
    return replace(calls, builds=tuple(builds)), []


def _free_path(folder: Path, stem: str, files: Mapping[str, bytes]) -> Path:
    """The user may have edited what an earlier run saved."""

    def is_free(path: Path, content: bytes) -> bool:
        with suppress(OSError):
            return not os.path.lexists(path) or (path.is_file() and path.read_bytes() == content)
        return False

    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.cl" for number in count(1))
    return next(path for path in paths if all(is_free(path.with_suffix(end), files[end]) for end in files))
