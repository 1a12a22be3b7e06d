"""One unit of a project, and the compile command that it stands for."""

import os
import re
from typing import NamedTuple

from omppd.command import options
from omppd.command.arguments import Command
from omppd.support.errors import Refusal
from omppd.support.limits import source_bytes
from omppd.support.patterns import lazy_pattern
from omppd.support.text import decode
from omppd.syntax.lexer import without_comments

HEADER = "header"
# They would turn a conflict into a failure to preprocess, or cost time to no purpose.
_DROPPED_FLAGS = lazy_pattern(r"-W(?!p,)|--?pedantic|-g(?!cc)|-f(?:no-)?(?:diagnostics-|color-diagnostics|max-errors)")
_CXX_ONLY = lazy_pattern(
    r"^\s*(?:template\s*<|namespace\b[\w\s:]*\{|class\s+\w+|using\s+\w+|#\s*include\s*<\w+>)|\bconstexpr\b|\w::\w", re.M
)


class Options(NamedTuple):
    """What omppd's command line says of every unit."""

    targets: str | None = None
    compiler: str | None = None
    uses_compiler: bool = True
    selectors: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    # Whether every flag counts, and a GPU stands for itself. Else warnings are off, and it is read as NAME@cpu.
    exactly_as_built: bool = False


class UnitEntry(NamedTuple):
    """As in a compilation database."""

    directory: str
    source: str
    language: str  # c, c++, or HEADER if its text must tell
    compiler: str = ""
    flags: tuple[str, ...] = ()  # omppd's own among them

    @property
    def path(self) -> str:
        return os.path.realpath(os.path.join(self.directory, self.source))

    def command(self, given: Options) -> Command:
        """The working directory must be the entry's own."""
        words = [*self.flags, *given.flags]
        flags = Command(words)
        model = [] if flags.models else ["-fopenmp"]
        source = os.path.join(".", self.source) if self.source.startswith(("-", "@")) else self.source
        if given.exactly_as_built:
            command = Command([*words, *model, source])
            is_known = any(found.value == source and found.is_c_or_cxx for found in command.sources)
        else:
            language = self._language(flags)
            command = Command([*relevant_flags(flags), *model, "-w", "-x", language, source])
            is_known = language in ("c", "c++")
        if not is_known:
            raise Refusal(f"cannot tell whether {self.source} is C or C++", "say so with '-- -x c' or '-- -x c++'")
        return command

    def _language(self, flags: Command) -> str:
        language = next(reversed(flags.values("-x")), self.language).removesuffix("-header")
        if language != HEADER:
            return language
        is_cxx = not self.source.endswith(".h") or _CXX_ONLY.search(without_comments(decode(source_bytes(self.source))))
        return "c++" if is_cxx else "c"


class Unchecked(NamedTuple):
    """A file that could not be read in full."""

    file: str
    message: str


def language_of(path: str) -> str:
    return options.LANGUAGES_BY_SUFFIX.get(os.path.splitext(path)[1][1:], "")


def is_header(path: str) -> bool:
    return language_of(path) == HEADER


def relevant_flags(command: Command) -> tuple[str, ...]:
    """Those that shape the text or the layouts; none that names an output."""
    roles = (options.COMPILE, options.PREPROCESS, options.OFFLOAD)
    kept = [
        word
        for argument in command.arguments
        if argument.role in roles and not _DROPPED_FLAGS.match(argument.words[0])
        for word in argument.words
    ]
    own = ("targets", "compiler", "selectors", "allow")
    return (*kept, *(f"--omppd-{flag}={value}" for flag in own for value in command.own_values(flag)))
