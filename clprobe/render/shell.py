"""Writes a fix for a POSIX shell."""

import os
import shlex
from typing import assert_never

from clprobe.common import fixes
from clprobe.common.fixes import Fix, Step
from clprobe.host.system import needs_sudo

_INSTALLERS = {
    "debian": "apt install",
    "fedora": "dnf install",
    "arch": "pacman -S",
    "conda": "conda install -c conda-forge",
}


def one_line(fix: Fix) -> str:
    """As the JSON has it."""
    return "  # ".join(filter(None, [commands(fix), fix.prose]))


def commands(fix: Fix) -> str:
    return "; ".join(_command(step, "sudo " if needs_sudo() else "") for step in fix.steps)


def _command(step: Step, sudo: str) -> str:
    match step:
        case fixes.SetVariable(name, value):
            return f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
        case fixes.SetToNewFolder(name):
            return f'export {name}="$(mktemp -d)"'
        case fixes.MoveFile(source, target, keeps_target):
            return f"{sudo}{'mv -n' if keeps_target else 'mv'} -- {shlex.join([source, target])}"
        case fixes.WriteFile(path, line, makes_folder):
            write = f"echo {shlex.quote(line)} | {sudo}tee {shlex.quote(path)}"
            return (
                f"{sudo}mkdir -p {shlex.quote(os.path.dirname(path))} && {write}" if makes_folder else write
            )
        case fixes.Install(family, packages):
            return f"{'' if family == 'conda' else sudo}{_INSTALLERS[family]} {shlex.join(packages)}"
        case fixes.JoinGroup(group, user):
            member = shlex.quote(user) if user else '"$(id -un)"'
            return f"{sudo}usermod -aG {shlex.quote(group)} {member}"
        case fixes.RunWithDrivers(libraries, words):
            files = (
                f'echo {shlex.quote(library)} > "$d/{place}.icd"' for place, library in enumerate(libraries)
            )
            command = f'env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS="$d/" {shlex.join(words)}'
            return " && ".join(["d=$(mktemp -d)", *files, command])
        case fixes.Run(words, as_root, wanted):
            command = f"{sudo if as_root else ''}{shlex.join(words)}"
            return f"{command} | grep -iE {shlex.quote('|'.join(wanted))}" if wanted else command
    assert_never(step)
