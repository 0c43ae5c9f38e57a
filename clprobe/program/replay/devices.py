"""The devices for replays: the launch's own, the references, and the checker."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from clprobe.devices.connection import Connection
from clprobe.devices.fanout import both
from clprobe.devices.inventory import Driver, load_driver, take_inventory, target_of
from clprobe.devices.model import Device
from clprobe.host.operating_system import OS
from clprobe.host.records import Registration
from clprobe.host.variables import VENDORS, changed
from clprobe.program.calls import UsedDevice
from clprobe.program.replay import checker
from clprobe.worker.session import Session


class Devices:
    def __init__(self, session: Session, variables: Mapping[str, str | None], folder: str) -> None:
        """The `variables` and the `folder` are the program's."""
        self.session, self._variables, self._folder = session, variables, folder
        self._driver = cache(self._load)
        # The variable chooses the program's driver, and must not take away its references.
        hidden = OS.registrations(changed(os.environ, {VENDORS: None}))
        self._inventory, self.checker = both(
            session, lambda: take_inventory(session, fresh=True, further=hidden), self._load_checker
        )

    def _load(self, library: str) -> Driver:
        registration = Registration("", os.path.join(self._folder, library) if "/" in library else library)
        return load_driver(
            self.session, registration, target_of(registration, self._variables, is_experiment=True)
        )

    def _load_checker(self) -> Device | None:
        if not (library := checker.library()):
            return None
        registration = Registration("", library)
        cleared = {name: None for name in os.environ if name.startswith("OCLGRIND_")}
        target = target_of(registration, cleared | checker.SETTINGS, is_experiment=True)
        return next(iter(load_driver(self.session, registration, target).devices), None)

    def own(self, used: UsedDevice) -> Device | None:
        return next(
            (device for device in self._driver(used.library).devices if device.name == used.name), None
        )

    def references(self, used: UsedDevice) -> list[Device]:
        """One of each other driver. CPUs come first, as a long launch may freeze a screen."""
        others = (
            driver for driver in self._inventory.drivers if driver.path != self._driver(used.library).path
        )
        devices = [device for driver in others for device in driver.devices[:1] if not device.is_simulator]
        return sorted(
            devices,
            key=lambda device: (
                device.platform == used.platform,
                device.is_real_gpu,
                device.platform == "rusticl",
                not device.bundled,
            ),
        )

    def connection(self, device: Device, lane: int, folder: str, **settings: str) -> Connection:
        """Each lane has children of its own, which keep their builds. They work in the build's `folder`."""
        target = device.route.target
        if not target.folder and not (os.path.isdir(folder) and os.path.samefile(folder, ".")):
            target = replace(target, folder=folder if os.access(folder, os.X_OK) else "/", users_folder="")
        target = replace(
            target, is_experiment=True, repetition=lane, settings=(*target.settings, *settings.items())
        )
        return Connection(self.session, replace(device, route=replace(device.route, target=target)))
