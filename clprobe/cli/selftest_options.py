"""The options that `selftest` and `check --selftest` share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from clprobe.cli.options import once, percentage, positive, size
from clprobe.selftest.records import DEFAULT_DURATION_S, Amount, Settings, keys_of

if TYPE_CHECKING:
    from clprobe.selftest.baseline import EarlierTests


def _amount(text: str) -> Amount:
    return Amount(percent=percentage(text)) if text.strip().endswith("%") else Amount(size=size(text))


def memory_and_duration(command: Any) -> Any:
    memory = click.option(
        "--memory",
        type=_amount,
        multiple=True,
        callback=once,
        metavar="SIZE",
        help="How much memory to test, such as 8GiB, or 50% of what is free.",
    )
    duration = click.option(
        "--duration",
        type=positive,
        metavar="S",
        help=f"Seconds of stress (default {DEFAULT_DURATION_S:g}). It adds that suite.",
    )
    return memory(duration(command))


def settings(
    words: Sequence[str],
    given: Settings,
    duration: float | None,
    earlier: "EarlierTests | None",
    skipped: Sequence[str] = (),
    asked_for: Sequence[str] = (),
    added: Sequence[str] = (),
) -> Settings:
    """Completes `given` with the tests that the words choose.

    Without words, those are the baseline's tests if there is one, the suites that are `asked_for`,
    and the tests that the `added` words choose.
    """
    from clprobe.selftest import suites  # plain `check` should not pay for the tables

    def choose(words: Sequence[str]) -> dict[str, list[str]]:
        try:
            return suites.choose(words, skipped, given)
        except ValueError as error:
            raise click.UsageError(str(error)) from None

    earlier_suites = {suite for suite, _ in earlier.ran} if earlier else set()
    usual = [name for name, suite in suites.SUITES.items() if suite.is_default or name in earlier_suites]
    wanted = [*(words or usual), *added]
    names = choose(wanted)
    if duration and "stress" not in names:
        names, asked_for = choose([*wanted, "stress"]), [*asked_for, "stress"]
    if given.memory and not {"memory", "stress"} & set(names):
        raise click.UsageError("--memory is for the suites memory and stress, and neither was chosen.")
    chosen = replace(given, names=names, duration=duration or DEFAULT_DURATION_S)
    if not earlier:
        return chosen
    earlier.refuse_unknown_tests(suites.whole(wanted, skipped), given)
    if not words:
        more = keys_of(choose(added)) if added else set()
        chosen = earlier.limit(chosen, more | {key for key in keys_of(names) if key[0] in asked_for})
    return replace(chosen, passed_over=len(earlier.ran - keys_of(chosen.names)))
