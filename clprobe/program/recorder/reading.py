"""Turns the record into plain records. The program could write anything into it, so no number is trusted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from clprobe.common.text import parse_version
from clprobe.doctor.facts import Limits
from clprobe.program.calls import (
    Calls,
    DeviceRequest,
    FailedCall,
    Features,
    Held,
    KernelState,
    KnownObject,
    LaunchedKernel,
    OngoingCall,
    Question,
    RecordedBuild,
    ReleasedUse,
    UsedDevice,
)
from clprobe.program.recorder import api, layout
from clprobe.program.recorder.notes import ProcessNote, note_of
from clprobe.worker.status import status_name

_TYPES = {4: "gpu", 8: "accelerator", 2: "cpu", 1: "default"}
_ANY_TYPE = 0xFFFFFFFF
_LOADERS_SORTING = {(4, 1), (2, 2), (_ANY_TYPE, 3)}  # the types that ocl-icd counts, each with its turn
_NUMBERS = ("size", "bits", "uint", "int", "blocking")
_TARGET_LENGTHS = {"sizes": 3, "format": 2, "region": 2, "description": 7}
NO_STATUS = "a null pointer"  # the error of a call that gives none


class Recorded(NamedTuple):
    calls: Calls | None = None  # None if it met no driver
    processes: Sequence[ProcessNote] = ()  # in the order of their start
    has_forgotten_processes: bool = False
    stepped_aside_for: str = ""
    devices: Mapping[int, UsedDevice] = {}  # by the numbers that saved launches have
    unsaved: Sequence[tuple[str, str]] = ()  # each kernel of which no launch was saved, and why


def parse(data: bytes, now: float, began_at: float = 0) -> Recorded:
    if len(data) != layout.RECORD.size:
        return Recorded()
    record = layout.RECORD.read(data, 0)
    processes = sorted(record.processes.values(), key=lambda process: process.order)
    return Recorded(
        _Reader(record, processes, began_at).calls(now) if record.drivers else None,
        list(map(note_of, processes)),
        bool(record.forgotten_processes),
        record.stepped_aside_for.decode(errors="replace"),
        {number: _device(entry) for number, entry in record.devices.items()},
        [
            (variant.name, list(layout.OBSTACLES.values())[variant.obstacle % len(layout.OBSTACLES)])
            for variant in record.variants.values()
            if variant.obstacle and not variant.saved
        ],
    )


class _Reader:
    def __init__(self, record: Any, processes: Sequence[Any], began_at: float) -> None:
        self._record, self._began_at = record, began_at
        self._processes = {process.pid: process for process in processes}
        self._devices = {number: _device(entry) for number, entry in record.devices.items()}
        opened = (number for number, entry in record.devices.items() if entry.is_opened)
        self._index_of = {number: index for index, number in enumerate(opened)}
        self._released = {number: _released_use(entry) for number, entry in record.misuses.items()}

    def calls(self, now: float) -> Calls:
        record, processes = self._record, self._processes.values()
        return Calls(
            requests=tuple(dict.fromkeys(_requests(list(record.requests.values())))),
            devices=tuple(self._devices[number] for number in self._index_of),
            builds=tuple(sorted(self._builds(), key=lambda build: build.time)),
            kernels=tuple(sorted(map(self._kernel, record.kernels.values()), key=lambda kernel: kernel.time)),
            failed=tuple(sorted(map(self._failure, record.failures.values()), key=lambda call: call.time)),
            in_progress=tuple(self._in_progress(now)),
            is_complete=not record.lost,
            released_uses=tuple(sorted(self._released.values(), key=lambda use: use.time)),
            questions=tuple(self._questions()),
            held=max(
                (_held(process.held) for process in processes), key=lambda held: held.bytes, default=Held()
            ),
            has_late_fork=any(process.is_fork_after_start and process.work_time for process in processes),
        )

    def _builds(self) -> Iterator[RecordedBuild]:
        """A build has one entry for its start, and one for each way in which it has ended."""
        record = self._record
        entries = [*record.builds.values(), *record.failed_builds.values()]
        ended: Counter[int] = Counter()
        for build in entries:
            ended[build.job] += build.entry.count * bool(build.has_ended)
        for build in entries:
            count = build.entry.count - (0 if build.has_ended else ended[build.job])
            # Once the record is full, the end of a build may be what it lacks.
            if count > 0 and (build.has_ended or not record.lost or self._is_building()):
                yield RecordedBuild(
                    device=self._index_of.get(build.device),
                    options=build.options.strip(),
                    count=count,
                    seconds=build.nanoseconds / 1e9,
                    has_ended=bool(build.has_ended),
                    error=status_name(build.status) if build.status else None,
                    log=build.log.strip(),
                    source=record.sources[build.source].text if build.source in record.sources else "",
                    headers={
                        header.name: header.text
                        for header in record.headers.values()
                        if header.job == build.job
                    },
                    job=build.job,
                    pid=build.pid,
                    source_key=build.source_key,
                    folder=build.folder,
                    time=build.entry.time,
                    run_began_at=self._began_at,
                )

    def _is_building(self) -> bool:
        return any(_call(ongoing.call).role == "build" for ongoing in self._record.ongoing.values())

    def _kernel(self, kernel: Any) -> LaunchedKernel:
        queues = self._record.queues
        return LaunchedKernel(
            name=kernel.name,
            device=self._index_of.get(kernel.device),
            launches=kernel.launches,
            unfinished=kernel.entry.time > queues[kernel.queue % len(queues)].done_until,
            largest_group=kernel.largest_group,
            time=kernel.entry.time,
        )

    def _failure(self, failure: Any) -> FailedCall:
        call = _call(failure.call)
        given = list(zip(call.parameters, failure.arguments, strict=False))
        numbers = {name: (taken.value,) for (kind, name), taken in given if kind in _NUMBERS}
        for (kind, name), taken in given:
            if kind in _TARGET_LENGTHS and taken.value:
                numbers[name] = taken.target[: min(_TARGET_LENGTHS[kind], *numbers.get("work_dim", (7,)))]
        return FailedCall(
            call=call.name,
            error=status_name(failure.status) if failure.status else NO_STATUS,
            count=failure.entry.count,
            device=self._index_of.get(failure.device),
            kernel=failure.kernel or None,
            arguments=numbers,
            null_arguments=frozenset(
                name for (_, name), taken in given if not taken.value and name not in numbers
            ),
            objects={
                name: KnownObject(_kind(taken.kind), taken.size, taken.shape)
                for (_, name), taken in given
                if taken.kind
            },
            kernel_state=KernelState(
                argument_count=failure.argument_count,
                unset_arguments=failure.unset_arguments,
                first_unset=failure.first_unset,
                max_work_group_size=failure.kernel_limit,
                local_memory=failure.local_memory,
                required_size=failure.required_size if any(failure.required_size) else (),
            ),
            released=self._released.get(failure.misuse),
            held=_held(failure.held),
            pid=failure.pid,
            is_corrected=bool(failure.is_corrected),
            has_cancelled=bool(failure.has_cancelled),
            time=failure.entry.time,
        )

    def _in_progress(self, now: float) -> Iterator[OngoingCall]:
        for ongoing in self._record.ongoing.values():
            process, kernel = self._processes.get(ongoing.pid), self._record.kernels.get(ongoing.kernel)
            if not (process and process.has_ended):  # a program may well exit while one of its threads waits
                yield OngoingCall(
                    _call(ongoing.call).name,
                    kernel.name if kernel else None,
                    max(now - ongoing.since / 1e9, 0) if ongoing.since else None,
                    self._released.get(ongoing.misuse),
                    bool(process and process.is_fork_after_start),
                    bool(process and process.open_user_events > 0),
                )

    def _questions(self) -> Iterator[Question]:
        questions = sorted(self._record.questions.values(), key=lambda question: question.entry.time)
        process = self._processes.get(questions[-1].pid) if questions else None
        last_work = max((process.work_time for process in self._processes.values()), default=0)
        for question in questions:
            if process and question.pid == process.pid:
                yield Question(
                    call=_call(question.call).name,
                    code=question.code,
                    device=self._devices.get(question.device),
                    error=status_name(question.status) if question.status else None,
                    room=question.room,
                    followed_by=process.questions - question.turn
                    if question.entry.time > last_work
                    else None,
                )


def _call(index: int) -> api.Call:
    return api.CALLS[index % len(api.CALLS)]


def _kind(number: int) -> str:
    return api.OBJECT_KINDS[(number - 1) % len(api.OBJECT_KINDS)]


def _held(held: Any) -> Held:
    return Held(held.buffers, held.bytes, held.released, is_exact=not held.untracked)


def _released_use(misuse: Any) -> ReleasedUse:
    return ReleasedUse(
        call=_call(misuse.call).name,
        kind=_kind(misuse.kind),
        size=misuse.size,
        kernel=misuse.kernel or None,
        argument=misuse.kernel_argument if misuse.is_kernel_argument else None,
        argument_count=misuse.argument_count,
        is_certain=bool(misuse.is_certain),
        time=misuse.entry.time,
    )


def _type_name(bits: int) -> str:
    kinds = [name for bit, name in _TYPES.items() if bits & bit]
    return kinds[0] if kinds and not {"gpu", "cpu"} <= set(kinds) else "any"


def _requests(requests: Sequence[Any]) -> Iterator[DeviceRequest]:
    for request in requests:
        on_its_platform = {
            (other.type, other.turn) for other in requests if other.platform == request.platform
        }
        if not (on_its_platform >= _LOADERS_SORTING and (request.type, request.turn) in _LOADERS_SORTING):
            yield DeviceRequest(request.platform, _type_name(request.type), bool(request.is_found))


def _device(device: Any) -> UsedDevice:
    extensions = tuple(device.extensions.split())
    limits = Limits(
        max_work_group_size=device.max_work_group_size,
        max_work_item_sizes=device.max_work_item_sizes,
        max_buffer_size=device.max_buffer_size,
        memory=device.memory,
        local_memory=device.local_memory,
        has_fp64=bool(device.double_config) or "cl_khr_fp64" in extensions,
        has_images=bool(device.has_images),
        max_image_size=device.max_image_size,
        is_integrated=bool(device.is_integrated),
    )
    features = Features(
        version=parse_version(device.version),
        c_version=parse_version(device.c_version),
        extensions=extensions,
        has_svm=bool(device.svm),
        has_non_uniform_groups=bool(device.has_non_uniform_groups),
        alignment=device.alignment_bits // 8,
        max_volume_size=device.max_volume_size,
        max_image_layers=device.max_image_layers,
        max_image_buffer_size=device.max_image_buffer_size,
    )
    return UsedDevice(
        name=device.name.strip(),
        platform=device.platform.strip(),
        type=_type_name(device.type).replace("any", "gpu"),  # a simulator claims every type
        library=device.library,
        limits=limits,
        largest_buffer=device.largest_buffer,
        features=features,
        last_buffer_time=device.buffer_time,
        last_kernel_time=device.kernel_time,
    )
