""" "Tried" means that the fix works, as it is printed, on the work that failed."""

from types import SimpleNamespace

import pytest
from rig import GPU

from clprobe.common.fixes import NO_FIX, setting
from clprobe.doctor.collect import experimenter

CARD = (GPU, f"max_allocation={1 << 20}")
TWO_FOLDERS = {"LD_LIBRARY_PATH": "/opt/a:/opt/b"}


@pytest.mark.parametrize("skipped", [0, 7, 20])
@pytest.mark.slow
def test_a_card_that_fails_at_random_earns_no_fix(rig, skipped):
    rig.driver("card", *CARD, "flip_bit", "flaky=70")
    rig.write("trace.processes", "." * skipped)
    runs = (rig.shell("clprobe vecadd --size 99 --json", TWO_FOLDERS) for _ in range(4))
    failed = [run.out for run in runs if run.status]
    assert failed and not any('"verified": true' in out or "export" in out for out in failed)


@pytest.mark.parametrize(
    ("with_fix", "without", "is_proven"),
    [
        ("+++++", "-----", True),
        ("++++-", "-----", False),
        ("-++++", "-----", False),
        ("+++++", "----+", False),
    ],
)
def test_one_run_against_it_refutes_a_fix(with_fix, without, is_proven):
    outcomes = {True: iter(with_fix), False: iter(without)}

    class Scripted(experimenter.Experimenter):
        def run(self, fix, with_empty_caches):
            return next(outcomes[fix != NO_FIX]).strip("-")

    one_at_a_time = SimpleNamespace(is_heavy=True)
    assert Scripted(None, None, one_at_a_time, {})._is_no_luck(setting({"A": None})) == is_proven


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("bench --only launch", ["flip_bit", "marker=kernel void launch"]),
        ("selftest --only calls", ["build_error=-6", "marker=void probe"]),
        ("autoconf --probe int64", ["build_error=-6", "marker=long"]),
    ],
)
@pytest.mark.slow
def test_the_work_that_failed_is_the_work_that_is_tried(rig, quick_backend, command, fault):
    """The vector add passes here, with or without the variable."""
    rig.driver("card", *CARD, *fault)
    report = rig.json(*command.split(), status=1)
    assert "intermittent" not in str(report) and "failed again" in str(report)
    rig.driver("card", *CARD, *fault, "hate=HSA_OVERRIDE_GFX_VERSION")
    env = {"HSA_OVERRIDE_GFX_VERSION": "1"}
    problem = rig.json(*command.split(), status=1, env=env)["problems"][0]
    assert problem["verified"] and rig.apply(problem, f"clprobe {command}", env) == 0


@pytest.mark.parametrize(("line", "is_name_taken"), [("{}\r\n", False), ("\ufeff{}", False), ("{}\n", True)])
@pytest.mark.slow
def test_renaming_an_icd_mends_all_that_is_wrong_with_it(rig, line, is_name_taken):
    rig.write(rig.vendors / "gpu.icd.txt", line.format(rig.faulty_library("libodd.so", *CARD, "name=odd")))
    if is_name_taken:
        rig.driver("gpu")
    problem = rig.json("devices", "--type", "gpu", status=1).problem("no-device")
    assert problem["verified"] and rig.apply(problem, "clprobe vecadd -d odd --size 99") == 0


@pytest.mark.slow
def test_unsetting_one_variable_is_not_enough_where_two_divert(rig):
    rig.driver("gpu", *CARD)
    empty = rig.write("empty/keep", "").parent
    env = {"OCL_ICD_VENDORS": empty, "OPENCL_VENDOR_PATH": empty}
    problem = rig.json("devices", status=1, env=env).problem("no-device")
    assert problem["verified"] and rig.apply(problem, "clprobe devices", env) == 0
    icd = rig.vendors / "gpu.icd"
    icd.write_bytes(icd.read_bytes().replace(b"\n", b"\r\n"))
    assert not rig.json("devices", status=1, env=env).problem("no-device")["verified"]


def test_a_folder_that_cannot_be_written_gets_no_tried_fix(rig, tool, need):
    need(rig.execute(tool("unshare"), "-rm", "true").status == 0, "a mount namespace")
    rig.write(rig.vendors / "gpu.icd.txt", str(rig.faulty_library("libodd.so", *CARD)))
    outcome = rig.shell("unshare -rm sh -c 'mount --bind -o ro root root && clprobe devices'")
    assert "gpu.icd.txt" in outcome.err and "(tried)" not in outcome.err
