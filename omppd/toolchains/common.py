"""What GCC and Clang do alike."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from omppd.command.arguments import Flags
from omppd.command.options import SEARCH_OPTIONS
from omppd.command.properties import (
    DEBUG_LEVEL,
    HOST_ONLY,
    MACHINE,
    MAPS_MACRO_PATHS,
    SAVES_TEMPORARIES,
    SHAPES_MESSAGES,
    SIDE_OUTPUT,
)
from omppd.process import Completed, Runner
from omppd.support import cache, environment
from omppd.support.errors import Refusal
from omppd.support.text import digest, read_bytes
from omppd.survey.precompiled import header_in_place_of, original_of_copy
from omppd.targets.target import Target
from omppd.toolchains.description import Description, ask_once, search_folders, succeeded
from omppd.unit.source import FORCED_INCLUDE_OPTIONS, Unit


class Releases(NamedTuple):
    """The major versions of a compiler that have some quirk."""

    first: int = 0
    last: int = sys.maxsize


def asks_for_debug_information(flags: Flags) -> bool:
    levels = list(flags.only(DEBUG_LEVEL))
    return bool(levels) and levels[-1] not in ("-g0", "-ggdb0")


def flags_for_host(unit: Unit) -> Flags:
    """omppd saves the texts itself."""
    return unit.flags.without(SAVES_TEMPORARIES).plus(*_assembler_folders(unit))


def flags_for_devices(unit: Unit) -> Flags:
    return unit.flags.without(SIDE_OUTPUT, HOST_ONLY).plus(*_assembler_folders(unit))


def _assembler_folders(unit: Unit) -> list[str]:
    """`.incbin` and `.include` search them, long after preprocessing."""
    folders = unit.values("-I")
    # `-I-` gives the folders before it another meaning.
    return [] if "-" in folders else [f"-I{folder}" for folder in folders]


def flags_for_examining(unit: Unit) -> Flags:
    """Those that bear on what the code means. The user's choice of messages must not hide or reshape an answer."""
    kept = flags_for_devices(unit).without(SHAPES_MESSAGES)
    return kept.plus("-Wdeprecated-declarations", "-Wsystem-headers", "-fdiagnostics-color=never")


def preprocessing_action(parses: bool) -> list[str]:
    return ["-fsyntax-only", "-Wno-error", "-Wno-fatal-errors"] if parses else ["-E", "-dD"]


def without_chatter(preprocessed: Completed) -> Completed:
    """A compiler's wrapper may print its command before the text, which starts with a line marker."""
    text = preprocessed.stdout
    return preprocessed if text.startswith("#") else preprocessed._replace(stdout=text[text.find("\n# ") + 1 :])


def as_source(unit: Unit, path: str) -> list[str]:
    return ["-x", "c++" if unit.cxx else "c", path]


def as_preprocessed(unit: Unit, path: str) -> list[str]:
    return ["-x", "c++-cpp-output" if unit.cxx else "cpp-output", path]


def as_compiled(unit: Unit, text: str) -> str:
    """The last edit of a pass's text."""
    if not unit.has_modules:
        return text
    from omppd.syntax.modules import with_module_first

    return with_module_first(text)


def is_through_view(unit: Unit, locate: Callable[[str], str]) -> bool:
    """Whether the preprocessor reads edited copies of the user's files, and not the files themselves."""
    return locate(unit.source) != unit.source


