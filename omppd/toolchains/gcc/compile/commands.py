"""The commands that compile a unit's passes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from omppd.support.errors import ToolFailed
from omppd.support.text import c_string, digest, read_bytes, read_text, without_markers
from omppd.targets.target import Target
from omppd.toolchains.common import CompilerBase, asks_for_debug_information
from omppd.toolchains.interface import GUARD, Compiled, SideFiles, UniformPasses
from omppd.unit.source import Unit

if TYPE_CHECKING:
    from omppd.manifest import Manifest
    from omppd.syntax.unit import Parsed
    from omppd.toolchains.gcc.compile.compiled import GccCompiled

# It stands first in a GPU pass's table of variables, which tells the units of an image apart.
UNIT_START = "omppd_unit_start"
_LANGUAGES = {False: ("c", "cpp-output"), True: ("c++", "c++-cpp-output")}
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
)
# Instrumentation that gets into the code which a GPU's compiler receives.
_INSTRUMENTS = re.compile(
    r"-fstack-protector|-fsanitize=|--coverage|-fprofile-(?:arcs|generate)|-finstrument-functions|-fhardened"
)
# Not in assembly, which GCC would hand to the GPUs' compilers too. `retain` keeps it under --gc-sections.
_GUARD_REFERENCE = f"""
# 1 "<omppd>" 3
extern const char {GUARD} __attribute__((visibility("hidden")));
static const char *const omppd_guard_reference __attribute__((used, retain)) = &{GUARD};
"""
_NOT_EMPTY = "\ntypedef int omppd_not_empty;\n"
# They name the source and the working directory, and must stay first.
_FIRST_LINES = re.compile(r'(?:# \d+ "[^\n]*"\n)?(?:# \d+ "[^\n]*//"\n)?')
_REQUIRES = re.compile(r"#(?<=\n#)pragma\s+omp\s+requires\b.*")
_CHECKED_PRINTF = re.compile(r"\b__printf_chk \(\s*(?:# .*\s+)*\d\s+(?:# .*\s+)*- 1,")
_CHECKED_SIZE = re.compile(r"(?P<level>\b\d - 1, *)?__builtin_(?:dynamic_)?object_size \(__\w+, [\d >]+\)")
_MACRO_SENSITIVE = (
    "tautological-compare address logical-op duplicated-branches misleading-indentation int-in-bool-context "
    "string-compare bool-compare bool-operation parentheses unused-value sizeof-array-div memset-elt-size "
    "nonnull-compare type-limits zero-as-null-pointer-constant old-style-cast useless-cast pointer-compare "
    "logical-not-parentheses implicit-fallthrough"
).split()
# Cutting host code leaves things unused and uninitialised.
_CUTS_PROVOKE = (
    "unused-function unused-variable unused-parameter unused-label unused-local-typedefs unused-const-variable "
    "unused-but-set-variable unused-but-set-parameter uninitialized maybe-uninitialized return-type attributes "
    "suggest-attribute=noreturn suggest-attribute=cold missing-prototypes missing-declarations null-dereference "
    "packed-not-aligned cast-qual redundant-decls"
).split()


def naming_flags(side_files: SideFiles, unit: Unit) -> list[str]:
    flags = {
        "-dumpdir": side_files.prefix,
        "-dumpbase": side_files.stem + side_files.source_suffix,
        "-dumpbase-ext": side_files.source_suffix,
    }
    return [
        word
        for option, value in flags.items()
        if option not in unit.flags and (value or option == "-dumpdir")
        for word in (option, value)
    ]


class GccUnitBuild:
    checks_every_pass = False
    constant_initializer = "__constinit"
    devices_run_initializers = False
    macro_sensitive_warnings: Sequence[str] = _MACRO_SENSITIVE

    def __init__(self, gcc: CompilerBase, unit: Unit, side_files: SideFiles, spool: str | None) -> None:
        self._gcc = gcc
        self._unit = unit
        self._side_files = side_files
        self._spool = spool
        # Link-time optimisation would rebuild the host's tables behind omppd's back.
        lto = [flag for flag in unit.flags if flag.partition("=")[0] in ("-flto", "-fno-lto")]
        self.host_flags_for_device_code = ["-fno-lto"] if lto and lto[-1] != "-fno-lto" else []
        self.native_serves_devices = not self.host_flags_for_device_code

    def kind_of(self, target: Target) -> str:
        return "embedded" if target.embedded else "gpu"

    def why_twin(self, target: Target) -> str:
        if target.embedded:
            return "the host's text, compiled for the embedded device"
        by_default = any(macro.startswith(("__SSP", "_FORTIFY_SOURCE")) for macro in self._gcc.probe.macros)
        is_fortified = any("_FORTIFY_SOURCE" in value for value in self._unit.values("-D"))
        if by_default or is_fortified or any(map(_INSTRUMENTS.match, self._unit.flags)):
            return "the host's text, without hardening and instrumentation"
        return ""

    def holds_device_code(self, object_path: str) -> bool:
        from omppd.binary.elf import MAGIC, Elf

        data = read_bytes(object_path)
        if not data.startswith(MAGIC) or b".gnu.offload_" not in data:
            return False
        return any(section.name.startswith(".gnu.offload_") for section in Elf(data, object_path).sections)

    def may_lack_initializers(self, object_path: str) -> bool:
        from omppd.binary.elf import Elf
        from omppd.toolchains.gcc.sections import start_up_touches_table

        return self._unit.cxx and start_up_touches_table(Elf.open(object_path))

    def workaround(self, messages: str) -> Callable[[Parsed], Parsed] | None:
        if not self._unit.cxx or not re.search(r"\b(?:gimplify_adjust_omp_clauses|install_var_field)\b", messages):
            return None
        from omppd.toolchains.gcc.compile.closures import without_lambda_clauses

        return without_lambda_clauses

    def native(self, object_path: str) -> Compiled:
        from omppd.toolchains.gcc.compile.compiled import GccCompiled

        return GccCompiled(self._gcc, object_path)

    def uniform_passes(self, targets: Sequence[Target], host_flags: Sequence[str]) -> UniformPasses | None:
        """GCC's native object holds the device code itself."""
        return None

    def _source_words(self) -> list[str]:
        """They have the compiler read the source itself. No device has the checking functions of a fortified header."""
        macros = ["-D__OMPPD__=1", "-U_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE"]
        source = ["-x", _LANGUAGES[self._unit.cxx][0], "-" if self._spool else self._unit.source]
        return [*self._gcc.preprocessor_words(self._unit, None), *macros, *source]

    def _compile(
        self, text: str | None, flags: Sequence[str], dumps: Sequence[str] = (), **traits: bool
    ) -> GccCompiled:
        from omppd.toolchains.gcc.compile.compiled import GccCompiled
        from omppd.toolchains.gcc.compile.dump import DUMP_FLAGS

        runner, unit = self._gcc.runner, self._unit
        output = runner.temporary("pass.o")
        source = self._source_words() if text is None else ["-x", _LANGUAGES[unit.cxx][1], runner.write("pass.i", text)]
        dump_flags = [f"{DUMP_FLAGS[dump]}={output}.{dump}" for dump in dumps]
        command = [self._gcc.driver, *flags, *dump_flags, *source]
        completed = runner.run([*command, "-c", "-o", output], stdin=self._spool)
        messages = re.sub(rf"{re.escape(runner.scratch)}/cc\w+\.s", unit.source, completed.stderr)
        return GccCompiled(self._gcc, output, completed.status, messages, command, **traits)

    def host(self, text: str, checked: bool, differs: bool, silenced: Sequence[str]) -> Compiled:
        flags = self._gcc.flags_for_host(self._unit.flags)
        flags += [*naming_flags(self._side_files, self._unit), *(f"-Wno-{warning}" for warning in silenced)]
        if checked or re.search(r"\n#pragma\s+(?:acc|omp.*target)", text):
            flags += self.host_flags_for_device_code
        return self._compile(text + _GUARD_REFERENCE * differs, flags, ["records"] * checked)

    def _device_flags(self, embedded: bool, checked: bool, text: str | None) -> list[str]:
        flags = self._gcc.flags_for_devices(self._unit.flags)
        # Without a seed, the names of GCC's sections differ from run to run.
        flags.append(f"-frandom-seed=omppd-{digest(self._unit.source, without_markers(text or '')).hex()}")
        flags += _FOR_EMBEDDED if embedded else (*_NOT_FOR_GPUS, "-flto")
        if checked:
            flags += [*_FOR_TYPES, "-ffat-lto-objects" if embedded else "-fno-fat-lto-objects"]
            # A static variable would count as a constant where the host code that writes it has been cut.
            flags.append("-fno-ipa-reference-addressable")
            if self._unit.cxx:
                flags.append("-femit-class-debug-always")
        elif asks_for_debug_information(self._unit.flags):
            flags.append("-g")
        return flags

    def _quiet_flags(self) -> list[str]:
        c_only, cxx_only = {"missing-prototypes"}, {"old-style-cast", "useless-cast", "zero-as-null-pointer-constant"}
        other_language = c_only if self._unit.cxx else cxx_only
        return [f"-Wno-{warning}" for warning in (*_MACRO_SENSITIVE, *_CUTS_PROVOKE) if warning not in other_language]

    def host_types(self, text: str) -> Compiled:
        return self._compile(
            text, [*self._device_flags(False, True, ""), "-w"], ["records", "accesses"], has_types=True
        )

    def device(self, target: Target, text: str) -> Compiled:
        flags = [*self._device_flags(target.embedded, True, text), *self._quiet_flags()]
        traits = {"has_types": True, "keeps_debug": asks_for_debug_information(self._unit.flags)}
        if target.embedded:
            return self._embedded(target, text, flags, ["records", "accesses"], **traits)
        return self._compile(self._for_gpu(text), flags, ["records", "accesses"], **traits)

    def twin(self, target: Target, text: str | None) -> Compiled:
        flags = [*self._device_flags(target.embedded, False, text), "-w"]
        if text is None and self._unit.preprocessed:
            text = read_text(self._spool or self._unit.source)
        if target.embedded:
            return self._embedded(target, text, flags, ["accesses"], keeps_debug=True)
        if text is None:
            return self._twin_from_source(flags)
        return self._compile(self._for_gpu(text), flags, keeps_debug=True)

    def _twin_from_source(self, flags: Sequence[str]) -> Compiled:
        start = self._gcc.runner.write("start.h", f'#line 1 "<omppd>"\n{self._unit_start()}')
        compiled = self._compile(None, ["-include", start, *flags], keeps_debug=True)
        if compiled.status <= 0:
            return compiled
        # The unit's start cannot stand before a `requires` directive, which only the text lets omppd move.
        return self._compile(self._for_gpu(self._host_text(flags)), flags, keeps_debug=True)

    def _embedded(
        self, target: Target, text: str | None, flags: Sequence[str], dumps: Sequence[str] = (), **traits: bool
    ) -> Compiled:
        from omppd.toolchains.gcc.compile import embedded_pass

        # Only the text shows a requirement of `self_maps`, which came with GCC 15.
        if text is None and int(self._gcc.probe.macros["__GNUC__"]) >= 15:
            text = self._host_text(flags)
        compiled = self._compile(text and text + _NOT_EMPTY, flags, dumps, embedded=True, **traits)
        if compiled.status:
            return compiled
        embedded_pass.check_requirements(compiled.elf, text or "", self._unit.source, target.label)
        if symbols := embedded_pass.static_link_variables(compiled.elf):
            text = embedded_pass.made_external(text or self._host_text(flags), self._unit, symbols)
            return self._compile(text, flags, dumps, embedded=True, **traits)
        return compiled

    def _host_text(self, flags: Sequence[str]) -> str:
        completed = self._gcc.runner.run([self._gcc.driver, *flags, *self._source_words(), "-E"], stdin=self._spool)
        if completed.status:
            raise ToolFailed(completed.stderr, completed.status)
        return completed.stdout

    def _unit_start(self) -> str:
        from omppd.kernels.sites import declare_for_device

        declaration = f"static char {UNIT_START} __attribute__((used));"
        return f"{declaration}\n{declare_for_device([UNIT_START], self._unit.models)}\n"

    def _for_gpu(self, text: str) -> str:
        # GPUs have none of the checking functions that fortified headers call. An unknown size disarms them.
        if "_chk" in text:
            text = _CHECKED_SIZE.sub(lambda call: "0, -1ul" if call["level"] else "-1ul", text)
            text = _CHECKED_PRINTF.sub(lambda call: "omppd_printf (" + "\n" * call[0].count("\n"), text)
        printf = 'extern int omppd_printf(const char *, ...) __asm__("printf");\n'
        requirements, text = "".join(f"{line}\n" for line in _REQUIRES.findall(text)), _REQUIRES.sub("", text)
        first = _FIRST_LINES.match(text)
        assert first
        resume = first[0].partition("\n")[0] or f"# 1 {c_string(self._unit.source)}"
        return f'{first[0]}# 1 "<omppd>" 3\n{requirements}{self._unit_start()}{printf}{resume}\n{text[first.end() :]}'

    def seal(self, host: Compiled, manifest: Manifest | None, stage: str) -> bytes:
        from omppd.toolchains.gcc.compile.compiled import GccCompiled
        from omppd.toolchains.gcc.compile.sealing import seal_assembly, seal_object

        assert isinstance(host, GccCompiled)
        return (
            seal_assembly(self._gcc, host, manifest)
            if stage == "assembly"
            else seal_object(self._gcc, host.elf, host.path, manifest)
        )
