"""The commands that compile a unit's passes.

A device's compile emits only the kernels that a host's IR lists, under names made from its file. So each device text is
first compiled as a host, which also gives its facts, and the kernels are renamed for the real host's afterwards.
"""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from omppd.command.properties import MAPS_DEBUG_PATHS, REMARKS, SIDE_OUTPUT, WITHOUT_FALLBACK
from omppd.process import Completed
from omppd.process.reruns import Rerun
from omppd.support.text import digest, read_bytes, read_text, write_file
from omppd.targets.target import Target
from omppd.toolchains.clang import quirks
from omppd.toolchains.clang.architectures import architecture_of
from omppd.toolchains.clang.compile.pipeline import Pipeline, output_of, without_source
from omppd.toolchains.clang.compile.whole_program import check_classes, check_flags, without_lto
from omppd.toolchains.clang.offload import QUIET, ClangOffloading, without_isa_flags
from omppd.toolchains.common import (
    CompilerBase,
    as_compiled,
    as_preprocessed,
    as_source,
    asks_for_debug_information,
    flags_for_devices,
    flags_for_host,
)
from omppd.toolchains.interface import Compiled, DeviceCode, ObjectContents, PerDeviceBuild, SideFiles, UniformPasses
from omppd.unit.source import Unit

if TYPE_CHECKING:
    from omppd.manifest import Manifest
    from omppd.toolchains.clang.compile.compiled import TypesPass

