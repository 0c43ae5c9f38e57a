"""Equal cards in one machine are told apart by their addresses, as ids follow the order of the listing."""

import json
from dataclasses import replace

import pytest
from records import device
from rig import NVIDIA, TESTS

from clprobe.check import baseline as check_baseline
from clprobe.check.records import Requirements
from clprobe.compiler.probes import catalogue
from clprobe.devices.selection import Selector
from clprobe.selftest import baseline
from clprobe.snapshots import diff, reading
from clprobe.snapshots.failures import HowFailed
from clprobe.snapshots.kind import Place, Recorded, earlier_card
from clprobe.snapshots.matching import DeviceKey, renamings

FIRST, SECOND, THIRD = (f"0000:0{bus}:00.0" for bus in (1, 2, 3))
FEW, MANY = HowFailed("wrong-result", 1, 100), HowFailed("wrong-result", 90, 100)


def card(id, address, **others):
    recorded = json.loads((TESTS / "fixtures/v1/autoconf.json").read_text())["device"]
    return recorded | {"id": id, "pci_address": address, **others}


def snapshot(rig, host, command, results):
    whole = {"schema": 1, "command": command, "host": host, "problems": [], "seed": 0, "results": results}
    return rig.write(f"{host}.json", json.dumps(whole))


@pytest.mark.parametrize(
    ("recorded", "id", "bus", "figure", "outcome"),
    [
        ([("0:0", FIRST), ("0:1", SECOND)], "0:0", 1, 1000, "failed"),
        ([("0:0", FIRST), ("0:1", SECOND)], "0:1", 2, 4000, "passed"),
        ([("0:0", FIRST), ("0:1", SECOND)], "0:0", 2, 4000, "passed"),  # its neighbour is gone
        ([("0:0", SECOND), ("0:1", FIRST)], "0:1", 2, 1000, "failed"),  # listed backwards
        ([("0:0", FIRST), ("0:1", SECOND)], "0:0", 3, 2500, "passed"),  # another machine: all of the model
        ([("0:0", None), ("0:1", None)], "0:1", None, 4000, "passed"),
        ([("3:0", None), ("3:1", None)], "0:1", None, 4000, "passed"),  # another driver has come or gone
        ([("0:0", FIRST), ("0:1", FIRST)], "0:1", 1, 4000, "passed"),  # partitions of one card
        ([("0:0", FIRST), ("0:1", FIRST)], "0:0", 1, 1000, "failed"),
        ([("0:0", FIRST), ("0:1", SECOND, "another model")], "0:1", 2, 1000, "failed"),
    ],
)
def test_every_command_holds_a_card_to_the_same_card(rig, recorded, id, bus, figure, outcome):
    def result(number, id, address, name="card"):
        tests = [{"suite": "math", "name": "t", "outcome": ("failed", "passed")[number]}]
        device = card(id, address, name=name, platform="P")
        return {"device": device, "tests": tests, "memory_gb_s": (1000, 4000)[number]}

    results = [result(number, *each) for number, each in enumerate(recorded)]
    tests, speeds = (snapshot(rig, command, command, results) for command in ("selftest", "bench"))
    now = replace(device(id), pci_address=bus and f"0000:0{bus}:00.0")
    earlier = baseline.of_snapshot(tests, reading.read_one(tests))
    assert earlier.of(now, [now]).tests == {("math", "t"): outcome}
    expectations = check_baseline.read(speeds, Selector(), catalogue.load()).expectations
    (held_to,) = Requirements(tolerance=10, baseline=expectations).earlier_cards(now)
    assert held_to.figures == {"memory": figure}
    after = snapshot(rig, "after", "bench", [result(0, id, now.pci_address)])
    (speed,) = diff.compare(reading.read([speeds, after], None)).speeds
    assert speed.reference == figure


