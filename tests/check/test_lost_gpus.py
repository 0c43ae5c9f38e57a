"""No verdict passes on a CPU that stood in for a GPU, and `check` passes no machine that has lost a card."""

import pytest
from rig import GPU, NVIDIA, POCL, SMALL

CARD, SECOND_CARD = "0000:01:00.0", "0000:02:00.0"
VERDICTS = ["vecadd", "check", "selftest --only loops", "bench --only launch", "vecadd --all-devices"]
INTEGRATED = {
    "intel": ("0000:00:02.0", 0x8086, 0x030000, 0x46A6, "i915"),
    "amd": ("0000:0c:00.0", 0x1002, 0x030000, 0x164E, "amdgpu"),
}


@pytest.fixture
def runner(rig):
    """A machine with a card and a CPU driver."""
    rig.card(CARD)
    rig.driver("cpu", SMALL)
    return rig


def severity(report, id):
    return report.problem(id)["severity"]


@pytest.mark.parametrize("command", VERDICTS)
def test_a_cpu_does_not_stand_in_for_a_gpu(runner, command):
    report = runner.json(*command.split(), status=1)
    problem = report.problem("cpu-fallback")
    assert problem["severity"] == "error" and CARD in problem["message"]
    assert "--type cpu" in " ".join(problem["evidence"]) and not report.get("results")
    assert "cpu-fallback" not in runner.json(*command.split(), "--type", "cpu").ids


@pytest.mark.parametrize("command", ["vecadd", pytest.param("check", marks=pytest.mark.slow)])
def test_nor_does_an_accelerator(rig, command):
    rig.card(CARD)
    rig.driver("emulator", "type=8", "name=FPGA Emulation Device")
    problem = rig.json(command, status=1).problem("cpu-fallback")
    assert "only an accelerator" in problem["message"] and "--type accelerator" in problem["evidence"][-1]
    assert "cpu-fallback" not in rig.json(command, "--type", "accelerator").ids


@pytest.mark.slow
def test_a_simulator_is_no_second_device(healthy):
    healthy.driver("cuda", *NVIDIA)
    assert "found 1" in healthy.run("check", "--min-devices", 2, status=1).out


def test_the_crash_of_the_gpus_driver_is_named_as_the_cause(runner):
    runner.register("nvidia", runner.faulty_library("libnvidia-opencl.so.1", "platforms=crash", *NVIDIA))
    assert "crashed" in runner.json("vecadd", status=1).problem("cpu-fallback")["message"]
    assert runner.run("check", "--brief", status=1).out.startswith("FAILED")


@pytest.mark.parametrize("sign", ["a crash", "a device file"])
def test_a_gpu_is_missed_also_where_the_bus_cannot_be_seen(rig, sign):
    rig.driver("cpu")
    if sign == "a crash":
        rig.register("nvidia", rig.faulty_library("libnvidia-opencl.so.1", "platforms=crash"))
    else:
        rig.write("root/dev/nvidia0", "")
    assert severity(rig.json("vecadd", status=1), "cpu-fallback") == "error"


def test_a_gpus_driver_that_crashes_on_a_machine_without_its_card_fails_nothing(rig):
    rig.driver("cpu")
    rig.card("0000:00:01.0", vendor=0x8086, kind=0x060000)  # a bridge, so the bus can be seen
    rig.register("nvidia", rig.faulty_library("libnvidia-opencl.so.1", "platforms=crash"))
    assert rig.json("vecadd").ids == ["driver-crashed"]


def test_the_vendor_of_a_cpu_does_not_select_it_over_that_vendors_card(rig):
    rig.card(CARD, vendor=0x1002, model=0x744C, driver="amdgpu")
    rig.driver("cpu", "vendor=AuthenticAMD")
    assert severity(rig.json("vecadd", "--vendor", "amd", status=1), "cpu-fallback") == "error"


@pytest.mark.parametrize("options", ["--platform cpu", "--device faulty", "--device 0:0"])
def test_a_device_that_was_selected_is_tested(runner, options):
    assert runner.json("vecadd", *options.split())["results"][0]["ok"]


def test_commands_that_give_no_verdict_only_warn(runner):
    assert severity(runner.json("autoconf", "--probe", "opencl"), "cpu-fallback") == "warning"


def test_check_can_allow_it(runner):
    assert runner.json("check", "--allow", "cpu-fallback").problem("cpu-fallback")["allowed"]


@pytest.mark.parametrize("command", ["vecadd", "check"])
@pytest.mark.parametrize("place", ["container", "job"])
def test_a_card_that_was_not_given_is_only_a_warning(runner, command, place):
    if place == "container":
        runner.write("root/.dockerenv", "")
    env = {"CUDA_VISIBLE_DEVICES": "NoDevFiles"} if place == "job" else {}
    assert severity(runner.json(command, env=env), "cpu-fallback") == "warning"


