"""The commands that compile a unit's passes.

A device's compile emits only the kernels that a host's IR lists, under names made from its file. So each device text is
first compiled as a host, which also gives its facts, and the kernels are renamed for the real host's afterwards.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from omppd.support.text import digest, write_file
from omppd.targets.target import Target
from omppd.toolchains.clang.offload import QUIET, Offloading, gpu_triple, without_isa_flags
from omppd.toolchains.common import CompilerBase, asks_for_debug_information
from omppd.toolchains.interface import Compiled, SideFiles, UniformPasses
from omppd.unit.source import Unit

if TYPE_CHECKING:
    from omppd.manifest import Manifest
    from omppd.syntax.unit import Parsed
    from omppd.toolchains.clang.compile.compiled import HostPass, TypesPass

_MACRO_SENSITIVE = (
    "parentheses-equality tautological-compare tautological-pointer-compare tautological-overlap-compare self-assign "
    "tautological-constant-out-of-range-compare unused-value unused-comparison constant-logical-operand empty-body "
    "pointer-bool-conversion misleading-indentation logical-op-parentheses bitwise-op-parentheses unreachable-code "
    "array-bounds string-compare old-style-cast zero-as-null-pointer-constant comma xor-used-as-pow extra-semi-stmt "
    "null-pointer-arithmetic null-pointer-subtraction compound-token-split-by-space"
).split()
# Cutting host code leaves things unused and uninitialised.
_CUTS_PROVOKE = (
    "unused unused-parameter unused-member-function unused-template uninitialized conditional-uninitialized "
    "missing-noreturn undefined-internal undefined-inline openmp-target source-uses-openmp cast-qual extra-semi "
    "ignored-attributes"
).split()
_FOR_ANY_TEXT = ("-Wno-gnu-line-marker", "-Wno-unknown-warning-option", "-fno-lto")
# Only an optimised compile describes the functions that it calls but does not define.
_FOR_TYPES = ("-O2", "-g", "-fstandalone-debug", "-w", "-Wno-error=implicit-function-declaration", "-fno-sanitize=all")


class ClangUnitBuild:
    native_serves_devices = False
    checks_every_pass = True
    constant_initializer = "__attribute__((require_constant_initialization))"
    devices_run_initializers = True
    macro_sensitive_warnings: Sequence[str] = _MACRO_SENSITIVE

    def __init__(
        self, clang: CompilerBase, offloading: Offloading, unit: Unit, side_files: SideFiles, spool: str | None
    ) -> None:
        self.host_flags_for_device_code: list[str] = []
        self._clang = clang
        self._offloading = offloading
        self._unit = unit
        self._side_files = side_files
        self._spool = spool
        self._types_passes: dict[str, tuple[threading.Lock, list[TypesPass]]] = {}
        self._hosts: list[HostPass] = []

    def kind_of(self, target: Target) -> str:
        return "embedded" if target.embedded else target.label

    def why_twin(self, target: Target) -> str:
        return ""

    def holds_device_code(self, object_path: str) -> bool:
        """A native compile is never given Clang's offload flags."""
        return False

    def may_lack_initializers(self, object_path: str) -> bool:
        return False

    def workaround(self, messages: str) -> Callable[[Parsed], Parsed] | None:
        return None

    def native(self, object_path: str) -> Compiled:
        raise AssertionError("no native object holds device code")

    def twin(self, target: Target, text: str | None) -> Compiled:
        raise AssertionError("every device pass is checked")

    def _jobs(self, flags: Sequence[str], text_path: str) -> list[list[str]]:
        """Planned for a source, as Clang offloads no other input, and for the real output, which names side files."""
        side = self._side_files
        language = "c++" if self._unit.cxx else "c"
        return self._offloading.jobs([*flags, "-c", "-o", f"{side.prefix}{side.stem}.o", "-x", language, text_path])

    def _write(self, text: str) -> str:
        """Under this suffix, Clang takes the source's name from the first line marker."""
        return self._clang.runner.write("pass.ii" if self._unit.cxx else "pass.i", text)

    def _as_host(self) -> list[str]:
        return ["-Xclang", f"-fopenmp-targets={self._offloading.host_triple}"]

    def uniform_passes(self, targets: Sequence[Target], host_flags: Sequence[str]) -> UniformPasses | None:
        from omppd.toolchains.clang.compile.pipeline import Pipeline
        from omppd.toolchains.clang.compile.uniform import compile_uniform

        clang, unit = self._clang, self._unit
        source, macros = "-" if self._spool else unit.source, clang.preprocessor_words(unit, None)
        flags = [*clang.flags_for_host(without_isa_flags(unit.flags)), "-fno-lto", *macros, *host_flags]
        if targets:
            flags += self._as_host()
        devices = {}
        for target in targets:
            self._offloading.check_isa(target)
            isa_macros = self._offloading.host_isa_macros(unit) if gpu_triple(target) else []
            devices[self.kind_of(target)] = self._device_jobs(target, ["-w", *isa_macros, *macros], source)
        host = Pipeline(self._jobs(flags, source), clang.runner)
        return compile_uniform(clang, unit.source, self._spool, host, devices)

    def _device_jobs(self, target: Target, more_flags: Sequence[str], source: str) -> list[list[str]]:
        flags = [*self._clang.flags_for_devices(self._unit.flags), *_FOR_ANY_TEXT, *more_flags]
        if asks_for_debug_information(self._unit.flags):
            flags.append("-g")
        # The first job compiles the host, and the last embeds the packaged code in its object.
        return self._jobs(self._offloading.flags_for(target, flags), source)[1:-1]

    def host(self, text: str, checked: bool, differs: bool, silenced: Sequence[str]) -> Compiled:
        from omppd.toolchains.assembly import GUARD_REFERENCE, in_c
        from omppd.toolchains.clang.compile.compiled import HostPass
        from omppd.toolchains.clang.compile.marking import mark_sites
        from omppd.toolchains.clang.compile.pipeline import Pipeline

        flags = self._clang.flags_for_host(without_isa_flags(self._unit.flags))
        flags += [*_FOR_ANY_TEXT, *(f"-Wno-{warning}" for warning in silenced), *self._as_host() * checked]
        marked = mark_sites(text + (f'\n# 1 "<omppd>" 3\n{in_c(GUARD_REFERENCE)}' if differs else ""))
        path = self._write(marked.text)
        host = HostPass(self._clang.runner, Pipeline(self._jobs(flags, path), self._clang.runner))
        host.compile(path, self._unit.cxx, marked.sites, digest(self._unit.source, text).hex())
        self._hosts.append(host)
        return host

    def host_types(self, text: str) -> TypesPass:
        """Passes with equal texts share one."""
        lock, done = self._types_passes.setdefault(text, (threading.Lock(), []))
        with lock:
            done[:] = done or [self._compile_for_types(text)]
        return done[0]

    def _compile_for_types(self, text: str) -> TypesPass:
        from omppd.toolchains.clang.compile.compiled import TypesPass
        from omppd.toolchains.clang.compile.marking import mark_sites
        from omppd.toolchains.clang.compile.stand_ins import undeclared_names, with_stand_ins

        marked, unit = mark_sites(text), self._unit
        path, output = self._write(""), self._clang.runner.temporary("types.ll")
        flags = [
            *without_isa_flags(self._clang.flags_for_devices(unit.flags)),
            *_FOR_ANY_TEXT,
            *_FOR_TYPES,
            *self._as_host(),
        ]
        # Debug information must name each file as the text does, and not from a folder that it shares with this one.
        flags = [flag for flag in flags if not flag.startswith(("-ffile-prefix-map", "-fdebug-prefix-map"))]
        flags += [
            QUIET,
            "-fdebug-compilation-dir=.",
            "-fno-discard-value-names",
            "-Xclang",
            "-disable-llvm-passes",
            "-S",
            "-emit-llvm",
        ]
        command = [self._clang.driver, *flags, "-o", output, "-x", "c++-cpp-output" if unit.cxx else "cpp-output", path]
        # Clang's device headers declare some functions only for the device.
        undeclared: set[str] = set()
        while True:
            write_file(path, with_stand_ins(marked.text, unit.cxx, undeclared))
            completed = self._clang.runner.run(command)
            reported = undeclared_names(completed.stderr)
            if reported <= undeclared:
                break
            undeclared |= reported
        # The device's compile must find its own text under the same inode.
        write_file(path, marked.text)
        return TypesPass(completed, output, path, marked.sites)

    def device(self, target: Target, text: str) -> Compiled:
        from omppd.toolchains.clang.compile.compiled import DevicePass
        from omppd.toolchains.clang.compile.kernels import kernel_list
        from omppd.toolchains.clang.compile.pipeline import device_pipeline

        types, runner = self.host_types(text), self._clang.runner
        quiet = [f"-Wno-{warning}" for warning in (*_MACRO_SENSITIVE, *_CUTS_PROVOKE)]
        jobs = self._device_jobs(target, quiet, types.text_path)
        pipeline = device_pipeline(jobs, kernel_list(self._clang, types.module), runner)
        device = DevicePass(runner, pipeline, types, self._hosts)
        device.compile(self._unit.cxx, digest(self._unit.source, text).hex())
        return device

    def seal(self, host: Compiled, manifest: Manifest | None, stage: str) -> bytes:
        from omppd.toolchains.clang.compile.compiled import HostPass
        from omppd.toolchains.clang.compile.sealing import seal

        assert isinstance(host, HostPass)
        return seal(self._clang, host, manifest, stage)
