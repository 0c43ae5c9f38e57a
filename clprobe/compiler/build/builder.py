"""Builds users' kernel files for a device."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from clprobe.common.files import to_bytes
from clprobe.common.problems import INTERNAL, InputError, Problem
from clprobe.compiler import buildlog, includes
from clprobe.compiler.build import cache
from clprobe.compiler.build.job import Job, Source
from clprobe.compiler.folders import Folders
from clprobe.compiler.probes import trial
from clprobe.devices.connection import Connection
from clprobe.worker.faults import Fault
from clprobe.worker.replies import KernelFacts
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Built:
    path: str
    ok: bool
    cached: bool = False
    cache_note: str | None = None  # why the cache could not be used
    kernels: Sequence[KernelFacts] = ()
    log: str = ""
    binary: bytes | None = field(default=None, metadata=INTERNAL)
    fault: Fault | None = field(default=None, metadata=INTERNAL)
    # Set if the device fails a trivial kernel too, and the file is not to blame.
    device_failure: Fault | str = field(default="", metadata=INTERNAL)


class Builder:
    def __init__(self, session: Session, connection: Connection, job: Job) -> None:
        self._session, self._connection, self._job = session, connection, job
        self._folders = Folders(session.scratch_folder)

    def build_all(self, on_file: Callable[[str], None]) -> list[Built]:
        results = []
        for source in self._job.sources:
            on_file(str(source.path))
            built = self._build(source)
            if built.fault and built.fault.kind != "hung" and not re.search(r":\d+:\d+", built.log):
                built = replace(built, device_failure=self._device_failure)
            results.append(built)
        return results

    @cached_property
    def _device_failure(self) -> Fault | str:
        control = trial.control(self._connection)
        return "" if control.supported else control.fault or control.detail

    def _build(self, source: Source) -> Built:
        job, folder = self._job, self._job.cache_folder
        if not folder:
            return self._compile(source, job.wants_binary)
        key, doubt = self._key(source)
        if doubt:
            return replace(self._compile(source, job.wants_binary), cache_note=doubt)
        if entry := cache.load(folder, key):
            built = self._request(source, entry.binary, job.options, is_binary=True)
            if built.ok:
                return replace(built, cached=True, log=entry.log, binary=entry.binary)
        built = self._compile(source, want_binary=True)
        try:
            # An include that was edited during the build must not be filed under its old content.
            if built.binary and self._key(source) == (key, ""):
                cache.store(folder, key, cache.Entry(built.log, built.binary))
        except InputError as error:
            self._session.report(Problem("cache-unwritable", "warning", str(error)))
            return replace(built, cache_note="the entry could not be written")
        return built

    def _compile(self, source: Source, want_binary: bool) -> Built:
        job, beside = self._job, source.path.parent
        searched = [beside, *job.include_folders]
        preamble = [*job.preamble, f'#line 1 "{buildlog.MARKER}"'] if job.preamble else []
        text = "\n".join([*preamble, self._folders.anchor(source.text, beside)])
        options = " ".join(filter(None, [*map(self._folders.option, searched), job.options]))
        built = self._request(source, to_bytes(text + "\n"), options, want_binary=want_binary)
        log = buildlog.rename(built.log, str(source.path), len(preamble), self._folders.shown(searched))
        return replace(built, log=log)

    def _request(
        self, source: Source, program: bytes, options: str, is_binary: bool = False, want_binary: bool = False
    ) -> Built:
        name = str(source.path)
        try:
            reply = self._connection.build(
                name, program, options, is_binary=is_binary, want_binary=want_binary
            )
        except Fault as fault:
            log = fault.log
            # Oclgrind explains a failed clCreateKernel only on its own streams.
            if fault.kind == "rejected" and not (log.strip() and fault.detail.startswith("clBuildProgram")):
                log += fault.printed
            return Built(name, ok=False, log=log, fault=fault)
        return Built(
            name, ok=True, kernels=reply.value["kernels"], log=reply.log, binary=reply.value["binary"]
        )

    def _key(self, source: Source) -> tuple[str, str]:
        """The cache's key, and the reason why it cannot be trusted, if there is one."""
        job, device = self._job, self._connection.device
        text = "\n".join([*job.preamble, source.text])
        included = includes.follow(text, [source.path.parent, *job.include_folders], job.options)
        facts = {
            "path": str(source.path),  # the log names it
            "source": source.text,
            "includes": included.fingerprint,
            "options": [job.options, *job.preamble, *map(str, job.include_folders)],
            "environment": includes.compiler_variables(),
            "device": [device.platform, device.vendor, device.name, device.version, device.driver_version],
        }
        return cache.key_of(facts), included.doubt
