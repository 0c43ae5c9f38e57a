"""What `build` is asked to do, checked before any driver is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clprobe.common.files import read_text, refuse_overwriting
from clprobe.common.problems import InputError
from clprobe.compiler import ctext, includes
from clprobe.compiler import options as option_text


@dataclass(frozen=True)
class Source:
    path: Path
    text: str


@dataclass(frozen=True, kw_only=True)
class Job:
    sources: Sequence[Source]
    options: str  # all but the include folders
    preamble: Sequence[str]
    include_folders: Sequence[Path]
    required_kernels: Sequence[str]
    wants_binary: bool
    cache_folder: Path | None


def prepare(
    paths: Sequence[Path],
    *,
    defines: Sequence[str],
    include_folders: Sequence[Path],
    options: str,
    flags_files: Sequence[Path],
    required_kernels: Sequence[str],
    output: Path | None,
    cache_folder: Path | None,
) -> Job:
    if output and len(paths) > 1:
        raise InputError("-o saves one program, but several files were given", "Build them one at a time.")
    sources = [Source(path, ctext.unwrap(read_text(path))) for path in paths]
    plain, preamble = option_text.definitions(defines)
    combined = " ".join(filter(None, [*option_text.read_flags(flags_files), options, *plain]))
    if output:
        included = includes.follow(sources[0].text, [paths[0].parent, *include_folders], combined)
        refuse_overwriting(output, [*paths, *flags_files, *included.files])
        if included.doubt and output.suffix.lower() in includes.SUFFIXES and output.exists():
            raise InputError(f"the output would overwrite {output}, which may be included: {included.doubt}")
    return Job(
        sources=sources,
        options=combined,
        preamble=preamble,
        include_folders=include_folders,
        required_kernels=required_kernels,
        wants_binary=bool(output),
        cache_folder=cache_folder,
    )
