"""What a compiler reported of one pass."""

import re
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from omppd.abi.flow.operations import Code
from omppd.abi.types import UNKNOWN, Types
from omppd.support.diagnostics import Location, Place

# The passing of a pointer that the kernel derives from a mapped section. Its extent is where the section starts.
START = "start of section"
SECTION = "section"  # the passing of one that a mapper maps


class Slot(NamedTuple):
    """One entry of a kernel's argument record, or one thing that a data directive moves."""

    variable: str  # with its namespaces and classes
    passing: str  # how the kernel receives it; equal in two passes only if their records agree here
    clause: str  # as users would write it
    extent: int = UNKNOWN  # in bytes
    implicit: bool = False
    member: str = ""  # the way to the part that is mapped, such as `.inner.tile` or `->items`
    is_outer: bool = False  # whether C++ declares the variable outside functions

    @property
    def name(self) -> str:
        """As its declaration has it: `tile` for `gpu::tile`."""
        return re.sub(r"<.*>", "", self.variable).rpartition("::")[2]

    @property
    def expression(self) -> str:
        """What names it in the kernel, whatever else has its name."""
        return f"::{self.variable.removeprefix('::')}{self.member}" if self.is_outer else self.variable + self.member


def at_elements(passing: str, expression: str) -> str:
    """With the constant subscripts on the way to a member, since `rows[1].x` is another slot than `rows[2].x`."""
    return passing + "".join(re.findall(r"\[[1-9]\d*\]", expression))


def distinctly_named(slots: Sequence[Slot]) -> tuple[Slot, ...]:
    """Where a kernel takes both a local `x` and the `x` at file scope, the second is called `::x`."""
    inner = {slot.variable for slot in slots if not slot.is_outer}
    return tuple(
        slot._replace(variable=f"::{slot.variable}") if slot.is_outer and slot.variable in inner else slot
        for slot in slots
    )


class Construct(NamedTuple):
    """A kernel, or a data directive. A template has one for each instance."""

    symbol: str  # empty for a data directive
    parent: str  # the symbol of the function that it stands in
    location: Location
    slots: tuple[Slot, ...]
    types: dict[str, int]  # of the variables that cross
    record: tuple[str, ...] = ()  # the fields of a kernel's argument record
    teams: int = 1  # that its launch asks for; 0 leaves the number to the run time
    shape: str = ""  # of an OpenACC launch
    # Where it stands in the source, as `kernels.sites.Site` has it.
    key: tuple[str, str, int, int] = ("", "", 0, 0)
    statement_key: tuple[str, str, int] = ("", "", 0)
    is_in_template: bool = False
    threads: int | None = 0  # that its launch allows a team; 0 sets no limit, and None is a computed one
    declarations: Mapping[str, Place] = MappingProxyType({})  # of the variables that a kernel receives
    by_mappers: tuple[Slot, ...] = ()  # what `declare mapper` adds to its slots
    typed_as: str = ""  # its symbol in the compile that gave its types and code, if that is another


class Entity(NamedTuple):
    """A variable or function that devices have."""

    name: str
    type: int
    location: Location | None


def is_static_local(symbol: str) -> bool:
    return symbol.startswith("_ZZ") or "." in symbol


class Routine(NamedTuple):
    levels: tuple[str, ...]  # of the OpenACC routines that have one name
    location: Location


class TableEntry(NamedTuple):
    symbol: str
    size: int = 0
    is_link: bool = False
    is_local: bool = True
    is_unpaired: bool = False  # a constant of the host's whose address must not lead to the device's own

    @property
    def stem(self) -> str:
        """Its name without the number that a static local gets, which differs from pass to pass."""
        return re.sub(r"\.\d+$", ".", self.symbol)


class Facts(NamedTuple):
    constructs: list[Construct]
    types: Types
    entities: dict[str, Entity]  # by symbol
    routines: dict[str, Routine]  # by name
    kernel_table: list[TableEntry]  # in the order in which the run time sees them, where the pass fixes one
    variable_table: list[TableEntry]
    defines: list[str]  # the external symbols that its device code defines
    needs: list[str]  # and those that it leaves to other units
    reads: frozenset[str] = frozenset()  # names among which are those of the variables that its device code uses
    # These two are for a pass with types. They read the compiler's output only when called, and add to `types`.
    code: Callable[[], Code] = lambda: Code({}, {})
    types_named: Callable[[str], Sequence[int]] = lambda _: ()
