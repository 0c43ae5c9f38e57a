"""Takes the values of build options out of a report, as they may be tokens or private paths."""

import re
from collections.abc import Iterable, Mapping

from clprobe.common.text import visible
from clprobe.compiler import options

HIDDEN = "<hidden>"
# Mere names, and options whose values matter to a diagnosis and come from a small set.
# Those that start with -i, such as -include, may have a path joined to them.
_HARMLESS_OPTION = re.compile(
    r"-(?!i(?!nclude$))(?:-?[a-z][a-z-]*|cl-std=CL[\w.+]{3,6}|W[a-z-]+|O\w?|[DU]\w+)"
)
_DEFINITION = re.compile(rf"(-D\s*\w+)=(?!{HIDDEN})\S+")
# Pieces of a value are looked for only in a compiler's words, so that ours stay whole.
_QUOTATION = re.compile(
    r"(?:(?P<line>\bline \d+)(?P<file>(?: of [^:\n]+)?: )"
    r"|(?P<start>printed: |compiler (?:said:|cannot find) ))"
    r"(?P<words>.*)"
)
_ASSERTED_CODE = re.compile(r"(?<=requirement )'.*'")
_IN_QUOTES = re.compile(r"""((?<!\w)'[^']*'?|"[^"]*"?)""")  # a long line is cut, and may lack the last quote
_WORD = re.compile(rf"{HIDDEN}|\b(?:error|warning|note):|\d+\.\d\w*|\w+")
_SHORTEST_SECRET = 4  # a shorter value, such as 1, is hidden only between quotes


def without_secrets(text: str, build_options: Iterable[str]) -> str:
    masks: dict[str, str] = {}  # for each piece of a value
    for value in sorted(filter(str.strip, build_options), key=len, reverse=True):  # one may hold another
        text = _with_masked_options(text, value)
        for word in (word for word in options.split(value) if not _HARMLESS_OPTION.fullmatch(word)):
            name = _name_of(word)
            for piece in re.findall(r"\w+", visible(word.removeprefix(name))):
                is_telling = name.startswith("-D") and len(piece) >= _SHORTEST_SECRET
                masks.setdefault(piece, f"<value of {name[2:-1]}>" if is_telling else HIDDEN)
    text = _DEFINITION.sub(rf"\1={HIDDEN}", text)
    return _QUOTATION.sub(lambda found: _masked_quotation(found, masks), text)


def _masked_quotation(found: re.Match[str], masks: Mapping[str, str]) -> str:
    words = found["words"]
    if not found["line"]:
        return found["start"] + _masked(words, masks)
    # A message with a line has names only between quotes, unless it is the source's own for an assertion.
    return found["line"] + _masked(found["file"], masks) + _masked(words, masks, "assert" not in words)


def _with_masked_options(text: str, value: str) -> str:
    words = options.split(value)
    masked = " ".join(word if _HARMLESS_OPTION.fullmatch(word) else _name_of(word) + HIDDEN for word in words)
    before = "" if words[0].startswith("-") else "(?:(?<=[='])|(?<=options ))"  # it may be any word of ours
    for form in (repr(value)[1:-1], visible(value)):
        text = re.sub(rf"{before}{re.escape(form)}(?!\w)", lambda _: masked, text)
    return text


def _name_of(option: str) -> str:
    name = re.match(r"-D\w+=|-I|--?[a-z-]+=", option)
    return name[0] if name else ""


def _masked(words: str, masks: Mapping[str, str], keeps_plain_words: bool = False) -> str:
    def outside_quotes(found: re.Match[str]) -> str:
        is_safe = len(found[0]) < _SHORTEST_SECRET or (keeps_plain_words and found[0].isalpha())
        return found[0] if is_safe else _masked_word(found[0], masks)

    parts = _IN_QUOTES.split(_ASSERTED_CODE.sub(HIDDEN, words))
    parts[::2] = [_WORD.sub(outside_quotes, part) for part in parts[::2]]
    parts[1::2] = [_WORD.sub(lambda found: _masked_word(found[0], masks), part) for part in parts[1::2]]
    return "".join(parts)


def _masked_word(word: str, masks: Mapping[str, str]) -> str:
    if word in masks or word.endswith((":", ">")) or len(word) < _SHORTEST_SECRET:
        return masks.get(word, word)
    secrets = sorted((piece for piece in masks if len(piece) >= _SHORTEST_SECRET), key=len, reverse=True)
    for secret in secrets:
        if secret in word and word[0].isdigit():
            return masks[secret]
        if secret in word:  # a macro has joined it with other text
            return masks[secret].join(part and _masked_word(part, masks) for part in word.split(secret))
        if secret[0].isdigit() and secret.endswith(word):  # it was read as a number and a suffix
            return masks[secret]
    # A compiler prints a number in another base, or after computing with it.
    if word[0].isdigit() and any(secret[0].isdigit() for secret in secrets):
        return HIDDEN
    return "_".join(masks.get(part, part) if len(part) > 2 else part for part in word.split("_"))
