"""Fixes on macOS, where OpenCL is a part of the system."""

from clprobe.common.fixes import Fix, SetVariable, do
from clprobe.doctor.fixes.general import Advice


class MacAdvice(Advice):
    def any_driver(self) -> Fix:
        return Fix("Update macOS: OpenCL is a part of it. In a virtual machine there may be no device.")

    def system_log(self, vendor: str, remark: str) -> Fix:
        return do(
            SetVariable("CL_LOG_ERRORS", "stderr"),
            remark="then `clprobe vecadd --verbose` shows Apple's reasons",
        )
