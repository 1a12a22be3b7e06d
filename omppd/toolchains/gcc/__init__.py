"""GCC 12 to 16."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from omppd.process import Completed, Runner
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, Target
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.compile.commands import GccUnitBuild, naming_flags
from omppd.toolchains.gcc.offload import AMDGCN, OffloadCompilers, gpu_of
from omppd.toolchains.interface import LinkAdditions, LinkJob, LinkTarget, LinkUnit, SideFiles
from omppd.toolchains.probe import Probe
from omppd.unit.source import Unit

if TYPE_CHECKING:
    from omppd.abi.flow.operations import Code
    from omppd.abi.types import Types
    from omppd.binary.elf import Elf
    from omppd.manifest import Manifest

_OWN_FOLDER = re.compile(r"/include/(?:[^/]+/)?c\+\+/|/lib\w*/gcc(?:-cross)?/[^/]+/[^/]+/include")


class Gcc(CompilerBase):
    family = "gcc"
    vendor = "gnu"
    replaces_every_call = True
    locates_addresses = False

    def __init__(self, driver: str, found: Probe, runner: Runner) -> None:
        super().__init__(driver, found, runner)
        major = int(found.macros["__GNUC__"])
        self.version = f"GCC {major}.{found.macros['__GNUC_MINOR__']}"
        self.has_begin_declare_target = major >= 13
        self._knows_amd_mathematics = major >= 13
        self.has_dispatch = major >= 15
        self._offload = OffloadCompilers(found, runner)

    def own_folders(self) -> Sequence[str]:
        folders = dict.fromkeys([*self.standard_folders(cxx=True), *self.standard_folders(cxx=False)])
        return list(filter(_OWN_FOLDER.search, folders))

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str]) -> Completed:
        flags = self.flags_without_side_files(unit.flags)
        if locate is not str:
            # A header's real path would lead out of the view, and a macro may be used only in what was elided.
            flags += ["-fno-canonical-system-headers", "-Wno-unused-macros"]
        has_fast_math = target.headers(unit.flags) != target.includes
        if has_fast_math and gpu_of(target) is AMDGCN and not self._knows_amd_mathematics:
            flags.append("-DOMPPD_NEEDS_AMD_ASSEMBLY")
        words = self.preprocessor_words(unit, target, locate)
        language = "c++" if unit.cxx else "c"
        return self.runner.run([self.driver, *flags, *words, "-E", "-dD", "-x", language, locate(unit.source)])

    def examine(self, unit: Unit, target: Target, text: str, wants_assembly: bool) -> Completed:
        from omppd.toolchains.gcc.compile.examining import examine

        return examine(self, unit, text, wants_assembly)

    def specs_in_flags(self, flags: Sequence[str], catalog: Catalog) -> list[Spec] | None:
        return self._offload.specs_in_flags(flags, catalog)

    def default_specs(self, catalog: Catalog) -> list[Spec]:
        return self._offload.default_specs(catalog)

    def default_isa(self, target: Target) -> str:
        return self._offload.default_isa(target)

    def check_isa(self, target: Target | LinkTarget) -> None:
        self._offload.check_isa(target)

    def check_installed(self, target: Target | LinkTarget) -> None:
        self._offload.check_installed(target)

    def offload_flags_for_host(self, flags: Sequence[str]) -> list[str]:
        return list(flags)

    def naming_flags(self, side_files: SideFiles, unit: Unit) -> list[str]:
        return naming_flags(side_files, unit)

    def unit_build(
        self, unit: Unit, targets: Sequence[Target], side_files: SideFiles, spool: str | None
    ) -> GccUnitBuild:
        return GccUnitBuild(self, unit, side_files, spool)

    def adopt(self, elf: Elf, manifests: Sequence[Manifest]) -> str | None:
        from omppd.toolchains.gcc.link.foreign import adopt

        return adopt(self, elf, manifests)

    def recovered_code(self, unit: LinkUnit, target: LinkTarget) -> tuple[Code, Types] | None:
        from omppd.toolchains.gcc.flow.recovering import recovered_code

        return recovered_code(self.runner, self._offload, unit, target)

    def partial_link_flags(self) -> list[str]:
        # Later releases would put a private copy of libgomp in the object.
        return ["-foffload=disable", "-fno-openmp", "-fno-openacc"]

    def link_additions(self, job: LinkJob) -> LinkAdditions:
        from omppd.toolchains.gcc.link.additions import link_additions

        return link_additions(self, self._offload, job)

    def verify_linked(self, path: str, units: Sequence[LinkUnit]) -> None:
        from omppd.toolchains.gcc.link.additions import verify_linked

        verify_linked(path, units)
