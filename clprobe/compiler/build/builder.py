"""Builds users' kernel files for a device."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from clprobe.common.files import read_text, to_bytes, write_atomically
from clprobe.common.problems import INTERNAL, InputError, Problem, suggestion
from clprobe.common.text import from_driver
from clprobe.compiler import buildlog, ctext, includes
from clprobe.compiler import options as option_text
from clprobe.compiler.build import cache
from clprobe.devices.model import Device
from clprobe.doctor.remedies import compile_remedy, device_failure
from clprobe.worker.faults import DriverFault

# Variables through which drivers take further options, and those that add include folders.
_OPTION_VARIABLES = (
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
    "CLOVER_EXTRA_BUILD_OPTIONS",
    "OCLGRIND_BUILD_OPTIONS",
    "POCL_EXTRA_BUILD_FLAGS",
)
_FOLDER_VARIABLES = ("CPATH", "C_INCLUDE_PATH")


@dataclass(frozen=True)
class Job:
    paths: Sequence[Path]
    options: str  # all but the include folders
    preamble: Sequence[str]
    include_folders: Sequence[Path]
    required_kernels: Sequence[str]
    output: Path | None
    cache_folder: Path | None


@dataclass(frozen=True)
class Kernel:
    name: str
    work_group_size: int | None
    preferred_multiple: int | None
    local_memory: int | None
    private_memory: int | None


@dataclass(frozen=True)
class Built:
    path: str
    ok: bool
    cached: bool = False
    cache_note: str | None = None  # why the cache could not be used
    kernels: tuple[Kernel, ...] = ()
    log: str = ""
    binary: bytes | None = field(default=None, metadata=INTERNAL)
    problem: Problem | None = field(default=None, metadata=INTERNAL)


def prepare(
    paths: Sequence[Path],
    defines: Sequence[str],
    include_folders: Sequence[Path],
    options: str,
    flags_files: Sequence[Path],
    required_kernels: Sequence[str],
    output: Path | None,
    cache_folder: Path | None,
) -> Job:
    """Checks every input before a driver is loaded."""
    if output and len(paths) > 1:
        raise InputError("-o saves one program, but several files were given", "Build them one at a time.")
    if output and output.resolve() in [path.resolve() for path in (*paths, *flags_files)]:
        raise InputError(f"-o would overwrite the input {output}")
    for path in paths:
        if os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path):  # a pipe reads only once
            read_text(path)
    plain, preamble = option_text.definitions(defines)
    combined = " ".join(filter(None, [*option_text.read_flags(flags_files), options, *plain]))
    return Job(paths, combined, preamble, include_folders, required_kernels, output, cache_folder)


class Builder:
    def __init__(self, device: Device, job: Job) -> None:
        self._device, self._job = device, job
        self._folders = includes.Folders(device.worker.session)

    def build(self, path: Path) -> Built:
        source = ctext.unwrap(read_text(path))
        folder = self._job.cache_folder
        if not folder:
            return self._compile(path, source, want_binary=bool(self._job.output))
        try:
            key = self._key(path, source)
        except includes.Untraceable as reason:
            return replace(self._compile(path, source, bool(self._job.output)), cache_note=str(reason))
        if entry := cache.load(folder, key):
            built = self._request(path, entry.binary, self._job.options, is_binary=True)
            if built.ok:
                return replace(built, cached=True, log=entry.log, binary=entry.binary)
        built = self._compile(path, source, want_binary=True)
        try:
            # An include that was edited during the build must not be filed under its old content.
            if built.binary and self._key(path, source) == key:
                cache.store(folder, key, cache.Entry(built.log, built.binary))
        except (InputError, includes.Untraceable) as error:
            self._device.worker.session.report(Problem("cache-unwritable", "warning", str(error)))
            return replace(built, cache_note="the entry could not be written")
        return built

    def finish(self, results: Sequence[Built]) -> list[Problem]:
        """What went wrong. If nothing did, the binary is saved."""
        problems = [built.problem for built in results if built.problem]
        found = {kernel.name for built in results for kernel in built.kernels}
        for name in self._job.required_kernels:
            if name not in found and all(built.ok for built in results):
                fix = f"{suggestion(name, found)}Kernels: {', '.join(sorted(found)) or 'none'}."
                problems.append(Problem("kernel-missing", "error", f"no kernel is called {name!r}", fix))
        if self._job.output and not problems and results[0].binary:
            write_atomically(self._job.output, results[0].binary)
        empty = [built.path for built in results if built.ok and not built.kernels]
        return problems + [Problem("no-kernels", "warning", f"{path} holds no kernel") for path in empty]

    def _compile(self, path: Path, source: str, want_binary: bool) -> Built:
        job, searched = self._job, [path.parent, *self._job.include_folders]
        preamble = [*job.preamble, f'#line 1 "{buildlog.MARKER}"'] if job.preamble else []
        text = "\n".join([*preamble, includes.anchor(source, path.parent, self._folders.spell(path.parent))])
        options = " ".join(filter(None, [*map(self._folders.option, searched), job.options]))
        built = self._request(path, to_bytes(text + "\n"), options, want_binary=want_binary)
        return replace(
            built, log=buildlog.rename(built.log, str(path), len(preamble), self._folders.shown(searched))
        )

    def _request(
        self, path: Path, program: bytes, options: str, is_binary: bool = False, want_binary: bool = False
    ) -> Built:
        device, logs = self._device, list[bytes]()
        try:
            reply = device.worker.call(
                "programs.build",
                logs.append,
                address=device.address,
                what=str(path),
                source=program,
                options=to_bytes(options),
                is_binary=is_binary,
                want_binary=want_binary,
            )
        except DriverFault as fault:
            return Built(
                str(path), False, log=from_driver(b"".join(logs)), problem=device_failure(device, fault)
            )
        log = from_driver(b"".join(logs))
        if error := reply.get("error"):
            # Oclgrind explains a failed clCreateKernel only on its own streams.
            if not log.strip() or not error.startswith("clBuildProgram"):
                log += device.worker.output
            problem = Problem(
                "build-failed", "error", f"{path} does not build: {error}", self._advice(error, log)
            )
            return Built(str(path), False, log=log, problem=problem)
        kernels = tuple(Kernel(**facts) for facts in reply["kernels"])
        return Built(str(path), True, kernels=kernels, log=log, binary=reply["binary"])

    def _advice(self, error: str, log: str) -> str:
        if "CL_INVALID_BUILD_OPTIONS" in error:
            return f"The driver refuses one of these options: {self._job.options}"
        if "CL_COMPILER_NOT_AVAILABLE" in error or not log.strip():
            cause, fix = compile_remedy(self._device, log)
            return "" if cause == "device-failed" else fix
        return ""

    def _key(self, path: Path, source: str) -> str:
        job, device = self._job, self._device
        extra = {
            name: os.environ[name] for name in _OPTION_VARIABLES + _FOLDER_VARIABLES if name in os.environ
        }
        searched = [path.parent, *job.include_folders]
        searched += [
            Path(each) for name in _FOLDER_VARIABLES for each in extra.get(name, "").split(os.pathsep) if each
        ]
        options = option_text.split(
            " ".join([job.options, *(extra.get(name, "") for name in _OPTION_VARIABLES)])
        )
        return cache.key_of(
            {
                "path": str(path),  # the log names it
                "source": source,
                "includes": includes.fingerprint("\n".join([*job.preamble, source]), searched, options),
                "options": [job.options, *job.preamble, *map(str, job.include_folders)],
                "environment": extra,
                "device": [
                    device.platform,
                    device.vendor,
                    device.name,
                    device.version,
                    device.driver_version,
                ],
            }
        )