_FOR_ANY_TEXT = ("-Wno-gnu-line-marker", "-Wno-unknown-warning-option", "-fno-lto")
# Only an optimised compile describes the functions that it calls but does not define.
_FOR_TYPES = ("-O2", "-g", "-fstandalone-debug", "-w", "-Wno-error=implicit-function-declaration", "-fno-sanitize=all")
# The embedded device's reports name a fault's callers, and the place of its kernel even without -g.
_FOR_EMBEDDED = ("-fno-optimize-sibling-calls",)
_LINES_ALONE = ("-gline-tables-only", "-fdebug-compilation-dir=.")
_TO_READABLE_IR = ("-fno-discard-value-names", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm")


def _for_front_end(flags: Sequence[str]) -> list[str]:
    return [word for flag in flags for word in ("-Xclang", flag)]


class ClangBuild(PerDeviceBuild):
    constant_initializer = "__attribute__((require_constant_initialization))"
    devices_run_initializers = True
    macro_sensitive_warnings = quirks.MACRO_SENSITIVE_WARNINGS

    def __init__(
        self, clang: CompilerBase, offloading: ClangOffloading, unit: Unit, side_files: SideFiles, spool: str | None
    ) -> None:
        self._clang = clang
        self._runner = clang.runner
        self._offloading = offloading
        self._unit = unit
        self._side_files = side_files
        self._spool = spool
        self._device_ending: Sequence[str] = ()  # under --offload-device-only
        self._as_host = ["-Xclang", f"-fopenmp-targets={offloading.host_triple}"]
        # By their texts. Passes with equal texts share one, and may ask for it side by side.
        self._types_passes: dict[str, TypesPass] = {}
        self._types_locks: dict[str, threading.Lock] = {}

    def of_unit(self, unit: Unit) -> ClangBuild:
        build = ClangBuild(self._clang, self._offloading, unit, self._side_files, self._spool)
        build._device_ending = self._device_ending
        return build

    def offload_flags(self, targets: Sequence[Target], side: str) -> list[str]:
        naming = self._offloading.target_flags(targets) if targets else []
        return [*naming, f"--offload-{side}-only"] if side else naming

    def host_output(self, targets: Sequence[Target], text: str, ending: Sequence[str]) -> Completed:
        unit = self._unit
        flags = [*without_isa_flags(flags_for_host(unit)), "-Wno-gnu-line-marker", *self.offload_flags(targets, "host")]
        first, *later = self._offloading.jobs([*flags, *ending, *as_source(unit, self._spool or unit.source)])
        source = as_preprocessed(unit, self._write(as_compiled(unit, text)))
        completed = self._runner.produce([*without_source(first), *source])
        for job in later:
            completed = completed if completed.status else self._runner.run(job)
        return completed

    def for_device_outputs(self, targets: Sequence[Target], ending: Sequence[str]) -> tuple[ClangBuild, dict[str, str]]:
        source = as_source(self._unit, self._spool or self._unit.source)
        # Planned for all at once, Clang refuses one output for several devices.
        self._offloading.jobs([*self._unit.flags, *self.offload_flags(targets, "device"), *ending, *source])
        build = self.of_unit(self._unit)
        build._device_ending = ["--offload-device-only", *ending]
        plans = {target.label: [*self._device_flags(target, ()), *build._device_ending, *source] for target in targets}
        return build, {label: output_of(self._offloading.jobs(plan)[-1]) for label, plan in plans.items()}

    def kind_of(self, target: Target) -> str:
        return "embedded" if target.embedded else target.label

    def shares_launch(self, target: Target, clause: str, has_teams: bool) -> bool:
        """One launch serves every GPU. Each image can lower its threads, but not its teams.

        On a processor, `teams` sets its own numbers. Otherwise the host's limit counts.
        """
        return not has_teams if target.is_host or target.embedded else clause == "num_teams"

    def passes_of_source(self, targets: Sequence[Target], host_flags: Sequence[str]) -> UniformPasses | None:
        from omppd.toolchains.clang.compile.uniform import compile_uniform

        unit = self._unit
        if unit.flags.only(WITHOUT_FALLBACK):
            return None
        source, macros = "-" if self._spool else unit.source, self._clang.preprocessor_words(unit, None)
        # A plan runs the host's first half for its list of kernels, and must not write the user's files.
        own_flags = unit.flags.without(SIDE_OUTPUT) if self._runner.log.is_planning else flags_for_host(unit)
        flags = [*without_isa_flags(own_flags), *without_lto(unit.flags), *macros, *host_flags]
        if targets:
            flags += self._as_host
        devices = {}
        for target in targets:
            self._offloading.check_isa(target)
            isa_macros = self._offloading.host_isa_macros(unit) if architecture_of(target) else []
            devices[self.kind_of(target)] = self._device_pipeline(target, ["-w", *isa_macros, *macros], source)
        host = Pipeline(self._jobs(flags, source), self._runner)
        return compile_uniform(self._clang, unit, self._spool, host, devices)

    def host(self, text: str, checked: bool, differs: bool, unpaired: Collection[str]) -> Compiled:
        from omppd.toolchains.assembly import GUARD_REFERENCE, in_c
        from omppd.toolchains.clang.compile.compiled import HostPass
        from omppd.toolchains.clang.compile.lambda_numbers import numbering_of_texts
        from omppd.toolchains.clang.compile.marking import mark_sites

        flags = [*without_isa_flags(flags_for_host(self._unit)), *_FOR_ANY_TEXT, *without_lto(self._unit.flags)]
        if checked:
            flags += self._as_host
        guard = f'\n# 1 "<omppd>" 3\n{in_c(GUARD_REFERENCE)}' if differs else ""
        marked = mark_sites(as_compiled(self._unit, text + guard))
        path = self._write(marked.text)
        pipeline = Pipeline(self._jobs(flags, path), self._runner)
        host = HostPass(self._runner, pipeline.with_flags(numbering_of_texts(self._unit)))
        host.compile(as_preprocessed(self._unit, path), marked.sites, self._unit.digest_with(text), unpaired)
        return host

    def host_types(self, text: str) -> Compiled:
        types = self._types_pass(text, self._unit)
        self._runner.log.command(types.command)
        return types

    def device(self, target: Target, text: str) -> Compiled:
        from omppd.toolchains.clang.compile.compiled import CheckedDevicePass
        from omppd.toolchains.clang.compile.kernels import kernel_list

        types = self._types_pass(text, self._unit.with_layout_of(target))
        quiet = [f"-Wno-{warning}" for warning in (*quirks.MACRO_SENSITIVE_WARNINGS, *quirks.WARNINGS_FROM_CUTS)]
        pipeline = self._device_pipeline(target, quiet, types.text_path).with_flags(types.numbering)
        device = CheckedDevicePass(
            self._runner, pipeline.with_kernel_list(kernel_list(self._clang, types.module)), types
        )
        device.compile(as_preprocessed(self._unit, types.text_path), self._unit.digest_with(text))
        return device

    def contents(self, host: Compiled, devices: Mapping[Compiled, Mapping[str, str]]) -> ObjectContents:
        from omppd.toolchains.clang.compile.compiled import DevicePass, HostPass

        def code_of(device: Compiled) -> DeviceCode:
            assert isinstance(device, DevicePass) and isinstance(host, HostPass)
            return device.code_for(host, devices[device])._replace(messages=device.code_messages)

        assert isinstance(host, HostPass)
        codes = dict(zip(devices, self._runner.map(code_of, devices), strict=True))
        # Clang has no OpenACC, and registers `indirect` functions by name, so no table needs their number.
        return ObjectContents(digest(read_bytes(host.path)), ["omp"], 0, codes)

    def seal(self, host: Compiled, manifest: Manifest | None, stage: str) -> bytes:
        from omppd.toolchains.clang.compile.compiled import HostPass
        from omppd.toolchains.clang.compile.sealing import seal

        assert isinstance(host, HostPass)
        check_classes(self._unit, host.ir)
        return seal(self._clang, self._unit.source, host, manifest, stage)

    def _jobs(self, flags: Sequence[str], path: str) -> list[list[str]]:
        """They are planned for a source, the only input that Clang offloads, and for the real output's side files."""
        check_flags(self._unit)
        output = f"{self._side_files.prefix}{self._side_files.stem}.o"
        return self._offloading.jobs([*flags, "-c", "-o", output, *as_source(self._unit, path)])

    def _device_flags(self, target: Target, more_flags: Sequence[str]) -> list[str]:
        flags = [*self._offloading.flags_for(target, flags_for_devices(self._unit)), *_FOR_ANY_TEXT, *more_flags]
        if asks_for_debug_information(self._unit.flags):
            flags.append("-g")
        return [*flags, *self._unit.flags.only(REMARKS)]

    def _device_pipeline(self, target: Target, more_flags: Sequence[str], path: str) -> Pipeline:
        flags = self._device_flags(target, more_flags)
        if self._device_ending:
            jobs = self._offloading.jobs([*flags, *self._device_ending, *as_source(self._unit, path)])
            return Pipeline(jobs[1:], self._runner)
        if target.embedded:
            flags += _FOR_EMBEDDED if asks_for_debug_information(self._unit.flags) else _FOR_EMBEDDED + _LINES_ALONE
        # The first job compiles the host, and the last embeds the packaged code in its object.
        return Pipeline(self._jobs(flags, path)[1:-1], self._runner, target.embedded)

    def _write(self, text: str) -> str:
        """Under this suffix, Clang takes the source's name from the first line marker."""
        return self._runner.write("pass.ii" if self._unit.cxx else "pass.i", text)

    def _types_pass(self, text: str, unit: Unit) -> TypesPass:
        with self._types_locks.setdefault(text, threading.Lock()):
            if text not in self._types_passes:
                self._types_passes[text] = self._compile_for_types(text, unit)
        return self._types_passes[text]

    def _compile_for_types(self, text: str, unit: Unit) -> TypesPass:
        from omppd.toolchains.clang.compile.compiled import TypesPass
        from omppd.toolchains.clang.compile.lambda_numbers import (
            IN_SOURCE_ORDER,
            has_kernel_numbered_by_use,
            numbering_of_texts,
        )
        from omppd.toolchains.clang.compile.marking import mark_sites
        from omppd.toolchains.clang.compile.stand_ins import undeclared_names, with_stand_ins

        marked = mark_sites(as_compiled(unit, text))
        path, output = self._write(""), self._runner.temporary("types.ll")
        # Debug information must name each file as the text does: unmapped, and not relative to the working folder.
        flags = [
            *without_isa_flags(flags_for_devices(unit).without(MAPS_DEBUG_PATHS, WITHOUT_FALLBACK)),
            "-fdebug-compilation-dir=.",
        ]
        numbering = numbering_of_texts(unit)
        flags += [*_FOR_ANY_TEXT, *_FOR_TYPES, *self._as_host, QUIET, *_TO_READABLE_IR, *_for_front_end(numbering)]
        command = [self._clang.driver, *flags, "-o", output, *as_preprocessed(unit, path)]
        undeclared: set[str] = set()
        while True:
            write_file(path, with_stand_ins(marked.text, unit.cxx, undeclared))
            completed = self._runner.run(command)
            reported = undeclared_names(completed.stderr)
            if reported <= undeclared:
                break
            self._runner.log.again(f"{unit.source} was compiled", Rerun.GPU_FUNCTION_UNDECLARED)
            undeclared |= reported
        if not numbering and not completed.status and has_kernel_numbered_by_use(read_text(output)):
            numbering = IN_SOURCE_ORDER
            self._runner.log.again(f"{unit.source} was compiled", Rerun.LAMBDAS_NUMBERED_BY_USE)
            completed = self._runner.run([*command, *_for_front_end(numbering)])
        # The device's compile must find its own text under the same inode, since kernels are named for that.
        write_file(path, marked.text)
        return TypesPass(command, completed, output, path, marked.sites, numbering)
