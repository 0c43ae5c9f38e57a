"""What a card has counted itself, through NVML and /sys, and `check --allow`."""

import re
import shutil
import threading
import time
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest
from prometheus_client.parser import text_string_to_metric_families
from rig import CARD_FOLDER, GPU, NVIDIA, PROJECT, SMALL, TESTS, compile_c

from clprobe.common.findings import ALLOWABLE

RADEON = (GPU, "vendor=Advanced Micro Devices, Inc.", "name=gfx1030", "pci_bus=1")
NOT_SUPPORTED, NO_PERMISSION, RESET_REQUIRED, UNKNOWN = 3, 4, 16, 999
NO_SENSORS = {"power_error": UNKNOWN, "level_error": UNKNOWN}
NO_ROWS = {"rows_error": NOT_SUPPORTED}


@pytest.fixture
def cuda(rig):
    rig.driver("cuda", *NVIDIA)
    return rig


def severities(report):
    return {problem["id"]: problem["severity"] for problem in report["problems"]}


def states(report):
    return {(check["name"], "skipped" if check["skipped"] else check["ok"]) for check in report["checks"]}


@pytest.mark.parametrize(
    ("state", "id", "words"),
    [
        ({"ecc": "0,3"}, "memory-errors", "3 uncorrected memory errors (3 in this run)"),
        ({"xid": "0,79,0"}, "card-xid", "Xid 79 (it fell off the bus)"),
        pytest.param({"ecc": 1}, "memory-errors", "has 1 uncorrected memory error", marks=pytest.mark.slow),
        pytest.param({"remap_failed": 1}, "memory-errors", "could not be retired", marks=pytest.mark.slow),
        pytest.param({"lost": "0,1"}, "card-lost", "at 0000:01:00.0 is lost", marks=pytest.mark.slow),
        pytest.param({"others_lost": 1}, "card-lost", "has lost 1 card", marks=pytest.mark.slow),
        ({"recovery": 1}, "card-needs-reset", "needs a reset"),
        *(
            pytest.param(*row, marks=pytest.mark.slow)
            for row in [
                ({"others_lost": 1, "others_error": UNKNOWN}, "card-lost", "has lost 1 card"),
                ({"handle_error": f"0,{UNKNOWN}", "power_error": UNKNOWN}, "card-lost", "is lost"),
                ({**NO_SENSORS, "memory_error": f"0,{UNKNOWN}"}, "card-lost", "is lost"),
                ({"recovery": "0,2"}, "card-needs-reset", "needs a restart of the machine"),
                ({"power_error": RESET_REQUIRED}, "card-needs-reset", "needs a reset"),
                ({"unrepairable": 1}, "memory-errors", "could not be retired"),
                ({"uncorrected_rows": 512}, "memory-errors", "too much retired memory"),
                (
                    {**NO_ROWS, "pages": 60, "uncorrected_pages": 3},
                    "memory-errors",
                    "too much retired memory",
                ),
            ]
        ),
    ],
)
def test_what_the_card_counts_fails_the_check(cuda, state, id, words):
    report = cuda.json("check", env=cuda.nvml(**state), status=1)
    assert severities(report) == {id: "error", "check-failed": "error"}
    assert words in report.problem(id)["message"] and {("vecadd", True), ("card", False)} <= states(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("state", "ids"),
    [
        ({"corrected": 500, "rows": 2, "replays": "900,903", "reasons": 0x0C, "xid": "0,31,0"}, []),
        ({"no_ecc": 1, "reasons": 0x21, "level": 8}, []),
        (
            {"corrected": "5,7", "replays": "1,500", "pending": 1},
            ["memory-errors", "corrected-errors", "link-errors"],
        ),
        ({"reasons": 0x20, "pid": 9}, ["device-shared", "throttling"]),
        ({"reasons": 0x80, "old": 1}, ["throttling"]),
        ({**NO_SENSORS, "others_lost": 1, "others_error": NO_PERMISSION}, []),
        ({"recovery": 0, "unrepairable": 0, "rows": 600, "uncorrected_rows": 511}, []),
        ({**NO_ROWS, "pages": 60, "uncorrected_pages": 2}, []),
        ({"recovery": 3}, ["card-needs-reset"]),
        ({"pid": 9, "draws": 1}, ["device-shared"]),
        ({"crash": 1}, ["card-state-unknown"]),
        ({"hang": 1}, ["card-state-unknown"]),
        ({"init_error": 18}, ["card-state-unknown"]),
    ],
)
def test_what_is_only_a_warning_and_what_is_nothing(cuda, state, ids):
    report = cuda.json("check", "--timeout", 8, env=cuda.nvml(**state))
    assert report.ids == ids
    assert "init_error" not in state or "version mismatch" in report["problems"][0]["message"]


def test_on_windows_a_desktop_program_does_not_share_the_card_but_a_job_does(cuda):
    process = {"pid": 9, "wddm": 1, "name": r"C:\Program Files\Some App\my app.exe --key=a\SECRET"}
    assert cuda.json("check", "--strict", env=cuda.nvml(**process, draws=1)).ids == []
    message = cuda.json("check", env=cuda.nvml(**process)).problem("device-shared")["message"]
    assert message.endswith("is in use by my app.exe (pid 9)")


