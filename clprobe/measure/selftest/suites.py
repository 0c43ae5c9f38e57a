"""The suites, choosing among their tests, and running them on devices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from clprobe.common.problems import suggestion
from clprobe.devices import fanout
from clprobe.devices.cards import sources
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure.selftest import accuracy, batches, integers, language, memory, stress, verdicts
from clprobe.measure.selftest.calls import Traits
from clprobe.measure.selftest.records import Progress, Settings, Test
from clprobe.worker.session import Session

_NAMES: dict[str, Callable[[], Sequence[str]]] = {
    "memory": lambda: [memory.NAME],
    "math": lambda: [call.name for call in accuracy.calls()],
    "integer": lambda: [call.name for call in integers.calls()],
    "language": language.names,
    "contexts": lambda: ["all_devices", "gl_sharing"],
    "stress": lambda: list(stress.LOADS),
}
SUITES = tuple(_NAMES)
DEFAULT = tuple(suite for suite in SUITES if suite != "stress")

_CALLS = {"math": (accuracy.calls, 16), "integer": (integers.calls, 100)}  # with how many go into one program
_MOST_LANES = 8
_JOBS_PER_LANE = 3  # a further child costs about as much to start


@dataclass(frozen=True)
class Result:
    device: Device
    ok: bool
    tests: Sequence[Test]


def choose(words: Sequence[str]) -> dict[str, list[str]]:
    """A word is a suite, a test, or a built-in on all its types. Raises ValueError for one that is none."""
    wanted = [" ".join(word.casefold().split()) for word in words]
    single = [word for word in wanted if word not in SUITES]
    chosen, known = {}, set(SUITES)
    for suite in SUITES if single else filter(wanted.__contains__, SUITES):
        names = _NAMES[suite]()
        known.update(names, (name.partition(" ")[0] for name in names))
        chosen[suite] = [name for name in names if {suite, name, name.partition(" ")[0]} & set(wanted)]
    for word in single:
        if word not in known:
            raise ValueError(
                f"no suite or test is called {word!r}. {suggestion(word, known)}Suites: {', '.join(SUITES)}"
            )
    return {suite: names for suite, names in chosen.items() if names}


def memory_sizes(session: Session, devices: Sequence[Device], settings: Settings) -> dict[Device, int]:
    """Refuses a size that a device does not have, before any work starts."""
    if "memory" not in settings.names:
        return {}
    cards = sources.read(session, devices)

    def size(connection: Connection) -> int:
        return memory.size_to_test(connection, cards[connection.device], settings.memory)

    return dict(zip(devices, fanout.on_devices(session, size, devices, fanout.by_driver), strict=True))


def run(
    session: Session,
    devices: Sequence[Device],
    siblings: Mapping[Device, int],
    sizes: Mapping[Device, int],
    settings: Settings,
    progress: Progress,
) -> list[Result]:
    """`siblings` gives the number of devices on each one's platform."""
    lanes = max(min(fanout.cores() // len(devices), _MOST_LANES), 1)

    def alone(connection: Connection) -> list[Test]:
        tests = []
        if size := sizes.get(connection.device):
            progress("memory")
            is_demanded = bool(settings.memory and settings.memory.size)
            tests.append(memory.run(connection, size, is_demanded, settings.seed))
        tests += _of_the_compiler(session, connection, settings, lanes, progress)
        if names := settings.names.get("stress"):
            tests += stress.run(connection, names, settings.duration, progress)
        return tests

    def with_others(connection: Connection) -> list[Test]:
        return list(_of_contexts(connection, settings.names.get("contexts", ()), siblings[connection.device]))

    first = fanout.on_devices(session, alone, devices, fanout.by_hardware)
    second = fanout.on_devices(session, with_others, devices, fanout.one_by_one)
    order = {(suite, name): None for suite, names in settings.names.items() for name in names}
    results = []
    for device, own, shared in zip(devices, first, second, strict=True):
        by_name = {(test.suite, test.name): test for test in (*own, *shared)}
        tests = [by_name[key] for key in order]
        results.append(Result(device, all(test.ok for test in tests), tests))
    return results


def _of_the_compiler(
    session: Session, connection: Connection, settings: Settings, lanes: int, progress: Progress
) -> list[Test]:
    if not {"math", "integer", "language"} & set(settings.names):
        return []
    traits, tests = Traits.of(connection), []
    connection.value("CL_DEVICE_MAX_WORK_GROUP_SIZE")  # now, as the lanes must not read at the same time
    jobs: list[tuple[str, Callable[[], list[Test]]]] = []
    for suite, (calls, size) in _CALLS.items():
        names = set(settings.names.get(suite, ()))
        chosen = [call for call in calls() if call.name in names] if names else []
        tests += [
            Test(suite, call.name, "skipped", why) for call in chosen if (why := call.skipped_for(traits))
        ]
        for part in batches.split([call for call in chosen if not call.skipped_for(traits)], traits, size):
            jobs.append((suite, partial(batches.run, connection, suite, part, traits, settings.seed)))
    for name in settings.names.get("language", ()):
        jobs.append(("language", partial(_construct, connection, name)))

    def do(place: int) -> list[Test]:
        suite, job = jobs[place]
        progress(f"{suite}, step {place + 1} of {len(jobs)}")
        return job()

    done = fanout.side_by_side(session, do, range(len(jobs)), max(min(lanes, len(jobs) // _JOBS_PER_LANE), 1))
    return tests + [test for part in done for test in part]


def _construct(connection: Connection, name: str) -> list[Test]:
    return [language.run(connection, name)]


def _of_contexts(connection: Connection, names: Sequence[str], siblings: int) -> Iterator[Test]:
    if "all_devices" in names and siblings < 2:
        yield Test("contexts", "all_devices", "skipped", "the platform has only one device")
    elif "all_devices" in names:
        yield verdicts.of_exercise(connection, "contexts", "all_devices")
    if "gl_sharing" in names and "cl_khr_gl_sharing" not in connection.device.extensions:
        yield Test("contexts", "gl_sharing", "skipped", "the device does not advertise cl_khr_gl_sharing")
    elif "gl_sharing" in names:
        yield verdicts.of_exercise(connection, "contexts", "gl_sharing")
