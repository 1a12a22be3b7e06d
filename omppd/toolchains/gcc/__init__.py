"""GCC 12 to 16."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property

from omppd.command import options
from omppd.command.arguments import Command, Flags
from omppd.command.properties import SIDE_OUTPUT
from omppd.process import Completed, Runner
from omppd.process.reruns import Rerun
from omppd.support.patterns import lazy_pattern
from omppd.targets.target import Target
from omppd.toolchains.common import (
    CompilerBase,
    as_compiled,
    as_preprocessed,
    as_source,
    flags_for_examining,
    is_through_view,
    preprocessing_action,
    without_chatter,
)
from omppd.toolchains.description import Description
from omppd.toolchains.gcc import quirks
from omppd.toolchains.gcc.architectures import AMDGCN, gpu_of
from omppd.toolchains.gcc.compile.commands import GccBuild, maps_for_assembler, naming_flags
from omppd.toolchains.gcc.offload import GccOffloading
from omppd.toolchains.interface import Linker, Modules, SideFiles
from omppd.unit.source import Unit

_OWN_FOLDER = lazy_pattern(r"/include/(?:[^/]+/)?c\+\+/|/lib\w*/gcc(?:-cross)?/[^/]+/[^/]+/include")


class Gcc(CompilerBase):
    family = "gcc"
    driver_takes_md = False
    vendor = "gnu"
    supported = quirks.SUPPORTED
    replaces_every_call = True
    locates_addresses = False
    gpu_macros: Sequence[str] = ()

    def __init__(self, driver: str, found: Description, runner: Runner) -> None:
        super().__init__(driver, found, runner)
        self.major = int(found.macros["__GNUC__"])
        self.version = f"GCC {self.major}.{found.macros['__GNUC_MINOR__']}"
        self.has_begin_declare_target = self.has(quirks.BEGIN_DECLARE_TARGET)
        self.has_dispatch = self.has(quirks.DISPATCH)
        self.offloading = GccOffloading(found, runner)

    def own_folders(self) -> Sequence[str]:
        has_cxx = all(os.path.exists(program) for program in self.programs if program.endswith("/cc1plus"))
        folders = dict.fromkeys([*self.standard_folders(cxx=has_cxx), *self.standard_folders(cxx=False)])
        return list(filter(_OWN_FOLDER.search, folders))

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str], parses: bool = False) -> Completed:
        flags = list(unit.flags.without(SIDE_OUTPUT))
        if is_through_view(unit, locate):
            # A header's real path would lead out of the view, and a macro may be used only in what was elided.
            flags += ["-fno-canonical-system-headers", "-Wno-unused-macros"]
        has_fast_math = target.headers(unit.flags) != target.includes
        if has_fast_math and gpu_of(target) is AMDGCN and self.has(quirks.NO_AMD_MATHEMATICS):
            flags.append("-DOMPPD_NEEDS_AMD_ASSEMBLY")
        flags += self.preprocessor_words(unit, target, locate)
        command = [self.driver, *flags, *preprocessing_action(parses), *as_source(unit, locate(unit.source))]
        return without_chatter(self.runner.run(command))

    def examine(self, unit: Unit, target: Target, text: str, wants_assembly: bool) -> Completed:
        self.runner.log.again(f"{unit.source} was compiled", Rerun.QUESTION)
        action = ["-O0", "-foffload=disable", "-S", "-o", "-"] if wants_assembly else ["-fsyntax-only"]
        source = as_preprocessed(unit, self.runner.write("question.i", as_compiled(unit, text)))
        command = [self.driver, *flags_for_examining(unit), "-fno-diagnostics-show-caret", *action, *source]
        return self.runner.run(command, {"LC_ALL": "C"})

    def native_offload_flags(self, flags: Flags) -> list[str]:
        own = [word for argument in flags.arguments if argument.role == options.OFFLOAD for word in argument.words]
        return [*own, *maps_for_assembler(flags)]

    def naming_flags(self, side_files: SideFiles, unit: Unit) -> list[str]:
        return naming_flags(side_files, unit)

    def unit_build(self, unit: Unit, side_files: SideFiles, spool: str | None) -> GccBuild:
        return GccBuild(self, unit, side_files, spool)

    def modules(self, command: Command) -> Modules:
        from omppd.toolchains.gcc.modules import GccModules

        return GccModules(self, command)

    @cached_property
    def linker(self) -> Linker:
        from omppd.toolchains.gcc.link.linker import GccLinker

        return GccLinker(self, self.offloading)
