"""The units with device code that a link's command line holds, and those of them that the linker takes."""

import os
import re
from collections.abc import Mapping, Sequence

from omppd import manifest
from omppd.binary import archive
from omppd.binary.elf import MAGIC, Elf
from omppd.driver import options
from omppd.driver.command import Argument, Command
from omppd.driver.link_inputs import device_members, input_files
from omppd.driver.session import Session
from omppd.errors import Refusal
from omppd.text import write_file
from omppd.toolchains.interface import LinkTarget, LinkUnit, unit_symbol


def read_manifests(elf: Elf) -> list[manifest.Manifest]:
    section = elf.find(manifest.SECTION if elf.relocatable else manifest.LINKED_SECTION)
    return list(manifest.decode(elf.contents(section), elf.name)) if section else []


class LinkLine:
    def __init__(self, session: Session, objects: Mapping[Argument, str]) -> None:
        self._session = session
        self._names = {path: source.value for source, path in objects.items()}
        words = [
            word
            for argument in session.command.arguments
            if not (objects and argument.role in (options.LANGUAGE, options.PREPROCESS, options.DEPENDENCY))
            for word in ([objects[argument]] if argument in objects else argument.words)
        ]
        self._command = Command(words)
        self._replacements: dict[tuple[Argument, str], str] = {}
        self._forced: list[str] = []
        self._units: list[LinkUnit] = []
        self.shared_units: list[LinkUnit] = []
        inputs = input_files(self._command)
        self.paths = list(dict.fromkeys(path for _, _, path in inputs))
        copies = {} if session.command.has("-r") else {path: self._read(path) for path in self.paths}
        self._replacements = {
            (argument, word): copies[path] for argument, word, path in inputs if copies.get(path, path) != path
        }

    def _read(self, path: str) -> str:
        """Note the units of a file. Returns the file to link: a copy, if the compiler alone made some of them."""
        toolchain, adopted = self._session.toolchain, {}
        for position, name, data in device_members(path):
            name = self._names.get(name, name)
            if data[:4] != MAGIC[:4]:
                raise Refusal(
                    f"{name} holds device code inside -flto bitcode, which omppd cannot link", "compile it with omppd"
                )
            elf = Elf(data, name)
            known = manifests = read_manifests(elf)
            for found in known:
                if found.compiler != toolchain.family:
                    text = f"{name} holds device code from {found.compiler}, and this link uses {toolchain.family}"
                    raise Refusal(text, "build every unit that has device code with one compiler, and link with it")
            if elf.relocatable and (copy := toolchain.adopt(elf, known)):
                adopted[position], elf = copy, Elf.open(copy)
                manifests = read_manifests(elf)
            units = [
                LinkUnit(name, found, elf, position >= 0, index >= len(known)) for index, found in enumerate(manifests)
            ]
            (self._units if elf.relocatable else self.shared_units).extend(units)
        if not adopted:
            return path
        copy = adopted.get(-1) or self._archive_with(path, adopted)
        self._names[copy] = self._names.get(path, path)
        return copy

    def _archive_with(self, path: str, replaced: Mapping[int, str]) -> str:
        runner, data = self._session.runner, archive.map_file(path)
        assert data
        members = []
        for position, (name, holder, start, end) in enumerate(archive.members(data, path)):
            members.append(runner.temporary(os.path.basename(name)))
            if position in replaced:
                os.rename(replaced[position], members[-1])
            else:
                write_file(members[-1], holder[start:end])
        copy = runner.temporary(os.path.basename(path))
        runner.check([self._session.toolchain.tool("ar"), "qcsD", copy, *members])
        return copy

    def command(self, keep_offload_flags: bool) -> list[str]:
        words = []
        for argument in self._command.arguments:
            replaced = {word: copy for (owner, word), copy in self._replacements.items() if owner is argument}
            if replaced and argument.option == "-Wl,":
                words.append("-Wl," + ",".join(replaced.get(word, word) for word in argument.value.split(",")))
            elif replaced:
                words += [*["-Xlinker"] * (argument.option == "-Xlinker"), *replaced.values()]
            elif keep_offload_flags or argument.role != options.OFFLOAD:
                words += argument.words
        return [self._session.compiler[-1], *self._forced, *words, *self._session.colour]

    def in_user_terms(self, messages: str) -> str:
        for path, name in self._names.items():
            messages = messages.replace(path, name)
        return messages

    def pulled_units(self) -> list[LinkUnit]:
        """Only the linker knows which archive members it takes, so a trial link is asked."""
        # The same object may stand both by itself and in a library.
        units = list(
            {unit.manifest.id: unit for unit in sorted(self._units, key=lambda unit: not unit.is_member)}.values()
        )
        members = [unit for unit in units if unit.is_member]
        if not members or self._session.only_plans:
            return units
        traces = [f"-Wl,-y,{unit_symbol(unit.manifest.id)}" for unit in members]
        trial = [*self.command(keep_offload_flags=False), *self._session.toolchain.partial_link_flags(), *traces]
        completed = self._session.runner.run([*trial, "-o", self._session.runner.temporary("trial")], {"LC_ALL": "C"})
        defined = set(re.findall(r"(?<!lazy )definition of (\w+)", completed.stdout + completed.stderr))
        return [unit for unit in units if not unit.is_member or unit_symbol(unit.manifest.id) in defined]

    def with_device_needs(self, units: list[LinkUnit], targets: Sequence[LinkTarget]) -> list[LinkUnit]:
        """Also pull in the members that only device code refers to, which the host's link would leave out."""
        while True:
            taken = {unit.manifest.id for unit in units}
            spare = [unit for unit in self._units if unit.manifest.id not in taken]
            wanted: dict[str, None] = {}
            for target in targets if spare else ():
                missing = {name for unit in units for name in unit.code_for(target).needs}
                missing -= {name for unit in units for name in unit.code_for(target).defines}
                definers = {name: unit for unit in reversed(spare) for name in unit.code_for(target).defines}
                wanted |= {
                    f"-Wl,-u,{unit_symbol(definers[name].manifest.id)}": None
                    for name in sorted(missing & definers.keys())
                }
            if wanted.keys() <= set(self._forced):
                return units
            self._forced += wanted
            units = self.pulled_units()
