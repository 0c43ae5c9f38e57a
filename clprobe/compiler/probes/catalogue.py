"""The built-in probes together with the user's, and picking among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from clprobe.common.problems import InputError, suggestion
from clprobe.compiler import includes
from clprobe.compiler.probes import probe as probe_file
from clprobe.compiler.probes.probe import Probe

BASELINE = "opencl"  # the probe without which no other answer means anything
# The five that the Cactus framework's OpenCL set-up asks for, in its order.
DEFAULT = ("opencl", "attribute_opencl_unroll_hint", "attribute_unused", "builtin_expect", "pragma_unroll")
MOST_PROBES = 1000


@dataclass(frozen=True)
class Catalogue:
    built_in: tuple[Probe, ...]
    from_user: tuple[Probe, ...]

    @property
    def all(self) -> tuple[Probe, ...]:
        return self.built_in + self.from_user

    @property
    def default(self) -> tuple[Probe, ...]:
        return self.built_in[: len(DEFAULT)] + self.from_user

    def files(self, options: str = "") -> Iterator[Path]:
        """All that the probes are made of."""
        yield from (probe.path for probe in self.all)
        for probe in self.from_user:
            yield from includes.follow([(probe.path.parent, probe.source)], [], options).files

    def pick(self, words: Sequence[str], prefix: str = "") -> tuple[Probe, ...]:
        """The probes with these names or macros, in the order given."""
        known = {key: probe for probe in self.all for key in (prefix + probe.macro, probe.macro, probe.name)}
        folded = {key.casefold(): probe for key, probe in known.items()}
        picked = []
        for word in words:
            if not (probe := known.get(word) or folded.get(word.strip().casefold())):
                fix = f"{suggestion(word, known)}`clprobe autoconf --list` shows them all."
                raise InputError(f"no probe is called {word!r}", fix)
            picked.append(probe)
        return tuple(dict.fromkeys(picked))


@cache
def baseline() -> Probe:
    return probe_file.read(_shipped_folder() / f"{BASELINE}.cl")


def _shipped_folder() -> Path:
    return Path(str(files("clprobe.probes")))


def load(folders: Sequence[Path] = ()) -> Catalogue:
    shipped = _probe_files(_shipped_folder())
    shipped.sort(key=lambda path: DEFAULT.index(path.stem) if path.stem in DEFAULT else len(DEFAULT))
    distinct = {folder.resolve(): folder for folder in folders}.values()
    user_files = [path for folder in distinct for path in _probe_files(folder)]
    if len(user_files) > MOST_PROBES:
        raise InputError(
            f"the probe folders contain {len(user_files):,} probes; the limit is {MOST_PROBES:,}"
        )
    catalogue = Catalogue(tuple(map(probe_file.read, shipped)), tuple(map(probe_file.read, user_files)))
    _refuse_duplicates(catalogue)
    return catalogue


def _probe_files(folder: Path) -> list[Path]:
    try:
        # Hidden files are editors' locks and macOS's "._" companions.
        paths = [path for path in folder.iterdir() if path.suffix.lower() == ".cl" and path.name[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read the probe folder {folder}: {error.strerror}") from None
    if not paths:
        raise InputError(f"the probe folder {folder} contains no .cl file")
    return sorted(paths, key=lambda path: path.name.lower())


def _refuse_duplicates(catalogue: Catalogue) -> None:
    taken: dict[tuple[str, str], Probe] = {}
    for probe in catalogue.all:
        for key in (("macro", probe.macro), ("name", probe.name)):
            if (first := taken.setdefault(key, probe)) is not probe:
                other = f"the built-in probe {first.name}" if first in catalogue.built_in else first.path
                message = f"probe {probe.path}: duplicate {key[0]} {key[1]}, which {other} has too"
                raise InputError(message, "Rename the file, and change `macro` if its header sets one.")
