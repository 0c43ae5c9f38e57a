"""Fixes on Windows, where the graphics driver brings both the OpenCL driver and the loader."""

import re

from clprobe.common.fixes import NO_FIX, Fix, SetRegistryValue, disable, do, run
from clprobe.doctor.facts import Facts
from clprobe.doctor.fixes.general import Advice
from clprobe.host.records import NEEDS_RESTART, Gpu
from clprobe.host.vendors import Vendor

_BASIC_DRIVERS = ("", "basicdisplay")
_VISUAL_CPP = re.compile(r"(vcruntime|msvcp|concrt|vcomp)140", re.IGNORECASE)


class WindowsAdvice(Advice):
    more_rights = Fix("Run clprobe in a window that was opened as administrator.")
    other_registrars = " or by a graphics driver"
    our_loader = "clprobe"
    why_drivers_are_skipped = "an OpenCL.dll of its own, or a setting that switches drivers off"

    def any_driver(self) -> Fix:
        return Fix("Install the graphics driver from the site of your GPU's vendor.")

    def cpu_runtime(self) -> Fix:
        return Fix("Install the graphics driver from its vendor's site, or Intel's CPU Runtime for OpenCL.")

    def gpu_driver(self, facts: Facts, maker: Vendor, cards: list[Gpu]) -> Fix:
        return self.kernel_side(facts, maker.key) or Fix(
            f"Install the graphics driver again, from {maker.title}'s own site."
        )

    def kernel_side(self, facts: Facts, vendor: str) -> Fix:
        for card in facts.unserved(vendor):
            install = f"the graphics driver from {card.maker_title}'s own site"
            if card.is_set_aside:
                return Fix("It is disabled. To use it, enable it in Device Manager.")
            if card.problem_code == NEEDS_RESTART:
                return Fix("Restart Windows, which has a new driver waiting for the card.")
            if card.problem_code:
                return Fix(
                    f"It has the problem code {card.problem_code}. Restart, or else install {install}."
                )
            if card.kernel_driver.lower() in _BASIC_DRIVERS:
                return Fix(f"It has only Microsoft's basic display driver. Install {install}.")
        return NO_FIX

    def system_log(self, vendor: str, remark: str) -> Fix:
        return Fix("Install the graphics driver again, from its vendor's site. Event Viewer may tell more.")

    def register(self, library: str) -> Fix:
        return do(SetRegistryValue(str(self.host.setting), library, 0))

    def missing_dependency(self, library: str, needed: str) -> Fix:
        if _VISUAL_CPP.match(needed):
            return run("winget", "install", "Microsoft.VCRedist.2015+.x64", remark="Microsoft's C++ runtime")
        return Fix(f"Install that driver again, which should bring {needed}.")

    def loader(self) -> Fix:
        return Fix("Install the graphics driver again, from its vendor's site. It brings OpenCL.dll.")

    def later_loader(self, own_loader: str | None, has_library_path: bool) -> Fix:
        return self.system_loader_instead(own_loader, "") if own_loader else self.loader()

    def system_loader_instead(self, its_loader: str, system_loader: str) -> Fix:
        return do(disable(its_loader), remark="the program then gets the system's loader")
