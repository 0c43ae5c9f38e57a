"""Reads the launches that the recorder has saved. layout.py describes their files."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from clprobe.common.files import to_bytes
from clprobe.compiler.folders import Folders
from clprobe.devices.symbols import CHANNEL_TYPES
from clprobe.program import signatures
from clprobe.program.calls import Calls, RecordedBuild, UsedDevice
from clprobe.program.recorder.api import OBJECT_KINDS
from clprobe.program.recorder.layout import SAVED
from clprobe.program.recorder.reading import Recorded
from clprobe.program.replay import sources
from clprobe.program.replay.records import SavedLaunch
from clprobe.worker.launches import Argument, ImageLayout, Memory

_IMAGE, _SAMPLER = (OBJECT_KINDS.index(kind) + 1 for kind in ("image", "sampler"))
_ACCESS = 0b111  # the flags that say what kernels may do
_FLOATS = {"float": "float32", "double": "float64", "half": "float16"}
_CHANNELS = {"CL_FLOAT": "float32", "CL_HALF_FLOAT": "float16"} | {
    f"CL_{kind}_INT{bits}": f"{sign}int{bits}"
    for kind, sign in {"SNORM": "", "SIGNED": "", "UNORM": "u", "UNSIGNED": "u"}.items()
    for bits in (8, 16, 32)
}


class Builds:
    """The recorded ones, as they can be repeated."""

    def __init__(self, calls: Calls, new_folder: Callable[[], str]) -> None:
        self._recorded = {build.job: build for build in calls.builds}
        self._new_folder, self._folders = new_folder, Folders(new_folder)
        self._has_several = sum(build.count for build in calls.builds) > 1
        self.of_job, self.unsaved_input = cache(self._of_job), cache(self._unsaved_input)

    def _unsaved_input(self, job: int) -> str:
        """Why a replay may not start from what the launch had; else nothing."""
        build, (_, _, code, _) = self._recorded[job], self.of_job(job)
        headers = sources.header_files(build).files if self._has_several else ()
        if any(sources.may_have_changed(header, build) for header in headers):
            return "a header may have changed after the build"
        has_variables = sources.has_lasting_variables(code, build.options)
        return "its source has variables that outlast a launch, and those are not saved" * has_variables

    def _of_job(self, job: int) -> tuple[RecordedBuild, str, str, bool]:
        """Also its options, its code, and whether that has only integers."""
        build = self._recorded[job]
        if build.headers:
            build = replace(build, options=sources.with_headers_as_files(build, Path(self._new_folder())))
        code, is_whole = sources.code_of(build)
        return (
            build,
            " ".join(sources.flags(build, self._folders)),
            code,
            is_whole and sources.is_exact(code, build),
        )


def read_all(folder: Path, recorded: Recorded, builds: Builds) -> Iterator[SavedLaunch]:
    """One that the program's end has cut short is passed over."""
    for number in sorted(int(name) for name in os.listdir(folder) if name.isdigit()):
        data = (folder / str(number)).read_bytes()
        saved = SAVED.read(data, 0) if len(data) == SAVED.size else None
        if saved and 0 < saved.dimensions <= 3 and all(saved.items[: saved.dimensions]):
            with suppress(OSError, KeyError):
                yield _launch(saved, folder / str(number), recorded.devices[saved.device], builds)


def _launch(saved: Any, path: Path, device: UsedDevice, builds: Builds) -> SavedLaunch:
    build, options, code, is_exact = builds.of_job(saved.job)
    kernel, given = os.fsdecode(saved.name.partition(b"\0")[0]), saved.arguments[: saved.argument_count]
    (folder := path.with_suffix(".states")).mkdir()
    owners = [index for index, one in enumerate(given) if one.kind and one.has_bytes]
    arguments: list[Argument] = []
    for index, one in enumerate(given):
        if one.kind == _SAMPLER:
            arguments.append(("sampler", one.sampler))
        elif one.kind:
            arguments.append(
                ("memory", {given[owner].handle: place for place, owner in enumerate(owners)}[one.handle])
            )
        elif one.has_bytes:
            arguments.append(("value", path.with_suffix(f".{index}.before").read_bytes()))
        else:
            arguments.append(("null", one.size))
    before = tuple(_stored(path.with_suffix(f".{index}.before"), folder) for index in owners)
    changed = (path.with_suffix(f".{index}.after") for index in owners)
    after = tuple(
        _stored(file, folder) if file.exists() else old for file, old in zip(changed, before, strict=True)
    )
    memories: list[Memory] = []
    for index, (allocation, offset) in zip(
        owners, _allocations([given[index] for index in owners]), strict=True
    ):
        one, declared = given[index], signatures.parameter(Calls(builds=(build,)), kernel, index, len(given))
        image = _image(one) if one.kind == _IMAGE else None
        declaration = declared.declaration if declared else ""
        pointee = re.search(r"\b(float|double|half)\d*\b[^*]*\*", declaration)
        holds = (
            _CHANNELS.get(CHANNEL_TYPES.get(image["format"][1], ""), "")
            if image
            else _FLOATS[pointee[1]]
            if pointee
            else ""
        )
        memories.append(
            Memory(
                argument=index,
                size=one.size,
                allocation=allocation,
                offset=offset,
                image=image,
                holds=holds,
                is_unwritten=bool(one.is_unwritten),
                padding=0 if image else signatures.padding_in(declaration, f"{code} {build.options}"),
                may_hold_structs=not image and signatures.may_be_struct(declaration, code),
            )
        )
    offset, items, group = (sizes[: saved.dimensions] for sizes in (saved.offset, saved.items, saved.group))
    return SavedLaunch(
        number=saved.number,
        turn=saved.turn,
        device=device,
        build=build,
        launch={
            "source": to_bytes(build.source),
            "options": to_bytes(options),
            "kernel": kernel,
            "offset": offset,
            "items": items,
            "group": group if all(group) else None,
            "arguments": arguments,
            "memories": memories,
            "before": before,
            "is_exact": is_exact,
        },
        code=code,
        folder=folder,
        after=after if saved.has_result else None,
        unsaved_input=builds.unsaved_input(saved.job),
        has_crashed=not saved.has_ended or bool(saved.status),
    )


def _image(saved: Any) -> ImageLayout:
    data_type, order = divmod(saved.image_format, 1 << 32)
    return {
        "type": saved.image_type,
        "format": (order, data_type),
        "shape": saved.shape,
        "access": saved.flags & _ACCESS,
    }


def _allocations(memories: Sequence[Any]) -> list[tuple[int, int]]:
    """For each, the allocation that it shares with those that it overlaps, and its offset there."""
    places, first, end = {}, 0, 0
    for rank, index in enumerate(
        sorted(range(len(memories)), key=lambda index: (memories[index].root, memories[index].offset))
    ):
        one = memories[index]
        if not rank or one.root != memories[first].root or one.offset >= end:
            first, end = index, 0
        end = max(end, one.offset + one.size)
        places[index] = first, one.offset - memories[first].offset
    return [places[index] for index in range(len(memories))]


def _stored(file: Path, folder: Path) -> str:
    with open(file, "rb") as opened:
        digest = hashlib.file_digest(opened, "sha256").hexdigest()
    return str(file.replace(folder / digest))