def test_a_card_that_a_container_was_given_must_work(runner):
    runner.write("root/.dockerenv", ""), runner.write("root/dev/nvidia3", "")
    assert severity(runner.json("check", status=1), "cpu-fallback") == "error"


@pytest.fixture
def one_of_two(rig):
    rig.card(CARD), rig.card(SECOND_CARD)
    rig.driver("nvidia", *NVIDIA)
    return rig


@pytest.mark.parametrize("options", ["", "--type gpu", "--vendor nvidia", "--platform nvidia"])
def test_check_fails_if_one_card_of_several_is_lost(one_of_two, options):
    report = one_of_two.json("check", *options.split(), status=1)
    (failed,) = [check for check in report["checks"] if not check["ok"]]
    assert severity(report, "gpu-unserved") == "error" and SECOND_CARD in failed["message"]


@pytest.mark.parametrize("options", [f"--device {CARD}", "--allow gpu-unserved"])
def test_check_can_be_told_to_do_without_it(one_of_two, options):
    assert one_of_two.json("check", *options.split())["devices"][0]["pci_address"] == CARD


@pytest.mark.parametrize(("visible", "status"), [("0", 0), ("0,1", 1)])
def test_a_job_must_get_the_cards_that_it_was_given(one_of_two, visible, status):
    one_of_two.json("check", env={"CUDA_VISIBLE_DEVICES": visible}, status=status)


@pytest.mark.parametrize("maker", INTEGRATED)
def test_an_idle_integrated_gpu_beside_a_working_card_is_only_a_warning(rig, maker):
    rig.card(CARD), rig.card(*INTEGRATED[maker])
    rig.driver("nvidia", *NVIDIA)
    assert severity(rig.json("check"), "gpu-unserved") == "warning"


def test_a_lost_card_beside_a_working_integrated_gpu_fails_check_and_is_named_by_vecadd(rig):
    rig.card(CARD), rig.card(*INTEGRATED["intel"])
    rig.driver("intel", GPU, "vendor=Intel(R) Corporation", "pci_bus=0", "pci_slot=2")
    assert severity(rig.json("check", status=1), "gpu-unserved") == "error"
    assert severity(rig.json("vecadd"), "gpu-unserved") == "warning"
    assert "gpu-unserved" not in rig.json("vecadd", "--vendor", "intel").ids


@pytest.mark.parametrize("options", ["--type gpu", "--type accelerator", "--type cpu", "--gpu_type NVIDIA"])
def test_a_simulator_is_of_no_type(healthy, options):
    assert "no-device" in healthy.json("check", *options.split(), status=1).ids


def test_a_simulator_is_chosen_last_or_by_name(healthy):
    healthy.driver("zzz")
    assert healthy.json("vecadd", "--size", 9)["results"][0]["device"]["platform"] == "zzz"
    for option in ("--device", "--platform"):
        assert healthy.json("check", option, "oclgrind")["devices"][0]["platform"] == "Oclgrind"


def test_an_accelerator_beside_the_cpu_does_not_hide_the_loss(runner):
    runner.driver("emulator", "type=8")
    assert runner.run("check", "--brief", status=1).out.startswith(f"FAILED card: cpu-fallback at {CARD}")


@pytest.mark.parametrize(("value", "status"), [("all", 1), ("NoDevFiles", 0)])
def test_only_a_value_that_means_no_card_excuses_a_missing_one(runner, value, status):
    assert "cpu-fallback" in runner.json("vecadd", env={"CUDA_VISIBLE_DEVICES": value}, status=status).ids


@pytest.mark.slow
def test_a_job_with_two_of_four_cards_names_none_that_it_may_not_have(rig):
    for bus in range(1, 5):
        rig.card(f"0000:0{bus}:00.0")
    rig.driver("cuda", *NVIDIA)
    problem = rig.json("check", env={"CUDA_VISIBLE_DEVICES": "0,1"}, status=1).problem("gpu-unserved")
    assert problem["message"] == "2 GPUs of this kind should work here, but only 1 did"


def test_a_driver_that_the_host_kept_from_starting_is_no_pass(cpu):
    cpu.driver("starved", "platforms=kill")
    assert severity(cpu.json("check", status=1), "host-trouble") == "error"


def test_a_linker_that_lacks_open_files_is_not_called_missing(rig):
    rig.driver(POCL, "build_error=-11", "says=ld: cannot find -lgcc: Too many open files")
    assert "no-linker" not in rig.json("vecadd", status=1).ids
