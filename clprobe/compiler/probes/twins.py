"""Programs that show whether a compiler understood a pragma or attribute, or only passed over it.

Each must fail to build where the feature is understood. They are errors, not warnings,
so `-w` cannot defeat them.
"""

import re
from typing import NamedTuple

from clprobe.compiler import ctext
from clprobe.compiler.probes.probe import MACRO, Probe

EMPTY_KERNEL = "\nkernel void clprobe_empty(global int *out) { out[0] = 0; }\n"

_INVENTED = "clprobe_invented"
_ATTRIBUTES = re.compile(r"__attribute(?:__)?\s*\(\s*\(")
_TOKEN = re.compile(r"\w+|[(),]")
# The preprocessor consumes these, so the parser cannot be made to trip over them.
_PREPROCESSOR_PRAGMA = re.compile(
    r"(once|message|push_macro|pop_macro|region|endregion|mark|STDC|OPENCL"
    r"|(GCC|clang)\s+(diagnostic|poison|system_header|warning|error|dependency))\b"
)


class Twin(NamedTuple):
    feature: str
    malformed: str
    # The same mistake, and then no mistake, under an invented name: they show why it failed.
    controls: tuple[str, str] | None = None


def twins(probe: Probe) -> list[Twin]:
    return [_declared(probe, *probe.twin)] if probe.twin else _derived(probe.source)


def _declared(probe: Probe, good: str, bad: str) -> Twin:
    name = MACRO.findall(good)[0]

    def with_text(text: str) -> str:
        return probe.source[: probe.body_start] + probe.body.replace(good, text)

    controls = with_text(_INVENTED + bad.removeprefix(name)), with_text(_INVENTED + good.removeprefix(name))
    return Twin(name, with_text(bad), controls)


def _derived(source: str) -> list[Twin]:
    """Twins for the pragmas and attributes that the code uses outside any #if."""
    code = ctext.without_comments(source, literals_too=True)
    plain, pragmas, macros, depth, position = [], [], set[str](), 0, 0
    for name, rest, start in ctext.directives(source):
        if depth == 0:
            plain.append(code[position:start])
        position = start
        depth += name.startswith("if") - (name == "endif")
        text = " ".join(rest.replace("\\\n", "").split())
        if name == "define" and (head := re.match(r"\w+(\([^)]*\))?", text)):
            macros.update(MACRO.findall(head[0]))
        elif name == "pragma" and depth == 0 and not _PREPROCESSOR_PRAGMA.match(text):
            pragmas.append(text)
    attributes = [name for name in _attribute_names("".join(plain) + code[position:]) if name not in macros]
    return [*map(_pragma_twin, dict.fromkeys(pragmas)), *map(_attribute_twin, dict.fromkeys(attributes))]


def _attribute_names(code: str) -> list[str]:
    names, position = [], 0
    while opening := _ATTRIBUTES.search(code, position):
        depth, expecting, position = 0, True, opening.end()
        for token in _TOKEN.finditer(code, position):
            position = token.end()
            depth += (token[0] == "(") - (token[0] == ")")
            if depth < 0:
                break
            if expecting and MACRO.fullmatch(token[0]):
                names.append(token[0])
            expecting = depth == 0 and token[0] == ","
    return names


def _pragma_twin(text: str) -> Twin:
    # A pragma that the parser knows is a syntax error inside an expression; an unknown one vanishes.
    source = f"kernel void twin(global int *out) {{ out[0] = 1 +\n#pragma {text}\n1; }}\n"
    return Twin(f"#pragma {text}", source)


def _attribute_twin(name: str) -> Twin:
    # Without __has_attribute the #if is an error too, and the attribute is taken on trust.
    return Twin(
        f"the attribute {name}", f"#if __has_attribute({name})\n#error understood\n#endif{EMPTY_KERNEL}"
    )
