"""The probe file format: OpenCL C under an optional TOML header. See docs/probes.md."""

import json
import re
import struct
import textwrap
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from clprobe.common.files import read_text
from clprobe.common.problems import INTERNAL, InputError, suggestion
from clprobe.compiler import ctext, includes
from clprobe.compiler.folders import Folders
from clprobe.compiler.probes import values
from clprobe.devices import symbols

MACRO = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
FORMAT = 1

_OPENING = re.compile(r"/\*[\s*!]*+clprobe\b[ \t:]*+", re.IGNORECASE)
# What marks a comment as meant for us: `expect`, our name alone on a line, or our name and any key.
_EXPECT = re.compile(r"\bexpect\s*+=\s*+\[", re.IGNORECASE)
_OUR_NAME = re.compile(r"\bcl[-_ ]?prob", re.IGNORECASE)
_SETTING = re.compile(r"""\w[ \t]*+=[ \t]*+["'\[{\dtf]|\A//\s*+clprobe[\s:]*+\Z""", re.IGNORECASE)
_HEX_EXPECT = re.compile(r"\bexpect\s*+=\s*+\[\s*+0x", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")
_KEYS: dict[str, tuple[type, tuple[type, ...], str]] = {
    "format": (int, (), "a whole number"),
    "description": (str, (), "a string"),
    "macro": (str, (), "a string"),
    "extensions": (list, (str,), "a list of strings"),
    "needs": (list, (str,), "a list of strings"),
    "input": (list, (int, float), "a list of numbers"),
    "expect": (list, (int, float), "a list of numbers"),
    "ulp": (float, (), "a number from 0 to 1000000"),
    "work_items": (int, (), "a whole number"),
    "work_groups": (int, (), "a whole number"),
    "image": (bool, (), "true or false"),
    "image_format": (str, (), 'a channel order and a data type, such as "CL_R CL_FLOAT"'),
    "prints": (str, (), "a string"),
    "twin": (dict, (), 'a table such as { replace = "unroll 4", with = "unroll -1" }'),
}


@dataclass(frozen=True)
class Probe:
    name: str
    macro: str
    description: str
    path: Path = field(metadata=INTERNAL)
    source: str = field(metadata=INTERNAL)  # the whole file, so that a log's line numbers fit it
    body_start: int = field(default=0, metadata=INTERNAL)
    extensions: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    layouts: tuple[values.Layout, ...] = field(default=(), metadata=INTERNAL)  # none: it is only compiled
    ulp: float = field(default=0, metadata=INTERNAL)
    work_items: int = field(default=1, metadata=INTERNAL)
    work_groups: int = field(default=1, metadata=INTERNAL)
    image: bool = field(default=False, metadata=INTERNAL)
    image_format: tuple[int, int] | None = field(default=None, metadata=INTERNAL)  # then it has one pixel
    prints: str = field(default="", metadata=INTERNAL)
    twin: tuple[str, str] | None = field(default=None, metadata=INTERNAL)

    @property
    def body(self) -> str:
        return self.source[self.body_start :]

    @property
    def expects_bit_patterns(self) -> bool:
        """Whether the header writes `expect` in hex. A wrong value is then shown in hex too."""
        return bool(_HEX_EXPECT.search(self.source, 0, self.body_start))

    def anchored(self, folders: Folders) -> "Probe":
        """With the includes that lie beside it spelled out, as the options must stay the user's."""
        head, body = (
            folders.anchor(text, self.path.parent, angled_too=True)
            for text in (self.source[: self.body_start], self.body)
        )
        return replace(self, source=head + body, body_start=len(head))


def read(path: Path) -> Probe:
    source = read_text(path)
    try:
        return parse(path, source)
    except ValueError as error:
        raise InputError(f"probe {path}: {error}") from None


def parse(path: Path, source: str) -> Probe:
    """Raises ValueError with the cause."""
    header, body_start = _header(source)
    if type(header.get("ulp")) is int:
        header["ulp"] = float(min(header["ulp"], 10**9))
    _check_keys(header)
    if not 0 <= header.get("ulp", 0) <= 1e6:
        raise ValueError(f"`ulp` must be {_KEYS['ulp'][2]}")
    name = path.stem.lower()
    macro = header.get("macro", f"HAVE_{name.upper()}")
    if not MACRO.fullmatch(macro):
        origin = "" if "macro" in header else "; rename the file, or set `macro` in a header"
        raise ValueError(f"{macro!r} is not a valid macro name{origin}")
    if not _NAME.fullmatch(name):
        name = macro.lower().removeprefix("have_")[:200]  # the name goes into the log's file name
    if not source[body_start:].strip():
        raise ValueError("it contains no code")
    needs = tuple(" ".join(option.split()) for option in header.get("needs", ()))
    if not all(re.fullmatch(r"-[\w=.,+ -]+", option, re.ASCII) for option in needs):
        raise ValueError('each of `needs` must be plain compiler options, such as "-cl-std=CL2.0"')
    for key in ("work_items", "work_groups"):
        if not 1 <= header.get(key, 1) <= 65536:
            raise ValueError(f"`{key}` must be from 1 to 65536")
    for key in ("input", "ulp", "work_items", "work_groups", "image", "image_format", "prints", "expect"):
        if key in header and not header.get("expect"):
            raise ValueError(f"`{key}` is for probes that run, which need values in `expect`")
    return Probe(
        name=name,
        macro=macro,
        description=header.get("description", ""),
        path=path,
        source=source,
        body_start=body_start,
        extensions=tuple(header.get("extensions", ())),
        needs=needs,
        layouts=_layouts(path, source, header) if "expect" in header else (),
        ulp=header.get("ulp", 0),
        work_items=header.get("work_items", 1),
        work_groups=header.get("work_groups", 1),
        image=header.get("image", False) or "image_format" in header,
        image_format=_image_format(header["image_format"]) if "image_format" in header else None,
        prints=header.get("prints", ""),
        twin=_twin(header["twin"], source[body_start:]) if "twin" in header else None,
    )


def file_text(code: str, **header: object) -> str:
    """A probe file with these keys, but for the empty ones. Bytes are written as words in hex."""
    lines = []
    for key, value in header.items():
        text = json.dumps(value) if not isinstance(value, bytes) else _hex_words(value)
        if key == "expect":
            text = text.replace("NaN", "nan").replace("Infinity", "inf")  # as TOML spells them
        if value and isinstance(value, str):
            lines.append(f"{key} = {text}")
        elif value:  # only a list may go on in the next line
            lines += textwrap.wrap(f"{key} = {text}", 100, subsequent_indent="    ")
    return "\n".join(["/* clprobe", *lines, "*/", code])


def _hex_words(data: bytes) -> str:
    words = struct.iter_unpack("=I", data + bytes(-len(data) % 4))
    return "[" + ", ".join(f"0x{word:08X}" for (word,) in words) + "]"


def _looks_like_a_header(comment: str) -> bool:
    opening = _OPENING.match(comment)
    if opening and re.match(r"[\n#]|\*/|\w+\s*=", comment[opening.end() :]):
        return True
    return bool(_EXPECT.search(comment) or (_OUR_NAME.search(comment) and _SETTING.search(comment)))


def _header(source: str) -> tuple[dict[str, Any], int]:
    headers = [comment for comment in ctext.comments(source) if _looks_like_a_header(comment[0])]
    if not headers:
        return {}, 0
    openings = [(_OPENING.match(source, comment.start()), comment) for comment in headers]
    proper = [(opening, comment) for opening, comment in openings if opening]
    if len(proper) != 1:
        line = source.count("\n", 0, headers[-1].start()) + 1
        rule = (
            "there can be only one" if proper else "it must be a block comment that starts with `/* clprobe`"
        )
        raise ValueError(f"the comment at line {line} looks like a header, but {rule}")
    opening, comment = proper[0]
    if not comment[0].endswith("*/"):
        raise ValueError("the header is not closed with */")
    end = comment.end() - 2
    # The blank lines make TOML's line numbers the file's.
    text = "\n" * source.count("\n", 0, opening.end()) + source[opening.end() : end]
    try:
        header = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"the header is not valid TOML: {error}") from None
    folded = {key.lower(): value for key, value in header.items()}
    if len(folded) < len(header):
        raise ValueError("the header has the same key twice")
    return folded, end + 2