@pytest.mark.parametrize(
    ("before", "together"),
    [
        ([FEW, MANY], ("failed", FEW)),
        ([MANY, FEW], ("failed", FEW)),
        ([MANY, "passed"], ("passed", None)),
        ([MANY, "skipped"], ("skipped", None)),
        (["undecided", "passed"], ("passed", None)),
    ],
)
def test_on_another_machine_a_failure_is_known_only_if_all_equal_cards_had_it(before, together):
    def recorded(had):
        failures = {} if isinstance(had, str) else {"t": had}
        return Recorded(card("0:0", FIRST), tests={"t": "failed" if failures else had}, failures=failures)

    merged = earlier_card(list(map(recorded, before)), Place(THIRD, "0:0"))
    assert (merged.tests["t"], merged.failures.get("t")) == together


@pytest.mark.parametrize(("address", "is_same"), [(FIRST, True), (SECOND, False)])
def test_a_new_name_is_the_same_card_only_at_the_same_address(address, is_same):
    before = DeviceKey.of(card("0:0", FIRST, name="Ellesmere"))
    after = DeviceKey.of(card("0:0", address, name="gfx803", driver_version="newer"))
    assert bool(renamings([before], [after])) == is_same


@pytest.mark.parametrize("command", ["selftest", pytest.param("check", marks=pytest.mark.slow)])
def test_a_failure_is_known_only_on_the_card_that_had_it(rig, command):
    rig.driver("cuda", *NVIDIA, "devices=2", "miscompile=-Dclz=popcount")
    chosen = "--only", "clz int", "--all-devices"
    before = rig.json("selftest", *chosen, status=1)
    # Back then the card at SECOND was listed first, and it alone failed.
    failing, passing = before["results"]
    failing["device"]["pci_address"], passing["device"]["pci_address"] = SECOND, FIRST
    passing["tests"][0]["outcome"] = "passed"
    path = rig.write("before.json", json.dumps(before))
    if command == "selftest":
        results = rig.json("selftest", *chosen, "--baseline", path, status=1)["results"]
        changes = {each["device"]["pci_address"]: each["tests"][0]["change"] for each in results}
        assert changes == {FIRST: "new", SECOND: "known"}
    else:
        checks = rig.json("check", "--baseline", path, status=1)["checks"]
        verdicts = {each["device"]: each["ok"] for each in checks if each["name"] == "selftest"}
        assert verdicts == {"0:0": False, "0:1": True}


def bench(rig, host, figures):
    results = [
        {"device": card(f"0:{place}", address), "memory_gb_s": figure}
        for place, (address, figure) in enumerate(figures.items())
    ]
    return snapshot(rig, host, "bench", results)


def test_diff_holds_a_card_to_its_own_figure_and_a_new_one_to_the_median(rig):
    before = bench(rig, "before", {FIRST: 1000, SECOND: 4000})
    after = bench(rig, "after", {SECOND: 1000, FIRST: 1000, THIRD: 2500})
    speeds = rig.json("diff", before, after, status=1)["speeds"]
    assert {each["place"]: (each["reference"], each["differs"]) for each in speeds} == {
        FIRST: (1000, False),
        SECOND: (4000, True),
        THIRD: (2500, False),
    }


def test_diff_keeps_the_outcomes_of_equal_cards_apart(rig):
    def selftest(host, *outcomes, addresses=(FIRST, SECOND)):
        results = [
            {"device": card(id, address), "tests": [{"suite": "math", "name": "t", "outcome": outcome}]}
            for id, address, outcome in zip(("0:0", "0:1"), addresses, outcomes, strict=True)
        ]
        return snapshot(rig, host, "selftest", results)

    before, after = selftest("before", "failed", "passed"), selftest("after", "passed", "failed")
    assert len(rig.json("diff", before, after, status=1)["differences"]) == 2
    rig.run("diff", before, selftest("backwards", "passed", "failed", addresses=(SECOND, FIRST)))


