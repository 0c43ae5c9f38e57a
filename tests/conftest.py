import os
import shutil
import signal

import pytest
from hypothesis import settings
from rig import LOADER, PROJECT, REAL_DRIVERS, TESTS, Rig, build_library, compile_c, cpu_driver, real_library
from vendors import lab

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """`nohup` and `&` ignore signals that tests send. A child inherits that, but not a handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_xdist_auto_num_workers():
    """Many tests wait for a driver that hangs, and meanwhile a further worker has the core."""
    return os.cpu_count() + 1


@pytest.fixture(scope="session")
def need():
    """Skips where something is not installed, except where everything must be."""

    def need(found, what):
        if not found:
            (pytest.fail if os.environ.get("CLPROBE_TESTS_NO_SKIP") else pytest.skip)(f"needs {what}")
        return found

    return need


@pytest.fixture(scope="session")
def tool(need):
    return lambda name: need(shutil.which(name), name)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """What every test of a command needs. Without it the run must fail, and not skip."""
    if not shutil.which("cc"):
        pytest.fail("the tests need a C compiler, as `cc`", pytrace=False)
    if not real_library(cpu_driver()):
        pytest.fail("the tests need a driver: the extra `cpu` on x86-64, and PoCL elsewhere", pytrace=False)
    folder = tmp_path_factory.mktemp("shared")
    run_folder = folder.parent.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    (run_folder / "cache").mkdir(exist_ok=True)
    return build_library(folder), run_folder / "cache"


@pytest.fixture(scope="session")
def client(shared):
    return compile_c(shared[0].with_name("client"), TESTS / "client.c", "-ldl", "-pthread")


@pytest.fixture(scope="session")
def computing(shared):
    """The command of a program that computes; computing_client.c lists its settings."""
    program = compile_c(shared[0].with_name("computing"), TESTS / "computing_client.c", "-ldl", "-pthread")
    return lambda *settings, loader=LOADER: (program, loader, *settings)


@pytest.fixture
def rig(tmp_path, shared):
    """A machine with no driver."""
    return Rig(tmp_path, *shared)


@pytest.fixture
def cpu(with_driver):
    """A machine with one healthy driver, for its CPU."""
    return with_driver(cpu_driver())


@pytest.fixture
def pocl(with_driver):
    return with_driver("pocl")


@pytest.fixture
def with_driver(rig, need):
    def register(name):
        library = need(real_library(name), f"the {name} driver")
        rig.register(name, library)
        rig.driver_name = name
        return rig

    return register


@pytest.fixture
def pocl_wheel(rig, need):
    """A machine whose user has installed pyopencl[pocl]."""
    folder = PROJECT / ".drivers/pocl-wheel"
    need(folder.exists(), "`make drivers`")
    rig.env |= {"PYTHONPATH": folder, "CLPROBE_BUNDLED": None}
    return rig


@pytest.fixture
def healthy(with_driver):
    """A machine with the driver that builds fastest: Oclgrind takes a third of Intel's time."""
    return with_driver("oclgrind")


@pytest.fixture
def quick_backend(rig):
    """The stand-in works on Oclgrind, for tests that build sources of their own and run little."""
    rig.backend = real_library("oclgrind") or rig.backend


FROM_PIP = ("intel", "oclgrind")  # with only these, `make test` does the same on every machine


@pytest.fixture(
    params=[pytest.param(name, marks=[pytest.mark.slow] * (name not in FROM_PIP)) for name in REAL_DRIVERS]
)
def real(request, with_driver):
    """A machine with one real driver, for each in turn."""
    return with_driver(request.param)


@pytest.fixture(params=lab.DRIVERS)
def vendor(request, tmp_path, shared, need, tool):
    """A machine with one vendor's driver, for each in turn. Name some with `indirect` parameters."""
    need((lab.ROOT / "ready").exists(), "`make drivers`")
    tool("bwrap")
    return lab.VendorRig(tmp_path, request.param, shared[1])
