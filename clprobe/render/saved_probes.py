"""`selftest --save-probes`: each failure as a probe file and a C program, both reports for the vendor."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from clprobe import __version__
from clprobe.common.files import to_bytes
from clprobe.common.text import visible
from clprobe.devices.model import Device
from clprobe.render import reproducer
from clprobe.selftest.records import Result, Test


def files(results: Sequence[Result], folder: Path) -> Iterator[tuple[Path, bytes]]:
    for result in results:
        device_folder = folder / result.device.id.replace(":", "-") if len(results) > 1 else folder
        for test in result.tests:
            for name, text in _of_test(result.device, test):
                yield device_folder / name, to_bytes(text)


def _of_test(device: Device, test: Test) -> Iterator[tuple[str, str]]:
    name = f"correct_{re.sub('[^a-z0-9]', '_', test.name)}"
    facts = {
        "Device": f"{device.name} ({device.version})",
        "Driver": f"{device.platform} {device.driver_version}",
        "Found by": f"clprobe {__version__}, self-test {test.name}",
        "Rule": test.rule,
        "Failure": test.message,
    }
    if test.probe:
        usage = {"Without clprobe": f"{name}.c shows the same fault"}
        command = f"To run it, in this folder: clprobe selftest --all-devices --probe-dir . --only {name}"
        opening, _, rest = test.probe.partition("\n")
        # They go into the header, which is TOML.
        comments = (f"# {line}" for line in (*_report(facts), command, *_report(usage)))
        yield f"{name}.cl", "\n".join([opening, *comments, rest])
    if test.reproducer and test.how:
        usage = {
            "Another device": "give a part of its name, or of its platform's, as the argument. "
            "A second argument, such as 1, chooses among equal cards",
            "Exit status": "1 on the fault, 0 on a sound driver, 2 if nothing could be tested",
        }
        report = (
            *_report(facts),
            f"To run it, in this folder: cc {name}.c -lOpenCL && ./a.out",
            *_report(usage),
        )
        yield f"{name}.c", reproducer.program(test.reproducer, device, test.how.kind, report)


def _report(facts: Mapping[str, str]) -> Iterator[str]:
    """Lines that can stand in a comment."""
    for label, text in facts.items():
        harmless = visible(f"{label}: {text}").replace("*/", "* /").replace("/*", "/ *")
        yield from textwrap.wrap(harmless, 106, subsequent_indent="  ", break_on_hyphens=False)
