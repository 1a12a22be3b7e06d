"""The units with device code that a link's command line holds."""

import os
from collections.abc import Mapping, Sequence

from omppd import manifest
from omppd.binary import archive
from omppd.binary.elf import MAGIC, Elf, amended
from omppd.command import options
from omppd.command.arguments import Argument, Command
from omppd.command.properties import REMOVED_AT_START
from omppd.session import Session
from omppd.support.errors import Refusal
from omppd.support.text import write_file
from omppd.survey.link_inputs import device_members, find_inputs
from omppd.toolchains import families_launching
from omppd.toolchains.interface import LinkUnit


def read_manifests(elf: Elf) -> list[manifest.Manifest]:
    section = elf.find(manifest.SECTION if elf.relocatable else manifest.LINKED_SECTION)
    return list(manifest.decode(elf.contents(section), elf.name)) if section else []


def read_link_line(session: Session, objects: Mapping[Argument, str]) -> "LinkLine":
    """`objects` stand in for the sources on the command line."""
    words = []
    for argument in session.command.arguments:
        if argument in objects:
            words.append(objects[argument])
        elif not objects or argument.role not in (options.LANGUAGE, options.PREPROCESS, options.DEPENDENCY):
            words += argument.words
    line = LinkLine(session, Command(words), {path: source.value for source, path in objects.items()})
    line.read_inputs()
    return line


class LinkLine:
    """The link's command. An input that the compiler made without omppd is replaced by a copy with a manifest."""

    def __init__(self, session: Session, command: Command, names: dict[str, str]) -> None:
        self._session = session
        self._command = command
        self._names = names  # by which the user knows omppd's temporary files
        self._replacements: dict[Argument, dict[str, str]] = {}
        self.paths: list[str] = []
        self.units: list[LinkUnit] = []
        self.shared_units: list[LinkUnit] = []
        # A shared library holds its images, so the other compiler's matters only beside device code of this one's.
        self._clash: Refusal | None = None

    def read_inputs(self) -> None:
        inputs = find_inputs(self._command).files
        self.paths = list(dict.fromkeys(path for _, _, path in inputs))
        copies = {path: self._read(path) for path in self.paths}
        if self._clash and (self.units or self.shared_units):
            raise self._clash
        for argument, word, path in inputs:
            if copies[path] == path:
                continue
            if not word:
                text = f"{path} holds device code that omppd did not compile, and is named inside {argument.value}"
                raise Refusal(text, "name it on the command line")
            self._replacements.setdefault(argument, {})[word] = copies[path]

    def _read(self, path: str) -> str:
        """Note the units of a file. Returns the file to link: a copy, if the compiler alone made some of them."""
        adopted = {
            position: copy
            for position, name, data in device_members(path)
            if (copy := self._read_member(self._names.get(name, name), data, is_member=position >= 0))
        }
        if not adopted:
            return path
        copy = adopted.get(-1) or self._archive_with(path, adopted)
        self._names[copy] = self._names.get(path, path)
        return copy

    def _read_member(self, name: str, data: memoryview, is_member: bool) -> str | None:
        toolchain = self._session.toolchain
        if data[:4] != MAGIC[:4]:
            text = f"{name} holds device code inside -flto bitcode, which omppd cannot link"
            raise Refusal(text, "compile it with omppd")
        elf = Elf(data, name)
        known = read_manifests(elf)
        makers = {found.compiler for found in known}
        if not known and elf.relocatable and not is_member:
            makers = families_launching(elf)
        if others := makers - {toolchain.family}:
            text = f"{name} holds device code from {min(others)}, and this link uses {toolchain.family}"
            refusal = Refusal(text, "build every unit that has device code with one compiler, and link with it")
            if elf.relocatable:
                raise refusal
            self._clash = self._clash or refusal
            return None
        copy = (toolchain.linker.adopt(elf, known) or self._with_symbols_shown(elf, known)) if elf.relocatable else None
        if copy:
            elf = Elf.open(copy)
        units = [
            LinkUnit(name, found, elf, is_member, is_foreign=not found.made_by.startswith("omppd"))
            for found in (read_manifests(elf) if copy else known)
        ]
        (self.units if elf.relocatable else self.shared_units).extend(units)
        return copy

    def _with_symbols_shown(self, elf: Elf, known: Sequence[manifest.Manifest]) -> str | None:
        """`objcopy --keep-global-symbol` also hides the symbols by which the link finds a unit and its tables.

        `strip --strip-unneeded` then removes them.
        """
        endings = tuple(f"_{found.id}" for found in known)
        own = [symbol for symbol in elf.symbols if symbol.name.startswith("omppd_") and symbol.name.endswith(endings)]
        if len(known) == 1 and not own:
            symbols = self._session.toolchain.linker.unit_symbols(elf, known[0].id)
            return self._session.runner.write("shown.o", amended(elf, {}, symbols, {}))
        edits = [f"--globalize-symbol={symbol.name}" for symbol in own if symbol.local]
        if not edits:
            return None
        copy = self._session.runner.write("shown.o", elf.data)
        self._session.runner.check([self._session.toolchain.tool("objcopy"), *edits, copy])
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

    def command(self, keep_offload_flags: bool, first: Sequence[str] = ()) -> list[str]:
        words: list[str] = []
        of_compiles = self._command.flags(options.COMPILE).only(REMOVED_AT_START).arguments
        for argument in (each for each in self._command.arguments if each not in of_compiles):
            replaced = self._replacements.get(argument)
            if replaced and argument.option == "-Wl,":
                words.append("-Wl," + ",".join(replaced.get(word, word) for word in argument.value.split(",")))
            elif replaced and argument.option == "-Xlinker":
                words += ["-Xlinker", *replaced.values()]
            elif replaced:
                words += replaced.values()
            elif keep_offload_flags or argument.role != options.OFFLOAD:
                words += argument.words
        return [self._session.compiler[-1], *first, *words, *self._command.colour_flags()]

    def in_user_terms(self, messages: str) -> str:
        for path, name in self._names.items():
            messages = messages.replace(path, name)
        return messages
