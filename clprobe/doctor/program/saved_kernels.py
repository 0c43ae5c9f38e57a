"""`--save-kernels`: each source that the program built, with its options."""

import os
import re
from dataclasses import replace
from pathlib import Path

from clprobe.common.files import to_bytes, write_atomically
from clprobe.compiler import options
from clprobe.compiler.folders import include_option
from clprobe.doctor.program.calls import Calls, RecordedBuild


def save(calls: Calls, folder: Path) -> Calls:
    builds = []
    for number, build in enumerate(calls.builds, 1):
        if build.source:
            name = re.search(r"kernel\s[^;{]*?void\s+(\w{1,60})", build.source, re.ASCII)
            path = folder / f"{number:03}-{name[1] if name else 'program'}.cl"
            write_atomically(path, to_bytes(build.source), make_folder=True)
            write_atomically(path.with_suffix(".flags"), to_bytes(" ".join(_flags(build)) + "\n"))
            build = replace(build, saved_as=str(path))
        builds.append(build)
    return replace(calls, builds=tuple(builds))


def _flags(build: RecordedBuild) -> list[str]:
    """Its includes must be found from any folder. Compilers also search the one that it ran in."""
    flags = options.split(build.options) + (["-I."] if re.search(r"#\s*include", build.source) else [])
    folders = (os.path.join(build.folder, flag[2:].strip('"')) for flag in flags if flag.startswith("-I"))
    others = [flag for flag in flags if not flag.startswith("-I")]
    return [*others, *(include_option(os.path.normpath(folder)) for folder in folders)]
