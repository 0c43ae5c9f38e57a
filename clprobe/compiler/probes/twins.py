"""Programs that show whether a compiler understood a pragma or attribute, or only ignored it.

Each must fail to build where the feature is understood. They are errors, not warnings,
so `-w` cannot defeat them.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from clprobe.compiler import ctext
from clprobe.compiler.probes.probe import MACRO, Probe

EMPTY_KERNEL = "\nkernel void clprobe_empty(global int *out) { out[0] = 0; }\n"

_INVENTED = "clprobe_invented"
_ATTRIBUTES = re.compile(r"__attribute(?:__)?\s*\(\s*\(")
_EXTENSION = re.compile(r"OPENCL EXTENSION (?!all\b)(\w+) ?: ?(?:enable|require)")
_TOKEN = re.compile(r"\w+|[(),]")
# The preprocessor consumes these, so they cannot cause a syntax error.
_PREPROCESSOR_PRAGMA = re.compile(
    r"(once|message|push_macro|pop_macro|region|endregion|mark|STDC|OPENCL"
    r"|(GCC|clang)\s+(diagnostic|poison|system_header|warning|error|dependency))\b"
)


class Twin(NamedTuple):
    feature: str
    malformed: str
    # The same mistake, and then no mistake, under an invented name: they show why it failed.
    controls: tuple[str, str] | None = None


def twins(probe: Probe, advertised: Collection[str] = ()) -> list[Twin]:
    programs = [_declared(probe, *probe.twin)] if probe.twin else _derived(probe.source)
    # Compilers ignore an extension that they lack. Where a kernel runs, its result tells instead.
    if not probe.layouts:
        enabled = (_EXTENSION.fullmatch(text) for text in _pragmas(probe.source))
        programs += [_extension_twin(match[1]) for match in enabled if match and match[1] not in advertised]
    return programs


def _declared(probe: Probe, good: str, bad: str) -> Twin:
    name = MACRO.findall(good)[0]

    def with_text(text: str) -> str:
        return probe.source[: probe.body_start] + probe.body.replace(good, text)

    controls = with_text(_INVENTED + bad.removeprefix(name)), with_text(_INVENTED + good.removeprefix(name))
    return Twin(name, with_text(bad), controls)


def _derived(source: str) -> list[Twin]:
    """Twins for the pragmas and attributes that the code uses outside any #if."""
    code = ctext.without_comments(source, literals_too=True)
    plain, macros, position = [], set[str](), 0
    for depth, directive in _with_depths(source):
        if depth == 0:
            plain.append(code[position : directive.start])
        position = directive.start
        if directive.name == "define" and (head := re.match(r"\w+(\([^)]*\))?", _flat(directive.rest))):
            macros.update(MACRO.findall(head[0]))
    attributes = [name for name in _attribute_names("".join(plain) + code[position:]) if name not in macros]
    pragmas = [text for text in _pragmas(source) if not _PREPROCESSOR_PRAGMA.match(text)]
    return [*map(_pragma_twin, pragmas), *map(_attribute_twin, dict.fromkeys(attributes))]


def _with_depths(source: str) -> Iterator[tuple[int, ctext.Directive]]:
    """Each directive, and how many #ifs are open before it."""
    depth = 0
    for directive in ctext.directives(source):
        yield depth, directive
        depth += directive.name.startswith("if") - (directive.name == "endif")


def _pragmas(source: str) -> list[str]:
    unguarded = (directive for depth, directive in _with_depths(source) if depth == 0)
    return list(dict.fromkeys(_flat(directive.rest) for directive in unguarded if directive.name == "pragma"))


def _flat(text: str) -> str:
    return " ".join(text.replace("\\\n", "").split())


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


def _extension_twin(name: str) -> Twin:
    return Twin(f"the extension {name}", f"#ifdef {name}\n#error understood\n#endif{EMPTY_KERNEL}")


def _attribute_twin(name: str) -> Twin:
    # Without __has_attribute the #if is an error too, and the attribute counts as understood.
    return Twin(
        f"the attribute {name}", f"#if __has_attribute({name})\n#error understood\n#endif{EMPTY_KERNEL}"
    )
