"""Clang 19 and later."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from omppd.process import Completed, Runner
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, Target
from omppd.toolchains.clang.compile.commands import ClangUnitBuild
from omppd.toolchains.clang.offload import QUIET, Offloading, without_isa_flags
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.interface import LinkAdditions, LinkJob, LinkTarget, LinkUnit, SideFiles
from omppd.toolchains.probe import Probe
from omppd.unit.source import Unit

if TYPE_CHECKING:
    from omppd.abi.flow.operations import Code
    from omppd.abi.types import Types
    from omppd.binary.elf import Elf
    from omppd.manifest import Manifest

# Clang reads its predefined macros and forced includes as files; to the front half they are the command line.
_PSEUDO_FILES = re.compile(r'^# \d+ "<(?:built-in|command line)>"(.*)$', re.MULTILINE)


class Clang(CompilerBase):
    family = "clang"
    vendor = "llvm"
    has_dispatch = False
    has_begin_declare_target = True
    replaces_every_call = False
    locates_addresses = True

    def __init__(self, driver: str, found: Probe, runner: Runner) -> None:
        super().__init__(driver, found, runner)
        self.version = f"Clang {found.macros['__clang_major__']}.{found.macros['__clang_minor__']}"
        self._offloading = Offloading(self)

    def own_folders(self) -> Sequence[str]:
        return [folder for folder in self.standard_folders(cxx=True) if "/c++/" in folder or "/lib/clang/" in folder]

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str]) -> Completed:
        flags = without_isa_flags(self.flags_without_side_files(unit.flags))
        if not target.is_host and not target.embedded:
            self._offloading.check_isa(target)
            # A GPU's pass has Clang's own device headers.
            flags = [*self._offloading.flags_for(target, flags), "--offload-device-only"]
            flags += self._offloading.host_isa_macros(unit)
        flags += [QUIET, "-Wno-macro-redefined"] if not target.is_host else [QUIET]
        flags += ["-Wno-unused-macros"] * (locate is not str)
        # Clang calls a header beside a source with no folder ./NAME, and must do so through a view too.
        located = locate(unit.source)
        dotted = locate(f"./{unit.source}") if "/" not in unit.source and locate is not str else located
        source = ["-x", "c++" if unit.cxx else "c", dotted]
        completed = self.runner.run(
            [self.driver, *flags, *self.preprocessor_words(unit, target, locate), "-E", "-dD", *source]
        )
        output, messages = (text.replace(dotted, located) for text in (completed.stdout, completed.stderr))
        return Completed(completed.status, _with_plain_start(output), messages)

    def examine(self, unit: Unit, target: Target, text: str, wants_assembly: bool) -> Completed:
        from omppd.toolchains.clang.compile.examining import examine

        return examine(self, self._offloading, unit, target, text, wants_assembly)

    def specs_in_flags(self, flags: Sequence[str], catalog: Catalog) -> list[Spec] | None:
        return self._offloading.specs_in_flags(flags, catalog)

    def default_specs(self, catalog: Catalog) -> list[Spec]:
        return []

    def default_isa(self, target: Target) -> str:
        return ""

    def check_isa(self, target: Target | LinkTarget) -> None:
        self._offloading.check_isa(target)

    def check_installed(self, target: Target | LinkTarget) -> None:
        self._offloading.check_installed(target)

    def offload_flags_for_host(self, flags: Sequence[str]) -> list[str]:
        """A unit with no device code needs no device job. Another compiler's flags stay, for Clang to refuse."""
        return [*(flag for flag in flags if flag.startswith("-foffload")), QUIET] if flags else []

    def naming_flags(self, side_files: SideFiles, unit: Unit) -> list[str]:
        has_own = any(flag.startswith("-dumpdir") for flag in unit.flags)
        return [QUIET] if has_own else [QUIET, "-dumpdir", side_files.prefix]

    def unit_build(
        self, unit: Unit, targets: Sequence[Target], side_files: SideFiles, spool: str | None
    ) -> ClangUnitBuild:
        return ClangUnitBuild(self, self._offloading, unit, side_files, spool)

    def adopt(self, elf: Elf, manifests: Sequence[Manifest]) -> str | None:
        from omppd.toolchains.clang.link.foreign import adopt

        return adopt(self, elf, manifests)

    def recovered_code(self, unit: LinkUnit, target: LinkTarget) -> tuple[Code, Types] | None:
        """Its compiles record all that omppd can read."""
        return None

    def partial_link_flags(self) -> list[str]:
        return [QUIET]

    def link_additions(self, job: LinkJob) -> LinkAdditions:
        from omppd.toolchains.clang.link.additions import link_additions

        return link_additions(self, self._offloading, job)

    def verify_linked(self, path: str, units: Sequence[LinkUnit]) -> None:
        from omppd.toolchains.clang.link.additions import verify_linked

        verify_linked(path, units)


def _with_plain_start(output: str) -> str:
    """`output` without the markers that enter and leave the pseudo files."""
    markers = list(_PSEUDO_FILES.finditer(output))
    if not markers:
        return output
    pieces, position = [], 0
    for marker in markers:
        previous = output[output.rfind("\n# ", 0, marker.start()) + 1 : marker.start()]
        leaves_header = marker[1].startswith(" 2") and not _PSEUDO_FILES.match(previous)
        pieces += [output[position : marker.start()], '# 0 "<command-line>"' + " 2" * leaves_header]
        position = marker.end()
    return "".join(pieces) + re.sub(r'(?m)^(# 1 ".*") 2$', r"\1", output[position:], count=1)
