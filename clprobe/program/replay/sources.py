"""A recorded build as it can be repeated in another folder, and what its source lets devices differ in."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from clprobe.common.files import read_text, to_bytes
from clprobe.common.problems import InputError
from clprobe.compiler import buildlog, ctext, includes, options
from clprobe.compiler.folders import Folders, include_option
from clprobe.program.calls import RecordedBuild

_OF_ONE_VENDOR = re.compile(r"-cl-(nv|intel|amd|arm)-|-Werror$|-O\d$")
_ONLY_PRAGMAS = re.compile(r"(?m)^\s*#\s*if.*\n(\s*#\s*(pragma|error|elif|else).*\n)*\s*#\s*endif.*")
_NO_VARIABLE = re.compile(r"\b(typedef|(__)?constant|sampler_t)\b|^[^=]*[)@]\s*$")
_OF_THE_DEVICE = re.compile(
    r"__(NV|CUDA|AMD|amdgcn|gfx|x86|SPIR|opencl_c_|OPENCL_(C_)?VERSION|IMAGE_SUPP)\w*|POCL\w*"
)
_OPEN_ENDED = {
    r"\batom(ic)?_\w+\s*\(": "it uses atomics, whose order is not fixed",
    r"sub_group": "it uses sub-groups, whose size differs between devices",
    r"\b(native|half)_\w+\s*\(": "it uses functions whose precision each vendor chooses",
    r"\basm\b|__asm": "it holds one vendor's assembly code",
}
# What is undefined for some integers. Oclgrind says nothing of it, and optimisers make use of it.
_UNDEFINED = {
    r"[\w)\]]\s*[/%]=?\s*[(A-Za-z_]": "it may divide by 0",
    r"\b(clamp|mul24|mad24)\s*\(": "it calls functions that are undefined for some arguments",
    r"\b(\d{9,}|0x[0-7][\da-fA-F]{7}|INT_M(AX|IN))\b": "its signed integers may overflow",
}


def flags(build: RecordedBuild, spell: Folders | None = None) -> list[str]:
    """Its includes must be found from any folder. Compilers first search the one that it ran in."""
    given = [flag for flag in options.split(build.options) if not flag.startswith("-I")]
    return [
        *given,
        *(spell.option(folder) if spell else include_option(str(folder)) for folder in folders(build)),
    ]


def folders(build: RecordedBuild) -> list[Path]:
    named = ["."] if re.search(r"#\s*include", build.source) else []
    named += (flag[2:].strip('"') for flag in options.split(build.options) if flag.startswith("-I"))
    return list(dict.fromkeys(Path(os.path.normpath(Path(build.folder, name))) for name in named))


def with_headers_as_files(build: RecordedBuild, folder: Path) -> str:
    """Gives the options. A name that would lead out of the folder is left out."""
    for name, text in build.headers.items():
        if (path := Path(os.path.normpath(folder / name))).is_relative_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(to_bytes(text))
    return f"{include_option(str(folder))} {build.options}" if build.headers else build.options


def for_other_drivers(given: bytes) -> bytes:
    words = options.split(os.fsdecode(given))
    return os.fsencode(" ".join(word for word in words if not _OF_ONE_VENDOR.match(word)))


def header_files(build: RecordedBuild) -> includes.Included:
    macros = dict(re.findall(r"#\s*define\s+(\w+)[ \t]+(\S+)", build.source))
    macros |= re.findall(r"-D\s*(\w+)=(\S+)", build.options)
    return includes.follow([(Path(build.folder), build.source)], folders(build), "", macros)


def code_of(build: RecordedBuild) -> tuple[str, bool]:
    """Its source and headers without comments, and whether that is all."""
    included, texts = header_files(build), [build.source, *build.headers.values()]
    try:
        texts += map(read_text, included.files)
    except InputError:
        return build.source, False
    return "\n".join(map(ctext.without_comments, texts)), not included.doubt


def may_have_changed(header: Path, build: RecordedBuild) -> bool:
    return not os.access(header, os.R_OK) or header.stat().st_ctime > build.run_began_at


def code_behind_errors(build: RecordedBuild) -> str:
    """In a header that we have not read as it was, any message may be an #error."""
    code, known = code_of(build)[0], set(map(Path.resolve, header_files(build).files))
    no_files = (*build.headers, *re.findall(r'#\s*(?:line\s+)?\d+\s+"(.+)"', code), ">")
    for found in buildlog.diagnostics(buildlog.rename(build.log, [buildlog.Part("<main>")])):
        if found.file and not found.file.endswith(no_files):
            path = Path(build.folder, found.file).resolve()
            code += f"\n#error {found.message}" * (path not in known or may_have_changed(path, build))
    return code


def is_exact(code: str, build: RecordedBuild) -> bool:
    return not re.search(
        r"float|double|half|image|\d\.|\.\d", f"{code} {' '.join(re.findall(r'-D *[^ ]+', build.options))}"
    )


def depends_on_group(code: str) -> bool:
    return bool(re.search(r"get_(local|group|num_groups|enqueued)|#\s*include\s+\w", code))


def doubt(code: str, own: Sequence[str], others: Sequence[Sequence[str]]) -> str:
    """Why sound devices with these extensions may give different results; else nothing."""
    conditions = " ".join(re.findall(r"(?m)^\s*#\s*(?:el)?if.*", _ONLY_PRAGMAS.sub("", code)))
    differing = {name for extensions in others for name in set(own) ^ set(extensions)}
    names = re.findall(r"\w+", conditions)
    if open_ended := next((words for pattern, words in _OPEN_ENDED.items() if re.search(pattern, code)), ""):
        return open_ended
    if name := next((name for name in names if name in differing or _OF_THE_DEVICE.fullmatch(name)), None):
        return f"its source depends on {name}, which differs between devices"
    return ""


def maybe_undefined(code: str) -> str:
    statements = re.sub(r"(?m)^\s*#\s*(include|line).*", "", code)
    return next((words for pattern, words in _UNDEFINED.items() if re.search(pattern, statements)), "")


def has_lasting_variables(code: str, given: str) -> bool:
    """Those outside functions, and static ones. They came with OpenCL C 2.0."""
    if not re.search(r"-cl-std=CL[23C]", given, re.IGNORECASE):
        return False
    outer, bodies = ctext.without_directives(code), 1
    while bodies:
        outer, bodies = re.subn(r"\{[^{}]*\}", "@", outer)
    # Each part ends with the head of a function.
    statements = (one for part in re.split(r"\)\s*@", outer) for one in part.split(";")[:-1])
    has_outer = any(one.strip() and not _NO_VARIABLE.search(one) for one in statements)
    return has_outer or bool(re.search(r"\bstatic\s+(__)?global\b", code))
