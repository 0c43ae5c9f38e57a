"""The table of suites, and choosing among their tests."""

from collections.abc import Sequence

from clprobe.common.problems import suggestion
from clprobe.measure.selftest import accuracy, contexts, integers, language, memory, stress

# In the order in which they run and are shown.
SUITES = {
    suite.name: suite
    for suite in (
        memory.SUITE,
        accuracy.SUITE,
        integers.SUITE,
        language.SUITE,
        contexts.SUITE,
        stress.SUITE,
    )
}
DEFAULT = tuple(name for name, suite in SUITES.items() if suite.is_default)


def choose(words: Sequence[str]) -> dict[str, list[str]]:
    """A word is a suite, a test, or a built-in on all its types. Raises ValueError for one that is none."""
    wanted = [" ".join(word.casefold().split()) for word in words]
    single = [word for word in wanted if word not in SUITES]
    chosen, known = {}, set(SUITES)
    for suite in SUITES if single else filter(wanted.__contains__, SUITES):
        names = SUITES[suite].tests()
        known.update(names, (name.partition(" ")[0] for name in names))
        chosen[suite] = [name for name in names if {suite, name, name.partition(" ")[0]} & set(wanted)]
    for word in single:
        if word not in known:
            raise ValueError(
                f"no suite or test is called {word!r}. {suggestion(word, known)}Suites: {', '.join(SUITES)}"
            )
    return {suite: names for suite, names in chosen.items() if names}
