"""A made-up machine for one test: its drivers, its /sys and /dev, and the installed command run on it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from ctypes.util import find_library
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil

TESTS = Path(__file__).resolve().parent
PROJECT = TESTS.parent
CLPROBE = shutil.which("clprobe", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
LOADER = "libOpenCL.so.1"
GPU = "type=4"
SMALL = f"memory={128 << 20}"  # little for bench to read
SYSTEM_DRIVERS = {"pocl": "pocl", "rusticl": "RusticlOpenCL", "nvidia": "nvidia-opencl"}
WHEEL_FOLDER = Path(find_spec("pyopencl").origin).parent / ".libs"  # with pyopencl's own loader
NVIDIA = (GPU, "vendor=NVIDIA Corporation", "name=A card", "pci_bus=1")
POCL = "Portable Computing Language"
WITHOUT_LINKER = ("build_error=-11", "says=error: linker command failed", "program=ld")
CARD_FOLDER = "root/sys/bus/pci/devices/0000:01:00.0"


@cache
def real_library(name):
    """The library of a real driver, or None where it is not installed."""
    if name in SYSTEM_DRIVERS:
        return find_library(SYSTEM_DRIVERS[name])
    places = {
        "intel": [(Path(sysconfig.get_path("data")), "lib/libintelocl.so")],
        # By way of its parent, or clprobe would call the wheel's library bundled.
        "oclgrind": [
            (WHEEL_FOLDER / "../.libs", "liboclgrind-rt-icd*.so"),
            (Path("/usr/lib"), "oclgrind/*-icd.so"),
        ],
        "pocl7": [(PROJECT / ".drivers/pocl7", "lib/libpocl.so.2")],
    }
    return next((str(path) for folder, pattern in places[name] for path in folder.glob(pattern)), None)


REAL_DRIVERS = ["intel", "pocl", "rusticl", "oclgrind"]
REAL_DRIVERS += ["nvidia"] * bool(real_library("nvidia"))  # no CI machine has it


def cpu_driver():
    """The name of the driver for tests that need just any. Other processors than x86-64 have no wheel."""
    return "intel" if real_library("intel") else "pocl"


def copy_package(folder):
    """For a Python that cannot run pip here."""
    shutil.rmtree(folder / "clprobe", ignore_errors=True)
    for source, target in (("clprobe", "clprobe"), ("probes", "clprobe/probes")):
        shutil.copytree(PROJECT / source, folder / target, ignore=shutil.ignore_patterns("__pycache__"))


def compile_c(output, *arguments):
    subprocess.run(["cc", "-std=gnu11", "-O1", "-o", output, *arguments], check=True)
    return output


def build_library(folder):
    if not find_library("OpenCL"):  # then pyopencl's loader stands in for the system's
        (folder / "loader").mkdir()
        for name in (LOADER, "libOpenCL.so"):
            (folder / "loader" / name).symlink_to(next(WHEEL_FOLDER.glob("libOpenCL*")))
    return compile_c(folder / "libfaulty.so", "-shared", "-fPIC", TESTS / "faulty_icd.c", "-ldl")


@cache
def _validator():
    from jsonschema import Draft202012Validator

    def closed(node):  # the published schema allows new keys; ours must all be in it
        if isinstance(node, dict):
            node = {key: closed(value) for key, value in node.items()}
            return (
                {"unevaluatedProperties": False, **node}
                if "description" in node and "title" in node
                else node
            )
        return list(map(closed, node)) if isinstance(node, list) else node

    return Draft202012Validator(closed(json.loads((PROJECT / "docs/schema.json").read_text())))


def validate(report):
    _validator().validate(report)
    return report


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Report(dict):
    """A command's JSON object."""

    @property
    def ids(self):
        return [problem["id"] for problem in self["problems"]]

    @property
    def devices(self):
        return [device for platform in self["platforms"] for device in platform["devices"]]

    def problem(self, id):
        assert id in self.ids, self["problems"]
        return self["problems"][self.ids.index(id)]


