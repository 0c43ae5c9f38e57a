import os
import shutil

import pytest
from hypothesis import settings
from rig import (
    LOADER,
    REAL_DRIVERS,
    TESTS,
    Rig,
    any_pocl,
    build_library,
    bundled_knows_this_processor,
    compile_c,
    real_library,
)
from vendors import lab

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")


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
def shared(tmp_path_factory, need, tool):
    tool("cc")
    need(any_pocl(), "PoCL")
    folder = tmp_path_factory.mktemp("shared")
    run_folder = folder.parent.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    return build_library(folder), run_folder / "pocl-cache"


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
def pocl(rig):
    """A machine with one healthy driver."""
    rig.register("pocl", any_pocl())
    return rig


@pytest.fixture
def with_driver(rig, need):
    def register(name):
        library = need(real_library(name), f"the {name} driver")
        rig.register(name, library)
        if name == "intel":
            rig.env["LD_LIBRARY_PATH"] = os.path.dirname(library)
        rig.driver_name = name
        return rig

    return register


@pytest.fixture
def working_bundled(with_driver):
    """A machine with the bundled PoCL. Nothing can be installed to make it work on a newer processor."""
    rig = with_driver("bundled")
    if not bundled_knows_this_processor():
        pytest.skip("the bundled PoCL does not know this processor")
    return rig


@pytest.fixture
def healthy(with_driver):
    """A machine with the driver that builds fastest: Oclgrind takes a tenth of PoCL's time."""
    return with_driver("oclgrind")


@pytest.fixture
def quick_backend(rig):
    """The stand-in works on Oclgrind, for tests that build much and run little."""
    rig.backend = real_library("oclgrind") or rig.backend


@pytest.fixture(params=REAL_DRIVERS)
def real(request, with_driver):
    """A machine with one real driver, for each in turn."""
    return with_driver(request.param)


@pytest.fixture(params=lab.DRIVERS)
def vendor(request, tmp_path, need, tool):
    """A machine with one vendor's driver, for each in turn. Name some with `indirect` parameters."""
    need((lab.ROOT / "ready").exists(), "`make drivers`")
    tool("bwrap")
    return lab.VendorRig(tmp_path, request.param)
