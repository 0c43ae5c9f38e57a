"""autoconf's answers in the forms that compilers and build systems read.

Only macro names and probes' options get in here, and both were checked when the probes were read.
"""

from collections.abc import Sequence
from typing import NamedTuple

from clprobe.compiler.probes.trial import Answer


class _Syntax(NamedTuple):
    yes: str
    no: str
    comment: str = ""  # none: the answers form one line of options


FORMATS = {
    "flags": _Syntax("-D{}", "-U{}"),
    "defines": _Syntax("-D{}", ""),
    "header": _Syntax("#define {} 1", "#undef {}", "/* {} */"),
    "cmake": _Syntax("set({} 1)", "set({} 0)", "# {}"),
    "make": _Syntax("{} := 1", "{} :=", "# {}"),  # empty, so that ifdef tells them apart
    "env": _Syntax("{}=1", "{}=0", "# {}"),
}


def formatted(answers: Sequence[Answer], name: str) -> str:
    """Options get no line end, which would break clBuildProgram on most drivers."""
    syntax, lines = FORMATS[name], []
    for answer in answers:
        if answer.needs and syntax.comment:
            lines.append(syntax.comment.format(f"{answer.macro} needs {answer.needs}"))
        lines.append((syntax.yes if answer.holds else syntax.no).format(answer.macro))
    if not syntax.comment:
        return " ".join(filter(None, lines))
    return "\n".join([syntax.comment.format("Written by clprobe autoconf."), *lines, ""])
