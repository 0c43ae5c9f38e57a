"""Writes a fix for a POSIX shell."""

import os
import shlex

from clprobe.common import fixes
from clprobe.common.fixes import Fix, Step

_INSTALLERS = {
    "debian": "apt install",
    "fedora": "dnf install",
    "arch": "pacman -S",
    "conda": "conda install -c conda-forge",
}


CONTINUATION = "\\"


def remark(fix: Fix) -> str:
    return fix.prose


def command(step: Step, is_administrator: bool) -> str:
    sudo = "" if is_administrator else "sudo "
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
                f'echo {shlex.quote(library)} > "$d/{index}.icd"' for index, library in enumerate(libraries)
            )
            command = f'env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS="$d/" {shlex.join(words)}'
            return " && ".join(["d=$(mktemp -d)", *files, command])
        case fixes.Run(words, as_root, wanted):
            command = f"{sudo if as_root else ''}{shlex.join(words)}"
            return f"{command} | grep -iE {shlex.quote('|'.join(wanted))}" if wanted else command
    raise ValueError(f"sh has no command for {step}")
