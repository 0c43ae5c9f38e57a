"""What a system's advice covers, in words that hold on any system."""

from clprobe.common.fixes import NO_FIX, Fix
from clprobe.doctor.facts import Facts
from clprobe.host.records import Gpu, Host
from clprobe.host.vendors import Vendor


class Advice:
    more_rights = Fix("Run clprobe with sudo.")
    why_drivers_are_skipped = "a setting that switches drivers off"
    other_registrars = ""  # completes "no driver is registered in FOLDER"
    our_loader = "pyopencl's loader"
    can_hide_drivers = False  # from one program, with a variable

    def __init__(self, host: Host) -> None:
        self.host = host

    def any_driver(self) -> Fix:
        return Fix("Install your GPU vendor's OpenCL driver.")

    def cpu_runtime(self) -> Fix:
        return self.any_driver()

    def gpu_driver(self, facts: Facts, maker: Vendor, cards: list[Gpu]) -> Fix:
        """For cards that have no device."""
        return self.any_driver()

    def kernel_side(self, facts: Facts, vendor: str) -> Fix:
        """The fix where the system does not offer the vendor's cards at all; else nothing."""
        return NO_FIX

    def system_log(self, vendor: str, remark: str) -> Fix:
        """The next step where a driver fails for no known reason."""
        return Fix("Look for the driver in the system's log.")

    def register(self, library: str) -> Fix:
        """Where that takes no .icd file."""
        return NO_FIX

    def missing_dependency(self, library: str, needed: str) -> Fix:
        return Fix(f"Install what provides {needed}.")

    def loader(self) -> Fix:
        return Fix("Install your system's OpenCL ICD loader.")

    def loaders_disagree(self) -> Fix:
        return self.loader()

    def later_loader(self, own_loader: str | None, has_library_path: bool) -> Fix:
        """For a program whose loader is too old. `own_loader` is None if that is the system's."""
        return Fix("Give it a later OpenCL loader.")

    def system_loader_instead(self, its_loader: str, system_loader: str) -> Fix:
        return Fix("Update the package that brings this loader.")