@pytest.mark.slow
def test_an_old_nvidia_ml_py_still_reads_the_recovery_action(cuda):
    old = cuda.write(
        "old/pynvml.py",
        f"exec(open({find_spec('pynvml').origin!r}, encoding='utf-8').read())\n"
        "for name in [name for name in dir() if 'RECOVERY_ACTION' in name or 'Unrepairable' in name]:\n"
        "    del globals()[name]\n",
    )
    env = {**cuda.nvml(recovery=1, unrepairable=1), "PYTHONPATH": f"{old.parent}:{PROJECT}"}
    assert cuda.json("check", env=env, status=1).ids == ["card-needs-reset", "check-failed"]


@pytest.mark.slow
def test_a_lost_card_does_not_fail_a_check_of_another_one(cuda):
    assert cuda.json("check", "-d", "0000:01:00.0", env=cuda.nvml(others_lost=1)).ids == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["selftest --only memory --memory 1MiB", "bench --only launch"])
def test_every_load_is_watched(cuda, command):
    report = cuda.json(*command.split(), env=cuda.nvml(ecc="0,2", celsius="40,77"), status=1)
    (card,) = report["cards"]
    assert (card["before"]["uncorrected_errors"], card["after"]["uncorrected_errors"]) == (0, 2)
    assert card["peak_temperature"] == 77 and report.ids == ["memory-errors"]
    is_selftest = command.startswith("selftest")  # old errors do not spoil bench's figures
    report = cuda.json(*command.split(), env=cuda.nvml(ecc=2), status=int(is_selftest))
    assert report.ids == ["memory-errors"] and report["results"][0]["ok"] != is_selftest


@pytest.mark.slow
def test_events_are_not_lost_when_work_is_tried_again_alone(rig):
    rig.driver("cuda", *NVIDIA, "context_error=-6", "once")
    assert "card-xid" in rig.json("check", env=rig.nvml(xid="0,48,0"), status=1).ids
    assert rig.run("check", "-v", env=rig.nvml()).err.count("starting NVML") == 1


@pytest.mark.slow
@pytest.mark.parametrize(("level", "ids"), [(8, []), (2, ["link-narrowed"])])
def test_the_link_is_judged_under_load(cuda, level, ids):
    cuda.link(width=4)
    assert cuda.json("check", env=cuda.nvml(level=level)).ids == ids


def test_a_radeon_through_its_files(rig):
    rig.driver("rocm", *RADEON)
    rig.link(width=1)
    rig.files(CARD_FOLDER, gpu_busy_percent=0, mem_info_vram_total=4 << 30, mem_info_vram_used=1 << 30)
    rig.files(f"{CARD_FOLDER}/ras", umc_err_count="ue: 2\nce: 0")
    report = rig.json("check", status=1)
    assert (
        report.ids == ["memory-errors", "check-failed"]
        and report["cards"][0]["after"]["free_memory"] == 3 << 30
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "ids"),
    [
        ({"gpu_vram_bad_pages": "0x00012345 : 0x00001000 : F"}, []),
        ({"aca_umc": "ue: 0\nce: 0\nde: 1"}, ["memory-errors", "check-failed"]),
        ({"sdma_err_count": "ue: 1\nce: 0"}, ["memory-errors", "check-failed"]),
        ({"aca_xgmi_wafl": "ue: 1\nce: 0\nde: 0"}, ["link-errors", "check-failed"]),
    ],
)
def test_what_a_radeon_counts(rig, files, ids):
    rig.driver("rocm", *RADEON)
    rig.files(f"{CARD_FOLDER}/ras", **files)
    assert rig.json("check", status=int(bool(ids))).ids == ids


@pytest.mark.slow
def test_a_card_whose_files_hang_is_a_warning(rig):
    rig.driver("rocm", *RADEON)
    rig.link()
    rig.execute("mkfifo", f"{CARD_FOLDER}/gpu_busy_percent")
    assert "hung" in rig.json("check", "--timeout", 8).problem("card-state-unknown")["message"]


@pytest.mark.slow
def test_a_card_that_leaves_the_bus_is_lost(rig):
    rig.driver("rocm", *RADEON, "kernel=chatter", "delay=200000")
    rig.link()

    def remove_once_at_work():
        while " kernel " not in rig.trace():
            time.sleep(0.02)
        shutil.rmtree(rig.folder / CARD_FOLDER)

    threading.Thread(target=remove_once_at_work, daemon=True).start()
    assert "card-lost" in rig.json("check", status=1).ids


@pytest.mark.slow
def test_bench_gives_shares_only_where_the_limit_is_known(rig):
    rig.driver("cuda", *NVIDIA)
    report = rig.json("bench", "--only", "fp32", env=rig.nvml(cores=16896))
    assert (
        report["results"][0]["limits"] == {"fp32_gflops": 33792}
        and "of 33,792 GFLOPS" in report.problem("below-limit")["evidence"][0]
    )
    report = rig.json("bench", "--only", "fp32", env=rig.nvml(cores=16896, mig=1))
    assert (report["results"][0]["limits"], report.ids) == ({}, [])


