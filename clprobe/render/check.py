"""`check`: the table, the one-line summary and JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence

from clprobe.check.records import Check
from clprobe.commands.check import Verdict
from clprobe.common.grouping import grouped
from clprobe.common.problems import Problem, has_error, has_id
from clprobe.common.text import counted, visible
from clprobe.render import junit as junit_xml
from clprobe.render.devices import MISSING_SINCE_BASELINE, heading
from clprobe.render.document import (
    SKIPPED,
    STOPPED,
    Block,
    Cell,
    Closing,
    Line,
    Span,
    Table,
    verdict,
    verdict_of,
)

_BRIEF_BYTES = 79  # and the line end


def report(result: Verdict) -> Iterator[Block]:
    checks, devices = result.checks, result.devices
    if not checks:
        return
    state_width = max(len(_state(check).text) for check in checks)
    first_width = state_width + 2 + max(len(check.name) for check in checks)
    for title, owner in [*((heading(device), device.id) for device in devices), (Line("Machine"), None)]:
        yield title
        rows = [_row(check, state_width) for check in checks if check.device == owner]
        yield Table(rows, indent=2, first_width=first_width)


def _state(check: Check) -> Span:
    return SKIPPED if check.skipped else verdict(check.ok)


def _row(check: Check, state_width: int) -> list[Cell]:
    state = _state(check)
    message = f"{check.subject}: {check.message}" if check.name == "selftest" else check.message
    return [Line(state, " " * (state_width - len(state.text)), f"  {check.name}"), message]


def closing(result: Verdict, problems: Sequence[Problem]) -> Closing | None:
    total = sum(not check.skipped for check in result.checks)
    failed = [check.name for check in result.checks if not check.ok]
    state, checks = verdict_of(problems), counted(total, "check")
    words = f"{total - len(failed)} of {checks} passed"
    if failed:
        words += f"; failed: {', '.join(dict.fromkeys(failed))}"
    elif state == STOPPED:
        words = f"{checks} had passed so far"
    elif has_error(problems):
        words += ", but there is an error above"
    if sentences := " ".join(_news(result.checks, ok=not has_error(problems))):
        words += f". {sentences}"
    return Closing(Line(state, f"  {words}"), replaces="check-failed") if total else None


def _news(checks: Sequence[Check], ok: bool) -> Iterator[str]:
    if results := {check.device: check.tested for check in checks if check.tested}:
        from clprobe.selftest import baseline  # plain `check` should not pay for the tests' tables

        yield from baseline.summary(list(results.values()), ok)
    if any(check.name == "baseline-devices" and (check.found or 0) < (check.wanted or 0) for check in checks):
        yield MISSING_SINCE_BASELINE


def brief(result: Verdict, problems: Sequence[Problem]) -> str:
    """Holds nothing that varies between equal machines, such as a measured figure."""
    warnings = sum(problem.severity == "warning" for problem in problems)
    names = Counter(device.name for device in result.devices)
    is_interrupted = has_id(problems, "interrupted")
    parts = ["interrupted"] if is_interrupted else []
    parts += _failures(result)
    errors = dict.fromkeys(problem.id for problem in problems if problem.severity == "error")
    parts += (name for name in errors if name == "bad-input" or (names and not parts))
    skipped = {check.device for check in result.checks if check.name == "vecadd" and check.skipped}
    parts += [f"{counted(len(skipped), 'device')} skipped"] if skipped and not is_interrupted else []
    parts += [counted(warnings, "warning")] if warnings else []
    parts += [f"{count}x {name}" for name, count in names.items()]
    if not names and not is_interrupted:
        cause = next((problem.cause for problem in problems if problem.id == "no-device"), None)
        parts.append(f"no device: {cause.id}" if cause else "no device")
    line = f"{verdict(not has_error(problems)).text} {', '.join(parts)}"
    line = visible(line).encode("ascii", "replace").decode()
    return line if len(line) <= _BRIEF_BYTES else line[: _BRIEF_BYTES - 3] + "..."


def _failures(result: Verdict) -> Iterator[str]:
    addresses = {device.id: device.pci_address for device in result.devices}
    failed = grouped((check.name, check) for check in result.checks if not check.ok)
    for name, checks in failed.items():
        ids = list(dict.fromkeys(check.device for check in checks if check.device))
        where = ",".join(filter(None, map(addresses.get, ids)))
        words = f"{name}({','.join(ids)})" if ids else name
        if len(ids) > 2:  # or nothing else would fit
            words, where = f"{name}({len(ids)} devices)", where and f"{where.partition(',')[0]},.."
        words += f" at {where}" if where else ""
        yield f"{words}: {checks[0].cause}" if checks[0].cause and result.devices else words


def junit(result: Verdict, problems: Sequence[Problem]) -> bytes:
    devices = {device.id: device for device in result.devices}
    cases = []
    for check in result.checks:
        device = devices.get(check.device or "")
        name = " ".join(filter(None, [check.name, check.subject]))
        name += f" on {device.lasting_title}" if device else ""
        properties = {
            "wanted": check.wanted,
            "found": check.found,
            "device": device and device.name,
            "pci_address": device and device.pci_address,
        }
        state: junit_xml.State = "passed" if check.ok else "failure"
        if check.skipped:
            state = "skipped"
        cases.append(junit_xml.Case(name, state, check.message, seconds=check.seconds, properties=properties))
    return junit_xml.report("check", cases, problems, result.seconds)
