"""What a compiler reported of one pass."""

import re
from typing import NamedTuple

from omppd.abi.types import UNKNOWN, Types
from omppd.diagnostics import Location

# The passing of a pointer that the kernel derives from a mapped section. Its extent is where the section starts.
START = "start of section"


class Slot(NamedTuple):
    """One entry of a kernel's argument record, or one thing that a data directive moves."""

    variable: str
    passing: str  # how the kernel receives it; equal in two passes only if their records agree here
    clause: str  # as users would write it
    extent: int = UNKNOWN  # in bytes
    implicit: bool = False


class Construct(NamedTuple):
    """A kernel, or a data directive. A template has one for each instance."""

    symbol: str  # empty for a data directive
    parent: str  # the symbol of the function that it stands in
    location: Location
    slots: tuple[Slot, ...]
    types: dict[str, int]  # of the variables that cross
    casts: dict[str, int]  # the types to which its code casts an untyped pointer, by the place of the cast
    record: tuple[str, ...] = ()  # the fields of a kernel's argument record
    teams: int = 1  # that its launch asks for; 0 leaves the number to the run time
    shape: str = ""  # of an OpenACC launch
    # Where it stands in the source, as `kernels.sites.Site` has it.
    key: tuple[str, str, int, int] = ("", "", 0, 0)
    statement_key: tuple[str, str, int] = ("", "", 0)
    is_in_template: bool = False


class Entity(NamedTuple):
    """A variable or function that devices have, or a type that their code names."""

    name: str
    type: int
    location: Location | None


def type_symbol(name: str) -> str:
    """What stands for a type among the symbols of entities."""
    return f"omppd_type_{name.partition('<')[0]}"


class Routine(NamedTuple):
    levels: tuple[str, ...]  # of the OpenACC routines that have one name
    location: Location


class TableEntry(NamedTuple):
    symbol: str
    size: int = 0
    is_link: bool = False
    is_local: bool = True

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
