"""Every command and mode, against each kind of fault: the documented status and valid JSON."""

import subprocess

import pytest
from rig import LOADER, SMALL

# How far a command must get with a driver. A fault is in its way if it strikes at that stage or earlier.
LIST, BUILD, RUN, NEVER = range(4)
FAULTS = {
    "load=crash": LIST,
    "platforms=exit": LIST,
    "enumerate=hang": LIST,
    "enumerate_error=-6": LIST,
    "no_platform": LIST,
    "devices=0": LIST,
    "context=crash": BUILD,
    "context_error=-33": BUILD,
    "no_compiler": BUILD,
    "build_error=-11": BUILD,
    "build=full_disk": BUILD,
    "buffer_error=-4": RUN,
    "kernel=crash": RUN,
    "kernel=kill": RUN,
    "kernel_error=-5": RUN,
    "idle_kernel=0": RUN,
    "context=chatter": NEVER,
    "exit=crash": NEVER,
}
MODES = {
    "devices": LIST,
    "info": LIST,
    "info --get name": LIST,
    "build k.cl --cache-dir cache -o k.bin --depfile k.d --junit k.xml": BUILD,
    "build k.cl --all-devices": RUN,
    "vecadd --size 1K": RUN,
    "vecadd --size 1K --from-binary --all-devices": RUN,
    "autoconf --probe fma": RUN,
    "autoconf --probe fma --all-devices": RUN,
    "bench --only launch": RUN,
    "selftest --only calls,memory --memory 64K --save-probes saved --junit s.xml": RUN,
    "check --require-feature fma --selftest calls --prometheus c.prom --junit c.xml": RUN,
    "doctor": RUN,
    "doctor -- PROGRAM": RUN,
    "doctor --rerun --save-kernels saved -- COMPUTING": RUN,
    "doctor --pid": RUN,
}
QUICK = {"build_error=-11", "kernel=crash"}


def cases():
    for fault in FAULTS:
        for mode in MODES:
            is_quick = fault in QUICK and mode in ("doctor -- PROGRAM", "doctor --pid")
            yield pytest.param(fault, mode, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize(("fault", "mode"), list(cases()))
def test_status_and_json(rig, client, computing, fault, mode):
    status = int(FAULTS[fault] <= MODES[mode])
    rig.write("k.cl", "kernel void k(global int *a) { *a = 1; }")
    rig.env["CLPROBE_TIMEOUT"] = 1 if "hang" in fault else 30
    settings = fault, SMALL, "type=14"  # a simulator gets small work
    if mode == "doctor --pid":
        rig.driver("bad")  # the process must be alive, so the driver breaks after it has started
        environment = rig.environment({"RIG": None})
        with subprocess.Popen([client, LOADER, "wait"], env=environment, stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                rig.write("lib/libbad.so.conf", "\n".join([*settings, rig.read("lib/libbad.so.conf")]))
                report = rig.json("doctor", "--pid", process.pid, status=status)
            finally:
                process.kill()
    elif mode == "doctor -- PROGRAM":
        rig.driver("bad", *settings)
        status = 1 if fault == "exit=crash" else status  # that ends the program too
        report = rig.json("doctor", after=("--", "timeout", "-sKILL", 2, client, LOADER), status=status)
    elif mode.endswith("COMPUTING"):
        rig.driver("bad", *settings)
        flags = *mode.split()[1:-2], "--deadline", 1 if "hang" in fault else 60
        quietly = "sh", "-c", 'exec "$@" > /dev/null', "-"  # what a driver prints there is the program's own
        report = rig.watch(*quietly, *computing(), flags=flags, status=int(status or fault == "exit=crash"))
    else:
        rig.driver("bad", *settings)
        report = rig.json(*mode.split(), status=status)
    # This advice is for a fault that cost no result. `info` needs a context only for image formats.
    is_called_harmless = "If other programs fail in the same way" in str(report["problems"])
    assert is_called_harmless == (fault == "exit=crash" or (fault, mode) == ("context=crash", "info"))


@pytest.mark.slow
@pytest.mark.parametrize("fault", [fault for fault in FAULTS if "hang" not in fault])
def test_the_text_forms_and_diff(rig, fault):
    rig.driver("bad", "type=14")
    rig.write("good.json", rig.run("info", "--json").out)
    rig.driver("bad", fault, "type=14")
    status = int(FAULTS[fault] <= RUN)
    assert rig.run("doctor", "--report", status=status).out.startswith("### OpenCL report")
    assert rig.run("check", "--brief", "--baseline", "good.json", status=status).out.count("\n") == 1
    rig.write("now.json", rig.execute(*rig.command, "info", "--json").out)
    if FAULTS[fault] == LIST:
        assert "node-failed" in rig.json("diff", "good.json", "now.json", status=1).ids
