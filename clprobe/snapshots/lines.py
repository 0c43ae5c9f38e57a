"""Splits a file, or the mixed output of clush, pdsh and srun, into what each node said."""

import json
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from clprobe.common.files import INPUT_LIMIT, too_large

_LABELLED = re.compile(r'\s*([^\s{\["][^\s"]{0,254}?):(?:\s|$)')
# The engines' own reports of nodes, which they write to stderr.
_ABOUT_NODE = re.compile(
    r"(?:clush|pdsh@\S+|srun: error): ([\w.@,\[\]-]+)(?: \(\d+\))?: (?:tasks? ([\d,-]+): )?"
)
_ABOUT_NOBODY = re.compile(r"(?:clush|pdsh@\S+|srun): (?!\{)")
# What clprobe itself writes to stderr beside a snapshot. A refusal comes in place of one.
_PROBLEM = re.compile(r"(warning|error)\[([\w-]+)\]: ")
_REFUSALS = ("bad-usage", "bad-input")
_PROGRESS = re.compile(r"Device \d+:\d+  |Testing for \w+\.\.\. |\s*\d+\.\d{3} s  ")
_TASK = re.compile(r"\s*\d+: ")
_SPACE = re.compile(r"\s*")


class Message(NamedTuple):
    line: int
    label: str  # empty without an engine
    text: str


def read(stream: IO[str], origin: str) -> Iterator[Message]:
    """A pretty-printed object counts as one line."""
    gathered: list[str] = []
    start = size = 0
    for number, line in _without_our_stderr(stream, origin):
        is_labelled = bool(_LABELLED.match(line))
        if gathered and (is_labelled or (line.startswith('{"') and _stands_alone(gathered, line))):
            yield from _objects(start, "".join(gathered))
            gathered = []
        if is_labelled:
            yield from _labelled(number, line.strip())
        elif gathered or line.lstrip().startswith("{"):
            if not gathered:
                start, size = number, 0
            gathered.append(line)
            if (size := size + len(line)) > INPUT_LIMIT:
                raise too_large(f"{origin}:{start}")
        elif line.strip():
            yield Message(number, "", line.strip())
    yield from _objects(start, "".join(gathered))


def _stands_alone(gathered: list[str], line: str) -> bool:
    """Whether the line is a snapshot of its own, rather than a part of the object before it."""
    return '"schema"' in line or gathered[-1].rstrip()[-1:] not in ",[:"


def _without_our_stderr(stream: IO[str], origin: str) -> Iterator[tuple[int, str]]:
    in_problem = False
    for number, line in enumerate(iter(lambda: stream.readline(INPUT_LIMIT + 1), ""), 1):
        if len(line) > INPUT_LIMIT:
            raise too_large(f"{origin}:{number}")
        line = line.removeprefix("\ufeff")  # also where files were joined
        problem = _PROBLEM.match(line)
        is_detail = in_problem and line.startswith("  ") and not _TASK.match(line)
        in_problem = bool(problem) or is_detail
        if problem and problem[2] in _REFUSALS:
            yield number, line.replace("]: ", "] ", 1)  # or it would pass for a label
        elif not in_problem and not _PROGRESS.match(line):
            yield number, line


def _labelled(number: int, line: str) -> Iterator[Message]:
    if match := _ABOUT_NODE.match(line):
        yield Message(number, match[2] or match[1], line)
    elif not _ABOUT_NOBODY.match(line) and (match := _LABELLED.match(line)):
        yield Message(number, match[1], line[match.end() :].strip())


def _objects(number: int, text: str) -> Iterator[Message]:
    """The lines hold an object, whole or cut off, and whatever came after it."""
    if text.strip() and "\n" not in text.strip():
        yield Message(number, "", text.strip())
        return
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        start = space.end()
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)
        number += space[0].count("\n")
        yield Message(number, "", text[start:end].strip())
        number, position = number + text.count("\n", start, end), end
