"""The fixes that differ between operating systems. The rules that offer them are shared."""

from clprobe.doctor.advice.interface import Advice
from clprobe.doctor.advice.linux import LinuxAdvice
from clprobe.doctor.advice.macos import MacAdvice
from clprobe.doctor.advice.windows import WindowsAdvice
from clprobe.host.records import Host

_BY_SYSTEM = {"linux": LinuxAdvice, "windows": WindowsAdvice, "macos": MacAdvice}


def on(host: Host) -> Advice:
    return _BY_SYSTEM[host.os_name](host)
