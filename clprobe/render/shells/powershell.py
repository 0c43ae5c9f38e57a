"""Writes a fix for PowerShell, in words that Windows PowerShell 5.1 knows too."""

import re

from clprobe.common import fixes
from clprobe.common.fixes import Fix, Step

CONTINUATION = "`"

_PLAIN = re.compile(r"[A-Za-z][\w.-]*|--?[a-z][a-z-]*|/[a-z]+", re.ASCII)
_QUOTES = re.compile("['\u2018-\u201b]")  # PowerShell ends a string at the curly ones too


def remark(fix: Fix) -> str:
    """It is said to an administrator too, who may paste the fix into another window."""
    needs_rights = any(
        isinstance(step, fixes.SetRegistryValue | fixes.MoveFile)
        or (isinstance(step, fixes.Run) and step.as_root)
        for step in fix.steps
    )
    return "; ".join(filter(None, ["in PowerShell, as administrator" if needs_rights else "", fix.prose]))


def command(step: Step, is_administrator: bool) -> str:
    match step:
        case fixes.SetVariable(name, value):
            return f"$env:{name} = {'$null' if value is None else _quoted(value)}"
        case fixes.SetToNewFolder(name):
            return f"$env:{name} = (New-Item -ItemType Directory -Path $env:TEMP -Name (New-Guid)).FullName"
        case fixes.MoveFile(source, target):
            return f"Move-Item -LiteralPath {_quoted(source)} -Destination {_quoted(target)}"
        case fixes.SetRegistryValue(key, name, number):  # reg makes the key, and takes no name for a pattern
            which = ("/v", name) if name else ("/ve",)
            if number is None:
                return _program("reg", "delete", key, *which, "/f")
            return f"{_program('reg', 'add', key, *which)} /t REG_DWORD /d {number} /f"
        case fixes.RemoveAppPackage(name):
            return f"Get-AppxPackage {_word(name)} | Remove-AppxPackage"
        case fixes.Run(words):
            return _program(*words)
    raise ValueError(f"PowerShell has no command for {step}")


def _program(*words: str) -> str:
    return ("" if _PLAIN.fullmatch(words[0]) else "& ") + " ".join(map(_word, words))


def _word(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _quoted(text)


def _quoted(text: str) -> str:
    doubled = _QUOTES.sub(r"\g<0>\g<0>", text)
    return f"'{doubled}'"