class CompilerBase:
    major: int
    version: str
    supported: Releases

    def __init__(self, driver: str, found: Description, runner: Runner) -> None:
        self.driver = driver
        self.description = found
        self.programs = found.programs
        self.runner = runner
        triple = re.search(r"^Target: (\w+)", found.banner, re.MULTILINE)
        is_32_bit = found.macros.get("__SIZEOF_POINTER__") == "4"
        self.machine = triple[1] if triple else ""
        if is_32_bit and "__i386__" in found.macros:
            self.machine = "x86"
        name = os.path.basename(found.variables.get("COLLECT_GCC", driver))
        self.is_cxx_driver = bool(re.search(r"\+\+|cxx|CC$", name))

    @property
    def release_warning(self) -> str:
        if self.has(self.supported):
            return ""
        name, (first, last) = self.version.split()[0], self.supported
        return f"omppd: warning: {self.version} is not supported; omppd works with {name} {first} to {last}\n"

    def has(self, quirk: Releases) -> bool:
        return quirk.first <= self.major <= quirk.last

    def ask(self, *arguments: str) -> Completed:
        return ask_once(self.driver, self.description, arguments, self.runner)

    def printed(self, option: str) -> str:
        """The line with which the compiler answers, without what its wrapper may print first."""
        return succeeded(self.ask(option)).stdout.strip().rpartition("\n")[2]

    def identity(self) -> object:
        def contents(path: str) -> str:
            return cache.remember(("contents", cache.stamp(path)), lambda: digest(read_bytes(path)).hex())

        return [self.description.macros, *map(contents, filter(os.path.isfile, self.description.programs))]

    def tool(self, name: str) -> str:
        program = self.printed(f"-print-prog-name={name}") or name
        if not environment.find_on_path(program):
            raise Refusal(f"cannot find '{name}'", "install it (on Debian and Ubuntu: apt install binutils)")
        return program

    def standard_folders(self, cxx: bool) -> Sequence[str]:
        if not cxx:
            return search_folders(self.description.banner)
        # A wrapper may have added a standard of C, which Clang would reject here. But `c99` takes no other standard.
        question = ("-v", "-E", "-x", "c++", os.devnull)
        answer = self.ask("-std=c++11", *question)
        return search_folders(succeeded(self.ask(*question) if answer.status else answer).stderr)

    def preprocessor_words(self, unit: Unit, target: Target | None, locate: Callable[[str], str] = str) -> list[str]:
        """The unit's preprocessor flags, with the target's, reading every path at `locate(path)`."""
        folders = [os.path.dirname(unit.source), *unit.values(*SEARCH_OPTIONS)]
        flags = [
            (option, original_of_copy(header_in_place_of(value), folders) if option == "-include" else value)
            for option, value in unit.preprocessor_flags
        ]
        if target:
            defines = [("-D", f"{name}={value}") for name, value in (("__OMPPD__", "1"), *target.defines)]
            headers = [("-include", header) for header in target.headers(unit.flags)]
            flags = [*defines, *headers, *flags]
        words = []
        for option, value in flags:
            is_folder = option in SEARCH_OPTIONS and not value.startswith(("=", "$SYSROOT")) and value != "-"
            is_path = is_folder or (option in FORCED_INCLUDE_OPTIONS and os.path.isfile(value))
            # The compiler shows a forced include of the working directory as ./NAME.
            path = os.path.join("" if is_folder else ".", value)
            words += [option, locate(path) if is_path else value] if value else [option]
        if is_through_view(unit, locate):
            # `__FILE__` now starts with the view's path, so the user's OLD=NEW must too.
            mappings = (flag.partition("=")[2] for flag in unit.flags.only(MAPS_MACRO_PATHS))
            words += [f"-fmacro-prefix-map={locate(mapping)}" for mapping in mappings if "=" in mapping]
        return words

    def expand(self, text: str) -> str:
        path = self.runner.write("macros.c", text)
        return self.runner.run(
            [self.driver, *self.description.flags, "-E", "-P", "-w", "-undef", "-nostdinc", "-x", "c", path]
        ).stdout

    def machine_flags(self, unit: Unit) -> list[str]:
        """Those that describe the host's processor."""
        return list(unit.flags.only(MACHINE))

    def predefined(self, unit: Unit, target_attribute: str) -> frozenset[str]:
        flags = self.machine_flags(unit)
        features = list(filter(None, target_attribute.split(",")))
        for feature in features:
            flags.append(f"-march=armv8-a{feature}" if feature[0] == "+" else f"-m{feature}")
        question = [*flags, "-E", "-dM", "-x", "c", os.devnull]
        # What `native` means depends on the machine, which may share its cache with others.
        is_local = any(flag.endswith("=native") for flag in flags)
        answer = self.runner.run([self.driver, *self.description.flags, *question]) if is_local else self.ask(*question)
        # An attribute may say what no flag does, such as `default`.
        is_no_flag = any(feature.rpartition("=")[2] in answer.stderr for feature in features)
        macros = answer.stdout if is_no_flag else succeeded(answer).stdout
        return frozenset(re.findall(r"^#define (\w+)", macros, re.MULTILINE))
