"""Makes a source's includes resolve on every driver."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from clprobe.compiler import ctext

_NAMED = re.compile(r'\s*["<]([^">\n]+)[">]')
_PLAIN_PATH = re.compile(r"[\w/.:+@=,~-]+", re.ASCII)


def include_option(folder: str) -> str:
    return f"-I{folder}" if _PLAIN_PATH.fullmatch(folder) else f'-I"{folder}"'


class Folders:
    """Spells folders for a driver. PoCL takes no path with a space, however quoted, so those get a link."""

    def __init__(self, new_folder: Callable[[], str]) -> None:
        self._new_folder = new_folder
        self._spelled: dict[Path, str] = {}

    def spell(self, folder: Path) -> str:
        if folder not in self._spelled:
            spelled = folder.absolute().as_posix()
            if not _PLAIN_PATH.fullmatch(spelled):
                with suppress(OSError):  # where links cannot be made, quotes are the best there is
                    link = Path(self._new_folder(), "include")
                    link.symlink_to(spelled, target_is_directory=True)
                    spelled = link.as_posix() if os.path.lexists(link) else spelled
            self._spelled[folder] = spelled
        return self._spelled[folder]

    def option(self, folder: Path) -> str:
        return include_option(self.spell(folder))

    def shown(self, folders: Sequence[Path]) -> dict[str, str]:
        """From each folder as spelled for the driver to the prefix that the user would write."""
        return {
            self.spell(folder): "" if folder == Path() else os.path.join(folder, "") for folder in folders
        }

    def anchor(self, source: str, folder: Path, angled_too: bool = False) -> str:
        """Write out the path of each include that lies beside the source.

        A driver gets the text alone, so it would try the working folder first, whatever -I says.
        """
        parts, position = [], 0
        for name, rest, start in ctext.directives(source):
            is_local = angled_too or rest.lstrip().startswith('"')
            match = _NAMED.match(rest) if name == "include" and is_local else None
            if match and not os.path.isabs(match[1]) and os.path.isfile(folder / match[1]):
                parts += [source[position : start + match.start(1)], f"{self.spell(folder)}/"]
                position = start + match.start(1)
        return "".join(parts) + source[position:]
