"""Makes a source's includes resolve on every driver, and follows them for the cache."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from clprobe.common.files import read_text, to_bytes
from clprobe.common.problems import InputError
from clprobe.compiler import ctext
from clprobe.worker.client import Session

_NAMED = re.compile(r'\s*(?:"([^"\n]+)"|<([^>\n]+)>)')
_PLAIN_PATH = re.compile(r"[\w/.:+@=,~-]+", re.ASCII)
# With these, the result depends on more than the files that #include lines name.
_UNTRACEABLE = re.compile(r"\b(__has_include(_next)?|__has_embed|__DATE__|__TIME__|__TIMESTAMP__)\b|\?\?[=/]")
_UNTRACEABLE_OPTION = re.compile(r"@|--?(i|X|Wp|fmodule|fplugin|sysroot|config)")


class Untraceable(Exception):
    """The set of files that a build reads cannot be known."""


class Folders:
    """Spells folders for a driver. PoCL takes no path with a space, however quoted, so those get a link."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._spelled: dict[Path, str] = {}

    def spell(self, folder: Path) -> str:
        if folder not in self._spelled:
            spelled = folder.absolute().as_posix()
            if not _PLAIN_PATH.fullmatch(spelled):
                with suppress(OSError):  # where links cannot be made, quotes are the best there is
                    link = Path(self._session.scratch_folder(), "include")
                    link.symlink_to(spelled, target_is_directory=True)
                    spelled = link.as_posix()
            self._spelled[folder] = spelled
        return self._spelled[folder]

    def option(self, folder: Path) -> str:
        spelled = self.spell(folder)
        return f"-I{spelled}" if _PLAIN_PATH.fullmatch(spelled) else f'-I"{spelled}"'

    def shown(self, folders: Sequence[Path]) -> dict[str, str]:
        """From each folder as spelled for the driver to the prefix that the user would write."""
        return {self.spell(each): "" if each == Path() else os.path.join(each, "") for each in folders}


def anchor(source: str, folder: Path, spelled: str) -> str:
    """Write out the path of each include that lies beside the source.

    A driver gets the text alone, so it would try the working folder first, whatever -I says.
    """
    parts, position = [], 0
    for name, rest, start in ctext.directives(source):
        match = _NAMED.match(rest) if name == "include" else None
        if match and match[1] and not os.path.isabs(match[1]) and os.path.isfile(folder / match[1]):
            parts += [source[position : start + match.start(1)], f"{spelled}/"]
            position = start + match.start(1)
    return "".join(parts) + source[position:]


def fingerprint(source: str, folders: Sequence[Path], options: Sequence[str]) -> dict[str, str]:
    """A digest of every file that an include might mean, whichever the driver would pick."""
    for option in options:
        if _UNTRACEABLE_OPTION.match(option) or _UNTRACEABLE.search(option):
            raise Untraceable(f"the option {option} may bring in more")
    searched = [*folders, *(Path(each[2:].replace('"', "")) for each in options if each[:2] == "-I"), Path()]
    digests: dict[str, str] = {}
    followed = set()
    pending = [(folders[0], source)]
    while pending:
        beside, text = pending.pop()
        for name in _included(text):
            candidates = [each / name for each in (beside, *searched) if os.path.isfile(each / name)]
            if not candidates:
                raise Untraceable(f"the include {name} was not found")
            for path in candidates:
                place = path.parent.resolve() / path.name
                if place not in followed:
                    followed.add(place)
                    try:
                        content = read_text(path)
                    except InputError as error:
                        raise Untraceable(str(error)) from None
                    digests[str(place)] = hashlib.sha256(to_bytes(content)).hexdigest()
                    pending.append((place.parent, content))
                digests[f"{beside.absolute()} finds {name} in {path.parent}"] = str(place)
    return digests


def _included(text: str) -> list[str]:
    code = ctext.without_comments(text.replace("\\\n", ""))
    if found := _UNTRACEABLE.search(code):
        raise Untraceable(f"the source uses {found[0]}")
    names = []
    for directive in ctext.directives(code):
        if directive.name in ("include", "include_next", "import", "embed", ""):
            if match := _NAMED.match(directive.rest):
                names.append(match[1] or match[2])
            else:
                raise Untraceable(f"#{directive.name}{directive.rest.rstrip()[:40]} names no file")
    return names