def _check_keys(header: dict[str, Any]) -> None:
    if header.get("format", FORMAT) != FORMAT:
        raise ValueError(f"it has format {header['format']!r}, and this clprobe reads format {FORMAT}")
    for key, value in header.items():
        if key not in _KEYS:
            raise ValueError(f"unknown header key {key!r}. {suggestion(key, _KEYS)}Keys: {', '.join(_KEYS)}")
        kind, members, wanted = _KEYS[key]
        is_right_kind = type(value) is kind
        if not is_right_kind or (members and any(type(member) not in members for member in value)):
            raise ValueError(f"`{key}` must be {wanted}")


def _layouts(path: Path, source: str, header: dict[str, Any]) -> tuple[values.Layout, ...]:
    included = includes.follow([(path.parent, source)], [], "")
    code = ctext.without_comments("\n".join([source, *map(read_text, included.files)]), literals_too=True)
    layouts = values.layouts(header.get("input") or [0], header["expect"], code)
    # A macro or an include that was not found may declare it.
    names_it = re.search(r"\bprobe\b", code) and re.search(r"kernel", code, re.IGNORECASE)
    if not names_it and not included.doubt and "##" not in code:
        raise ValueError("it has `expect`, but no kernel called `probe`")
    return layouts


def _image_format(text: str) -> tuple[int, int]:
    orders, types = (
        {name.upper(): code for code, name in table.items()}
        for table in (symbols.CHANNEL_ORDERS, symbols.CHANNEL_TYPES)
    )
    order, _, data_type = " ".join(text.upper().split()).partition(" ")
    if order not in orders or data_type not in types:
        raise ValueError(f"`image_format` must be {_KEYS['image_format'][2]}")
    return orders[order], types[data_type]


def _twin(table: dict[str, Any], body: str) -> tuple[str, str]:
    good, bad = table.get("replace"), table.get("with")
    if len(table) != 2 or not isinstance(good, str) or not isinstance(bad, str) or good == bad:
        raise ValueError(f"`twin` must be {_KEYS['twin'][2]}")
    name = MACRO.match(good)
    if not name or name[0] in ("pragma", "__attribute__") or not bad.startswith(name[0]):
        raise ValueError("both texts of `twin` must start with the name of the pragma or attribute")
    if good not in body:
        raise ValueError(f"`twin` replaces {good!r}, which is not in the code")
    return good, bad
