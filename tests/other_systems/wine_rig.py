"""A made-up Windows machine under Wine: its registry, its drivers, and clprobe run on it."""

import os
import shutil
import subprocess
from pathlib import Path

from rig import PROJECT, Rig

HERE = Path(__file__).parent
PREFIX = PROJECT / ".drivers/wine"
POWERSHELL = PROJECT / ".drivers/powershell/bin/pwsh"
DRIVE = PREFIX / "drive_c"
SYSTEM_LOADER = DRIVE / "windows/system32/opencl.dll"
INTEL = r"C:\venv\Library\bin\intelocl64.dll"
PYTHON = r"C:\venv\Scripts\python.exe"
COMPILER = "x86_64-w64-mingw32-gcc"

VENDORS = r"HKEY_LOCAL_MACHINE\SOFTWARE\Khronos\OpenCL\Vendors"
PACKAGES = r"HKEY_CURRENT_USER\Software\Classes\Local Settings\Software\Microsoft\Windows\CurrentVersion\AppModel\Repository\Packages"  # noqa: E501
_SYSTEM = r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet"
_DISPLAY = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_COMPONENT = "{5c4c3332-344d-483c-8739-259e934c9cc8}"
_CARD = r"PCI\VEN_10DE&DEV_2504"

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LANG": "C.UTF-8",
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    "WINEPATH": r"C:\python\Library\bin",
    # numpy needs Microsoft's C runtime, and Wine's own opencl.dll is not the loader of Windows.
    "WINEDLLOVERRIDES": "mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b;opencl=n",
}


def build(folder):
    def compile_to(name, *arguments):
        subprocess.run([COMPILER, "-O1", "-o", folder / name, *arguments], check=True)

    driver = "-shared", HERE / "windows_driver.c"
    (folder / "needed.c").write_text("__declspec(dllexport) int from_dependency(void) { return 0; }")
    compile_to("needed.dll", "-shared", folder / "needed.c")
    compile_to("driver.dll", *driver)
    compile_to("needy.dll", *driver, "-DWITH_DEPENDENCY", folder / "needed.dll")
    compile_to("client.exe", HERE / "windows_client.c", DRIVE / "venv/Library/bin/OpenCL.dll")


class WineRig(Rig):
    command = ("wine", PYTHON, "-m", "clprobe")

    def __init__(self, folder, built):
        self.folder, self.built, self.library = folder, built, None
        self.env = {**ENVIRONMENT, "HOME": str(folder), "RIG": str(folder), "CLPROBE_BUNDLED": "0"}
        shutil.rmtree(DRIVE / "test", ignore_errors=True)
        (DRIVE / "test").mkdir()
        shutil.copy(built / "client.exe", DRIVE / "test")
        shutil.copy(DRIVE / "venv/Library/bin/OpenCL.dll", SYSTEM_LOADER)
        keys = [VENDORS, PACKAGES, rf"{_SYSTEM}\Enum\{_CARD}", rf"{_SYSTEM}\Enum\SWD"]
        keys += [
            rf"{_SYSTEM}\Control\Class\{kind}\009{place}"
            for kind in (_DISPLAY, _COMPONENT)
            for place in range(2)
        ]
        self._changes = [f"[-{key}]" for key in keys]

    def dll(self, name, *settings, built="driver.dll"):
        """windows_driver.c lists the settings."""
        path = DRIVE / "test" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.built / built, path)
        Path(f"{path}.conf").write_text(" ".join(settings))
        return "C:\\test\\" + name.replace("/", "\\")

    def set(self, key, **values):
        def quoted(text):
            return '"' + text.replace("\\", "\\\\") + '"'

        def data(value):
            if isinstance(value, list):
                return "hex(7):" + "\0".join([*value, "", ""]).encode("utf-16-le").hex(",")
            return quoted(value) if isinstance(value, str) else f"dword:{value:08x}"

        self._changes += [f"[{key}]", *(f"{quoted(name)}={data(value)}" for name, value in values.items())]

    def register(self, library, value=0):
        self.set(VENDORS, **{library: value})
        return library

    def adapter(self, place=0, service="nvlddmkm", is_present=True, **values):
        self._device(
            rf"{_CARD}\{place}", rf"{_DISPLAY}\009{place}", is_present, Service=service, HardwareID=[_CARD]
        )
        self.set(rf"{_SYSTEM}\Control\Class\{_DISPLAY}\009{place}", DriverVersion="32.0.15.6094", **values)

    def software_component(self, **values):
        self._device(r"SWD\DriverEnum\1", rf"{_COMPONENT}\0090", True)
        self.set(rf"{_SYSTEM}\Control\Class\{_COMPONENT}\0090", **values)

    def _device(self, instance, driver, is_present, **values):
        if is_present:
            kind = driver.partition("\\")[0]
            self.set(
                rf"{_SYSTEM}\Enum\{instance}",
                ClassGUID=kind,
                Driver=driver,
                DeviceDesc="GeForce RTX 3060",
                **values,
            )

    def execute(self, *command, **how):
        self.save_registry()
        return super().execute(*command, **how)

    def save_registry(self):
        if changes := self._changes:
            self._changes = []
            self.write(
                "changes.reg",
                "\r\n".join(["Windows Registry Editor Version 5.00", *changes, ""]).encode("utf-16"),
            )
            outcome = super().execute("wine", "reg", "import", "changes.reg")
            assert outcome.status == 0, outcome

    def paste(self, problem):
        """Into Linux's PowerShell, as Windows's does not start under Wine 8. It gets drive C: and reg."""
        self.write("bin/reg", '#!/bin/sh\nexec wine reg "$@"\n').chmod(0o755)
        start = f"$ErrorActionPreference = 'Stop'; New-PSDrive C FileSystem '{DRIVE}'"
        script = f"{start}\n{problem['fix']}\nexit $LASTEXITCODE"
        self.write("fix.ps1", script)
        env = {
            "PATH": f"{self.folder / 'bin'}:{self.env['PATH']}",
            "POWERSHELL_TELEMETRY_OPTOUT": 1,
            "POWERSHELL_UPDATECHECK": "Off",
        }
        outcome = self.execute(POWERSHELL, "-NoProfile", "-NonInteractive", "-File", "fix.ps1", env=env)
        assert outcome.status == 0, outcome
