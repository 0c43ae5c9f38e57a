"""What version 1 wrote or read must open in every later one. Never edit these fixtures: add new ones."""

import json

import pytest
from jsonschema import validate
from rig import PROJECT, TESTS

from clprobe.compiler.build import cache

V1 = TESTS / "fixtures/v1"


@pytest.mark.parametrize("name", sorted({path.name for path in V1.glob("*.json")} - {"selftest_names.json"}))
def test_snapshots(rig, name):
    validate(json.loads((V1 / name).read_text()), json.loads((PROJECT / "docs/schema.json").read_text()))
    assert len(rig.json("diff", V1 / name, V1 / name)["groups"][0]["hosts"]) == 2


@pytest.mark.slow
def test_probe_files(cpu):
    report = cpu.json(
        "autoconf", "--probe-dir", V1 / "probes", "--probe", "every_key", "--probe", "headerless"
    )
    assert [(each["supported"], each["needs"]) for each in report["probes"]] == [
        (True, "-DEXTRA=2"),
        (True, None),
    ]
    assert report["flags"] == "-UHAS_EVERY_KEY -DHAVE_HEADERLESS"


def test_cache_entries():
    assert cache.load(V1, "entry") == cache.Entry("k.cl:1:2: warning: café", b"\0binary\n\xff")
