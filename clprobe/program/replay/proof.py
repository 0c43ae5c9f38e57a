"""`--save-kernels`: a launch that went wrong, as a folder that runs without clprobe."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from string import Template

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.compiler import ctext, options, standalone
from clprobe.compiler.folders import include_option
from clprobe.program.replay import judging, sources
from clprobe.program.replay.records import JudgedLaunch, Verification
from clprobe.worker.launches import Difference, ImageLayout, Launch, Memory

_MOST = 3
_TYPES = {"float32": "float", "float64": "double", "float16": "uint16_t"}
_HALFS_STEPS = 16  # C has no such type, so its bits are compared
_ARRAYS = {0x10F5: 1, 0x10F3: 2}  # the dimension that holds the layers
_OF_A_BUFFER = 0x10F6


def save(verification: Verification, parent: Path) -> tuple[Verification, list[Problem]]:
    """The first launches of different kernels, those with a culprit first."""
    wrong = [
        one for one in verification.launches if one.verdict in ("driver-fault", "program-bug", "differs")
    ]
    chosen: dict[str, JudgedLaunch] = {}
    for launch in sorted(wrong, key=lambda launch: launch.verdict == "differs"):
        chosen.setdefault(launch.kernel, launch)
    folders, problems = {}, []
    try:
        for launch in list(chosen.values())[:_MOST]:
            folders[launch.saved.number] = str(_write(launch, parent))
    except OSError as error:
        problems = [
            Problem("bad-input", "error", f"cannot write a launch to {parent}: {error.strerror}", Fix(""))
        ]
    launches = (replace(one, reproducer=folders.get(one.saved.number)) for one in verification.launches)
    return replace(verification, launches=tuple(launches)), problems


def _write(judged: JudgedLaunch, parent: Path) -> Path:
    launch, build, evidence = judged.saved.launch, judged.saved.build, judged.evidence
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
        (folder := Path(scratch, "launch")).mkdir(mode=0o700)
        (folder / "kernel.cl").write_bytes(launch["source"])
        for header in sources.header_files(build).files:
            (copy := folder / _among_headers(header)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(header, copy)
        for memory, file in zip(launch["memories"], launch["before"], strict=True):
            shutil.copyfile(file, folder / f"argument{memory['argument']}.bin")
        difference = judging.difference_of(evidence)
        right = next((one for one in (*evidence.agreeing, *evidence.references) if one.difference), None)
        if difference and right:
            shutil.copyfile(right.after[difference["memory"]], folder / "expected.bin")
        flags = [flag for flag in options.split(build.options) if not flag.startswith("-I")]
        flags += (include_option(str(_among_headers(path.resolve()))) for path in sources.folders(build))
        sizes = (
            _sizes(one) if one and any(one) else "NULL"
            for one in (launch["offset"], launch["items"], launch["group"])
        )
        program = Template(Path(__file__).with_suffix(".c").read_text()).substitute(
            start=standalone.start(judged.saved.device.platform, judged.saved.device.name),
            options=ctext.string_literal(" ".join(flags)),
            kernel=ctext.string_literal(judged.kernel),
            arguments="\n".join(f"    {line}" for line in _arguments(launch)),
            range=", ".join([str(len(launch["items"])), *sizes]),
            comparison="\n".join(f"    {line}" for line in _comparison(launch, difference)),
        )
        (folder / "launch.c").write_text(program)
        stem = "launch-" + re.sub(r"\W", "_", judged.kernel)[:60]
        names = (parent / f"{stem}{f'-{number}' * (number > 1)}" for number in count(1))
        return folder.rename(next(name for name in names if not os.path.lexists(name)))


def _among_headers(path: Path) -> Path:
    return Path("headers", *path.parts[1:])


def _sizes(sizes: Sequence[int]) -> str:
    return f"(size_t[]){{{', '.join(map(str, sizes))}}}"


def _arguments(launch: Launch) -> Iterator[str]:
    memories = launch["memories"]
    yield f"cl_mem memory[{len(memories) + 1}];"
    for number in dict.fromkeys(memory["allocation"] for memory in memories if not memory["image"]):
        size = max(one["offset"] + one["size"] for one in memories if one["allocation"] == number)
        yield f"cl_mem whole{number};"
        yield f"NEED(whole{number} = clCreateBuffer(context, 0, {size}, NULL, &error));"
    for index, memory in enumerate(memories):
        name, data = f"memory[{index}]", f'load("argument{memory["argument"]}.bin")'
        yield from (
            _image(name, memory["image"], memory["size"], data)
            if memory["image"]
            else _buffer(name, memory, data)
        )
    for index, argument in enumerate(launch["arguments"]):
        if argument[0] == "memory":
            yield f"SET({index}, sizeof(cl_mem), &memory[{argument[1]}]);"
        elif argument[0] == "value":
            yield f"SET({index}, {len(argument[1])}, {ctext.string_literal(argument[1])});"
        elif argument[0] == "sampler":
            settings = ", ".join(map(hex, argument[1]))
            yield f"cl_sampler sampler{index} = clCreateSampler(context, {settings}, &error);"
            yield f"SET({index}, sizeof(cl_sampler), &sampler{index});"
        else:
            yield f"SET({index}, {argument[1]}, NULL);"


def _buffer(name: str, memory: Memory, data: str) -> Iterator[str]:
    whole, region = f"whole{memory['allocation']}", f"{memory['offset']}, {memory['size']}"
    yield f"NEED(error = clEnqueueWriteBuffer(queue, {whole}, CL_TRUE, {region}, {data}, 0, NULL, NULL));"
    if memory["offset"]:
        yield f"NEED(({name} = clCreateSubBuffer({whole}, 0, CL_BUFFER_CREATE_TYPE_REGION,"
        yield f"    &(cl_buffer_region){{{region}}}, &error)));"
    else:
        yield f"{name} = {whole};"


def _image(name: str, image: ImageLayout, size: int, data: str) -> Iterator[str]:
    width, height, depth = image["shape"]
    layers = image["shape"][_ARRAYS[image["type"]]] if image["type"] in _ARRAYS else 0
    fields = f".image_type = {image['type']:#x}, .image_width = {width}, .image_height = {height}"
    fields += f", .image_depth = {depth}, .image_array_size = {layers}"
    flags = f"{image['access']} | CL_MEM_COPY_HOST_PTR"
    if image["type"] == _OF_A_BUFFER:
        fields += f", .buffer = clCreateBuffer(context, {flags}, {size}, {data}, NULL)"
        flags, data = "0", "NULL"
    channels = f"&(cl_image_format){{{image['format'][0]:#x}, {image['format'][1]:#x}}}"
    yield f"NEED(({name} = clCreateImage(context, {flags}, {channels},"
    yield f"    &(cl_image_desc){{{fields}}}, {data}, &error)));"


def _comparison(launch: Launch, difference: Difference | None) -> Iterator[str]:
    if not difference:
        yield 'puts("There is no result to compare with. Oclgrind can show a bug of the kernel.");'
        return
    memory, kind = (
        launch["memories"][difference["memory"]],
        _TYPES.get(difference["type"], f"{difference['type']}_t"),
    )
    place = (
        f"{_sizes((0, 0, 0))}, {_sizes(memory['image']['shape'])}, 0, 0"
        if memory["image"]
        else f"0, {memory['size']}"
    )
    read = "clEnqueueReadImage" if memory["image"] else "clEnqueueReadBuffer"
    read += f"(queue, memory[{difference['memory']}], CL_TRUE, {place}"
    yield f'{kind} *found = malloc({memory["size"]}), *expected = ({kind} *)load("expected.bin");'
    yield f"NEED((error = {read}, found, 0, NULL, NULL)));"
    allowed = _HALFS_STEPS if difference["type"] == "float16" else difference["allowed"]
    relative = " + 0.002 * fabs(other)" if allowed else ""
    yield "size_t wrong = 0;"
    yield f"for (size_t i = 0; i < {memory['size']} / sizeof *found; i++) {{"
    if memory["padding"]:
        yield f"    if (i * sizeof *found / {memory['padding']} % 4 == 3) continue; /* an unused lane */"
    yield "    double one = found[i], other = expected[i];"
    yield "    int is_right = one == other || (isnan(one) && isnan(other));"
    yield f"    is_right |= fabs(one - other) <= {allowed!r}{relative};"
    yield '    if (!is_right && wrong++ < 5) printf("value %zu is %.9g, expected %.9g\\n", i, one, other);'
    yield "}"
    yield f'if (wrong > {difference["wrong"] // 2}) printf("%zu are wrong\\n", wrong), finish(1, "FAULT");'
