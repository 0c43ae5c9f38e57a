"""NVML is asked the right question, about the right card. Each number differs, so a mix-up shows."""

import pytest
from rig import GPU, NVIDIA

GIB = 1 << 30
WORN = {"lifetime_ecc": 900, "lifetime_corrected": 7000}


def states(rig, status=0, **state):
    report = rig.json("check", env=rig.nvml(**state), status=status)
    return report, {card["device"]["id"]: card["after"] for card in report["cards"]}


def test_errors_from_before_the_driver_was_loaded_do_not_fail_a_card(rig):
    rig.driver("cuda", *NVIDIA)
    report, cards = states(rig, **WORN)
    assert (cards["0:0"]["uncorrected_errors"], cards["0:0"]["corrected_errors"], report.ids) == (0, 0, [])
    assert (cards["0:0"]["link_errors"], cards["0:0"]["fatal_link_errors"]) == (None, None)


@pytest.mark.parametrize("old", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_each_figure_is_the_one_that_its_key_names(rig, old):
    rig.driver("cuda", *NVIDIA)
    told = {
        "ecc": 2,
        "corrected": 30,
        "rows": 4,
        "uncorrected_rows": 50,
        "pages_pending": 1,
        "replays": 6,
        "link_errors": 70,
        "fatal_link_errors": 1 << 33,
        "celsius": 61,
        "watts": 123,
        "default_milliwatts": 350_000,
        "mhz": 1400,
        "max_mhz": 2000,
        "max_memory_mhz": 2500,
        "cores": 100,
        "bus": 512,
        "free": 50 * GIB,
        "pid": 77,
        "display": 1,
        "next_mig": 1,
        "recovery": 0,
    }
    expected = {
        "uncorrected_errors": 2,
        "corrected_errors": 30,
        "remapped_rows": 54,
        "repair_pending": True,
        "repair_failed": False,
        "is_worn_out": False,
        "recovery_action": "none",
        "link_replays": 6,
        "link_errors": 70,
        "fatal_link_errors": 1 << 33,
        "temperature": 61,
        "power_w": 123,
        "power_limit_w": 300,
        "default_power_limit_w": 350,
        "clock_mhz": 1400,
        "fp32_limit_gflops": 400,
        "memory_limit_gb_s": 320,
        "memory": 80 * GIB,
        "free_memory": 50 * GIB,
        "users": [{"pid": 77, "name": "trainer", "memory": 79 * GIB}],
        "drives_display": True,
        "is_partitioned": False,
    }
    card = states(rig, status=1, old=old, **told, **WORN)[1]["0:0"]
    assert {key: card[key] for key in expected} == expected


BY_ADDRESS = (
    ["pci_domain=3", "pci_bus=0x1a", "pci_slot=5"],
    {"pci_domain": 3, "pci_bus": 0x1B, "pci_slot": 5}
    | {"second_pci_domain": 3, "second_pci_bus": 0x1A, "second_pci_slot": 5},
)
BY_UUID = (
    ["uuid=1"],
    {
        "uuid": "GPU-02000000-0100-0000-0200-000003000000",
        "second_uuid": "GPU-01000000-0100-0000-0200-000003000000",
    },
)


@pytest.mark.parametrize(
    ("settings", "identities"),
    [pytest.param(*BY_ADDRESS, id="address"), pytest.param(*BY_UUID, id="uuid", marks=pytest.mark.slow)],
)
def test_equal_cards_keep_their_own_states_though_nvml_lists_them_backwards(rig, settings, identities):
    rig.driver("cuda", GPU, "vendor=NVIDIA Corporation", "devices=2", *settings)
    bad = {"second_ecc": 3, "second_xid": "0,79,0", "second_celsius": 90}
    report, cards = states(rig, status=1, cards=2, **identities, **bad)
    assert {
        id: (card["uncorrected_errors"], card["xids"], card["temperature"]) for id, card in cards.items()
    } == {"0:0": (3, [79], 90), "0:1": (0, [], 40)}
    assert {check["device"] for check in report["checks"] if not check["ok"]} == {"0:0"}
