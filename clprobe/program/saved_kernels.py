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
from clprobe.compiler import options
from clprobe.compiler.folders import include_option
from clprobe.program.calls import Calls, RecordedBuild


def save(calls: Calls, folder: Path) -> tuple[Calls, list[Problem]]:
    """The problem is that a file could not be written."""
    builds = list(calls.builds)
    try:
        for index, build in enumerate(builds):
            if build.source:
                name = re.search(r"kernel\s[^;{]*?void\s+(\w{1,60})", build.source, re.ASCII)
                files = {".cl": to_bytes(build.source), ".flags": to_bytes(" ".join(_flags(build)) + "\n")}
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


def _flags(build: RecordedBuild) -> list[str]:
    """Its includes must be found from any folder. Compilers also search the one that it ran in."""
    flags = options.split(build.options) + (["-I."] if re.search(r"#\s*include", build.source) else [])
    folders = (os.path.join(build.folder, flag[2:].strip('"')) for flag in flags if flag.startswith("-I"))
    others = [flag for flag in flags if not flag.startswith("-I")]
    return [*others, *(include_option(os.path.normpath(folder)) for folder in folders)]
