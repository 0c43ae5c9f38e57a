"""Takes out of a text what names a person or a machine."""

import re
from collections.abc import Iterable

from clprobe.host import vendors
from clprobe.host.identity import Identity

_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|(?<=GPU-)[0-9a-f-]{8,}", re.IGNORECASE)
_ANY_HOME = re.compile(r"(?:/home|/Users|[A-Z]:\\Users)[/\\][^/\\\s:]+")
# Default and generic names, which identify nobody and which a report needs for other things.
_COMMON_NAMES = {
    *("root", "user", "admin", "localhost", "localdomain", "local", "lan", "home", "linux", "test", "build"),
    *("gpu", "cpu", "opencl", "cuda", "rocm", "mesa", "driver", "device", "video", "render"),
    *("docker", "python"),
    *(vendor.key for vendor in vendors.VENDORS),
    *(library.icd.removesuffix(".icd") for library in vendors.LIBRARIES),
}


def without_names(text: str, identity: Identity, public: Iterable[str]) -> str:
    """`public` are texts such as the system's name. A user called after one of their words stays."""
    for home in sorted(identity.homes, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.~-]){re.escape(home)}(?![\w-])", "~", text)
    text = _UUID.sub("<uuid>", _ANY_HOME.sub("~", text))
    known = _COMMON_NAMES | set(re.findall(r"[a-z0-9]+", " ".join(public).casefold()))
    for host in identity.hosts:  # with a domain that the machine's files did not name
        if host.casefold() not in known:
            text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(host)}(?:\.[a-z][a-z0-9-]+){{2,}}", "<host>", text)
    for names, mask in (
        (identity.domains, "<domain>"),
        (identity.hosts, "<host>"),
        (identity.users, "<user>"),
    ):
        for name in sorted(names, key=len, reverse=True):
            if name.casefold() not in known:
                text = re.sub(rf"(?i)(?<![a-z0-9<]){re.escape(name)}(?![a-z0-9>])", mask, text)
    return text