@pytest.mark.slow
def test_check_holds_a_card_to_its_own_figure_and_a_new_one_to_the_median(rig):
    rig.driver("cuda", *NVIDIA, "devices=3")
    before = rig.json("bench", "--only", "launch", "--all-devices")
    for result, microseconds in zip(before["results"], (1e9, 2e9, 6e9), strict=True):  # too slow to miss
        result["launch_us"] = microseconds
    before["results"][0]["device"]["pci_address"] = "0000:09:00.0"
    checks = rig.json("check", "--baseline", rig.write("before.json", json.dumps(before)))["checks"]
    assert [each["wanted"] for each in checks if each["name"] == "baseline-speed"] == [2e9, 2e9, 6e9]


@pytest.mark.slow
def test_check_asks_of_a_card_what_it_had_and_of_a_new_one_what_all_had(rig):
    rig.driver("cuda", *NVIDIA, "devices=2")
    before = rig.json("info")
    before.devices[0]["memory"] *= 2
    before.devices[0]["properties"]["CL_DEVICE_EXTENSIONS"].append("cl_khr_fp16")
    checks = rig.json("check", "--baseline", rig.write("before.json", json.dumps(before)), status=1)["checks"]
    failed = [(each["device"], each["name"]) for each in checks if not each["ok"]]
    assert failed == [("0:0", "baseline-memory"), ("0:0", "baseline-extensions")]
    before.devices[0]["pci_address"] = THIRD
    assert rig.json("check", "--baseline", rig.write("before.json", json.dumps(before))).ids == []


def machine(rig, host, *cards, **facts):
    """A card is its name, its address and its one outcome."""
    results = [
        {
            "device": card(f"0:{number}", address, name=name, platform="P", **{"type": "gpu", **facts}),
            "tests": [{"suite": "math", "name": "t", "outcome": outcome}],
        }
        for number, (name, address, outcome) in enumerate(cards)
    ]
    return snapshot(rig, host, "selftest", results)


@pytest.mark.parametrize(
    ("now", "facts", "is_alike"),
    [
        ([("H200", SECOND, "passed"), ("H200", FIRST, "failed")], {"driver_version": "newer"}, True),
        ([("H200", SECOND, "failed"), ("H200", FIRST, "passed")], {"driver_version": "newer"}, False),
        ([("llvmpipe", None, "failed"), ("llvmpipe", None, "passed")], {"type": "cpu"}, False),
    ],
)
def test_diff_follows_renamed_cards_and_takes_no_other_device_for_them(rig, now, facts, is_alike):
    before = machine(
        rig, "before", ("Graphics Device", FIRST, "failed"), ("Graphics Device", SECOND, "passed")
    )
    compared = diff.compare(reading.read([before, machine(rig, "after", *now, **facts)], None))
    assert (not compared.differences) == is_alike


@pytest.mark.slow
def test_every_command_recognises_two_renamed_cards(rig):
    rig.driver("cuda", "name=Graphics Device", *NVIDIA, "devices=2")
    runs = {
        "bench": ("--only", "launch", "--all-devices"),
        "selftest": ("--only", "clz int", "--all-devices"),
    }
    tests, speeds = (
        rig.write(f"{name}.json", json.dumps(rig.json(name, *runs[name]))) for name in ("selftest", "bench")
    )
    rig.driver("cuda", "name=H200", "driver_version=2", *NVIDIA, "devices=2")
    assert rig.json("check", "--baseline", tests).ids == ["driver-differs"]
    assert len(rig.json("selftest", "--baseline", tests)["results"]) == 2
    after = rig.write("after.json", json.dumps(rig.json("bench", *runs["bench"])))
    rig.run("diff", speeds, after, "--ignore", "launch")


@pytest.mark.slow
def test_selftest_takes_the_card_of_the_baseline(rig):
    rig.driver("cuda", *NVIDIA, "devices=2")
    before = rig.write("before.json", json.dumps(rig.json("selftest", "--only", "clz int", "-d", SECOND)))
    for choice, address in (([], SECOND), (["-d", FIRST], FIRST)):
        (result,) = rig.json("selftest", "--baseline", before, *choice)["results"]
        assert result["device"]["pci_address"] == address
