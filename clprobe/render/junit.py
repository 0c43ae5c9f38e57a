"""JUnit XML, as CI servers read it."""

import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from clprobe.common.problems import Problem
from clprobe.common.text import visible

State = Literal["passed", "failure", "error", "skipped"]
GREEN = b'failures="0" errors="0"'  # near the start of a report in which nothing failed


@dataclass(frozen=True)
class Case:
    name: str  # CI servers merge cases of one name
    state: State
    message: str = ""
    text: str = ""
    seconds: float = 0
    properties: Mapping[str, object] = field(default_factory=dict)


def unfinished(command: str) -> bytes:
    return report(command, [Case("finished", "error", "clprobe was refused or stopped, or still runs")], [])


def report(command: str, cases: Sequence[Case], problems: Sequence[Problem], seconds: float = 0) -> bytes:
    """It is green only if the exit status is 0."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    errors = [problem for problem in problems if problem.severity == "error"]
    if any(case.state in ("failure", "error") for case in cases):  # those show all but this
        errors = [problem for problem in errors if problem.id == "interrupted"]
    cases = [*cases, *(Case(problem.id, "error", problem.message) for problem in errors)]
    states = [case.state for case in cases]
    counts = {
        "tests": str(len(cases)),
        "failures": str(states.count("failure")),
        "errors": str(states.count("error")),
        "time": f"{seconds:.3f}",
    }
    origin = {
        "hostname": visible(platform.node()),
        "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime()),
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts | origin, name=f"clprobe {command}")
    for case in cases:
        element = SubElement(suite, "testcase", classname=f"clprobe.{command}", name=visible(case.name))
        element.set("time", f"{case.seconds:.3f}")
        if known := {name: str(value) for name, value in case.properties.items() if value is not None}:
            properties = SubElement(element, "properties")
            for name, value in known.items():
                SubElement(properties, "property", name=name, value=visible(value))
        if case.state != "passed":
            lines = (visible(line.expandtabs()) for line in (case.text or case.message).split("\n"))
            SubElement(element, case.state, message=visible(case.message)).text = "\n".join(lines)
    if problems:
        lines = (f"{problem.severity}[{problem.id}]: {problem.message}" for problem in problems)
        SubElement(suite, "system-err").text = "\n".join(map(visible, lines))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