class Rig:
    command = (CLPROBE,)

    def __init__(self, folder, library, cache_folder=None):
        self.folder, self.library = folder, library
        self.backend = real_library(cpu_driver())
        self.cache_folder = cache_folder or folder / "pocl-cache"
        self.root = folder / "root"
        self.vendors = self.root / "etc/OpenCL/vendors"
        self.vendors.mkdir(parents=True)
        self.write("root/etc/os-release", "ID=debian\n")
        kept = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "OPENBLAS_CORETYPE")
        self.env = {
            **{name: os.environ[name] for name in kept if name in os.environ},
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "CLPROBE_SYSROOT": str(self.root),
            "CLPROBE_BUNDLED": "0",
            "OPENCL_VENDOR_PATH": str(self.vendors),  # for the system's loader
            "POCL_CACHE_DIR": str(self.cache_folder),
            "RUSTICL_ENABLE": "llvmpipe",
            "RIG": str(folder),
        }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def register(self, name, library):
        return self.write(self.vendors / f"{name}.icd", f"{library}\n")

    def faulty_library(self, filename, *settings):
        lines = [*settings, f"backend={self.backend}", f"cache={self.cache_folder}"]
        lines += [f"kept_builds={self.cache_folder}"] * (self.backend == real_library("intel"))
        # The vector add then takes a ninth of its floats, which saves most of a second on a simulator.
        lines += [f"memory={1 << 20}"] * (self.backend == real_library("oclgrind"))
        lines += [f"trace={self.folder / 'trace'}", ""]
        self.write(f"lib/{filename}.conf", "\n".join(lines).encode(errors="surrogateescape"))
        return Path(shutil.copy(self.library, self.folder / "lib" / filename))

    def driver(self, name, *settings):
        """Registers a copy of the faulty driver; faulty_icd.c lists the settings."""
        return self.register(name, self.faulty_library(f"lib{name}.so", *settings, f"platform={name}"))

    def card(self, address, vendor=0x10DE, kind=0x030200, model=0x2330, driver="nvidia"):
        folder = f"root/sys/bus/pci/devices/{address}"
        for name, value in (("class", kind), ("vendor", vendor), ("device", model)):
            path = self.write(f"{folder}/{name}", f"{value:#06x}\n")
        if driver:
            path.with_name("driver").symlink_to(f"../../../bus/pci/drivers/{driver}")

    def link(self, folder=CARD_FOLDER, width=16, full=16, speed="32.0 GT/s PCIe", now="2.5 GT/s PCIe"):
        self.files(
            folder,
            current_link_width=width,
            max_link_width=full,
            max_link_speed=speed,
            current_link_speed=now,
        )

    def files(self, folder, **values):
        for name, value in values.items():
            self.write(f"{folder}/{name}", f"{value}\n")

    def nvml(self, **state):
        """The environment in which NVML tells of one card; fake_nvml.c lists the states."""
        folder = self.library.with_name("nvml")
        if not folder.exists():
            folder.mkdir()
            compile_c(folder / "libnvidia-ml.so.1", "-shared", "-fPIC", TESTS / "fake_nvml.c")
        return {"LD_LIBRARY_PATH": folder, **{f"NVML_{name.upper()}": value for name, value in state.items()}}

    def apply(self, problem, then="true", env=None):
        """Pastes the fix into a shell, and gives the status of what follows it."""
        return self.shell(f"{problem['fix'].replace('sudo ', '')}\n{then}", env).status

    def trace(self):
        path = self.folder / "trace"
        return path.read_text() if path.exists() else ""

    def environment(self, env=None):
        variables = {
            name: str(value) for name, value in {**self.env, **(env or {})}.items() if value is not None
        }
        if self.library and (loader := self.library.with_name("loader")).exists():
            variables["LD_LIBRARY_PATH"] = ":".join(
                filter(None, [variables.get("LD_LIBRARY_PATH"), str(loader)])
            )
        return variables

    def execute(self, *command, env=None, stdin=b""):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.environment(env),
            input=stdin,
            capture_output=True,
            timeout=900,
            start_new_session=True,  # no terminal
        )
        return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())

    def run(self, *arguments, status=0, under=(), **how):
        outcome = self.execute(*under, *self.command, *arguments, **how)
        assert "Traceback" not in outcome.err and "internal-error" not in outcome.err, outcome.err
        assert outcome.status == status, outcome
        assert "\x1b" not in outcome.out + outcome.err
        assert not self.survivors()
        return outcome

    def json(self, *arguments, status=0, after=(), **how):
        out = self.run(*arguments, "--json", *after, status=status, **how).out
        assert out.count("\n") == 1
        report = validate(Report(json.loads(out)))
        assert report["ok"] == (status == 0)
        return report

    def watch(self, *command, flags=(), **how):
        return self.json("doctor", *flags, after=("--", *command), **how)

    def refuses(self, *arguments, **how):
        """The message of a run that must end with status 2 and print no result."""
        outcome = self.run(*arguments, status=2, **how)
        assert outcome.out == ""
        return outcome.err

    def reproduce(self, test, *arguments, folder="saved"):
        """Builds and runs the C program that --save-probes wrote for this test."""
        source = self.folder / folder / f"correct_{test.replace(' ', '_')}.c"
        subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", source, "-lOpenCL"], cwd=self.folder, check=True)
        return self.execute("./a.out", *arguments, env={"OCL_ICD_VENDORS": self.vendors})  # for any loader

    def shell(self, script, env=None):
        path = f"{Path(CLPROBE).parent}{os.pathsep}{self.env['PATH']}"
        return self.execute("bash", "-c", script, env={"PATH": path, **(env or {})})

    def survivors(self):
        """The processes of this rig that are still alive after a moment's grace."""

        def ours(process):
            try:
                return process.environ().get("RIG") == str(self.folder)
            except psutil.Error:
                return False

        alive = psutil.wait_procs(list(filter(ours, psutil.process_iter())), 3)[1]
        return list(filter(ours, alive))  # a zombie has no environment


def unprivileged(tool):
    """Root without its right to ignore file modes."""
    return [tool("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
