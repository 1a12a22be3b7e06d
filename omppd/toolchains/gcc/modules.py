"""Where GCC keeps the interfaces of C++20 modules, and how one is made for a device."""

import os
from collections.abc import Mapping, Sequence

from omppd.command import options
from omppd.command.arguments import Command
from omppd.command.dependency_files import escaped
from omppd.command.options import SEARCH_OPTIONS
from omppd.process import Completed
from omppd.support.diagnostics import unsupported
from omppd.support.errors import ToolFailed
from omppd.support.text import read_text
from omppd.syntax.modules import ModuleUse, module_lines, with_module_first
from omppd.targets.target import Target
from omppd.toolchains.common import CompilerBase, as_preprocessed, as_source, flags_for_devices
from omppd.toolchains.interface import Modules
from omppd.unit.source import Unit

_ROOT = "$root"
_OUR_CHOICE = ("-MD", "-MMD", "-MF", "-MG")


def _default_file(name: str) -> str:
    """`a:b` gives `a-b.gcm`, `/usr/a.h` gives `./usr/a.h.gcm`, and `./a.h` gives `,/a.h.gcm`."""
    if name.startswith(("/", "./")):
        return ("." + name if name[0] == "/" else "," + name[1:]).replace("/../", "/,,/") + ".gcm"
    return name.replace(":", "-") + ".gcm"


class GccModules(Modules):
    serves_every_target = True

    def __init__(self, gcc: CompilerBase, command: Command) -> None:
        self._gcc = gcc
        self._command = command
        self._mapper = [os.environ.get("CXX_MODULE_MAPPER", ""), *command.values("-fmodule-mapper=")][-1]

    def _mapping(self) -> dict[str, str]:
        """A mapper's file has a line `NAME FILE` for each module. For `FILE?WORD`, such a line starts with WORD."""
        if not self._mapper:
            return {_ROOT: "gcm.cache"}
        path, _, word = self._mapper.partition("?")
        if not os.path.isfile(path):
            text = f"omppd cannot give each target its own modules through the mapper '{self._mapper}'"
            raise unsupported(text, "name a file of mappings in -fmodule-mapper=")
        lines = (
            line.removeprefix(word).split(None, 1) for line in read_text(path).splitlines() if line.startswith(word)
        )
        return {line[0]: line[1].strip() for line in lines if len(line) == 2}

    def imported_file(self, name: str) -> str | None:
        mapping = self._mapping()
        file = mapping.get(name) if self._mapper else _default_file(name)
        return file and os.path.join(mapping.get(_ROOT, ""), file)

    def written_file(self, name: str, output: str) -> str | None:
        return self.imported_file(name)

    def rules(self, unit: Unit, uses: Sequence[ModuleUse], target: str) -> str:
        """GCC writes them, and any `-fdeps-file=`, for a source that has only the module's lines of every pass."""
        runner, command, lines = self._gcc.runner, self._command, module_lines(uses)
        if not lines:
            return ""
        source, listing = runner.write("module.cpp", lines), runner.temporary("module.d")
        given = (*command.flags(options.DEPENDENCY).arguments, *command.handed_on_rules)
        asked = (each for each in given if each.option not in _OUR_CHOICE)
        flags = [*flags_for_devices(unit), *(word for each in asked for word in each.words), "-MMD", "-MF", listing]
        if not command.has("-MT", "-MQ"):
            flags += ["-MQ", target]
        for option, default in (("-fdeps-file=", os.path.splitext(target)[0] + ".ddi"), ("-fdeps-target=", target)):
            if command.has_family("-fdeps-format") and not command.has_family(option[:-1]):
                flags.append(option + default)
        if any(use.headers for use in uses):
            flags += ["-iquote", os.path.dirname(unit.source) or "."]
            flags += [
                word
                for option, value in unit.preprocessor_flags
                if option in SEARCH_OPTIONS
                for word in (option, value)
            ]
        action = ["-w", "-E", "-o", runner.temporary("unused.ii"), *as_source(unit, source)]
        completed = runner.run([self._gcc.driver, *flags, *action])
        if completed.status:
            raise ToolFailed(completed.stderr, completed.status)
        return read_text(listing).replace(escaped(source), escaped(unit.source))

    def reading(self, unit: Unit, use: ModuleUse, interfaces: Mapping[str, list[str]]) -> Unit:
        """GCC writes the unit's own interface in any compile, so that gets a place where nobody looks."""
        mapping, runner = self._mapping(), self._gcc.runner
        if not self._mapper:
            mapping |= {name: _default_file(name) for name in [*use.imports, *(each[1:-1] for each in use.headers)]}
        mapping |= {name: files[0] for name, files in interfaces.items()}
        if use.provided and use.provided not in interfaces:
            mapping[use.provided] = runner.temporary("unused.gcm")
        mapper = runner.write("modules", "".join(f"{name} {file}\n" for name, file in mapping.items()))
        return unit._replace(flags=unit.flags.plus(f"-fmodule-mapper={mapper}"))

    def make(
        self, unit: Unit, target: Target, text: str, use: ModuleUse, interfaces: Mapping[str, list[str]]
    ) -> tuple[Completed, list[str]]:
        runner = self._gcc.runner
        files = [runner.temporary("interface.gcm")]
        flags = flags_for_devices(self.reading(unit, use, {**interfaces, use.provided: files}))
        source = as_preprocessed(unit, runner.write("interface.ii", with_module_first(text)))
        # Device code is of no use here, and GCC cannot leave it out if it makes no code at all.
        action = ["-w", "-O0", "-foffload=disable", "-S", "-o", runner.temporary("unused.s")]
        return runner.run([self._gcc.driver, *flags, *action, *source]), files
