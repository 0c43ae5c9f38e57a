import ast
import os
import pty
import re
import shutil
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from rig import CLPROBE, NVIDIA, PROJECT

from clprobe import __version__

COMMANDS = ["devices", "info", "vecadd", "selftest", "doctor", "autoconf", "build", "check", "bench", "diff"]


def on_terminal(rig, *arguments, columns=80, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = rig.environment({"TERM": "xterm-256color", **env})
    with subprocess.Popen([CLPROBE, *arguments], cwd=rig.folder, env=environment, **streams):
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # how Linux ends a terminal
            while chunk := os.read(ours, 1 << 16):
                screen += chunk
    os.close(ours)
    return screen.decode().replace("\r\n", "\n")


def test_version_and_module(rig):
    assert rig.run("--version").out == rig.execute(sys.executable, "-m", "clprobe", "--version").out
    assert rig.run("--version").out == f"clprobe {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_reference_has_every_option(rig, command):
    text = rig.run(command, "--help").out
    assert f"clprobe {command}" in text.partition("Examples:")[2]
    reference = (PROJECT / "docs/commands.md").read_text()
    assert [
        each for each in re.findall(r"^  (?:-\w, )?(--?[\w-]+)", text, re.M) if each not in reference
    ] == []


def test_a_mistyped_command_gets_a_suggestion(rig):
    assert "Did you mean devices" in rig.refuses("devcies")
    assert "Commands:" in rig.refuses()


@pytest.mark.parametrize(("words", "expected"), [("clprobe ve", "vecadd"), ("clprobe info --type g", "gpu")])
def test_shell_completion(rig, words, expected):
    env = {"_CLPROBE_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": words.count(" ")}
    assert rig.run(env=env).out == f"plain,{expected}\n"


def test_closed_and_full_outputs(cpu):
    closed = cpu.shell("set -o pipefail; clprobe info | true")
    assert (closed.status, closed.err) == (0, "")
    assert cpu.shell("clprobe devices <&- >&- 2>&-").status == 0
    full = cpu.shell("clprobe devices > /dev/full")
    assert full.status == 2 and "No space left" in full.err


def test_modules_in_the_working_folder_are_not_imported(cpu):
    for name in ("numpy", "ctypes", "struct"):
        cpu.write(f"{name}.py", "raise SystemExit(9)")
    assert "PASSED" in cpu.run("vecadd").out


def test_a_terminal_gets_colour_unless_told_otherwise(rig):
    rig.driver("odd", "name=[gfx1100] [/x] :smile: \x1b[2J")
    coloured, plain = on_terminal(rig, "devices"), on_terminal(rig, "devices", NO_COLOR="1")
    assert "\x1b[1m" in coloured and "\x1b[2J" not in coloured
    assert "\x1b" not in plain and r"[gfx1100] [/x] :smile: \x1b[2J" in plain


@pytest.mark.parametrize("columns", [80, 120])
def test_tables_fit_the_terminal(cpu, columns):
    table = [
        line
        for line in on_terminal(cpu, "info", columns=columns, NO_COLOR="1").split("\n")
        if line[:2] == "  "
    ]
    assert len(table) > 100 and max(map(len, table)) <= columns and "…" not in "".join(table)


def test_a_terminal_gets_progress_a_newline_and_indented_json(healthy):
    screen = on_terminal(healthy, "autoconf")
    assert "/5" in screen and screen.endswith("-DHAVE_PRAGMA_UNROLL\n")
    assert on_terminal(healthy, "devices", "--json").startswith('{\n  "schema": 1')


@pytest.mark.slow
def test_a_copy_from_a_git_url_works_from_any_folder(healthy, tool):
    source, target = healthy.folder / "source", healthy.folder / "installed"
    for name in ("clprobe", "probes"):
        shutil.copytree(PROJECT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, source)
    git = f"{tool('git')} -C source -c user.name=test -c user.email=test@example.invalid"
    assert healthy.shell(f"{git} init && {git} add . && {git} commit -m all").status == 0
    subprocess.run([sys.executable, "-m", "venv", target], check=True)
    subprocess.run(
        [target / "bin/pip", "install", "--no-compile", f"git+{source.as_uri()}"],
        check=True,
        capture_output=True,
    )

    def shipped(*folders):
        return sorted(
            path.name for each in folders for path in each.rglob("*") if path.suffix in (".py", ".cl")
        )

    (package,) = target.glob("lib/*/site-packages/clprobe")
    assert shipped(package) == shipped(source / "clprobe", source / "probes")
    for command in ("check", "autoconf", "selftest --only calls,abs"):
        assert healthy.execute(target / "bin/clprobe", *command.split(), env={"PYTHONPATH": None}).status == 0


@pytest.mark.slow
def test_a_failure_on_a_terminal_breaks_no_word_and_ends_in_one_verdict(rig):
    rig.driver("cuda", *NVIDIA, "build_error=-11")
    screen = on_terminal(rig, "check", "--min-memory", "80GB", NO_COLOR="1")
    assert max(map(len, (line for line in screen.splitlines() if "/tmp" not in line))) <= 80
    assert "CL_BUILD_PROGRAM_FAILURE" in screen and "check-failed" not in screen
    assert screen.endswith("FAILED  1 of 3 checks passed; failed: vecadd, min-memory\n")


def test_info_on_a_terminal_shows_equal_cards_once(rig):
    rig.driver("cuda", *NVIDIA, "devices=8")
    screen = on_terminal(rig, "info", NO_COLOR="1")
    assert (
        screen.count("Largest allocation") == screen.count("cl_khr_pci_bus_info") == 1
        and " bytes)" not in screen
    )
    assert re.search(r"Preferred( +\d+){7}\n", screen) and "0:7  0000:08:00.0" in screen


@pytest.mark.slow
def test_natural_guesses(pocl):
    assert pocl.run("-l").out == pocl.run("devices").out and "pocl" in pocl.run("devices", "-p", "PoCL").out
    assert "`clprobe devices -t gpu`" in pocl.refuses("-t", "gpu", "devices")
    assert "GLOBAL_MEM_SIZE" in pocl.run("info", "--raw", "--prop", "global-mem-size").out
    pocl.run("check", "--require-extension", "cl_khr_fp64,cl_khr_byte_addressable_store")
    pocl.write("k.cl", "#if __OPENCL_C_VERSION__ != 110\n#error\n#endif\nkernel void k(void) {}")
    pocl.run("build", "k.cl", "-cl-std=CL1.1", "--options", "-w")


def test_help_puts_a_commands_own_options_first(rig):
    assert re.findall(r"^(\w[\w ]+):$", rig.run("check", "--help").out, re.M) == [
        "Options",
        "Choosing a device",
        "General",
        "For BOINC",
        "Examples",
    ]


def test_devices_imports_only_what_it_needs(healthy):
    script = "import atexit, sys; from clprobe.cli.main import main; "
    script += "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    modules = healthy.execute(sys.executable, "-c", script, "devices").err.split()
    ours = [name for name in modules if name.startswith("clprobe")]
    unneeded = ("clprobe.doctor.rules", "clprobe.devices.cards", "clprobe.render.shells", "clprobe.measure")
    assert 0 < len(ours) <= 55 and not [name for name in ours if name.startswith(unneeded)]
    assert not {"numpy", "pyopencl", "rich", "psutil"} & set(modules)


def test_no_two_modules_import_each_other():
    imports = {}
    for path in (PROJECT / "clprobe").rglob("*.py"):
        statements = (
            node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
        )
        names = {
            name
            for node in statements
            for alias in node.names
            for name in (node.module, f"{node.module}.{alias.name}")
        }
        imports[".".join(path.relative_to(PROJECT).with_suffix("").parts)] = names
    assert len(imports) > 100
    assert [(one, other) for one in imports for other in imports[one] if one in imports.get(other, ())] == []
