"""How much memory is tested, and what passes, directly."""

import pytest
from records import GIB, connection, device

from clprobe.common.problems import InputError
from clprobe.devices.cards.state import CardState
from clprobe.measure.selftest import memory
from clprobe.measure.selftest.records import Amount

BAD = [{"count": 2, "first": 0, "last": 7, "bits": 0b101}]


@pytest.mark.parametrize(
    ("covered", "is_demanded", "trouble", "outcome", "words"),
    [
        (4, True, {}, "passed", "covered 4 GiB of 8 GiB in 4 passes at 100 GB/s"),
        (3, True, {}, "undecided", "could not allocate 4 GiB"),
        (2, False, {}, "passed", "covered 2 GiB"),
        (1, False, {}, "undecided", "covered only 1 GiB"),
        (1, False, {"bad": BAD}, "failed", "2 wrong words at 0x0-0x7, in bits 0, 2"),
        (4, False, {"flaw": "no check"}, "failed", "no check"),
    ],
)
def test_what_a_scan_means(covered, is_demanded, trouble, outcome, words):
    scan = {"covered": covered * GIB, "passes": 4, "bytes_per_s": 1e11, "bad": [], "flaw": "", **trouble}
    test = memory.run(connection(device(), scan_memory=scan), 4 * GIB, is_demanded, 0)
    assert test.outcome == outcome and words in test.message and test.figures["covered"] == covered * GIB


@pytest.mark.parametrize(
    ("card", "asked", "gib"),
    [
        (CardState(free_memory=4 * GIB), None, 3.8),
        (CardState(), None, 6.4),
        (CardState(free_memory=4 * GIB, is_partitioned=True), None, 6.4),
        (CardState(free_memory=4 * GIB, drives_display=True), None, 2),
        (CardState(free_memory=4 * GIB), Amount(percent=25), 1),
        (CardState(free_memory=4 * GIB), Amount(size=4 * GIB), 4),
    ],
)
def test_how_much_is_tested(card, asked, gib):
    assert memory.size_to_test(connection(device()), card, asked) == pytest.approx(gib * GIB, abs=1)


@pytest.mark.parametrize(("size", "limit"), [(4 * GIB + 1, "the free memory"), (8 * GIB + 1, "the memory")])
def test_more_than_there_is(size, limit):
    with pytest.raises(InputError, match=f"more than {limit} of"):
        memory.size_to_test(connection(device()), CardState(free_memory=4 * GIB), Amount(size=size))
