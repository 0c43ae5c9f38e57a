"""Takes out of a text what names a person or a machine, and what may be a secret."""

import re
from collections.abc import Iterable, Mapping

from clprobe.common.text import visible
from clprobe.compiler import options
from clprobe.host import vendors
from clprobe.host.identity import Identity

_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|(?<=GPU-)[0-9a-f-]{8,}", re.IGNORECASE)
_ANY_HOME = re.compile(r"(?:/home|/Users|[A-Z]:\\Users)[/\\][^/\\\s:]+")
# Options whose values matter to a diagnosis, and come from a small set.
_HARMLESS_OPTION = re.compile(r"-(?:cl-[a-z-]+|cl-std=CL[\w.+]{3,6}|w|W[a-z-]+|g|O\w?|[DU]\w+|[fm][a-z-]+)")
_DEFINITION = re.compile(r"(-D\s*\w+)=\S+")
_QUOTATION = re.compile(
    r"(?P<start>(?P<line>\bline \d+(?: of [^:\n]+)?: )|printed: |compiler said: |compiler cannot find )"
    r"(?P<words>.*)"
)
_IN_QUOTES = re.compile(r"""((?<!\w)'[^']*'|"[^"]*")""")
_SHORTEST_SECRET = 4  # a shorter value, such as 1, is hidden only between quotes
# Default and generic names, which identify nobody and which a report needs for other things.
_COMMON_NAMES = {
    *("root", "user", "admin", "localhost", "localdomain", "local", "lan", "home", "linux", "test", "build"),
    *(
        "gpu",
        "cpu",
        "opencl",
        "cuda",
        "rocm",
        "mesa",
        "driver",
        "device",
        "video",
        "render",
        "docker",
        "python",
    ),
    *(vendor.key for vendor in vendors.VENDORS),
    *(library.icd.removesuffix(".icd") for library in vendors.LIBRARIES),
}


def without_secrets(text: str, build_options: Iterable[str]) -> str:
    """Build options may carry tokens. Pieces of them are looked for only where a compiler is quoted."""
    masks: dict[str, str] = {}
    for value in build_options:
        words = options.split(value)
        for form in (repr(value)[1:-1], visible(value)):
            before = "" if value.lstrip().startswith("-") else "(?:(?<=[='])|(?<=options ))"
            masked = " ".join(map(_masked_option, words))
            text = (
                re.sub(rf"{before}{re.escape(form)}(?!\w)", masked.replace("\\", "\\\\"), text)
                if form
                else text
            )
        for word in (word for word in words if not _HARMLESS_OPTION.fullmatch(word)):
            name = _name_of(word)
            for piece in re.findall(r"\w+", visible(word.removeprefix(name))):
                masks.setdefault(piece, f"<value of {name[2:-1]}>" if name.startswith("-D") else "<hidden>")
    text = _DEFINITION.sub(
        lambda match: match[0] if "=<hidden>" in match[0] else f"{match[1]}=<hidden>", text
    )
    return _QUOTATION.sub(
        lambda match: match["start"] + _hidden(match["words"], masks, bool(match["line"])), text
    )


def _hidden(words: str, masks: Mapping[str, str], is_from_front_end: bool) -> str:
    """A compiler's front end puts names between quotes, so its other words are its own."""

    def in_part(part: str, is_quoted: bool) -> str:
        pieces = [
            re.escape(piece) if len(piece) >= _SHORTEST_SECRET else rf"(?<![\w.]){re.escape(piece)}\b"
            for piece in sorted(masks, key=len, reverse=True)
            if is_quoted or (len(piece) >= _SHORTEST_SECRET and not (is_from_front_end and piece.isalpha()))
        ]
        pattern = "|".join([r"<hidden>|\b(?:error|warning|note):", *pieces])
        return re.sub(pattern, lambda match: masks.get(match[0], match[0]), part)

    return "".join(in_part(part, index % 2 == 1) for index, part in enumerate(_IN_QUOTES.split(words)))


def _masked_option(word: str) -> str:
    return word if _HARMLESS_OPTION.fullmatch(word) else f"{_name_of(word)}<hidden>"


def _name_of(option: str) -> str:
    name = re.match(r"-D\w+=|-I|--?[a-z-]+=", option)
    return name[0] if name else ""


def without_names(text: str, identity: Identity, public: Iterable[str]) -> str:
    """`public` are texts such as the system's name. A user called after one of their words stays."""
    for home in sorted(identity.homes, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.~-]){re.escape(home)}(?![\w-])", "~", text)
    text = _UUID.sub("<uuid>", _ANY_HOME.sub("~", text))
    known = _COMMON_NAMES | set(re.findall(r"[a-z0-9]+", " ".join(public).casefold()))
    for host in identity.hosts:  # with a domain that the machine's files did not name
        if host.casefold() not in known:
            text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(host)}(?:\.[a-z][a-z0-9-]+){{2,}}", "<host>", text)
    for names, mask in (
        (identity.domains, "<domain>"),
        (identity.hosts, "<host>"),
        (identity.users, "<user>"),
    ):
        for name in sorted(names, key=len, reverse=True):
            if name.casefold() not in known:
                text = re.sub(rf"(?i)(?<![a-z0-9<]){re.escape(name)}(?![a-z0-9>])", mask, text)
    return text
