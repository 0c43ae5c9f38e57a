"""From a vendor's files to a card's state, and from states to findings, directly.

The files are written after the kernel's documentation.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from records import GIB, device
from rig import CARD_FOLDER

from clprobe.devices.cards import amd, intel, sources
from clprobe.devices.cards.sources import is_integrated
from clprobe.devices.cards.state import CardState
from clprobe.devices.cards.sysfs import Files
from clprobe.devices.cards.watch import CardHistory
from clprobe.doctor.rules import card_health
from clprobe.host.linux.pcie import errors_of, link_of
from clprobe.host.records import Link
from clprobe.measure import bench, hardware_limits

ADDRESS = "0000:01:00.0"
HWMON = "hwmon/hwmon3/"


@pytest.fixture
def machine(rig, monkeypatch):
    monkeypatch.setenv("CLPROBE_SYSROOT", str(rig.root))
    return rig


def radeon(name="gfx1030", **properties):
    return device(name=name, VENDOR="AMD", PCI_BUS_INFO_KHR=ADDRESS, **properties)


def state(source, files):
    return source.SOURCE.state(radeon(), Files({name: f"{text}\n".encode() for name, text in files.items()}))


@pytest.mark.parametrize(
    ("source", "files", "expected"),
    [
        (amd, {}, {}),
        (
            amd,
            {"mem_info_vram_total": 8 * GIB, "mem_info_vram_used": GIB},
            {"memory": 8 * GIB, "free_memory": 7 * GIB},
        ),
        (
            amd,
            {f"{HWMON}temp1_input": 56000, f"{HWMON}temp1_crit": 100000, f"{HWMON}freq1_input": 500_000_000},
            {"temperature": 56, "clock_mhz": 500},
        ),
        (
            amd,
            {f"{HWMON}temp2_input": 110000, f"{HWMON}temp2_crit": 110000},
            {"temperature": 110, "slowdowns": ("heat",)},
        ),
        (amd, {f"{HWMON}temp1_input": 50000, f"{HWMON}temp1_crit": 0}, {"temperature": 50}),
        (amd, {f"{HWMON}power1_input": 9_000_000, f"{HWMON}power1_cap": 0}, {"power_w": 9}),
        (
            amd,
            {"ras/umc_err_count": "ue: 1\nce: 20", "ras/gfx_err_count": "ue: 2\nce: 0"},
            {"uncorrected_errors": 3, "corrected_errors": 20},
        ),
        (amd, {"ras/aca_umc": "ue: 0\nce: 4\nde: 0"}, {"uncorrected_errors": 0, "corrected_errors": 4}),
        (amd, {"ras/umc_err_count": "Query currently inaccessible"}, {}),
        (amd, {"ras/gpu_vram_bad_pages": ""}, {"remapped_rows": 0}),
        (
            amd,
            {"ras/gpu_vram_bad_pages": "0x0F : 0x1000 : R\n0x02 : 0x1000 : P"},
            {"remapped_rows": 2, "repair_pending": True},
        ),
        (amd, {"ras/umc_err_count": "ue: 1\nce: 0\nde: 2"}, {"uncorrected_errors": 3, "corrected_errors": 0}),
        (
            amd,
            {"ras/mmhub_err_count": "ue: 1\nce: 2", "ras/aca_mmhub": "ue: 1\nce: 2\nde: 0"},
            {"uncorrected_errors": 1, "corrected_errors": 2},
        ),
        (
            amd,
            {"ras/xgmi_wafl_err_count": "ue: 1\nce: 9", "ras/pcie_bif_err_count": "ue: 2\nce: 9"},
            {"uncorrected_link_errors": 3},
        ),
        (
            amd,
            {"current_compute_partition": "CPX", "gpu_busy_percent": 99},
            {"is_partitioned": True, "is_idle": False},
        ),
        (intel, {}, {}),
        (
            intel,
            {
                "drm/card1/gt_act_freq_mhz": 2450,
                "drm/card1/gt/gt0/throttle_reason_pl1": 1,
                f"{HWMON}power1_max": 55_000_000,
            },
            {"clock_mhz": 2450, "slowdowns": ("power-limit",), "power_limit_w": 55},
        ),
        (
            intel,
            {
                "tile0/gt0/freq0/throttle/reason_thermal": 1,
                "tile0/gt0/freq0/throttle/reason_pl1": 0,
                f"{HWMON}temp2_input": 95000,
            },
            {"slowdowns": ("heat",), "temperature": 95},
        ),
    ],
)
def test_files_give_a_state(machine, source, files, expected):
    assert state(source, files) == CardState(**expected)


@pytest.mark.parametrize(
    ("kernel", "flags", "has_failed"),
    [
        ("6.1.0-28-amd64", "F", False),
        ("6.8.0-51-generic", "FF", False),
        ("5.14.0-503.el9.x86_64", "F", False),
        ("", "F", False),
        ("6.8.0-51-generic", "RF", True),
        ("6.10.0", "F", True),
        ("7.0.1", "F", True),
        ("7.0.1", "R", False),
    ],
)
def test_a_page_counts_as_not_retired_only_where_the_kernel_can_tell(machine, kernel, flags, has_failed):
    machine.files("root/proc/sys/kernel", osrelease=kernel)
    found = state(amd, {"ras/gpu_vram_bad_pages": "\n".join(f"0x01 : 0x1000 : {flag}" for flag in flags)})
    assert found == CardState(remapped_rows=len(flags), repair_failed=has_failed)


@given(st.data())
def test_any_content_of_the_files_gives_a_state(data):
    for source in (amd.SOURCE, intel.SOURCE):
        names = [name.replace("*", "0").replace("?", "1") for name in (*source.sensors, *source.others)]
        contents = st.binary(max_size=8) | st.integers().map(lambda number: b"%d" % number)
        found = source.state(device(), Files(data.draw(st.dictionaries(st.sampled_from(names), contents))))
        assert found.temperature is None or found.temperature >= 0


@pytest.mark.parametrize(
    ("version", "bits", "mhz", "advertised"),
    [
        (80003, 256, 2000, 256),  # RX 580
        (90006, 4096, 1000, 1024),  # Radeon VII
        (90402, 8192, 1300, 5325),  # MI300X
        (100300, 256, 1000, 512),  # RX 6900 XT
        (130000, 256, 1000, None),
    ],
)
def test_the_limit_of_a_radeons_memory(machine, version, bits, mhz, advertised):
    node = "root/sys/class/kfd/kfd/topology/nodes/1"
    machine.files(node, properties=f"location_id 256\ndomain 0\ngfx_target_version {version}")
    machine.files(f"{node}/mem_banks/0", properties=f"width {bits}\nmem_clk_max {mhz}")
    assert state(amd, {"mem_info_vram_total": GIB}).memory_limit_gb_s == pytest.approx(advertised, abs=1)


@pytest.mark.parametrize(
    ("described", "files", "expected"),
    [
        (radeon(), {"mem_info_vram_total": 8 * GIB}, False),
        (radeon("gfx90a:sramecc+"), {}, False),
        (radeon("gfx90c:xnack-"), {}, True),
        (radeon(), {f"{HWMON}in1_label": "vddnb"}, True),
        (radeon(), {"mem_info_vram_total": GIB // 2}, True),
        (radeon(HOST_UNIFIED_MEMORY=True), {}, True),
        (device(VENDOR="NVIDIA", INTEGRATED_MEMORY_NV=True), {}, True),
        (device(VENDOR="Intel", PCI_BUS_INFO_KHR="0000:00:02.0"), {}, True),
        (device(VENDOR="Intel", PCI_BUS_INFO_KHR=ADDRESS), {}, False),
    ],
)
def test_signs_that_the_memory_is_the_hosts(machine, described, files, expected):
    machine.files(CARD_FOLDER, **files)
    assert is_integrated(described) == expected


def test_an_integrated_gpu_has_no_link(machine):
    machine.link()
    machine.files(CARD_FOLDER, aer_dev_correctable="Receiver Error 2\nTOTAL_ERR_COR 5")
    card, built_in = (
        device(PCI_BUS_INFO_KHR=ADDRESS),
        device("0:1", PCI_BUS_INFO_KHR=ADDRESS, HOST_UNIFIED_MEMORY=True),
    )
    states = sources.read(None, [card, built_in])
    assert (states[card].link.width, states[card].link_errors, states[built_in].link) == (16, 5, None)


@pytest.mark.parametrize(("vendor", "own"), [("0x1002", (16, "16.0 GT/s")), ("0x8086", (1, "2.5 GT/s"))])
def test_the_link_above_a_cards_switch_counts(rig, vendor, own):
    rig.link("root/sys/devices/port", width=8, full=8, speed="8.0 GT/s PCIe")
    rig.link("root/sys/devices/port/card", width=own[0], full=own[0], speed=own[1])
    rig.files("root/sys/devices/port/card", vendor=vendor)
    rig.write("root/sys/bus/pci/devices/keep", "").with_name(ADDRESS).symlink_to(
        rig.root / "sys/devices/port/card"
    )
    link = link_of(rig.root, ADDRESS)
    assert (link.width, link.full_width) == (8, 8)
    figures = {
        "to_device": bench.Figure(7, 7, 7, 9, None),
        "from_device": bench.Figure(300, 300, 300, 9, None),
    }
    assert hardware_limits.of(CardState(link=link), figures) == {"to_device": pytest.approx(7.877, abs=0.001)}


@pytest.mark.parametrize(
    ("vendors", "counted"),
    [
        (["0x1022", "0x1002", "0x1002", "0x1002"], 4),  # a Navi in a slot
        (["0x8086"] * 6, 4),  # an Arc behind Thunderbolt
        (["0x8086", "0x8086"], 2),
        (["0x1022", "0x1000", "0x1000", "0x10de"], 2),  # other cards share the link above this switch
    ],
)
def test_errors_count_up_to_the_port_that_the_card_is_plugged_into(rig, vendors, counted):
    folder = "root/sys/devices"
    for vendor in vendors:
        folder += "/below"
        rig.files(
            folder, vendor=vendor, aer_dev_correctable="TOTAL_ERR_COR 10", aer_dev_fatal="TOTAL_ERR_FATAL 1"
        )
    rig.write("root/sys/bus/pci/devices/keep", "").with_name(ADDRESS).symlink_to(rig.folder / folder)
    assert errors_of(rig.root, ADDRESS) == (10 * counted, counted)


@pytest.mark.parametrize(
    ("link", "harmless"),
    [(Link(16, 16, 8), 8), (Link(1, 16, 16), 16), (Link(16, 16, 32), 31), (Link(4, 4, 8), 8), (None, 31)],
)
def test_a_faster_link_may_replay_more(link, harmless):
    for replays, ids in (harmless, []), (harmless + 1, ["link-errors"]):
        card = history({"link": link, "link_replays": 5}, {"link": link, "link_replays": 5 + replays})
        assert [problem.id for problem in card_health.of_all([card])] == ids


def history(*states, seconds=1):
    card = CardHistory(device(), CardState(**states[0]), CardState(**states[0]))
    for place, told in enumerate(states):
        card.add(place * seconds, CardState(**told))
    return card


def lanes(width, is_idle=None, is_at_full_speed=False):
    return {"link": Link(width, 16, 16, is_at_full_speed), "is_idle": is_idle}


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        (history(lanes(1, True), lanes(16, False), lanes(1, True)), {}),
        (history(lanes(1, True), lanes(4, True, True)), {}),
        (history(lanes(1), lanes(1)), {}),
        (history(lanes(1, True), lanes(8, False)), {"link-narrowed": "warning"}),
        (history(lanes(8, None, True)), {"link-narrowed": "warning"}),
        (history({}, {"slowdowns": ("power-limit",)}), {}),
        (history({}, {"slowdowns": ("heat",)}, {}), {"throttling": "warning"}),
        (history({"recovery_action": "none"}, {"recovery_action": "reset"}), {"card-needs-reset": "error"}),
        (history({"recovery_action": "restart"}, {}), {"card-needs-reset": "error"}),
        (history({"recovery_action": "other"}), {"card-needs-reset": "warning"}),
        (history({"uncorrected_link_errors": 1}, {}), {"link-errors": "error"}),
        (history({"link_errors": 0}, {"link_errors": 40}, seconds=300), {}),
        (history({"fatal_link_errors": 1}, {"fatal_link_errors": 2}), {"link-errors": "warning"}),
        (history({"corrected_errors": 9}, {"corrected_errors": 0}), {}),
        (history({}, {"corrected_errors": 9}), {}),
        (history({"remapped_rows": 1}, {"remapped_rows": 2}), {"corrected-errors": "warning"}),
        (history({"uncorrected_errors": 1}, {}), {"memory-errors": "error"}),
        (history({}, {"xids": (13, 31, 43)}), {}),
        (history({}, {"xids": (63,)}, {}), {"card-xid": "warning"}),
        (history({}, {"xids": (63, 94)}), {"card-xid": "error"}),
    ],
)
def test_findings(card, expected):
    problems = card_health.of_all([card])
    assert {problem.id: problem.severity for problem in problems} == expected
    assert not any("replace" in problem.fix.prose.lower() for problem in problems)


def test_power_follows_from_an_energy_counter():
    card = history({"energy_j": 100}, {"energy_j": 400}, {"energy_j": 5}, seconds=2)
    assert [reading.power_w for reading in card.readings] == [None, 150, None]
