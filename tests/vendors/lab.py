"""The vendors' real GPU drivers, run with no card. They list a device and compile. zink also computes."""

from rig import PROJECT, Rig

ROOT = PROJECT / ".drivers/vendors"


def _neo(family, device_id, **more):
    # Receiver 1 writes the card's commands to a file. Others would connect to a simulator.
    simulated = {"NEOReadDebugKeys": 1, "SetCommandStreamReceiver": 1, "AUBDumpCaptureFileName": "/dev/null"}
    return {**simulated, "ProductFamilyOverride": family, "ForceDeviceId": device_id, **more}


_NO_RADEON = {"LD_PRELOAD": "libamdgpu_noop_drm_shim.so"}  # Mesa's stand-in for the kernel driver
_SOFTWARE_VULKAN = {"LIBGL_ALWAYS_SOFTWARE": 1, "VK_DRIVER_FILES": "/usr/share/vulkan/icd.d/lvp_icd.json"}
# The .icd file of Debian's package, and the variables with which it needs no card.
DRIVERS = {
    "neo-skylake": ("intel_legacy1", _neo("skl", "1912")),
    "neo-arc": ("intel", _neo("dg2", "56a0", UseAubStream=0, HardwareInfoOverride="8x4x16")),
    "rocm": (None, {"ROCM_CHIP": "gfx1030"}),
    "radeonsi": ("rusticl", {"RUSTICL_ENABLE": "radeonsi", "AMDGPU_GPU_ID": "navi21", **_NO_RADEON}),
    "zink": ("rusticl", {"RUSTICL_ENABLE": "zink", **_SOFTWARE_VULKAN, **_NO_RADEON}),
}


class VendorRig(Rig):
    """Its commands have sid's /usr in the place of ours, and no network."""

    def __init__(self, folder, name, cache_folder):
        super().__init__(folder, None, cache_folder)
        self.driver_name, (icd, variables) = name, DRIVERS[name]
        registered = ROOT / f"etc/OpenCL/vendors/{icd}.icd"
        self.register(name, registered.read_text().strip() if icd else ROOT / "librocm_no_card.so")
        self.env |= {**variables, "TMPDIR": folder}
        self.libclc = ROOT / "libclc-14"  # with sid's own, Mesa links no kernel that calls sin

    def execute(self, *command, env=None, **how):
        sandbox = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", ROOT / "usr", "/usr", "--tmpfs", "/etc"]
        sandbox += ["--ro-bind", self.libclc, "/usr/lib/clc"] if self.libclc else []
        preload = f"LD_PRELOAD={self.env.get('LD_PRELOAD', '')}"  # bwrap itself could not load it
        inside = [*sandbox, "--unshare-net", "--die-with-parent", "env", preload]
        # Mesa's first start compiles its library, which takes seconds.
        cache = self.cache_folder / f"mesa-{self.driver_name}-{bool(self.libclc)}"
        env = {"MESA_SHADER_CACHE_DIR": cache, **(env or {}), "LD_PRELOAD": None}
        return super().execute(*inside, *command, env=env, **how)
