"""The table of suites, and choosing among their tests."""

import re
from collections.abc import Mapping, Sequence

from clprobe.common.problems import suggestion
from clprobe.common.text import folded
from clprobe.selftest import contexts, probe_tests
from clprobe.selftest.generated import suite as generated
from clprobe.selftest.hardware import memory, stress
from clprobe.selftest.images import suite as images
from clprobe.selftest.language import suite as language
from clprobe.selftest.math import accuracy, integers
from clprobe.selftest.records import Settings, TestKey

# In the order in which they run and are shown.
SUITES = {
    suite.name: suite
    for suite in (
        memory.SUITE,
        accuracy.SUITE,
        integers.SUITE,
        language.SUITE,
        generated.SUITE,
        images.SUITE,
        probe_tests.SUITE,
        contexts.SUITE,
        stress.SUITE,
    )
}


def choose(words: Sequence[str], skipped: Sequence[str], settings: Settings) -> dict[str, list[str]]:
    """A word is a suite, a test, or the first word of tests, and `*` stands for any text.

    Raises ValueError for one that names nothing, and where nothing is left.
    """
    wanted, unwanted = list(map(folded, words)), list(map(folded, skipped))
    # Listing a suite's tests takes time, which `--only memory` should not pay.
    of_tests = [word for word in (*wanted, *unwanted) if word not in SUITES]
    names = {
        name: suite.tests(settings)
        for name, suite in SUITES.items()
        if name in wanted or any("*" in word or word.startswith(suite.prefix) for word in of_tests)
    }
    kept = {key for word in wanted for key in _named(word, names)}
    kept -= {key for word in unwanted for key in _named(word, names)}
    if not kept:
        raise ValueError("no test is left to run")
    chosen = {suite: [name for name in tests if (suite, name) in kept] for suite, tests in names.items()}
    return {suite: tests for suite, tests in chosen.items() if tests}


def whole(words: Sequence[str], skipped: Sequence[str]) -> list[str]:
    """The suites that the words choose as such, and not by the names of tests."""

    def is_among(suite: str, given: Sequence[str]) -> bool:
        return any(_pattern(folded(word)).fullmatch(suite) for word in given)

    return [suite for suite in SUITES if is_among(suite, words) and not is_among(suite, skipped)]


def _pattern(word: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, re.split(r"\*+", word))))


def _named(word: str, names: Mapping[str, Sequence[str]]) -> list[TestKey]:
    if word in SUITES:
        return [(word, name) for name in names.get(word, ())]
    matches = _pattern(word).fullmatch
    keys = [
        (suite, name)
        for suite, tests in names.items()
        for name in tests
        if matches(suite) or matches(name) or matches(name.partition(" ")[0])
    ]
    if not keys:
        all_tests = [name for tests in names.values() for name in tests]
        hint = suggestion(
            word, {*SUITES, *generated.COUNTS, *all_tests, *(name.partition(" ")[0] for name in all_tests)}
        )
        raise ValueError(f"no suite or test is called {word!r}. {hint}Suites: {', '.join(SUITES)}")
    return keys
