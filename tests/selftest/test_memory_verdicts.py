"""How much memory is tested, and what passes, directly."""

import pytest
from records import GIB, connection, device

from clprobe.common.problems import InputError
from clprobe.devices.cards.state import CardState
from clprobe.selftest.hardware import coverage, memory, stress
from clprobe.selftest.records import Amount, Settings

MIB = 1 << 20
BAD = [{"count": 2, "first": 0, "last": 7, "bits": 0b101}]
ALL = Amount(percent=100)


def aim(free, asked=None, **state):
    return coverage.aim(connection(device()), CardState(free_memory=free, **state), asked)


@pytest.mark.parametrize(
    ("aimed", "covered", "trouble", "outcome", "words", "is_crowded_out"),
    [
        (
            aim(7 * GIB, Amount(size=GIB)),
            GIB,
            {},
            "passed",
            "covered 1 GiB of 8 GiB in 4 passes at 100 GB/s",
            False,
        ),
        (aim(7 * GIB, Amount(size=GIB)), GIB - MIB, {}, "undecided", "could not allocate 1 GiB", False),
        (aim(7 * GIB, ALL), 7 * GIB - 256 * MIB, {}, "passed", "covered 6.75 GiB", False),
        (aim(7 * GIB, ALL), 7 * GIB - 257 * MIB, {}, "undecided", "covered only", False),
        (aim(128 * MIB, ALL), 64 * MIB, {}, "undecided", "covered only 64 MiB", False),
        (aim(7 * GIB), GIB, {}, "undecided", "covered only 1 GiB", False),
        (aim(3 * GIB), int(2.85 * GIB), {}, "passed", "covered 2.85 GiB", True),
        (aim(7 * GIB, drives_display=True), int(3.5 * GIB), {}, "passed", "covered 3.5 GiB", False),
        (aim(None), GIB, {}, "passed", "covered 1 GiB", True),
        (aim(7 * GIB), GIB, {"bad": BAD}, "failed", "2 wrong words at 0x0-0x7, in bits 0, 2", False),
        (aim(7 * GIB), 7 * GIB, {"flaw": "no check"}, "failed", "no check", False),
    ],
)
def test_what_a_scan_means(aimed, covered, trouble, outcome, words, is_crowded_out):
    scan = {"covered": covered, "passes": 4, "bytes_per_s": 1e11, "bad": [], "flaw": "", **trouble}
    test = memory.judged(device(), aimed, scan)
    assert test.outcome == outcome and words in test.message and test.figures["covered"] == covered
    assert coverage.is_crowded_out(device(), test) == is_crowded_out


@pytest.mark.parametrize(
    ("aimed", "gib"),
    [
        (aim(4 * GIB), 3.8),
        (aim(None), 6.4),
        (aim(4 * GIB, is_partitioned=True), 6.4),
        (aim(4 * GIB, drives_display=True), 2),
        (aim(4 * GIB, Amount(percent=25)), 1),
        (aim(4 * GIB, Amount(size=4 * GIB)), 4),
    ],
)
def test_how_much_is_tested(aimed, gib):
    assert aimed.size == pytest.approx(gib * GIB, abs=1)


@pytest.mark.parametrize("vendor", ["AMD", "Intel"])
@pytest.mark.parametrize(("has_folder", "gib"), [(False, 4), (True, 6.4)])
def test_a_card_that_is_not_in_sys_as_on_windows_may_drive_a_display(
    rig, monkeypatch, vendor, has_folder, gib
):
    monkeypatch.setenv("CLPROBE_SYSROOT", str(rig.root))
    if has_folder:
        rig.link()
    card = connection(device(VENDOR=vendor, PCI_BUS_INFO_KHR="0000:01:00.0"))
    assert coverage.aim(card, CardState(), None).size == pytest.approx(gib * GIB, abs=1)


def test_an_apu_that_is_not_flagged_leaves_the_host_its_memory():
    apu = connection(device(name="gfx1035", VENDOR="AMD", GLOBAL_FREE_MEMORY_AMD=[8 * GIB]))
    assert coverage.aim(apu, CardState(), None).size <= GIB


@pytest.mark.parametrize(("size", "limit"), [(4 * GIB + 1, "the free memory"), (8 * GIB + 1, "the memory")])
def test_more_than_there_is(size, limit):
    with pytest.raises(InputError, match=f"more than {limit} of"):
        coverage.refuse_too_much(
            connection(device()), CardState(free_memory=4 * GIB), Settings(memory=Amount(size))
        )


@pytest.mark.parametrize(
    ("trouble", "outcomes", "impact"),
    [
        ({}, ["passed", "passed"], None),
        ({"covered": MIB}, ["undecided", "undecided"], None),
        ({"bad": BAD}, ["undecided", "failed"], "hardware"),
        ({"flaw": "lost"}, ["undecided", "failed"], "hardware"),
        ({"is_miscompiled": True}, ["undecided", "failed"], "ordinary"),
    ],
)
def test_what_a_burn_in_means(trouble, outcomes, impact):
    burnt = {"load": "traffic", "covered": GIB, "elapsed_s": 9, "rest_s": 2, "bad": [], "flaw": "", **trouble}
    tests = list(stress.judged(device(), aim(GIB), burnt, {"arithmetic": [1], "traffic": [2]}))
    assert [test.outcome for test in tests] == outcomes and tests[1].impact == impact
