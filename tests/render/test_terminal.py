"""Wrapping, directly."""

import shlex
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from clprobe.render.document import Command, Line, Table
from clprobe.render.terminal import laid_out

words = st.lists(st.text("ab_/.", min_size=1, max_size=35), min_size=1, max_size=12)


def lines(block, width=40):
    return [text.plain for text in laid_out(block, Console(width=width))]


@given(words, words)
def test_no_word_is_broken_or_lost_and_no_line_is_too_long(first, second):
    for block in (
        Line("  " + " ".join(first + second)),
        Table([[" ".join(first), " ".join(second)]], indent=2),
    ):
        shown = lines(block)
        assert " ".join(shown).split() == first + second and max(len(line.rstrip()) for line in shown) <= 40


@settings(max_examples=40)
@given(st.lists(st.text("ab #'$", min_size=1, max_size=12), min_size=1, max_size=12))
def test_a_wrapped_command_still_does_the_same(arguments):
    command = shlex.join(["printf", "%s|", *arguments])
    comment = "and a comment that is long enough to wrap too"
    pasted = "\n".join(lines(Command(Line("  fix: "), command, comment))).removeprefix("  fix: ")
    printed = subprocess.run(["sh", "-c", pasted], capture_output=True, text=True, check=True).stdout
    assert printed == "".join(f"{argument}|" for argument in arguments)
