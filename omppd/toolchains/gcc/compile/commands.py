"""The commands that compile a unit's passes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from omppd.command.properties import INSTRUMENTS, MAPS_DEBUG_PATHS
from omppd.process.reruns import Rerun
from omppd.support.diagnostics import NOWHERE, Diagnostic, Rejected
from omppd.support.errors import ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import c_string, read_bytes, read_text, without_markers
from omppd.targets.target import Target
from omppd.toolchains.common import (
    CompilerBase,
    as_compiled,
    as_preprocessed,
    as_source,
    asks_for_debug_information,
    flags_for_devices,
    flags_for_host,
    without_chatter,
)
from omppd.toolchains.gcc import quirks
from omppd.toolchains.interface import (
    GUARD,
    Compiled,
    DeviceCode,
    ObjectContents,
    SharedCodeBuild,
    SideFiles,
    UniformPasses,
)
from omppd.unit.source import Unit

if TYPE_CHECKING:
    from omppd.command.arguments import Flags
    from omppd.manifest import Manifest
    from omppd.syntax.unit import Parsed
    from omppd.toolchains.gcc.compile.compiled import GccCompiled

# A variable that omppd puts first in each GPU pass. In an image's table, it shows where each unit's variables start.
UNIT_START = "omppd_unit_start"
# Early debug information has every declared type and variable, whatever the optimiser does later.
_FOR_TYPES = ("-flto", "-g", "-gdwarf-5", "-gz=none")
_NOT_FOR_GPUS = ("-fcf-protection=none", "-fno-stack-protector", "-fno-stack-clash-protection", "-fno-sanitize=all")
_FOR_EMBEDDED = (
    "-fPIC",
    "-fvisibility=default",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-common",
    "-fno-builtin-acc_on_device",
    "-fno-builtin-omp_is_initial_device",
    # A report of a fault names its callers.
    "-fno-optimize-sibling-calls",
    # While NVIDIA's compiler is enabled, GCC miscompiles an `atomic` in a `simd` loop for the processor.
    "-foffload=disable",
)
# The dumps that the layout check reads.
_DUMP_FLAGS = {"records": "-fdump-tree-omplower-lineno-uid", "accesses": "-fdump-tree-ssa-lineno-uid-asmname"}
# A pass that is not checked has the first too, if the embedded device needs the names in its clauses.
_DUMP_FLAGS["clauses"] = _DUMP_FLAGS["records"]
# It is C, since GCC would hand assembly to the GPUs' compilers too. `retain` keeps it under --gc-sections.
# In a C++20 module its name would be mangled but for C linkage.
_GUARD_REFERENCE = f"""
# 1 "<omppd>" 3
{{linkage}} const char {GUARD} __attribute__((visibility("hidden")));
static const char *const omppd_guard_reference __attribute__((used, retain)) = &{GUARD};
"""
_NOT_EMPTY = "\ntypedef int omppd_not_empty;\n"
# The line markers that name the source and the working folder, which must stay first.
_FIRST_LINES = lazy_pattern(r'(?:# \d+ "[^\n]*"\n)?(?:# \d+ "[^\n]*//"\n)?')
_OPTION_PRAGMA = lazy_pattern(r"#pragma GCC (?:target|optimize)")
_REQUIRES = lazy_pattern(r"#(?<=\n#)pragma\s+omp\s+requires\b.*")
_CHECKED_PRINTF = lazy_pattern(r"\b__printf_chk \(\s*(?:# .*\s+)*\d\s+(?:# .*\s+)*- 1,")
_CHECKED_SIZE = lazy_pattern(r"(?P<level>\b\d - 1, *)?__builtin_(?:dynamic_)?object_size \(__\w+, [\d >]+\)")


def naming_flags(side_files: SideFiles, unit: Unit) -> list[str]:
    values = {"-dumpdir": side_files.prefix, "-dumpbase": side_files.stem + side_files.source_suffix}
    if side_files.source_suffix:
        values["-dumpbase-ext"] = side_files.source_suffix
    return [word for option, value in values.items() if not unit.flags.has(option) for word in (option, value)]


def maps_for_assembler(flags: Flags) -> list[str]:
    """GCC 12 keeps the prefix maps from the assembler, which then records the working folder."""
    if not asks_for_debug_information(flags) or flags.is_on("lto"):
        return []
    maps = (flag.partition("=")[2] for flag in flags.only(MAPS_DEBUG_PATHS))
    # GCC would split the flag at a comma, and does not quote it for its own programs.
    return [f"-Wa,--debug-prefix-map={pair}" for pair in maps if "," not in pair and "'" not in pair]


class GccBuild(SharedCodeBuild):
    constant_initializer = "__constinit"
    devices_run_initializers = False
    macro_sensitive_warnings = quirks.MACRO_SENSITIVE_WARNINGS

    def __init__(self, gcc: CompilerBase, unit: Unit, side_files: SideFiles, spool: str | None) -> None:
        self._gcc = gcc
        self._unit = unit
        self._side_files = side_files
        self._spool = spool
        self.crashes = quirks.CXX_CRASHES if unit.cxx else ()
        self.forgets_pointer_members = gcc.has(quirks.FORGETS_POINTER_MEMBERS)
        self.copies_reduced_members = True
        # Link-time optimisation would reorder the host's tables after omppd has recorded them.
        self.flags_for_kernels = ["-fno-lto"] if unit.flags.is_on("lto") else []
        # Without it, the unit would be taken for the whole program. At the link, GCC keeps what other objects use.
        if self.flags_for_kernels and unit.flags.is_on("whole-program"):
            self.flags_for_kernels.append("-fno-whole-program")

    def of_unit(self, unit: Unit) -> GccBuild:
        return GccBuild(self._gcc, unit, self._side_files, self._spool)

    def check_text(self, text: Parsed, read: Callable[[str], str]) -> None:
        if not self._unit.cxx and _OPTION_PRAGMA.search(text.text):
            from omppd.toolchains.gcc.option_pragmas import check_macros

            check_macros(self._gcc, self._unit, text.text, text.dialect.own_folders, read)

    def kind_of(self, target: Target) -> str:
        return "embedded" if target.embedded else "gpu"

    def shares_launch(self, target: Target, clause: str, has_teams: bool) -> bool:
        """A GPU's launch is corrected, and `teams` sets its own numbers. Otherwise the host's limit counts."""
        return not has_teams and (target.is_host or target.embedded)

    def why_twin(self, target: Target) -> str:
        if target.embedded:
            return "the host's text, compiled for the embedded device"
        by_default = any(macro.startswith(("__SSP", "_FORTIFY_SOURCE")) for macro in self._gcc.description.macros)
        is_fortified = any("_FORTIFY_SOURCE" in value for value in self._unit.values("-D"))
        if by_default or is_fortified or self._unit.flags.only(INSTRUMENTS):
            return "the host's text, without hardening and instrumentation"
        return ""

    def holds_device_code(self, object_path: str) -> bool:
        from omppd.binary.elf import MAGIC, Elf

        data = read_bytes(object_path)
        if not data.startswith(MAGIC) or b".gnu.offload_" not in data:
            return False
        return any(section.name.startswith(".gnu.offload_") for section in Elf(data, object_path).sections)

    def passes_of_native(self, object_path: str, targets: Sequence[Target]) -> UniformPasses | None:
        from omppd.toolchains.gcc.compile.compiled import GccCompiled
        from omppd.toolchains.gcc.sections import (
            device_symbols,
            may_compute_constant,
            may_map_constant,
            runs_device_function_unasked,
            start_up_touches_table,
        )

        host = GccCompiled(object_path, self._unit.cxx)
        if (self._unit.cxx and start_up_touches_table(host.elf)) or runs_device_function_unasked(host.elf):
            self._log_rerun(Rerun.START_UP_INITIALIZER)
            return None
        if any(not target.embedded for target in targets) and "__cxa_guard_acquire" in device_symbols(host.elf).needs:
            self._log_rerun(Rerun.GUARDED_STATIC)
            return None
        needing = {self.kind_of(target): target for target in targets if self.why_twin(target)}
        twins = self._gcc.runner.map(lambda target: self.twin(target, None), needing.values())
        for target, twin in zip(needing.values(), twins, strict=True):
            if twin.status:
                note = Diagnostic("", f"in the pass for {target.label}", NOWHERE, severity="note")
                raise ToolFailed(twin.messages, twin.status, Rejected(note))
        devices, is_doubtful = dict(zip(needing, twins, strict=True)), may_map_constant(host.elf)
        is_computed = self._unit.cxx and may_compute_constant(host.elf)
        return UniformPasses(
            host, devices, has_device_code=True, may_map_constant=is_doubtful, may_compute_constant=is_computed
        )

    def host(self, text: str, checked: bool, differs: bool, unpaired: Collection[str]) -> Compiled:
        flags = [*flags_for_host(self._unit), *naming_flags(self._side_files, self._unit)]
        if checked or re.search(r"\n#pragma\s+(?:acc|omp.*target)", text):
            flags += self.flags_for_kernels
        if differs:
            text += _GUARD_REFERENCE.format(linkage='extern "C"' if self._unit.cxx else "extern")
        compiled = self._compile(text, flags, ["records"] if checked else [])
        compiled.unpaired = unpaired
        return compiled

    def host_types(self, text: str) -> Compiled:
        flags = [*self._device_flags("", embedded=False, checked=True), "-w"]
        return self._compile(text, flags, ["records", "accesses"])

    def device(self, target: Target, text: str) -> Compiled:
        other_language = quirks.C_WARNINGS if self._unit.cxx else quirks.CXX_WARNINGS
        silenced = [*quirks.MACRO_SENSITIVE_WARNINGS, *quirks.WARNINGS_FROM_CUTS]
        flags = self._device_flags(text, target.embedded, checked=True)
        flags += [f"-Wno-{warning}" for warning in silenced if warning not in other_language]
        if target.embedded:
            return self._for_embedded(target, text, flags, ["records", "accesses"])
        return self._compile(self._gpu_text(text), flags, ["records", "accesses"])

    def twin(self, target: Target, text: str | None) -> Compiled:
        flags = [*self._device_flags(text, target.embedded, checked=False), "-w"]
        if text is None and self._unit.preprocessed:
            text = read_text(self._spool or self._unit.source)
        if target.embedded:
            return self._for_embedded(target, text, flags, ["clauses", "accesses"])
        if text is not None:
            return self._compile(self._gpu_text(text), flags)
        start = self._gcc.runner.write("start.h", f'#line 1 "<omppd>"\n{self._unit_start()}')
        compiled = self._compile(None, ["-include", start, *flags])
        if compiled.status <= 0:
            return compiled
        self._log_rerun(Rerun.REQUIRES_FIRST)
        return self._compile(self._gpu_text(self._preprocessed_source(flags)), flags)

    def contents(self, host: Compiled, devices: Mapping[Compiled, Mapping[str, str]]) -> ObjectContents:
        """Kernels keep their own symbols, since the link pairs them by their places in the tables."""
        from omppd.toolchains.gcc.sections import read_table, used_models

        def code_of(device: Compiled) -> DeviceCode:
            return _own(device).device_code(self._gcc, _own(host), asks_for_debug_information(self._unit.flags))

        elf = _own(host).elf
        codes = dict(zip(devices, self._gcc.runner.map(code_of, devices), strict=True))
        # Device code names the build's folders, even if the flags map them.
        lasting = _own(host).lasting_digest(with_device_code=not self._unit.flags.only(MAPS_DEBUG_PATHS))
        return ObjectContents(lasting, used_models(elf), len(read_table(elf, "indirect")), codes)

    def seal(self, host: Compiled, manifest: Manifest | None, stage: str) -> bytes:
        from omppd.toolchains.gcc.compile.sealing import seal_assembly, seal_object

        if stage != "assembly":
            return seal_object(self._gcc, _own(host), manifest)
        self._log_rerun(Rerun.ASSEMBLY_WANTED)
        return seal_assembly(self._gcc, _own(host), manifest)

    def _log_rerun(self, reason: Rerun) -> None:
        self._gcc.runner.log.again(f"{self._unit.source} was compiled", reason)

    def _compile(
        self, text: str | None, flags: Sequence[str], dumps: Sequence[str] = (), embedded: bool = False
    ) -> GccCompiled:
        from omppd.toolchains.gcc.compile.compiled import GccCompiled

        runner, unit = self._gcc.runner, self._unit
        output = runner.temporary("pass.o")
        source = (
            self._source_words()
            if text is None
            else as_preprocessed(unit, runner.write("pass.i", as_compiled(unit, text)))
        )
        command = [self._gcc.driver, *flags, *maps_for_assembler(unit.flags), *source]
        dump_flags = [f"{_DUMP_FLAGS[dump]}={output}.{dump}" for dump in dumps]
        completed = runner.produce([*command, *dump_flags, "-c", "-o", output], self._spool)
        messages = re.sub(rf"{re.escape(runner.scratch)}/cc\w+\.s", lambda _: unit.source, completed.stderr)
        return GccCompiled(output, unit.cxx, completed.status, messages, command, dumps, embedded)

    def _source_words(self) -> list[str]:
        """For a twin that reads the source itself. No device has the checking functions of a fortified header."""
        macros = ["-D__OMPPD__=1", "-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE"]
        source = as_source(self._unit, "-" if self._spool else self._unit.source)
        return [*self._gcc.preprocessor_words(self._unit, None), *macros, *source]

    def _preprocessed_source(self, flags: Sequence[str]) -> str:
        completed = self._gcc.runner.run([self._gcc.driver, *flags, *self._source_words(), "-E"], stdin=self._spool)
        if completed.status:
            raise ToolFailed(completed.stderr, completed.status)
        return without_chatter(completed).stdout

    def _device_flags(self, text: str | None, embedded: bool, checked: bool) -> list[str]:
        flags = list(flags_for_devices(self._unit))
        # Without a seed, the names of GCC's sections differ from run to run.
        flags.append(f"-frandom-seed=omppd-{self._unit.digest_with(without_markers(text or ''))}")
        flags += _FOR_EMBEDDED if embedded else (*_NOT_FOR_GPUS, "-flto")
        if checked:
            flags += [*_FOR_TYPES, "-ffat-lto-objects" if embedded else "-fno-fat-lto-objects"]
            # A static variable would count as a constant where the host code that writes it has been cut.
            flags.append("-fno-ipa-reference-addressable")
            if self._unit.cxx:
                flags.append("-femit-class-debug-always")
        elif asks_for_debug_information(self._unit.flags):
            flags.append("-g")
        elif embedded:
            # Only debug information tells an alignment that a variable asks for from one that GCC has chosen.
            flags.append("-g1")
        return flags

    def _for_embedded(self, target: Target, text: str | None, flags: Sequence[str], dumps: Sequence[str]) -> Compiled:
        from omppd.toolchains.gcc.compile import embedded_pass

        # Only the text shows a requirement of unified memory, or of `self_maps`.
        if text is None and self._gcc.has(quirks.UNIFIED_MEMORY):
            text = self._preprocessed_source(flags)
        compiled = self._compile(text and text + _NOT_EMPTY, flags, dumps, embedded=True)
        if compiled.status:
            return compiled
        embedded_pass.check_requirements(compiled.elf, text or "", self._unit.source, target.label)
        if symbols := embedded_pass.static_link_variables(compiled.elf):
            self._log_rerun(Rerun.STATIC_LINK_VARIABLE)
            text = embedded_pass.made_external(text or self._preprocessed_source(flags), self._unit, symbols)
            compiled = self._compile(text, flags, dumps, embedded=True)
            if not compiled.status:
                embedded_pass.check_link_variables(compiled.elf, self._unit.source)
        compiled.requires_unified_memory = "unified_shared_memory" in "".join(_REQUIRES.findall(text or ""))
        return compiled

    def _unit_start(self) -> str:
        from omppd.kernels.sites import declare_for_device

        declaration = f"static char {UNIT_START} __attribute__((used));"
        return f"{declaration}\n{declare_for_device([UNIT_START], self._unit.models)}\n"

    def _gpu_text(self, text: str) -> str:
        """With the unit's start in front, though behind any `requires`, and with fortified calls made plain.

        GPUs have none of the C library's checking functions, and GCC calls none for a size that is unknown:

            __builtin_object_size (__dest, 0)   ->  -1ul
            __printf_chk (2 - 1, "%d", n)       ->  omppd_printf ( "%d", n)
        """
        if "_chk (" in text:
            text = _CHECKED_SIZE.sub(lambda call: "0, -1ul" if call["level"] else "-1ul", text)
            text = _CHECKED_PRINTF.sub(lambda call: "omppd_printf (" + "\n" * call[0].count("\n"), text)
        printf = 'extern int omppd_printf(const char *, ...) __asm__("printf");\n'
        requirements, text = "".join(f"{line}\n" for line in _REQUIRES.findall(text)), _REQUIRES.sub("", text)
        first = _FIRST_LINES.match(text)
        assert first
        resume = first[0].partition("\n")[0] or f"# 1 {c_string(self._unit.source)}"
        return f'{first[0]}# 1 "<omppd>" 3\n{requirements}{self._unit_start()}{printf}{resume}\n{text[first.end() :]}'


def _own(compiled: Compiled) -> GccCompiled:
    from omppd.toolchains.gcc.compile.compiled import GccCompiled

    assert isinstance(compiled, GccCompiled)
    return compiled
