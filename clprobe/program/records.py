"""What is known of the user's own program. Each step of the examination gives one part."""

from dataclasses import dataclass

from clprobe.devices.model import Device
from clprobe.program.calls import Calls
from clprobe.program.ending import Ending
from clprobe.program.reach.records import Reach, Tested
from clprobe.program.replay.records import Verification
from clprobe.program.reruns.records import Reruns


@dataclass(frozen=True, kw_only=True)
class Program:
    command: tuple[str, ...]  # as it may be shown. Empty unless clprobe started it
    ending: Ending
    reach: Reach
    tested: Tested
    calls: Calls | None = None
    why_unrecorded: str = ""  # in words that follow "as"
    reruns: Reruns | None = None
    is_to_be_verified: bool = False
    verification: Verification | None = None  # of this run, or of a rerun

    @property
    def differences(self) -> tuple[str, ...]:
        """From this shell."""
        return (*self.reach.differences, *["its loader is not the system's"] * self.tested.has_own_loader)

    @property
    def devices(self) -> list[Device]:
        """The working devices that it computed on, or else opened. One that failed must have got further."""
        calls = self.calls or Calls()
        is_at_work = calls.builds or calls.kernels or not self.ending.is_failure
        used = {(device.name, device.platform) for device in calls.working_devices or calls.devices}
        working = (device for device, _ in self.tested.working if is_at_work)
        return [device for device in working if (device.name, device.platform) in used]

    @property
    def unseen(self) -> tuple[str, ...]:
        of_calls = []
        if not self.calls:
            of_calls = [f"its OpenCL calls, as {self.why_unrecorded}"]
        elif not self.calls.is_complete:
            of_calls = ["some of its calls or sources, as the record was full"]
        return (*self.reach.unseen, *self.tested.unseen, *of_calls)
