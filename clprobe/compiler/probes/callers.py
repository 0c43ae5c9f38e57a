"""Kernels that call a probe's functions. Errors in an unused function may go unnoticed."""

import re
from collections.abc import Iterator

from clprobe.compiler import ctext

_ATTRIBUTE = re.compile(r"__attribute(?:__)?\s*\(\((?:[^()]|\([^()]{0,200}\)){0,200}\)\)")
_HEAD = re.compile(r"(?P<result>[\w\s*]*[\s*])(?P<name>\w+)\s*\((?P<parameters>[\w\s*,\[\]]*)\)\s*")
_SPECIFIER = re.compile(r"\b(?:static|inline|extern|const)\b")
_ONLY_AN_ARGUMENT = re.compile(r"\b(?:image\w+|sampler)_t\b")
_LONGEST_HEAD = 1000


def callers(source: str) -> list[str]:
    """A line for each plain function. Arguments come from memory, so that nothing is folded away."""
    return [_caller(index, head) for index, head in enumerate(_heads(source))]


def _heads(source: str) -> Iterator[re.Match[str]]:
    code = re.sub(r"(?m)^[ \t]*+#(?:\\\n|[^\n])*+", ";", ctext.without_comments(source, literals_too=True))
    depth = start = 0
    for mark in re.finditer("[{};]", code):
        if mark[0] == "{" and depth == 0 and mark.start() - start < _LONGEST_HEAD:
            head = _HEAD.fullmatch(_ATTRIBUTE.sub(" ", code[start : mark.start()]))
            if head and not re.search(r"\b(?:__)?kernel\b", head["result"]):
                yield head
        depth += (mark[0] == "{") - (mark[0] == "}")
        start = mark.end()


def _caller(index: int, head: re.Match[str]) -> str:
    written = re.sub(r"(\w+)\s*\[\w*\]", r"*\1", head["parameters"])  # an array is passed as a pointer
    parameters = [text.strip() for text in written.split(",") if text.strip() not in ("", "void")]
    handles = [text for text in parameters if _ONLY_AN_ARGUMENT.search(text)]
    arguments = ", ".join(
        "clprobe_in->" * (text not in handles) + re.split(r"[\s*]", text)[-1] for text in parameters
    )
    members = "".join(f"{parameter}; " for parameter in parameters if parameter not in handles)
    call, result = f"{head['name']}({arguments})", " ".join(_SPECIFIER.sub("", head["result"]).split())
    name = f"clprobe_call_{index}"
    statement = call if result == "void" else f"clprobe_in->clprobe_result = {call}"
    members += "int clprobe_result;" if result == "void" else f"{result} clprobe_result;"
    kernel = f"kernel void {name}({', '.join(['global int *clprobe_data', *handles])})"
    body = f"global struct {name} *clprobe_in = (global struct {name} *)clprobe_data; (void)clprobe_in;"
    return " ".join(f"struct {name} {{ {members} }}; {kernel} {{ {body} {statement}; }}".split()) + "\n"
