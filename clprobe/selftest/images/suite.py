"""Runs the image tests that a device offers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from clprobe.devices import symbols
from clprobe.devices.connection import Connection
from clprobe.selftest import verdicts
from clprobe.selftest.images import access, pixels, reproducers
from clprobe.selftest.images.formats import every_format
from clprobe.selftest.images.records import IMAGE_2D, ImageTest
from clprobe.selftest.records import Test, undecided
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.worker.faults import Fault

_COVERAGE = "other_formats"


@cache
def _tests() -> list[ImageTest]:
    return [*pixels.tests(), *access.tests()]


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    connection, wanted = situation.connection, set(names)
    if not connection.value("CL_DEVICE_IMAGE_SUPPORT"):
        yield from (Test("images", name, "skipped", "the device has no images") for name in names)
        return
    by_source: dict[str, list[ImageTest]] = {}
    for test in (test for test in _tests() if test.name in wanted):
        if (connection.device.opencl_version or (1, 0)) < test.since:
            yield Test("images", test.name, "skipped", "it needs OpenCL {}.{}".format(*test.since))
        elif test.extension and test.extension not in connection.device.extensions:
            yield Test("images", test.name, "skipped", f"the device does not advertise {test.extension}")
        else:
            by_source.setdefault(test.source, []).append(test)
    yield from (partial(_run, tests) for tests in by_source.values())
    if _COVERAGE in wanted:
        yield _other_formats


def _run(tests: Sequence[ImageTest], connection: Connection) -> list[Test]:
    try:
        advertised = connection.advertised_formats(tests[0].kind, tests[0].is_output)
    except Fault as fault:
        return [undecided("images", test.name, fault) for test in tests]
    done: list[Test] = []
    unbuilt: Test | None = None
    for test in tests:
        if test.format.codes not in advertised:
            done.append(Test("images", test.name, "skipped", "the device does not advertise the format"))
        elif unbuilt:  # the same source would fail in the same way
            done.append(replace(unbuilt, name=test.name, reproducer=None))
        else:
            done.append(outcome := _run_one(test, connection))
            unbuilt = outcome if outcome.fault and outcome.fault.phase == "build" else None
    return done


def _run_one(test: ImageTest, connection: Connection) -> Test:
    try:
        wrong = test.judge(connection.run_on_images(test.name, test.source.encode(), test.run()).value)
    except Fault as fault:
        faulted = replace(verdicts.of_fault(connection, "images", test.name, fault), family=test.family)
        return replace(faulted, rule=test.rule, reproducer=reproducers.of(test)) if faulted.how else faulted
    if not wrong:
        return Test("images", test.name, "passed")
    return Test(
        "images",
        test.name,
        "failed",
        wrong.message,
        impact="ordinary",
        how=wrong.how,
        rule=test.rule,
        family=test.family,
        probe=test.probe(wrong.first) if test.probe else "",
        reproducer=reproducers.of(test),
    )


def _other_formats(connection: Connection) -> list[Test]:
    """Names the advertised formats for which there is no test, such as a vendor's YUV."""
    try:
        readable = connection.advertised_formats(IMAGE_2D, is_output=False)
        writable = connection.advertised_formats(IMAGE_2D, is_output=True)
    except Fault as fault:
        return [undecided("images", _COVERAGE, fault)]
    others = (readable | writable) - {format.codes for format in every_format()}
    orders = sorted({symbols.CHANNEL_ORDERS.get(order, hex(order)) for order, _ in others})
    message = f"clprobe has no test for {len(others)} of its formats, with {', '.join(orders)}"
    return [Test("images", _COVERAGE, "skipped", message if others else "every advertised format has a test")]


SUITE = Suite(
    name="images", tests=lambda settings: [*(test.name for test in _tests()), _COVERAGE], plan=_plan
)
