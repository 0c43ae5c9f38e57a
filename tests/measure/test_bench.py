import pytest

KEYS = ["memory_gb_s", "fp32_gflops", "fp64_gflops", "to_device_gb_s", "from_device_gb_s", "launch_us"]


@pytest.mark.parametrize("name", ["pocl", "oclgrind"])
@pytest.mark.slow
def test_every_measure_has_a_median_and_a_spread(with_driver, name):
    (result,) = with_driver(name).json("bench")["results"]
    for key in KEYS:
        spread = result["spread"][key]
        assert 0 < spread["low"] <= result[key] <= spread["high"] and spread["samples"] >= 3


def test_only_and_unsupported(rig):
    rig.driver("no_doubles")
    (result,) = rig.json("bench", "--only", "FP64,transfer")["results"]
    assert [key for key in KEYS if result[key]] == ["to_device_gb_s", "from_device_gb_s"]
    assert "not supported" in rig.run("bench", "--only", "fp64").out
    assert "Did you mean memory" in rig.refuses("bench", "--only", "memroy")


@pytest.mark.parametrize(
    ("setting", "measures"),
    [
        ("idle_kernel=0", "memory,fp32,launch"),
        ("idle_kernel=3", "launch"),  # works at first, then drops launches
        ("flip_bit", "memory,fp32,transfer,launch"),
        ("kernel=crash", "fp32,launch"),
    ],
)
@pytest.mark.slow
def test_a_wrong_driver_gets_no_figure(rig, setting, measures):
    rig.driver("bad", setting)
    (result,) = rig.json("bench", "--only", measures, status=1)["results"]
    assert [result[key] for key in KEYS] == [None] * 6 and len(result["failed"]) > measures.count(",")
