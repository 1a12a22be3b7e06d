"""Where Clang keeps the interfaces of C++20 modules, and how one is made for a device.

A device needs two: one for its own compile, and one for the compile of its text as a host.
"""

import os
from collections.abc import Mapping, Sequence

from omppd.command.arguments import Command, Flags
from omppd.process import Completed
from omppd.syntax.modules import ModuleUse, with_module_first
from omppd.targets.target import Target
from omppd.toolchains.clang.compile.pipeline import without_output
from omppd.toolchains.clang.compile.stand_ins import with_stand_ins
from omppd.toolchains.clang.compile.whole_program import without_lto
from omppd.toolchains.clang.offload import ClangOffloading, without_isa_flags
from omppd.toolchains.common import CompilerBase, as_source, flags_for_devices, flags_for_host
from omppd.toolchains.interface import Modules
from omppd.unit.source import Unit

_NAMES_A_FILE = "-fmodule-file="
# The text is gone by the time that an importer's message quotes it.
_FROM_A_TEXT = ("-Wno-gnu-line-marker", "-Xclang", "-fmodules-embed-all-files")


class ClangModules(Modules):
    serves_every_target = False

    def __init__(self, clang: CompilerBase, offloading: ClangOffloading, command: Command) -> None:
        self._clang = clang
        self._offloading = offloading
        self._command = command

    def imported_file(self, name: str) -> str | None:
        named = dict(value.split("=", 1) for value in self._command.values(_NAMES_A_FILE) if "=" in value)
        folders = self._command.values("-fprebuilt-module-path=")
        paths = (os.path.join(folder, name.replace(":", "-") + ".pcm") for folder in folders)
        return named.get(name) or next(filter(os.path.exists, paths), None)

    def written_file(self, name: str, output: str) -> str | None:
        command = self._command
        if command.stage == "interface":
            return output
        if command.stage not in ("object", "assembly", "link"):
            return None
        beside = [os.path.splitext(output)[0] + ".pcm"] if command.has("-fmodule-output") else []
        return next(reversed([*beside, *command.values("-fmodule-output=")]), None)

    def reading(self, unit: Unit, use: ModuleUse, interfaces: Mapping[str, list[str]]) -> Unit:
        kept = Flags(
            each
            for each in unit.flags.arguments
            if each.option != _NAMES_A_FILE or each.value.partition("=")[0] not in interfaces
        )
        for name, (as_host, own) in interfaces.items():
            kept = kept.plus("-Xarch_host", f"{_NAMES_A_FILE}{name}={as_host}")
            kept = kept.plus("-Xarch_device", f"{_NAMES_A_FILE}{name}={own}")
        return unit._replace(flags=kept)

    def make(
        self, unit: Unit, target: Target, text: str, use: ModuleUse, interfaces: Mapping[str, list[str]]
    ) -> tuple[Completed, list[str]]:
        runner, text = self._clang.runner, with_module_first(text)
        flags = [*self._offloading.flags_for(target, flags_for_devices(self.reading(unit, use, interfaces))), "-w"]
        plan = [*flags, *_FROM_A_TEXT, "-fno-lto", "-c", *as_source(unit, os.devnull)]
        as_host, own = self._offloading.jobs(plan)[:2]
        files = [runner.temporary("interface.pcm"), runner.temporary("interface.pcm")]
        steps = [(own, text, files[1]), (as_host, with_stand_ins(text, True, ()), files[0])]
        outcomes = runner.map(lambda step: self._precompile(*step), steps)
        return next((outcome for outcome in outcomes if outcome.status), outcomes[0]), files

    def write_for_host(self, unit: Unit, text: str, path: str) -> Completed:
        flags = [*without_isa_flags(flags_for_host(unit)), *_FROM_A_TEXT]
        if self._command.stage != "interface":
            # The compile for the object has given the warnings.
            flags.append("-w")
        job = self._offloading.jobs([*flags, *without_lto(unit.flags), "-c", *as_source(unit, os.devnull)])[0]
        return self._precompile(job, with_module_first(text), path)

    def _precompile(self, job: Sequence[str], text: str, path: str) -> Completed:
        words = without_output(job)
        source = ["-x", "c++-cpp-output", self._clang.runner.write("interface.ii", text)]
        return self._clang.runner.run([*words, "-emit-module-interface", "-o", path, *source])
