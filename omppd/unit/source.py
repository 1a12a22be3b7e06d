"""A translation unit, and what the front half needs of a preprocessor."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from omppd.command import options
from omppd.command.arguments import Argument, Command, Flags
from omppd.command.prefix_maps import mapped_path, mapped_text
from omppd.command.properties import MAY_SHAPE_TYPES
from omppd.process import Completed
from omppd.support.text import digest, encode
from omppd.targets.isas import processor_of
from omppd.targets.target import Target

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
    has_modules: bool = False  # whether it can be a C++20 module unit
    is_header: bool = False

    def digest_with(self, text: str) -> str:
        """Of its name and one of its texts. It is the same in any folder that the flags map."""
        return digest(mapped_path(self.source, self.flags), encode(mapped_text(text, self.flags))).hex()

    def values(self, *wanted: str) -> list[str]:
        """In the order of the options wanted, which is the order of search."""
        return [value for each in wanted for option, value in self.preprocessor_flags if option == each]

    def for_target(self, target: Target) -> "Unit":
        """`-Xarch_device -DN=4` becomes `-DN=4` for a device, and nothing for the host."""
        flags: list[tuple[str, str]] = []
        for option, value in self.preprocessor_flags:
            if not option.startswith(options.FOR_SOME_PASSES):
                flags.append((option, value))
            elif is_addressed(target, option):
                flags += Command([value]).preprocessor_flags()
        return self._replace(preprocessor_flags=tuple(flags))

    @property
    def _one_sided_layouts(self) -> list[Argument]:
        wrapped = (each for each in self.flags.arguments if each.option.startswith(options.FOR_SOME_PASSES))
        return [each for each in wrapped if MAY_SHAPE_TYPES.holds_for(each.value, "")]

    @property
    def has_one_sided_layout(self) -> bool:
        """Whether equal texts may give the targets different types."""
        return bool(self._one_sided_layouts)

    def layout_flags(self, target: Target) -> tuple[str, ...]:
        """Those that this target gets and others may not, as `-fshort-enums` from `-Xarch_device -fshort-enums`."""
        return tuple(each.value for each in self._one_sided_layouts if is_addressed(target, each.option))

    def with_layout_of(self, target: Target) -> "Unit":
        """For a compile as a host that stands in for this target."""
        one_sided = self._one_sided_layouts
        shared = Flags(each for each in self.flags.arguments if each not in one_sided)
        return self._replace(flags=shared.plus(*self.layout_flags(target)))


def is_addressed(target: Target, option: str) -> bool:
    """Whether `-Xarch_WHO`, `-Xopenmp-target` or `-Xopenmp-target=TRIPLE` means this target."""
    architectures = {*target.archs, *(triple.partition("-")[0] for triple in target.triples)}
    if option.startswith("-Xarch_"):
        side = "host" if target.is_host else "device"
        return option.removeprefix("-Xarch_") in {side, target.isa, processor_of(target.isa), *architectures}
    triple = option.partition("=")[2]
    return not target.is_host and (not triple or triple.partition("-")[0] in architectures)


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

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str], parses: bool = False) -> Completed:
        """With line markers and `#define` lines, reading each path of the unit at `locate(path)`.

        A compiler that `parses` goes on to do that, and gives only its messages.
        """

    def examine(self, unit: Unit, target: Target, text: str, wants_assembly: bool) -> Completed:
        """Compile a pass's preprocessed text only to hear what the compiler says of it, and go on past any error."""

    def expand(self, text: str) -> str:
        """Preprocess a text that includes nothing, with nothing predefined and no line markers."""

    def predefined(self, unit: Unit, target_attribute: str) -> frozenset[str]:
        """The macros that it defines by itself, inside a function with this `target` attribute."""
