"""Makes every driver's build log read alike: the user's file names, and `file:line:column: error: text`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.common.text import shortened

# Stands for the user's file in a #line directive, for drivers that honour one.
MARKER = "clprobe-main.cl"

# A folder may hold spaces, but " /" starts another path. That also keeps the search linear.
_IN_PATH = r"""(?:[^:\s"'(=]|[ \t"'(=](?!/))"""
_SLASH = r"[/\\]"
_ROOT = rf"(?:/|[A-Za-z]:{_SLASH})"
_TEMPORARY_NAMES = (
    r"<kernel>",  # NVIDIA
    r"input\.cl",  # Mesa, Oclgrind
    rf"(?:{_ROOT}{_IN_PATH}*)?{_SLASH}(?:tempfile_\w{{6}}|temp_\w{{6}}|pocl-[\w-]+)\.cl",  # PoCL
    rf"{_ROOT}{_IN_PATH}*{_SLASH}(?:CompileSource|CompileCLSource|OCL\w+\.cl)",  # AMD
    r"<program source>|program_source|<source>|<stdin>",  # Apple, Arm and others
    r"(?:^|(?<=from ))\d+(?=:\d+:(?:\d+: |$))",  # Intel numbers its programs
)
_WORD_START = r"""(?<![^\s"'(=])"""
_TEMPORARY_LOCATION = re.compile(
    rf"{_WORD_START}(?:(?P<marker>{re.escape(MARKER)})|{'|'.join(_TEMPORARY_NAMES)}):(?P<line>\d{{1,9}})",
    re.MULTILINE,
)
_SEVERITY = r"(?:fatal )?(?P<severity>error|warning|note)"
_LOCATION = r"(?P<file>\S.{0,4096}?):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?"
_POCL_FORM = re.compile(
    rf"{_SEVERITY}: {_LOCATION}(?: <Spelling=(?P<spelled>.{{1,4096}}?:\d+:\d+)>)?: (?P<message>.*)"
)
_OLD_AMD_FORM = re.compile(rf'"(?P<file>[^"]+)", line (?P<line>\d{{1,9}}): {_SEVERITY}: ')
_LOCATED = re.compile(rf"{_LOCATION}: {_SEVERITY}: (?P<message>.*)")
_UNLOCATED = re.compile(
    rf"(?:ptxas[^;]{{0,200}}?[ ;]|<\w[\w ]*>: )?{_SEVERITY} *: (?P<message>.*)", re.IGNORECASE
)
# What drivers say of every build.
_ROUTINE_MESSAGE = re.compile(
    r"ptxas (?:info| +\.)|\(\): Warning: Function \S+ is a kernel, so overriding noinline"  # NVIDIA
    r"|(?:Compilation|Linking|Device build) (?:started|done|failed)|Options used by backend compiler:|Done\.$"
    r"|Kernel \S+ was (?:successfully|not) vectorized|Reload Program Binary Object"  # Intel
    r"|remark: <unknown>:0:0: "  # Intel
    r"|(?:warning|error): argument unused during compilation: '-I"  # ROCm, when it comes to link
    r"|Error: (?:Failed to compile source|Creating the executable from LLVM IRs failed)"  # ROCm
    r"|warning: in kernel '\w+': \[RetryManager\]"  # Intel, before it tries again with other settings
    r"|Device .* failed to build the program|Error executing LLVM compilation action"  # PoCL, rusticl
    r"|\d+ (?:warning|error)s? (?:and \d+ errors? )?generated\."
)
# Intel takes a function that is not defined for one that it calls through the stack.
_STACK_CALL = re.compile(
    r"^(?:warning: in kernel '\w+': Stack call|To make sure your program runs|https:\S+StackOverflow).*",
    re.MULTILINE,
)
# Places that are none: of LLVM's back end and linker, and of Mesa's linker.
_NO_LOCATION = re.compile(
    r"^(?:<unknown>:0:0: |ld\.lld: |(?P<mesa>\(file=\w*,line=0,[\w=,]+\): ))", re.MULTILINE
)
_CARET = re.compile(r"[ \t~|]*\^[ \t^~\r]*")
_PTXAS = re.compile(
    r"Function properties for (?P<name>\S+)|(?P<spilled>\d{1,9}) bytes spill stores"
    r"|Used (?P<registers>\d{1,9}) registers"
)


class Part(NamedTuple):
    """One of the files that a program was joined from."""

    name: str
    first_line: int = 1  # in the program


@dataclass(frozen=True)
class Diagnostic:
    file: str | None
    line: int | None
    column: int | None
    severity: str  # error, warning or note
    message: str


def rename(log: str, parts: Sequence[Part], folders: Mapping[str, str] | None = None) -> str:
    """The marker stands for the last part. `folders` maps paths as the driver saw them to the user's."""

    def renamed(match: re.Match[str]) -> str:
        line = int(match["line"])
        if match["marker"]:
            return f"{parts[-1].name}:{line}"
        # NVIDIA and Oclgrind report physical lines, whatever #line says.
        part = next((part for part in reversed(parts) if part.first_line <= line), None)
        return f"{part.name}:{line - part.first_line + 1}" if part else "<command line>:1"

    log = _TEMPORARY_LOCATION.sub(renamed, "\n".join(map(_from_old_amd_form, log.split("\n"))))
    if folders:
        # On Windows a compiler may write either kind of slash.
        seen = sorted(folders, key=len, reverse=True)
        either = "|".join(f"({re.escape(folder).replace('/', _SLASH)})" for folder in seen)
        folder_pattern = re.compile(rf"{_WORD_START}(?:{either}){_SLASH}")
        log = folder_pattern.sub(lambda match: folders[seen[(match.lastindex or 1) - 1]], log)
    return in_common_form(log.strip("\n")) if log.strip() else ""


def _from_old_amd_form(line: str) -> str:
    match = _OLD_AMD_FORM.match(line)
    return f"{match['file']}:{match['line']}:1: {match['severity']}: {line[match.end() :]}" if match else line


def in_common_form(log: str) -> str:
    lines = []
    for line in log.split("\n"):
        if match := _POCL_FORM.match(line):
            location = f"{match['file']}:{match['line']}:{match['column'] or 1}"
            lines.append(f"{location}: {match['severity']}: {match['message']}")
            if match["spelled"]:
                lines.append(f"{match['spelled']}: note: expanded from a macro here")
        else:
            lines.append(re.sub(r"^(error|warning) : ", r"\1: ", line))  # Intel's linker
    return _NO_LOCATION.sub(lambda match: "error: " if match["mesa"] else "", "\n".join(lines))


def diagnostics(log: str) -> list[Diagnostic]:
    messages = []
    for line in without_source(without_chatter(log)).split("\n"):
        if match := _LOCATED.match(line.rstrip()):
            column = int(match["column"]) if match["column"] else None
            messages.append(
                Diagnostic(match["file"], int(match["line"]), column, match["severity"], match["message"])
            )
        elif match := _UNLOCATED.match(line.rstrip()):
            messages.append(Diagnostic(None, None, None, match["severity"].lower(), match["message"]))
    return messages


def without_source(log: str) -> str:
    """A compiler quotes a line of the source above a caret."""
    lines = log.split("\n")
    is_caret = [bool(_CARET.fullmatch(line)) for line in lines]
    return "\n".join(line for index, line in enumerate(lines) if not any(is_caret[index : index + 2]))


def as_warnings(log: str) -> str:
    """The log of a build with -Werror, as it would read without. Only errors at a line count."""
    lines = []
    for line in without_chatter(log).split("\n"):
        match = _LOCATED.match(line)
        if match and match["severity"] == "error":
            message = match["message"].replace("[-Werror,", "[")
            lines.append(f"{line[: match.start('severity')]}warning: {message}")
        elif lines and not _UNLOCATED.match(line):
            lines.append(line)
    return "\n".join(lines)


def without_chatter(log: str) -> str:
    if "unresolved external symbol" in log:
        log = _STACK_CALL.sub("", log)
    return "\n".join(line for line in log.split("\n") if line.strip() and not _ROUTINE_MESSAGE.match(line))


def register_use(log: str) -> dict[str, dict[str, int]]:
    """For each function, `registers` and the bytes `spilled`, as NVIDIA's assembler reports them."""
    functions: dict[str, dict[str, int]] = {}
    current: dict[str, int] = {}
    for match in _PTXAS.finditer(log):
        if match["name"]:
            current = functions.setdefault(match["name"], {})
        elif match.lastgroup:
            current[match.lastgroup] = int(match[match.lastgroup])
    return functions


def first_error(log: str) -> str:
    lines = [line.strip() for line in (without_chatter(log) or log).splitlines() if line.strip()]
    errors = [line for line in lines if re.search("error|fatal", line, re.IGNORECASE)]
    return shortened((errors or lines or [""])[0])
