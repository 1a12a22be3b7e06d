"""One unit to check, and how to read it."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd.command import options
from omppd.command.arguments import Command
from omppd.support.errors import Refusal
from omppd.support.text import read_text

DEFAULT_TARGETS = "nvptx,amdgcn"
HEADER = "header"
# They would turn a conflict into a failure to preprocess, or cost time to no purpose.
_DROPPED_FLAGS = re.compile(r"-W(?!p,)|--?pedantic|-g(?!cc)|-f(?:no-)?(?:diagnostics-|color-diagnostics|max-errors)")
_CXX_ONLY = re.compile(
    r"^\s*(?:template\s*<|namespace\b[\w\s:]*\{|class\s+\w+|using\s+\w+|#\s*include\s*<\w+>)|\bconstexpr\b|\w::\w", re.M
)
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.S)


class Settings(NamedTuple):
    """What the command line says of every unit."""

    targets: str | None = None
    compiler: str | None = None
    uses_compiler: bool = True
    portable: bool = False
    selectors: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()


class Job(NamedTuple):
    directory: str
    source: str
    language: str  # c, c++, or HEADER if its text must tell
    compiler: str = ""
    flags: tuple[str, ...] = ()  # omppd's own among them

    @property
    def path(self) -> str:
        return os.path.realpath(os.path.join(self.directory, self.source))

    @property
    def is_header(self) -> bool:
        return language_of(self.source) == HEADER

    def command(self, settings: Settings) -> Command:
        """The compile that it stands for. The working directory must be its own."""
        flags = Command([*self.flags, *settings.flags])
        language = next(reversed(flags.values("-x")), self.language).removesuffix("-header")
        if language == HEADER:
            is_cxx = not self.source.endswith(".h") or _CXX_ONLY.search(_COMMENT.sub("", read_text(self.source)))
            language = "c++" if is_cxx else "c"
        if language not in ("c", "c++"):
            raise Refusal(f"cannot tell whether {self.source} is C or C++", "say so with '-- -x c' or '-- -x c++'")
        source = os.path.join(".", self.source) if self.source.startswith(("-", "@")) else self.source
        model = [] if flags.models else ["-fopenmp"]
        return Command([*relevant_flags(flags), *model, "-w", "-x", language, source])


def language_of(path: str) -> str:
    return options.LANGUAGES_BY_SUFFIX.get(os.path.splitext(path)[1][1:], "")


def relevant_flags(command: Command) -> tuple[str, ...]:
    """Those that shape the text or the layouts; none that names an output."""
    roles: Sequence[str] = (options.COMPILE, options.PREPROCESS, options.OFFLOAD)
    kept = [
        word
        for argument in command.arguments
        if argument.role in roles and not _DROPPED_FLAGS.match(argument.words[0])
        for word in argument.words
    ]
    own = ("targets", "compiler", "selectors", "allow")
    return (*kept, *(f"--omppd-{flag}={value}" for flag in own for value in command.own_values(flag)))
