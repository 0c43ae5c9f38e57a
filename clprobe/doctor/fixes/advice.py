"""The fixes that differ between operating systems. The rules that offer them are shared."""

from clprobe.common.fixes import Fix, SetVariable, do
from clprobe.doctor.fixes.general import Advice
from clprobe.doctor.fixes.linux import LinuxAdvice
from clprobe.doctor.fixes.windows import WindowsAdvice
from clprobe.host.records import Host


class MacAdvice(Advice):
    """There OpenCL is a part of the system."""

    def any_driver(self) -> Fix:
        return Fix("Update macOS: OpenCL is a part of it. In a virtual machine there may be no device.")

    def system_log(self, vendor: str, remark: str) -> Fix:
        return do(
            SetVariable("CL_LOG_ERRORS", "stderr"),
            remark="then `clprobe vecadd --verbose` shows Apple's reasons",
        )


_BY_SYSTEM = {"linux": LinuxAdvice, "windows": WindowsAdvice, "macos": MacAdvice}


def on(host: Host) -> Advice:
    return _BY_SYSTEM[host.os_name](host)
