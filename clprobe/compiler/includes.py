"""Finds every file that a build may read. In doubt an include counts: a missed one means a stale binary."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clprobe.common.files import read_text, to_bytes
from clprobe.common.problems import InputError
from clprobe.compiler import ctext
from clprobe.compiler import options as option_text
from clprobe.host.variables import BUILD_OPTIONS

SUFFIXES = (".cl", ".clh", ".h", ".hpp", ".inc")

_FOLDER_VARIABLES = ("CPATH", "C_INCLUDE_PATH")

_DEEPEST_MACRO = 3
_SPLICE = re.compile(r"\\[ \t\f\v]*+\n")
_GAP = r"(?:[^\S\n]|/\*.{0,1000}?\*/)*+"
# A directive can start only at the start of a line or after a comment. This looks in both places, without
# asking whether they lie in a comment themselves: compilers differ in where they see one.
_POSSIBLE_INCLUDE = re.compile(
    rf"(?:^|\*/)[^\S\n]*+(?=(?:#|%:){_GAP}(?:(?:include_next|include|import|embed)\b|(?=/\*)){_GAP}"
    r'(?:"(?P<quoted>[^"\n]{1,4096})"|<(?P<angled>[^>\n]{1,4096})>|(?P<other>[^\n]{0,200})))',
    re.MULTILINE | re.DOTALL,
)
# With these, the result depends on more than the files that #include lines name.
_UNTRACEABLE = re.compile(r"\b(__has_include(_next)?|__has_embed|__DATE__|__TIME__|__TIMESTAMP__)\b|\?\?[=/]")
_UNTRACEABLE_OPTION = re.compile(r"@|--?(i|X|Wp|fmodule|fplugin|sysroot|config)")


@dataclass
class Included:
    files: list[Path] = field(default_factory=list)  # whatever an include might mean, whichever is picked
    fingerprint: dict[str, str] = field(default_factory=dict)  # their digests, and how they are found
    doubt: str = ""  # why there may be more
    is_shadowed: bool = False  # the working folder may have another file of an include's name


def compiler_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in BUILD_OPTIONS + _FOLDER_VARIABLES if name in os.environ}


def follow(
    sources: Sequence[tuple[Path, str]], folders: Sequence[Path], options: str, macros: Mapping[str, str] = {}
) -> Included:
    """Each source comes with its own folder. Without `macros`, an include through one is a doubt."""
    variables = compiler_variables()
    words = option_text.split(" ".join([options, *(variables.get(name, "") for name in BUILD_OPTIONS)]))
    doubts = [f"the option {word} may bring in more" for word in words if _is_untraceable(word)]
    searched = list(folders)
    for name in _FOLDER_VARIABLES:
        searched += map(Path, filter(None, variables.get(name, "").split(os.pathsep)))
    searched += [*(Path(word[2:].replace('"', "")) for word in words if word.startswith("-I")), Path()]
    included = Included()
    pending = list(sources)
    while pending:
        beside, text = pending.pop()
        for name, is_certain in _names(text, doubts, macros):
            candidates = [folder / name for folder in (beside, *searched) if os.path.isfile(folder / name)]
            if is_certain and not candidates:
                doubts.append(f"the include {name} was not found")
            included.is_shadowed |= Path(name) in candidates and not candidates[0].samefile(name)
            for path in candidates:
                resolved = path.parent.resolve() / path.name
                included.fingerprint[f"{beside.absolute()} finds {name} in {path.parent}"] = str(resolved)
                if resolved not in included.files:
                    included.files.append(resolved)
                    try:
                        content = read_text(path)
                    except InputError as error:
                        doubts.append(str(error))
                        continue
                    included.fingerprint[str(resolved)] = hashlib.sha256(to_bytes(content)).hexdigest()
                    pending.append((resolved.parent, content))
    included.is_shadowed |= any(doubt.endswith("names no file") for doubt in doubts)
    included.doubt = doubts[0] if doubts else ""
    return included


def _is_untraceable(option: str) -> bool:
    return bool(_UNTRACEABLE_OPTION.match(option) or _UNTRACEABLE.search(option))


def _names(text: str, doubts: list[str], macros: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Each name that may be included, and whether it lies outside all that looks like a comment."""
    text = _SPLICE.sub("", text)
    if match := _UNTRACEABLE.search(text):
        doubts.append(f"the source uses {match[0]}")
    code = ctext.without_comments(text)
    for match in _POSSIBLE_INCLUDE.finditer(text):
        if name := match["quoted"] or match["angled"] or (macros and _expanded(match["other"], macros)):
            yield name, code[match.end()] != " "
        else:
            doubts.append(f"#include {match['other'][:40].rstrip()} names no file")


def _expanded(words: str, macros: Mapping[str, str]) -> str:
    """A macro with arguments is taken for one that adds quotes."""
    for _ in range(_DEEPEST_MACRO):
        words = re.sub(r"\w+", lambda name: macros.get(name[0], name[0]), words[:4096])
    return re.sub(r'\w+\(|[\s"<>\\]|(\)|//|/\*).*', "", words)
