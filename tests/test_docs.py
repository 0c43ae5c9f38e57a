"""The docs' examples run, and their tables are complete."""

import re

import pytest
from rig import GPU, PROJECT

from clprobe.common.findings import FINDINGS
from clprobe.common.problems import Problem


def page(name):
    return (PROJECT / name).read_text()


def block(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.S)[1]


@pytest.mark.slow
def test_the_readmes_examples_print_what_it_shows(rig):
    card = ("name=NVIDIA H200", "vendor=NVIDIA Corporation", "version=OpenCL 3.0", "memory=150109880320")
    library = rig.faulty_library(
        "libnvidia-opencl.so.1", GPU, "platform=NVIDIA CUDA", "driver_version=580.178.04", *card
    )
    env = {"OCL_ICD_FILENAMES": library.name, "LD_LIBRARY_PATH": library.parent}
    examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block("README.md", "console"), re.M)
    assert len(examples) == 3
    for command, shown in examples:
        outcome = rig.shell(f"{{ {command}; }} 2>&1", env)
        # The stand-in has the host's cores.
        assert (outcome.status, re.sub(r"\d+ compute units?", "132 compute units", outcome.out)) == (0, shown)


KERNEL = '#include "my n.h"\n#ifndef HAVE_FP64\n#error no flags\n#endif\n'
KERNEL += "kernel void k(global double *a) { *a = N; }\n"
RECIPES = {
    "make": ("Makefile", "true", "make -C 'my src'"),
    "cmake": ("CMakeLists.txt", "cmake -S 'my src' -B out", "cmake --build out"),
    "meson": ("meson.build", "meson setup out 'my src'", "ninja -C out"),
}


@pytest.mark.parametrize("system", RECIPES)
@pytest.mark.slow
def test_a_recipe_rebuilds_when_it_must_and_only_then(rig, quick_backend, tool, system):
    tool(system)
    name, set_up, build = RECIPES[system]
    rig.driver("traced")
    rig.write(f"my src/{name}", block("docs/build-systems.md", system))
    rig.write("my src/kernel.cl", KERNEL)
    rig.write("my src/my n.h", "#define N 1")
    assert rig.shell(set_up).status == 0

    def rebuilds():
        outcome = rig.shell(build)
        assert outcome.status == 0, outcome
        return "1 of 1 file built" in outcome.out

    assert rebuilds() and not rebuilds()
    rig.write("my src/my n.h", "#define N 2")
    assert rebuilds()
    rig.driver("traced", "driver_version=2")
    assert rebuilds() and not rebuilds()
    assert not (rig.folder / "my src/clprobe-logs").exists()


@pytest.mark.slow
def test_the_example_probe(cpu):
    cpu.write("own/rotate.cl", block("docs/probes.md", "c"))
    assert cpu.run("autoconf", "--probe-dir", "own", "--probe", "rotate").out == "-DHAVE_ROTATE"


def test_every_probe_is_in_the_table(rig):
    listed = [each["macro"] for each in rig.json("autoconf", "--list")["catalogue"]]
    assert re.findall(r"^\| `(HAVE_\w+)`", page("docs/probes.md"), re.M) == listed


def test_the_docs_list_exactly_the_table_of_findings():
    tables = page("docs/troubleshooting.md") + page("docs/programs.md")
    tables += page("docs/json.md").partition("## Problem ids")[2]
    first_cells = " ".join(re.findall(r"^\| (`[a-z][^|]*)\|", tables, re.M))
    assert set(re.findall(r"`([a-z-]+)`", first_cells)) == set(FINDINGS)


def test_a_problem_must_be_in_the_table_of_findings():
    source = "".join(path.read_text() for path in (PROJECT / "clprobe").rglob("*.py"))
    assert set(re.findall(r'Problem\(\s*"([\w-]+)"', source)) <= set(FINDINGS)
    with pytest.raises(ValueError, match="no-such-id"):
        Problem("no-such-id", "error", "")


def test_links_lead_somewhere():
    for path in (PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https:)([^)#]+)", path.read_text()):
            assert (path.parent / target).exists(), f"{path.name}: {target}"


@pytest.mark.slow
def test_the_nhc_and_nagios_recipes_give_the_reason_and_the_status(rig):
    nhc = 'die() { echo "$2"; }\n' + block("docs/clusters.md", "bash") + "check_clprobe"
    assert rig.shell(nhc).out == "clprobe: FAILED min-devices, no device\n"
    assert rig.shell(re.findall(r"```sh\n(.*?)```", page("docs/clusters.md"), re.S)[-1]).status == 2
