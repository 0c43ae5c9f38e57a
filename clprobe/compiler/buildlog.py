"""Puts the user's file names back into a driver's build log."""

import re
from collections.abc import Mapping

# Stands for the user's file in a #line directive, for drivers that honour one.
MARKER = "clprobe-main.cl"

_IN_PATH = r"""(?:[^:\s"'(=]|[ \t"'(=](?!/))"""
_TEMPORARY_NAMES = (
    r"<kernel>",  # NVIDIA
    r"input\.cl",  # Mesa, Oclgrind
    # A folder may hold spaces, but " /" starts another path. That also keeps the search linear.
    rf"(?:/{_IN_PATH}*)?/(?:tempfile_\w{{6}}|temp_\w{{6}}|pocl-[\w-]+)\.cl",  # PoCL
    rf"/{_IN_PATH}*/(?:CompileSource|CompileCLSource|OCL\w+\.cl)",  # AMD
    r"<program source>|program_source|<source>|<stdin>",  # Apple, Arm and others
    r"(?:^|(?<=from ))\d+(?=:\d+:(?:\d+: |$))",  # Intel numbers its programs
)
_PLACE = re.compile(
    rf"(?<![^\s\"'(])(?:(?P<marker>{re.escape(MARKER)})|{'|'.join(_TEMPORARY_NAMES)}):(?P<line>\d+)",
    re.MULTILINE,
)


def rename(log: str, name: str, added_lines: int = 0, folders: Mapping[str, str] | None = None) -> str:
    """`added_lines` went before the source; `folders` maps paths as the driver saw them to the user's."""

    def place(match: re.Match[str]) -> str:
        # NVIDIA and Oclgrind report physical lines, whatever #line says.
        line = int(match["line"]) - (0 if match["marker"] else added_lines)
        return f"{name}:{line}" if line > 0 else "<command line>:1"

    log = _PLACE.sub(place, log)
    if folders:
        seen = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
        log = re.sub(rf"(?<![^\s\"'(])({seen})/", lambda match: folders[match[1]], log)
    return log.strip("\n") if log.strip() else ""


def first_error(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    return next(
        (line for line in lines if re.search("error|fatal", line, re.IGNORECASE)), lines[0] if lines else ""
    )[:300]
