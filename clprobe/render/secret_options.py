"""Takes the values of build options out of a report, as they may be tokens or private paths."""

import re
from collections.abc import Iterable, Mapping
from functools import partial

from clprobe.common.text import visible
from clprobe.compiler import options

HIDDEN, _ERROR_TEXT = "<hidden>", "<hidden, as it may be an #error>"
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
_ASSERTION = re.compile(r"(static.assert\w* failed).+")
_AROUND_AN_ERROR = re.compile(r".*(error|warning)( directive)?: |( \.\.\.| \[-W.*)$")
_IN_QUOTES = re.compile(r"""((?<!\w)'[^']*'?|"[^"]*"?)""")  # a long line is cut, and may lack the last quote
_WORD = re.compile(rf"{HIDDEN}|{_ERROR_TEXT}|\b(?:error|warning|note):|\d+\.\d\w*|\w+")
_SHORT = 3  # so few characters also occur by chance


def without_secrets(text: str, build_options: Iterable[str], code: str = "") -> str:
    """The `code` is that of the failed builds."""
    lines = re.findall(r"(?:#\s*(?:error|warning|pragma)|_Pragma)\b(.*)", re.sub(r"\\\r?\n", "", code))
    text = _QUOTATION.sub(
        partial(_without_error_text, [" ".join(visible(one).split()) for one in lines]), text
    )
    masks: dict[str, str] = {}  # for each piece of a value
    for value in sorted(filter(str.strip, build_options), key=len, reverse=True):  # one may hold another
        text = _with_masked_options(text, value)
        for word in (word for word in options.split(value) if not _HARMLESS_OPTION.fullmatch(word)):
            name = _name_of(word)
            for piece in re.findall(r"\w+", visible(word.removeprefix(name))):
                is_telling = name.startswith("-D") and len(piece) > _SHORT
                masks.setdefault(piece, f"<value of {name[2:-1]}>" if is_telling else HIDDEN)
    return _QUOTATION.sub(_Secrets(masks, code).in_quotation, _DEFINITION.sub(rf"\1={HIDDEN}", text))


def _without_error_text(directives: Iterable[str], found: re.Match[str]) -> str:
    said = _AROUND_AN_ERROR.sub("", " ".join(found["words"].split()))
    is_quoted = said and any(said in line for line in directives)
    return found[0].removesuffix(found["words"]) + _ERROR_TEXT if is_quoted else found[0]


def _with_masked_options(text: str, value: str) -> str:
    words = options.split(value)
    masked = " ".join(word if _HARMLESS_OPTION.fullmatch(word) else _name_of(word) + HIDDEN for word in words)
    before = "" if words[0].startswith("-") else "(?:(?<=[='])|(?<=options ))"  # it may be any word of ours
    for form in (repr(value)[1:-1], visible(value)):
        text = re.sub(rf"{before}{re.escape(form)}(?!\w)", lambda _: masked, text)
    return text


def _name_of(option: str) -> str:
    name = re.match(r"-D\w+(\([\w,. ]*\))?=|-I|--?[a-z-]+=", option)
    return name[0] if name else ""


class _Secrets:
    def __init__(self, masks: Mapping[str, str], code: str) -> None:
        self._masks = dict(sorted(masks.items(), key=lambda item: -len(item[0])))
        self._has_number = any(piece[0].isdigit() for piece in masks)
        self._names, self._joins = set(re.findall(r"\b[^\W\d]\w*", code)), "##" in code

    def in_quotation(self, found: re.Match[str]) -> str:
        start = found["start"] or found["line"] + self._in_words(found["file"])
        # A message with a line has names only between quotes.
        return start + self._in_words(_ASSERTION.sub(rf"\1 {HIDDEN}", found["words"]), bool(found["line"]))

    def _in_words(self, words: str, keeps_plain_words: bool = False) -> str:
        def outside_quotes(found: re.Match[str]) -> str:
            is_small = found[0].isdigit() and len(found[0]) <= _SHORT and found[0] not in self._masks
            return (
                found[0]
                if is_small or (keeps_plain_words and found[0].isalpha())
                else self._in_word(found[0])
            )

        parts = _IN_QUOTES.split(words)
        parts[::2] = [_WORD.sub(outside_quotes, part) for part in parts[::2]]
        parts[1::2] = [_WORD.sub(lambda found: self._in_word(found[0]), part) for part in parts[1::2]]
        return "".join(parts)

    def _in_word(self, word: str) -> str:
        if not word or word in self._masks or word in self._names or word.endswith((":", ">")):
            return self._masks.get(word, word)
        for piece, mask in self._masks.items():
            is_number = piece in word if word[0].isdigit() else piece[0].isdigit() and piece.endswith(word)
            if is_number and len(piece) > _SHORT and len(word) > 1:
                return mask  # it was read as a number and a suffix
            if not word[0].isdigit() and len(parts := re.split(self._joined(piece), word)) > 1:
                return mask.join(map(self._in_word, parts))
        # A compiler prints a number in another base, or after computing with it.
        return HIDDEN if word[0].isdigit() and self._has_number else word

    def _joined(self, piece: str) -> str:
        """A pattern for the piece where a macro may have joined it with other text."""
        if len(piece) > _SHORT:
            return piece
        if piece.isdigit():
            return rf"(?<!\d){piece}(?!\d)"
        return rf"(?<![a-zA-Z]){piece}(?![a-zA-Z])" + f"|^{piece}|{piece}$" * self._joins
