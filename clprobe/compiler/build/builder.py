"""Builds users' kernel files for a device."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from clprobe.common.files import to_bytes
from clprobe.common.problems import InputError, Problem
from clprobe.compiler import buildlog, includes
from clprobe.compiler import options as option_text
from clprobe.compiler.build import cache, results
from clprobe.compiler.build.job import BuildJob, ProgramFiles
from clprobe.compiler.build.results import Built, BuiltKernel
from clprobe.compiler.folders import Folders
from clprobe.compiler.probes import trial
from clprobe.devices.connection import Connection
from clprobe.worker.client import Cancelled
from clprobe.worker.faults import Fault
from clprobe.worker.replies import Form


class Builder:
    def __init__(self, connection: Connection, job: BuildJob) -> None:
        self._connection, self._job = connection, job
        self._folders = Folders(connection.session.scratch_folder)
        session, route = connection.session, connection.device.route
        if not route.target.folder and any(job.included(program).is_shadowed for program in job.programs):
            # Most drivers look in their working folder first, whatever -I says.
            folder = self._folders.spell(Path())
            settings = {
                name: re.sub(r"(?<!\S)-I\s*([^\s/\"])", lambda found: f"-I{folder}/{found[1]}", value)
                for name, value in includes.compiler_variables().items()
            }
            target = replace(route.target, folder=session.scratch_folder(), users_folder=folder)
            route = replace(route, target=replace(target, settings=(*settings.items(), *target.settings)))
            self._connection = Connection(session, replace(connection.device, route=route))

    def build_all(self, on_program: Callable[[str], None]) -> list[Built]:
        built = []
        with suppress(Cancelled):
            for program in self._job.programs:
                on_program(program.title)
                built.append(self._assessed(self._build(program)))
        rest = self._job.programs[len(built) :]
        return built + [Built(program.name, program.title, ok=False, interrupted=True) for program in rest]

    def _assessed(self, built: Built) -> Built:
        use: Mapping[str, Any] = buildlog.register_use(built.log)
        kernels = [replace(kernel, **use.get(kernel.name, {})) for kernel in built.kernels]
        built = replace(built, kernels=kernels, diagnostics=buildlog.diagnostics(built.log))
        if built.ok:
            return replace(built, warnings=list(results.warnings(self._connection, built)))
        points_at_a_line = any(diagnostic.line for diagnostic in built.diagnostics)
        if points_at_a_line:
            return built
        if self._device_failure:
            return replace(built, device_failure=self._device_failure)
        was_rejected = built.fault and built.fault.kind == "rejected"
        return replace(built, refused_options=self._refused_options) if was_rejected else built

    @cached_property
    def _refused_options(self) -> list[str]:
        """ROCm fails on a -cl-std that it does not know, with no log and no word about options."""
        options = self._job.options
        if not options or not trial.refuses(self._connection, options):
            return []
        # A flags file may have a hundred definitions.
        suspects = [option for option in option_text.with_values(options) if not option.startswith("-D")]
        return [option for option in suspects if trial.refuses(self._connection, option)]

    @cached_property
    def _device_failure(self) -> Fault | str:
        return trial.build_control(self._connection) or ""

    def _build(self, program: ProgramFiles) -> Built:
        job, folder, first = self._job, self._job.cache_folder, program.sources[0]
        if first.form != "source":
            loaded = self._load(program, first.data, first.form)
            return replace(loaded, cache_note="it is compiled already" if folder else None)
        if not folder:
            return self._compile(program, job.wants_binary)
        key, doubt = self._key(program)
        if doubt:
            return replace(self._compile(program, job.wants_binary), cache_note=doubt)
        if entry := cache.load(folder, key):
            built = self._request(program, entry.binary, job.options, "binary")
            if built.ok:
                return replace(
                    built, cached=True, log=buildlog.in_common_form(entry.log), binary=entry.binary
                )
            if built.fault and built.fault.kind != "rejected":  # a driver may refuse an old binary
                self._connection.note(built.fault)
        built = self._compile(program, want_binary=True)
        try:
            # An include that was edited during the build must not be filed under its old content.
            if built.binary and self._key(program) == (key, ""):
                cache.store(folder, key, cache.Entry(built.log, built.binary))
        except InputError as error:
            self._connection.session.report(Problem("cache-unwritable", "warning", str(error)))
            return replace(built, cache_note="the entry could not be written")
        return built

    def _load(self, program: ProgramFiles, data: bytes, form: Form) -> Built:
        languages = self._connection.value("CL_DEVICE_IL_VERSION") or ()
        if form == "spirv" and not any(name.startswith("SPIR-V") for name in languages):
            driver = self._connection.device.driver
            refusal = Fault("rejected", driver, "build", "loading", "the device does not accept SPIR-V")
            return Built(program.name, program.title, ok=False, fault=refusal)
        built = self._request(program, data, self._job.options, form, self._job.wants_binary)
        if built.fault and form == "binary":
            detail = (
                f"the device cannot load this binary, which may be for another device ({built.fault.detail})"
            )
            return replace(built, fault=replace(built.fault, detail=detail))
        return built

    def _compile(self, program: ProgramFiles, want_binary: bool) -> Built:
        job, searched = self._job, self._job.folders(program)
        lines, parts = list(job.preamble), []
        for source in program.sources:
            if lines and source is program.sources[-1] and not job.is_joined:
                lines.append(f'#line 1 "{buildlog.MARKER}"')  # keeps __LINE__ right
            parts.append(buildlog.Part(source.name, first_line=len(lines) + 1))
            lines += [*self._folders.anchor(source.text, source.folder).split("\n"), ""]
        options = " ".join(filter(None, [*map(self._folders.option, searched), job.options]))
        code, folders = to_bytes("\n".join(lines)), self._folders.shown(searched)
        built = self._request(program, code, options, want_binary=want_binary)
        if job.is_strict and built.ok and not built.log.strip() and "-Werror" not in options.split():
            # rusticl gives its log only when the build fails.
            picky = self._request(program, code, f"{options} -Werror")
            if picky.fault and picky.fault.kind != "rejected":
                self._connection.note(picky.fault)
            return replace(built, log=buildlog.as_warnings(buildlog.rename(picky.log, parts, folders)))
        return replace(built, log=buildlog.rename(built.log, parts, folders))

    def _request(
        self,
        program: ProgramFiles,
        code: bytes,
        options: str,
        form: Form = "source",
        want_binary: bool = False,
    ) -> Built:
        if "cl_nv_compiler_options" in self._connection.device.extensions and "-cl-nv-verbose" not in options:
            options += " -cl-nv-verbose"  # which only adds the registers and spills to the log
        try:
            reply = self._connection.build(program.title, code, options, form=form, want_binary=want_binary)
        except Fault as fault:
            log = fault.log
            # Oclgrind explains a failed clCreateKernel only on its own streams.
            if fault.kind == "rejected" and not (log.strip() and fault.call == "clBuildProgram"):
                log += fault.printed
            return Built(program.name, program.title, ok=False, log=log, fault=fault)
        kernels = [BuiltKernel(**facts) for facts in reply.value["kernels"]]
        return Built(
            program.name, program.title, ok=True, kernels=kernels, log=reply.log, binary=reply.value["binary"]
        )

    def _key(self, program: ProgramFiles) -> tuple[str, str]:
        """The cache's key, and the reason why it cannot be trusted, if there is one."""
        job, device, included = self._job, self._connection.device, self._job.included(program)
        facts = {
            "path": "\0".join(source.name for source in program.sources),  # the log names them
            "source": "\0".join(source.text for source in program.sources),
            "includes": included.fingerprint,
            "options": [job.options, *job.preamble, *map(str, job.include_folders)],
            "environment": includes.compiler_variables(),
            "device": [device.platform, device.vendor, device.name, device.version, device.driver_version],
        }
        if job.is_joined and len(program.sources) > 1:
            facts["joined"] = "yes"  # __LINE__ then counts differently
        if job.is_strict:
            facts["strict"] = "yes"  # its log may hold more warnings
        if included.is_shadowed:
            facts["shadowed"] = "yes"  # a stored binary may have the working folder's header
        return cache.key_of(facts), included.doubt
