"""`selftest --save-probes`: each failure as a probe file that is also a report for the vendor."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from clprobe import __version__
from clprobe.common.text import visible
from clprobe.devices.model import Device
from clprobe.selftest.records import Result, Test


def files(results: Sequence[Result], folder: Path) -> Iterator[tuple[Path, str]]:
    for result in results:
        device_folder = folder / result.device.id.replace(":", "-") if len(results) > 1 else folder
        for test in result.tests:
            if test.reproducer:
                name = f"correct_{re.sub('[^a-z0-9]', '_', test.name)}"
                opening, _, rest = test.reproducer.partition("\n")
                yield (
                    device_folder / f"{name}.cl",
                    "\n".join([opening, *_report(result.device, test, name), rest]),
                )


def _report(device: Device, test: Test, name: str) -> Iterator[str]:
    """As comments of the header's TOML."""
    facts = {
        "Device": f"{device.name} ({device.version})",
        "Driver": f"{device.platform} {device.driver_version}",
        "Found by": f"clprobe {__version__}, self-test {test.name}",
        "Rule": test.rule,
        "Failure": test.message,
        "To run it": f"clprobe autoconf --probe-dir FOLDER --probe {name}",
        "Or by hand": "launch the kernel `probe` with `input` in its first buffer. Its second must then hold "
        "`expect`. It runs as `work_groups` groups of `work_items`, each 1 unless given below.",
    }
    for label, text in facts.items():
        harmless = visible(f"{label}: {text}").replace("*/", "* /").replace("/*", "/ *")
        yield from textwrap.wrap(
            harmless, 108, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
        )
