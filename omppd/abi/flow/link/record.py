"""What an object records of a pass's device code, for the link. It needs no solver."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from omppd.abi.facts import TableEntry, is_static_local
from omppd.abi.flow.operations import Code, Path, Pool
from omppd.abi.types import Types
from omppd.support.diagnostics import Diagnostic


class ChosenReaders(NamedTuple):
    """What each side does with one piece of untyped memory. The readings are as link/choices.py spells them."""

    callee: str  # empty where the device's own code casts it
    readings: tuple[str, ...]  # in the device's own code
    hosts_callees: tuple[str, ...]
    hosts_readings: tuple[str, ...]
    is_one_line: bool  # or whether the sides have other lines, as variants do
    argument: str = ""  # a template's argument in the call that differs by target
    picked: str = ""  # the device's reading of it
    takes_untyped: bool = False  # whether the callee has a `void *` or the like, in a parameter or behind one
    hosts_signs: tuple[str, ...] = ()  # as which the host's own code uses the integers that it loads, if IR hides that
    hosts_result: str = ""  # likewise, for the integer that the host's callee returns


class Hazard(NamedTuple):
    """A mismatch, if the link finds that one of these operations touches the host's memory.

    A path may also name a part of a variable, as `Use.copied` does.
    """

    paths: tuple[Path, ...]
    diagnostic: Diagnostic
    choice: ChosenReaders | None = None  # with this, only if the two sides' functions read the memory in different ways


class Flow(NamedTuple):
    code: Code
    types: Types
    shared: Sequence[str]  # the variables that the host has too
    prototypes: Mapping[str, tuple[int, ...]]
    hazards: Sequence[Hazard]
    pools: Sequence[Pool] = ()  # not listed where the unit has the host's layouts

    def moved_to(self, types: Types) -> "Flow":
        """The types that it uses are added to that list."""
        number = types.copy_from(self.types, self.used_types()).__getitem__
        functions = {
            symbol: function._replace(
                pointees=tuple(map(number, function.pointees)),
                operations=[
                    each._replace(type=number(each.type), part=number(each.part)) for each in function.operations
                ],
            )
            for symbol, function in self.code.functions.items()
        }
        variables = {symbol: each._replace(type=number(each.type)) for symbol, each in self.code.variables.items()}
        prototypes = {symbol: tuple(map(number, pointees)) for symbol, pointees in self.prototypes.items()}
        return self._replace(code=Code(functions, variables), types=types, prototypes=prototypes)

    def used_types(self) -> list[int]:
        functions = self.code.functions.values()
        found = [index for function in functions for each in function.operations for index in (each.type, each.part)]
        found += [index for function in functions for index in function.pointees]
        found += [index for pointees in self.prototypes.values() for index in pointees]
        return list(dict.fromkeys([*found, *(variable.type for variable in self.code.variables.values())]))


def unchecked_flow(code: Code, types: Types, host_variables: Sequence[TableEntry]) -> Flow:
    """Of code that has the host's layouts, and so no hazard of its own."""
    return Flow(code, types, [entry.symbol for entry in host_variables if not is_static_local(entry.symbol)], {}, [])
