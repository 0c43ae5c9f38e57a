"""`check`: the table, the one-line summary and JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence

from clprobe.commands.check import Verdict
from clprobe.common.problems import Problem, has_error
from clprobe.common.text import counted, visible
from clprobe.render import junit as junit_xml
from clprobe.render.devices import heading
from clprobe.render.document import Block, Line, Table, verdict

_BRIEF_BYTES = 79  # and the line end


def report(result: Verdict) -> Iterator[Block]:
    checks, devices = result.checks, result.devices
    if not checks:
        return
    width = max(len(check.name) for check in checks)
    for title, owner in [*((heading(device), device.id) for device in devices), (Line("Machine"), None)]:
        yield title
        own = [check for check in checks if check.device == owner]
        yield Table(
            [
                [
                    Line(verdict(each.ok), f"  {each.name}"),
                    f"{each.subject}: " * (each.name == "selftest") + each.message,
                ]
                for each in own
            ],
            2,
            first_width=width + 8,
        )
    passed = sum(check.ok for check in checks)
    yield Line(verdict(passed == len(checks)), f"  {passed} of {counted(len(checks), 'check')} passed")


def brief(result: Verdict, problems: Sequence[Problem]) -> str:
    """Holds nothing that varies between equal machines, such as a measured figure."""
    failed: dict[str, dict[str | None, None]] = {}
    for check in result.checks:
        if not check.ok:
            failed.setdefault(check.name, {})[check.device] = None
    warnings = sum(problem.severity == "warning" for problem in problems)
    parts = [name + (f"({','.join(filter(None, ids))})" if any(ids) else "") for name, ids in failed.items()]
    parts += [counted(warnings, "warning")] if warnings else []
    names = Counter(device.name for device in result.devices)
    parts += [f"{count}x {name}" for name, count in names.items()] or ["no device"]
    line = f"{verdict(not has_error(problems)).text} {', '.join(parts)}"
    line = visible(line).encode("ascii", "replace").decode()
    return line if len(line) <= _BRIEF_BYTES else line[: _BRIEF_BYTES - 3] + "..."


def junit(result: Verdict, problems: Sequence[Problem]) -> bytes:
    titles = {device.id: device.title for device in result.devices}
    cases = []
    for check in result.checks:
        name = " ".join(
            filter(None, [check.name, check.subject, check.device and f"on {titles[check.device]}"])
        )
        cases.append(junit_xml.Case(name, "passed" if check.ok else "failure", check.message))
    return junit_xml.report("check", cases, problems)
