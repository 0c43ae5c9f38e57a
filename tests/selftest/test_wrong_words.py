"""`memory` and `stress` see a single wrong word, wherever and whenever it comes."""

import re

import pytest
from rig import GPU

slow = pytest.mark.slow

BLOCK = 16384  # words that one work-group covers
LOADS = ["arithmetic", "doubles", "traffic"]
# A CPU gives a block to one work-item, and a GPU spreads it over many.
LAYOUTS = [pytest.param("type=2", id="cpu"), pytest.param(GPU, id="gpu", marks=slow)]
# One in each block, so that none hides another: all four lanes, and the first and the last word of all.
EACH_LANE = [0, BLOCK + 1001, 2 * BLOCK + 5010, 4 * BLOCK - 1]


def run(rig, name, *faults, blocks=1, status=1):
    """On four times `blocks`. So short a burn-in takes its fewest turns and rounds, at any speed.

    The burn-in makes four buffers of that. `memory` does so only from 16 blocks on, and else makes one.
    """
    size = 4 * BLOCK * blocks
    rig.driver("card", *faults, f"max_allocation={size}", "extensions=cl_khr_fp64")
    duration = ["--duration", 1e-6] * (name != "memory")
    report = rig.json("selftest", "--only", name, "--memory", 4 * size, *duration, status=status)
    tests = report["results"][0]["tests"]
    return next((test for test in tests if test["outcome"] == "failed"), tests[0])


def weak(*words):
    return f"weak_words={','.join(map(str, words))}"


def addresses(test):
    assert (test["outcome"], test["impact"]) == ("failed", "hardware"), test
    return [int(number, 16) for number in re.findall("0x[0-9a-f]+", test["message"])]


def whole_numbers(test):
    return {int(number) for number in re.findall(r"(?<![\w.])\d+(?!\w|\.\d)", test["message"])}


def ranges(*words):
    return [byte for word in words for byte in (4 * word, 4 * word + 3)]


def writes(rig, name, word, *settings, **how):
    """How often a healthy run writes the word."""
    (rig.folder / "trace").unlink(missing_ok=True)
    assert run(rig, name, weak(word), "only_write=0", *settings, status=0, **how)["outcome"] == "passed"
    return rig.trace().count(" wrote ")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "name", ["memory", *(pytest.param(load, marks=slow) for load in LOADS[:2]), "traffic"]
)
def test_every_lane_is_checked(rig, name, layout):
    kernel = "fill" if name == "memory" else "burn"
    test = run(rig, name, layout, weak(*EACH_LANE), f"only_kernel={kernel}")
    found = ranges(*EACH_LANE)
    assert addresses(test) == ([found[0], found[-1]] if name == "memory" else found)
    assert whole_numbers(test) >= {len(EACH_LANE), *(word % 32 for word in EACH_LANE)}
    assert name != "memory" or test["figures"]["errors"] == len(EACH_LANE)


@slow
@pytest.mark.parametrize("name", ["memory", "traffic"])
def test_wrong_words_of_one_work_item_are_each_counted(rig, name):
    words = [0, 1, 2, *range(BLOCK - 4, BLOCK)]
    test = run(rig, name, weak(*words), f"only_kernel={'fill' if name == 'memory' else 'burn'}")
    assert addresses(test) == [0, 4 * BLOCK - 1] and len(words) in whole_numbers(test)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_checks_both_ends_of_every_buffer(rig, layout):
    words = [word for buffer in range(4) for word in (16 * BLOCK * buffer, 16 * BLOCK * (buffer + 1) - 1)]
    test = run(rig, "memory", layout, weak(*words), blocks=16)
    assert test["figures"]["errors"] == len(words)
    assert [address // 4 for address in addresses(test)] == words


@slow
def test_memory_remembers_an_error_of_one_pass(rig):
    word, settings = EACH_LANE[2], ["from_kernel=check"]  # what a buffer holds before that is chance
    for write in (1, writes(rig, "memory", word, *settings)):
        assert addresses(run(rig, "memory", weak(word), f"only_write={write}", *settings)) == ranges(word)


@pytest.mark.parametrize("word", [pytest.param(0, marks=slow), 64 * BLOCK - 1])
def test_the_host_reads_both_ends_of_the_memory(rig, word):
    assert addresses(run(rig, "memory", f"misread={word}", blocks=16)) == [4 * word]


# Buffers belong to the two halves in turn. These are the first word of one half and the last of the other.
ENDS = [0, 12 * BLOCK - 1]
RESTING = "only_kernel=fill", "from_kernel=burn"
BURNING = "only_kernel=burn", "from_kernel=check"  # once the loads are sized, and take turns


@pytest.mark.parametrize("word", [pytest.param(ENDS[0], marks=slow), ENDS[1]])
def test_the_last_rest_of_each_half_is_checked(rig, word):
    last = f"only_write={writes(rig, 'traffic', word, *RESTING, blocks=3)}"
    assert addresses(run(rig, "traffic", weak(word), last, *RESTING, blocks=3)) == ranges(word)


@slow
@pytest.mark.parametrize("word", ENDS)
@pytest.mark.parametrize("phase", [RESTING, BURNING], ids=["resting", "burning"])
def test_every_write_of_the_burn_in_is_checked(rig, phase, word):
    count = writes(rig, "traffic", word, *phase, blocks=3)
    assert count >= 3
    for write in range(1, count + 1):
        test = run(rig, "traffic", weak(word), f"only_write={write}", *phase, blocks=3)
        assert addresses(test) == ranges(word), write


@pytest.mark.parametrize(
    ("load", "lane"),
    [("traffic", 7), *(pytest.param(LOADS[lane % 3], lane, marks=slow) for lane in range(7))],
)
def test_the_host_samples_the_turns_of_the_burn_in(rig, load, lane):
    """The device finds nothing wrong with these words."""
    assert addresses(run(rig, load, f"misread={lane}", "misread_every=8", "from_kernel=check"))


@slow
@pytest.mark.parametrize("load", LOADS)
def test_a_load_that_is_wrong_in_the_same_way_each_time_is_the_drivers_fault(rig, load):
    test = run(rig, load, "miscompile=-DSCRAMBLE=3u")
    assert (test["outcome"], test["impact"]) == ("failed", "ordinary")
