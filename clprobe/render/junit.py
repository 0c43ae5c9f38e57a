"""JUnit XML, as CI servers read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clprobe.common.problems import Problem
from clprobe.common.text import visible

State = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True)
class Case:
    name: str  # CI servers merge cases of one name
    state: State
    message: str = ""
    text: str = ""


def unfinished(command: str) -> bytes:
    return report(command, [Case("finished", "error", "clprobe was refused or stopped, or still runs")], [])


def report(command: str, cases: Sequence[Case], problems: Sequence[Problem]) -> bytes:
    """It is green only if the exit status is 0."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    if not any(case.state in ("failure", "error") for case in cases):
        errors = (problem for problem in problems if problem.severity == "error")
        cases = [*cases, *(Case(problem.id, "error", problem.message) for problem in errors)]
    states = [case.state for case in cases]
    counts = {
        "tests": str(len(cases)),
        "failures": str(states.count("failure")),
        "errors": str(states.count("error")),
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name=f"clprobe {command}")
    for case in cases:
        element = SubElement(suite, "testcase", classname=f"clprobe.{command}", name=visible(case.name))
        if case.state != "passed":
            SubElement(element, case.state, message=visible(case.message)).text = _lines(
                case.text or case.message
            )
    if problems:
        lines = (f"{problem.severity}[{problem.id}]: {problem.message}" for problem in problems)
        SubElement(suite, "system-err").text = "\n".join(map(visible, lines))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _lines(text: str) -> str:
    return "\n".join(visible(line.expandtabs()) for line in text.split("\n"))
