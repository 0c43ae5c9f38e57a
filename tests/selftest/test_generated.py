"""The generator of random kernels, its shrinker, and the suite that runs them."""

import re
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clprobe.selftest.generated import expressions as e
from clprobe.selftest.generated import random_kernels, suite
from clprobe.selftest.generated import statements as s
from clprobe.selftest.generated.interpreter import Undefined
from clprobe.selftest.generated.kernel import Kernel
from clprobe.selftest.generated.random_code import plus
from clprobe.selftest.generated.shrinking import Shrinker
from clprobe.selftest.generated.types import UINT

SUSPICIOUS = {"OCLGRIND_DATA_RACES": 1, "OCLGRIND_UNINITIALIZED": 1, "OCLGRIND_UNIFORM_WRITES": 1}
# The check for uninitialised values crashes on optimised code, which could also hide a flaw of the source.
SUSPICIOUS["OCLGRIND_BUILD_OPTIONS"] = "-cl-opt-disable"
OWN, NEXT = e.Cell(UINT, "s"), e.Cell(UINT, "s", plus(e.ID, e.Constant(UINT, 1)))
V = e.Variable(UINT, "v")
FILL, BARRIER = s.Assignment(OWN, e.ID), s.Barrier()


def kernel_of(*body):
    return Kernel(4, 1, (0,), (V,), body, (V,))


def test_python_runs_a_kernel_as_opencl_does():
    assert kernel_of(FILL, BARRIER, s.Assignment(V, NEXT)).answer() == [1, 2, 3, 0]
    count = s.Atomic("atomic_add", e.Cell(UINT, "s", e.Constant(UINT, 0)), e.ID)
    assert kernel_of(FILL, BARRIER, count, BARRIER, s.Assignment(V, OWN)).answer() == [6, 1, 2, 3]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ((FILL, s.Assignment(V, NEXT)), "race"),
        ((FILL, BARRIER, s.Assignment(V, NEXT), FILL), "race"),
        ((FILL, BARRIER, s.Atomic("atomic_add", NEXT, e.ID), s.Atomic("atomic_xor", OWN, e.ID)), "race"),
        ((s.Assignment(V, OWN),), "before it is written"),
        ((s.If(e.ID, (BARRIER,)),), "only some work-items"),
        ((s.UntakenReturn(e.ID),), "returns"),
    ],
)
def test_a_kernel_without_one_right_answer_is_refused(body, why):
    with pytest.raises(Undefined, match=why):
        kernel_of(*body).answer()


@given(st.integers(0, 2**63), st.booleans())
def test_every_random_kernel_has_an_answer(seed, has_barriers):
    kernel = random_kernels.make(Random(seed), has_barriers)
    assert len(kernel.answer()) == kernel.size * kernel.groups * len(kernel.outputs)


def test_the_default_kernels_use_every_construct():
    sources = "".join(kernel.source for kernel in suite.kernels(0).values())
    for construct in (
        r"barrier\(.*GLOBAL", r"\) return;", r"\) break;", r"\) continue;", r"atomic_\w+\(&s",
        r"atomic_\w+\(&g", r"\.s\d\d", "convert_", "typedef struct", "typedef union", r"= f\d\(",
        r"v\d\[id %", r"\blong\b", r"\bchar\b",
    ):  # fmt: skip
        assert re.search(construct, sources), construct
    assert {kernel.groups for kernel in suite.kernels(0).values()} == {1, 2, 3}


def test_a_name_changes_with_the_source_and_only_then(monkeypatch):
    first = set(suite.kernels(0))
    assert first == set(suite.kernels.__wrapped__(0)) and first.isdisjoint(suite.kernels(1))
    make = random_kernels.make
    monkeypatch.setattr(random_kernels, "make", lambda *given: replace(make(*given), outputs=(e.ID,)))
    assert first.isdisjoint(suite.kernels.__wrapped__(0))


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_shrinking_keeps_the_cause_and_an_answer_and_little_else(seed):
    def fails(kernel):
        kernel.answer()  # the device is never shown a kernel without one
        return "barrier(" in kernel.source

    shrinker = Shrinker(random_kernels.make(Random(seed), True), fails, lambda: True)
    assert shrinker.run(None) and shrinker.kernel.body == (BARRIER,)


def test_shrinking_stops_when_its_time_is_up():
    tries = []
    kernel = random_kernels.make(Random(0), True)
    assert not Shrinker(kernel, tries.append, lambda: len(tries) < 3).run(None) and len(tries) == 3


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 3))])
def test_oclgrind_agrees_and_finds_no_race_and_nothing_uninitialised(healthy, seed):
    """On one core, as a second child would start the log anew."""
    env = {**SUSPICIOUS, "OCLGRIND_LOG": healthy.folder / "log"}
    report = healthy.json("selftest", "--only", "generated", "--seed", seed, env=env, under=["taskset", "1"])
    assert [test["outcome"] for test in report["results"][0]["tests"]] == ["passed"] * 50
    assert (healthy.folder / "log").read_text() == ""


def test_oclgrind_would_tell_of_a_race(healthy):
    racy = kernel_of(FILL, s.Assignment(V, NEXT)).source
    healthy.write(
        "own/racy.cl", f"/* clprobe\nwork_items = 4\ninput = [0]\nexpect = [9, 9, 9, 9]\n*/\n{racy}"
    )
    env = {**SUSPICIOUS, "OCLGRIND_LOG": healthy.folder / "log"}
    healthy.run("selftest", "--probe-dir", "own", "--only", "racy", env=env, status=1)
    assert "data race" in (healthy.folder / "log").read_text()


@pytest.mark.slow
def test_kernels_with_one_fault_are_shrunk_shown_once_and_saved(rig, quick_backend):
    rig.driver("bad", "miscompile=-Datomic_xor=atomic_add -Datomic_sub=atomic_add -Datomic_min=atomic_add")
    out = rig.run("selftest", "--only", "random_barriers", "--save-probes", "saved", status=1).out
    assert out.count("kernel void probe") == out.count("atomic_") == out.count("likewise") == 1
    assert re.search("needs: .*atomic; -cl-opt-disable avoids it", out)
    assert len(re.findall("^ {8}", out, re.M)) <= 12
    name = min((rig.folder / "saved").iterdir()).stem
    asked = "autoconf", "--probe-dir", "saved", "--probe", name
    assert rig.json(*asked)["probes"][0]["outcome"] == "wrong-result"
    rig.driver("bad")
    assert rig.json(*asked)["probes"][0]["outcome"] == "yes"


def test_a_kernel_whose_own_limit_is_too_low_is_skipped(rig, quick_backend):
    rig.driver("small", "kernel_limit=4")
    tests = rig.json("selftest", "--only", "random_barriers")["results"][0]["tests"]
    fits = [kernel.size == 4 for kernel in suite.kernels(0).values()]
    assert [test["outcome"] for test in tests] == ["passed" if each else "skipped" for each in fits[:30]]
