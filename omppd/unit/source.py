"""A translation unit, and what the front half needs of a preprocessor."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from omppd.command.arguments import Flags
from omppd.process import Completed
from omppd.targets.target import Target

SEARCH_OPTIONS = ("-iquote", "-I", "-isystem", "-idirafter")
FORCED_INCLUDE_OPTIONS = ("-imacros", "-include")
PIPE = "<stdin>"


class Unit(NamedTuple):
    source: str
    cxx: bool
    models: tuple[str, ...]  # omp, acc or both
    # Each as an option and its value, such as ("-I", "include"); the value is empty for an option that has none.
    preprocessor_flags: tuple[tuple[str, str], ...]
    flags: Flags  # those that both preprocessing and compiling get
    preprocessed: bool = False

    def values(self, *options: str) -> list[str]:
        """In the order of `options`, which is the order of search."""
        return [value for wanted in options for option, value in self.preprocessor_flags if option == wanted]


class Preprocessor(Protocol):
    vendor: str
    machine: str
    has_dispatch: bool
    has_begin_declare_target: bool  # and the clause `enter`
    replaces_every_call: bool  # whether its `declare variant` applies to `a + b`
    locates_addresses: bool  # whether a diagnostic of its own can tell an address from a call
    gpu_macros: Sequence[str]  # that it defines by itself for a GPU, and that no trait file has

    def standard_folders(self, cxx: bool) -> Sequence[str]:
        """Where it finds headers with no flags given."""

    def own_folders(self) -> Sequence[str]:
        """Headers that come with the compiler. Their directives are its own business."""

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str]) -> Completed:
        """With line markers and `#define` lines, reading each path of the unit at `locate(path)`."""

    def examine(self, unit: Unit, target: Target, text: str, wants_assembly: bool) -> Completed:
        """Compile a pass's preprocessed text only to hear what the compiler says of it, and go on past any error."""

    def expand(self, text: str) -> str:
        """Preprocess a text that includes nothing, with nothing predefined and no line markers."""

    def predefined(self, unit: Unit, target_attribute: str) -> frozenset[str]:
        """The macros that it defines by itself, inside a function with this `target` attribute."""