def test_a_busy_card_is_skipped_when_that_is_allowed_and_its_counters_still_count(rig):
    rig.driver("cuda", *NVIDIA, "context_error=-6")
    busy = {"pid": 4242, "free": 200 << 20, "reasons": 0x04}
    command = (
        "check --strict --allow Device-Busy --require-feature HAVE_INT64 --min-bandwidth 1 --selftest memory"
    )
    report = rig.json(*command.split(), "--memory", "1GiB", "--junit", "r.xml", env=rig.nvml(**busy))
    assert {name for name, state in states(report) if state == "skipped"} == {
        "vecadd",
        "require-feature",
        "min-bandwidth",
        "selftest",
    }
    assert [(problem["id"], problem["allowed"]) for problem in report["problems"]] == [("device-busy", True)]
    assert len(ElementTree.parse(rig.folder / "r.xml").findall(".//skipped")) == 4
    line = rig.run("check", "--allow", "device-busy", "--brief", env=rig.nvml(**busy, ecc=1), status=1).out
    assert line.startswith("FAILED card(0:0) at 0000:01:00.0: memory-errors, 1 device skipped")


@pytest.mark.slow
def test_an_allowance_covers_only_its_own_problem(rig):
    rig.driver("cuda", *NVIDIA, SMALL)
    shared = rig.nvml(pid=9, reasons=0x04)
    assert ("strict", False) in states(
        rig.json("check", "--strict", "--allow", "device-busy", env=shared, status=1)
    )
    report = rig.json("check", "--strict", "--allow", "device-shared", "--min-bandwidth", 9999, env=shared)
    assert {("vecadd", True), ("min-bandwidth", "skipped")} <= states(report)
    rig.json("check", "--allow", "device-shared", "--min-bandwidth", 9999, env=rig.nvml(), status=1)
    rig.json("check", "--allow", "device-shared", "--min-memory", "1TiB", env=shared, status=1)
    rig.driver("cuda", *NVIDIA, "flip_bit")
    rig.json("check", "--allow", "device-busy,device-shared", env=shared, status=1)


@pytest.mark.slow
def test_too_little_free_memory_is_a_busy_card(cuda):
    command, env = ["check", "--selftest", "memory", "--memory", "2GiB"], cuda.nvml(pid=9, free=1 << 30)
    assert "more than the free memory" in cuda.refuses(*command, env=env)
    assert ("selftest", "skipped") in states(cuda.json(*command, "--allow", "device-busy", env=env))


@pytest.mark.parametrize(
    ("id", "words"), [("device-bussy", "Did you mean device-busy"), ("check-failed", "cannot be")]
)
def test_an_id_that_cannot_be_allowed(rig, id, words):
    assert words in rig.refuses("check", "--allow", id)


def test_every_finding_that_check_can_report_can_be_allowed():
    tables = (PROJECT / "docs/troubleshooting.md").read_text()
    first_cells = "".join(re.findall(r"^\| (`[^|]+)", tables, re.M))
    ids = set(re.findall("`([a-z-]+)`", first_cells))
    assert ids - ALLOWABLE == {"below-limit", "no-working-device"}  # of bench and doctor


def test_the_metrics_name_each_problem_and_hold_the_counters(cuda):
    env = cuda.nvml(ecc=3, pid=9, corrected=7)
    text = cuda.run("check", "--allow", "device-shared", "--prometheus", "-", env=env, status=1).out
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    problems = {
        (each.labels["id"], each.labels["allowed"]) for each in samples if each.name == "clprobe_problem"
    }
    assert problems == {("memory-errors", "false"), ("device-shared", "true"), ("check-failed", "false")}
    values = {each.name: each.value for each in samples if each.labels.get("pci_address") == "0000:01:00.0"}
    assert (values["clprobe_card_uncorrected_errors"], values["clprobe_card_corrected_errors"]) == (3, 7)


def versioned_functions():
    names = set(re.findall(r"\bnvml\w+_v\d\b", (TESTS / "fake_nvml.c").read_text()))
    return sorted(
        names - {"nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2"}
    )  # every driver has these


@pytest.mark.parametrize("function", versioned_functions())
def test_a_function_that_nvml_lacks_costs_no_other_answer(rig, function):
    rig.driver("cuda", *NVIDIA, "uuid=1")
    compile_c(
        rig.folder / "libnvidia-ml.so.1", "-shared", "-fPIC", f"-D{function}=gone", TESTS / "fake_nvml.c"
    )
    uuid = rig.json("devices").devices[0]["uuid"]
    env = {"LD_LIBRARY_PATH": rig.folder, "NVML_ECC": 3, "NVML_UUID": f"GPU-{uuid}"}
    assert severities(rig.json("check", env=env, status=1))["memory-errors"] == "error"
