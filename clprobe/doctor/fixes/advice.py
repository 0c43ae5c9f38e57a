"""The fixes that differ between operating systems. The rules that offer them are shared."""

from clprobe.doctor.fixes.general import Advice
from clprobe.doctor.fixes.linux import LinuxAdvice
from clprobe.doctor.fixes.macos import MacAdvice
from clprobe.doctor.fixes.windows import WindowsAdvice
from clprobe.host.records import Host

_BY_SYSTEM = {"linux": LinuxAdvice, "windows": WindowsAdvice, "macos": MacAdvice}


def on(host: Host) -> Advice:
    return _BY_SYSTEM[host.os_name](host)
