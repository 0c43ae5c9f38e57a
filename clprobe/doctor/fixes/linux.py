"""Fixes on Linux, for the distribution at hand."""

import os
import re

from clprobe.common.fixes import NO_FIX, Fix, run
from clprobe.doctor.facts import Facts, mesa_drivers_of
from clprobe.doctor.fixes import remedies, sandboxes
from clprobe.doctor.fixes.general import Advice
from clprobe.host import vendors
from clprobe.host.records import Gpu

# What each vendor's kernel modules call themselves in the kernel's log.
_KERNEL_WORDS = {
    "nvidia": ("nvrm", "nvidia"),
    "amd": ("amdgpu", "kfd"),
    "intel": ("i915", " xe "),
    "arm": ("mali", "panfrost"),
}
_INSTINCT = re.compile("1002:(73[89]|74[01ab]|75[ab])")  # AMD's compute cards, MI100 to MI355X


class LinuxAdvice(Advice):
    why_drivers_are_skipped = "OCL_ICD_VENDORS in its launcher and its settings"
    can_hide_drivers = True

    def cpu_runtime(self) -> Fix:
        otherwise = "Install your GPU vendor's OpenCL driver, or PoCL for a CPU device."
        return remedies.install("pocl", self.host, otherwise, "for a CPU device")

    def gpu_driver(self, facts: Facts, maker: vendors.Vendor, cards: list[Gpu]) -> Fix:
        host = facts.host
        if sandboxes.is_sealed(host.system.container):
            return sandboxes.driver_for(host.system.container, maker.key)
        if fix := self.kernel_side(facts, maker.key):
            return fix
        if facts.loaded_drivers(maker.key) and facts.gpu_devices(maker.key):
            return remedies.search_kernel_log(cards[0].pci_address, remark="its driver serves other cards")
        if facts.loaded_drivers(maker.key):
            remark = "its driver is installed and loads"
            if remedies.intel_package_is_too_old(host, cards):
                remark += "; if it is your distribution's package, install a newer one from Intel"
            return self.system_log(maker.key, remark)
        has_mesa = any(driver.is_mesa for driver in facts.inventory.drivers)
        mesa_drivers = mesa_drivers_of(cards)
        is_debian = host.distribution.family == "debian"
        if any(_INSTINCT.match(card.pci_id) for card in cards):
            from_amd = "Install AMD's ROCm, with its OpenCL runtime."
            return Fix(from_amd) if is_debian else remedies.install("rocm", host, from_amd)
        if maker.key == "amd":
            rocm = remedies.install(
                "rocm",
                host,
                "Install AMD's OpenCL driver from ROCm, or a Mesa from 23.1 on with its driver rusticl.",
            )
            # Debian's and Ubuntu's ROCm is old, and serves fewer cards than their Mesa.
            return remedies.rusticl(host, mesa_drivers, rocm.prose) if is_debian and not has_mesa else rocm
        if maker.key in vendors.ON_CHIP and mesa_drivers:
            newer = f"Install a recent Mesa with its driver rusticl, and set RUSTICL_ENABLE={mesa_drivers}."
            return Fix(newer) if has_mesa else remedies.rusticl(host, mesa_drivers, newer)
        if maker.key == "nvidia" and host.system.container:
            return Fix(
                "Start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility, to mount the driver."
            )
        if maker.key == "intel":
            return remedies.intel_runtime(host, cards)
        return remedies.install(maker.key, host, f"Install {maker.title}'s OpenCL driver.")

    def kernel_side(self, facts: Facts, vendor: str) -> Fix:
        cards = facts.unserved(vendor)
        if not cards or facts.gpu_devices(vendor):
            return NO_FIX
        module = cards[0].kernel_driver
        if not module or module == "nouveau":
            if not facts.loaded_drivers(vendor):
                return Fix(f"Install {cards[0].maker_title}'s driver, with its kernel module.")
            if vendor != "nvidia":
                return self.system_log(vendor, "no kernel module drives the card")
            hint = "Secure Boot or a new kernel may be in the way"
            if module:
                hint = "nouveau must be blacklisted first"
            return run("modprobe", "nvidia", as_root=True, remark=f"it is not loaded; {hint}")
        if vendor == "nvidia" and "nvidiactl" not in facts.host.nodes:
            return Fix(
                "/dev/nvidiactl is missing: start a container with --gpus all, or run nvidia-modprobe."
            )
        return NO_FIX

    def system_log(self, vendor: str, remark: str) -> Fix:
        return remedies.search_kernel_log(*_KERNEL_WORDS.get(vendor, ("gpu", "drm")), remark=remark)

    def missing_dependency(self, library: str, needed: str) -> Fix:
        words = ("ldd", library) if "/" in library else ("ldconfig", "-p")
        return run(*words, remark="then install what provides it")

    def loader(self) -> Fix:
        return remedies.install("loader", self.host, super().loader().prose)

    def loaders_disagree(self) -> Fix:
        words = "env", "OCL_ICD_DEBUG=7", "OCL_ICD_ENABLE_TRACE=1", "clinfo", "-l"
        return run(*words, remark="the cause is unknown; this shows what that loader reads")

    def later_loader(self, own_loader: str | None, has_library_path: bool) -> Fix:
        if has_library_path:
            return Fix(
                "Take the folder with the old libOpenCL.so.1 out of its LD_LIBRARY_PATH, or update that file."
            )
        return Fix("Give it a later OpenCL loader. `ldd` on the program shows which file it gets now.")

    def system_loader_instead(self, its_loader: str, system_loader: str) -> Fix:
        remark = "puts the system's loader in its place, and keeps the old file with a ~"
        return run("ln", "-sfb", "--", system_loader, os.path.normpath(its_loader), remark=remark)
