"""The names that tell who is at this machine, and where it is."""

import os
import platform
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clprobe.host.files import text_of

# Behind sudo or doas, the person is another user than the process.
_USER_VARIABLES = ("USER", "LOGNAME", "LNAME", "USERNAME", "SUDO_USER", "DOAS_USER")
_ID_VARIABLES = ("SUDO_UID", "PKEXEC_UID")


@dataclass(frozen=True)
class Identity:
    users: frozenset[str]
    homes: frozenset[str]
    hosts: frozenset[str]  # without their domain
    domains: frozenset[str]


def read(root: Path) -> Identity:
    accounts = _accounts()
    homes = {os.path.expanduser("~"), os.environ.get("SUDO_HOME", ""), *accounts.values()}
    homes = {folder.rstrip("/") for home in filter(None, homes) for folder in (home, os.path.realpath(home))}
    names = {platform.node(), os.environ.get("HOSTNAME", ""), text_of(root / "etc/hostname")}
    hosts = {name.partition(".")[0] for name in names} - {""}
    # From files, as asking the name service can take seconds.
    names.update(name for name in text_of(root / "etc/hosts").split() if name.partition(".")[0] in hosts)
    searched = re.findall(r"^(?:search|domain)\s+(.*)", text_of(root / "etc/resolv.conf"), re.MULTILINE)
    domains = {name.partition(".")[2] for name in names} | set(" ".join(searched).split())
    return Identity(
        frozenset(accounts),
        frozenset(homes - {""}),
        frozenset(hosts),
        frozenset({name.strip(".") for name in domains} - {""}),
    )


def _accounts() -> dict[str, str]:
    """Each user's name, with the home folder where that is known."""
    accounts = {os.environ[name]: "" for name in _USER_VARIABLES if os.environ.get(name)}
    if sys.platform != "win32":
        import pwd

        for number in (str(os.getuid()), *(os.environ.get(name, "") for name in _ID_VARIABLES)):
            with suppress(KeyError, ValueError):  # a container's user may have no name
                accounts[pwd.getpwuid(int(number)).pw_name] = ""
        for name in accounts:
            with suppress(KeyError):
                accounts[name] = pwd.getpwnam(name).pw_dir
    return accounts
