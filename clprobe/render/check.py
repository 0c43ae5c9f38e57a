"""`check`: the table, the one-line summary and JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence

from clprobe.check.gate import Check
from clprobe.common.problems import Problem
from clprobe.common.text import counted, visible
from clprobe.devices.model import Device
from clprobe.render.devices import heading
from clprobe.render.document import Block, Line, Table, verdict

_BRIEF_BYTES = 79  # and the line end


def report(checks: Sequence[Check], devices: Sequence[Device]) -> Iterator[Block]:
    width = max(len(check.name) for check in checks)
    for title, owner in [*((heading(device), device.id) for device in devices), (Line("Machine"), None)]:
        yield title
        own = [check for check in checks if check.device == owner]
        yield Table(
            [[Line(verdict(each.ok), f"  {each.name}"), each.message] for each in own],
            2,
            first_width=width + 8,
        )
    passed = sum(check.ok for check in checks)
    yield Line(verdict(passed == len(checks)), f"  {passed} of {counted(len(checks), 'check')} passed")


def brief(checks: Sequence[Check], devices: Sequence[Device], problems: Sequence[Problem]) -> str:
    """Holds nothing that varies between equal machines, such as a measured figure."""
    failed: dict[str, dict[str | None, None]] = {}
    for check in checks:
        if not check.ok:
            failed.setdefault(check.name, {})[check.device] = None
    warnings = sum(problem.severity == "warning" for problem in problems)
    parts = [name + (f"({','.join(filter(None, ids))})" if any(ids) else "") for name, ids in failed.items()]
    parts += [counted(warnings, "warning")] if warnings else []
    parts += [f"{count}x {name}" for name, count in Counter(each.name for each in devices).items()] or [
        "no device"
    ]
    line = (
        visible(f"{'FAILED' if failed else 'PASSED'} {', '.join(parts)}").encode("ascii", "replace").decode()
    )
    return line if len(line) <= _BRIEF_BYTES else line[: _BRIEF_BYTES - 3] + "..."


def junit(checks: Sequence[Check], devices: Sequence[Device], problems: Sequence[Problem]) -> bytes:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    titles = {device.id: device.title for device in devices}
    counts = {
        "tests": str(len(checks)),
        "failures": str(sum(not check.ok for check in checks)),
        "errors": "0",
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name="clprobe check")
    for check in checks:
        # CI servers merge cases of one name, so a repeated requirement carries what it asks for.
        name = " ".join(
            filter(None, [check.name, check.subject, check.device and f"on {titles[check.device]}"])
        )
        case = SubElement(suite, "testcase", classname="clprobe.check", name=visible(name))
        if not check.ok:
            SubElement(case, "failure", message=visible(check.message)).text = visible(check.message)
    if problems:
        lines = (f"{each.severity}[{each.id}]: {each.message}" for each in problems)
        SubElement(suite, "system-err").text = "\n".join(map(visible, lines))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
