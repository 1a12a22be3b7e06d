"""Whether the source spells a cast's type in a way that differs by target.

The compiler's output for `((real *)pool)[1]` shows only a `float`. If the host's pass has that line too, the two
outputs can be compared. If not, only the source tells that it was a `real`. So the lines on the address's way are asked
for every name from which the type could come, and the compilers for what each name means in each pass.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, IntEnum
from functools import cache, cached_property
from typing import NamedTuple, Protocol

from omppd.abi.flow.operations import Code, Kind
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Use
from omppd.abi.types import VOID, Type, arithmetic_type
from omppd.support.diagnostics import Place
from omppd.support.patterns import lazy_pattern

_FIXED_WIDTH = lazy_pattern(r"(u?)int(8|16|32|64)_t")


class Reach(IntEnum):
    """How far from a line a name is looked for. What is nearer says more about the line's casts."""

    POINTERS = 0  # `real` in `(real *)pool` or `real *p`
    DECLARATIONS = 1  # the same, in the declaration of a name on the line; or a template's argument
    EVERYTHING = 2  # the type of any value on the line


class Role(Enum):
    TYPE = "it may be a type"
    ARGUMENT = "it differs by target and is a template's argument, as in `row<WIDTH>`"
    CHOICE = "it differs by target and picks a type, as in `pick<WIDTH>::type`"
    BOUND = "it differs by target and is the length of a row, as in `float (*)[WIDTH]`"
    INNER_BOUND = "the same in an array's declaration, as in `float rows[2][WIDTH]`"
    DEPENDENT = "it picks a type by a parameter of the template around it, as in `pick<N>::type`"
    GENERIC = "it is a template's parameter, or `auto`"


class Mention(NamedTuple):
    name: str
    on_host: str  # how each pass spells it: the name itself, unless the passes define it with other words
    on_device: str
    role: Role = Role.TYPE
    operand: str = ""  # of the cast, if it stands in one
    type_: str = ""  # the words of the whole type from which the search came to this name
    is_argument: bool = False  # whether that type is a template's argument


class Mentions(Protocol):
    def at(self, place: Place, reach: Reach) -> Sequence[Mention]: ...

    def conversions_at(self, place: Place) -> Sequence[Mention]:
        """The names behind a line's casts of values."""

    def may_differ(self) -> bool:
        """False only if no name of a type has two meanings."""


class Side(NamedTuple):
    code: Code
    shapes: Shapes
    named: Callable[[str], Sequence[int]]  # the types of a name, whatever their scopes and template arguments


class Suspect(NamedTuple):
    """A name that differs, with its type in each pass. The host's is VOID if the name only helps to make the type."""

    name: str
    host: int
    device: int


class Spellings:
    def __init__(self, host: Side, device: Side, mentions: Mentions, differ: Callable[[int, int], bool]) -> None:
        """`differ` compares a type of the host's with one of the device's."""
        self._host = host
        self._device = device
        self._mentions = mentions
        self._differ = differ
        self._differences = cache(self._find_differences)
        self._on_device = cache(lambda spelling: _meanings(device, spelling))

    def names_on_trail(self, use: Use) -> list[str]:
        """Those that differ in the pointer types on the way to a use."""
        mentions = (each for place in use.trail.places() for each in self._mentions.at(place, Reach.POINTERS))
        declared = self._suspects(use.type, use.place, Reach.DECLARATIONS)
        return [mention.name for mention in mentions if self._differences(mention)] + [each.name for each in declared]

    def of_cast(self, use: Use) -> list[Suspect]:
        """What may have given a cast its type. Nothing if the source spells that type alike for every target."""
        places = self._places(use)
        written = [each for place in places for each in self._suspects(use.type, place, Reach.POINTERS)]
        if use.is_of_rows:
            mentions = (each for place in places for each in self._mentions.at(place, Reach.DECLARATIONS))
            written += [Suspect(each.name, VOID, use.type) for each in mentions if each.role is Role.INNER_BOUND]
        if suspects := written or self._picked_in_template(use, places):
            return suspects
        # Going back from the use, the first line that names the type in one way only has the answer.
        doubts: list[Suspect] = []
        is_plain = False
        is_generic = any(each.role is Role.GENERIC for each in self._mentions.at(use.place, Reach.EVERYTHING))
        for place in reversed(places):
            spellings = self._plain_spellings(use, place)
            is_plain_cast = any(mention.operand for mention in spellings)
            suspects = [] if is_plain_cast else self._suspects(use.type, place, Reach.DECLARATIONS)
            # Before a plain cast, a line with a call has other arguments and a result that may have any type.
            if suspects and not spellings and not (is_plain and place in self._calls):
                return suspects
            # Another pointer of the type may be on the line by chance, unless the line is that of the use.
            is_explicit = any(each.operand or each.is_argument for each in spellings)
            is_relevant = is_explicit or (not is_generic and (place == use.place or doubts))
            is_plain = is_plain or bool(spellings and is_relevant and not suspects)
            doubts += suspects
        if is_plain or self._is_compilers_own(use, places):
            return []
        if not doubts and not is_generic and self._has_plain_variable(use):
            return []
        return doubts or [each for place in places for each in self._suspects(use.type, place, Reach.EVERYTHING)]

    def _has_plain_variable(self, use: Use) -> bool:
        """As in `float x; memcpy(&x, from, 4)`, with nothing on the line that differs."""
        types = (each for each in self._mentions.at(use.place, Reach.EVERYTHING) if each.role is Role.TYPE)
        meanings = (meaning for mention in types for meaning in self._on_device(mention.on_device).values())
        is_named = any(self._makes(meaning, use.type) for meaning in meanings)
        return is_named and not self.of_line(use)

    def _names(self, mention: Mention, used: int) -> bool:
        """Whether on the device it is the used type, or an argument of it."""
        meanings = self._on_device(mention.on_device).values() if mention.role is Role.TYPE else []
        return any(self._device.shapes.is_same(each, used) or self._is_argument(each, used) for each in meanings)

    def _picked_in_template(self, use: Use, places: Sequence[Place]) -> list[Suspect]:
        """Any argument that differs may be the `N` of `pick<N>::type`."""
        if any(each.role is Role.DEPENDENT for place in places for each in self._mentions.at(place, Reach.POINTERS)):
            for mention in (each for place in places for each in self._mentions.at(place, Reach.DECLARATIONS)):
                if mention.role is Role.ARGUMENT or self._differences(mention):
                    return self._suspects_in(use.type, mention._replace(role=Role.CHOICE))
        return []

    @cached_property
    def _calls(self) -> set[Place]:
        functions = self._device.code.functions.values()
        return {each.place for function in functions for each in function.operations if each.kind is Kind.CALL}

    def of_idle_cast(self, use: Use, has_other_memory: Callable[[Place], bool]) -> list[Suspect]:
        """The same for memory that is declared with the type, so that a cast changes nothing in this pass."""
        places = self._places(use)
        has_cast = any(each.operand for place in places for each in self._mentions.at(place, Reach.POINTERS))
        found = self._picked_in_template(use, places) if has_cast else []
        symbol, position = use.path[-1]
        operation = self._device.code.functions[symbol].operations[position]
        is_memcpy = operation.kind in (Kind.TRANSFER, Kind.STORE) and self._device.shapes.is_bytes(operation.type)
        if is_memcpy and not use.is_staged:
            found += self.of_line(use)
        for place in places:
            for mention in self._mentions.at(place, Reach.POINTERS):
                if suspects := self._suspects_in(use.type, mention):
                    # C needs no cast from `void *`.
                    was_untyped = any(map(self._names_void, places[: places.index(place) + 1]))
                    may_be_cast = bool(mention.operand) or was_untyped
                    if mention.operand == use.trail.origin.name or (may_be_cast and not has_other_memory(place)):
                        found += suspects
        return found

    def of_line(self, use: Use) -> list[Suspect]:
        """What differs among the types of the values on a use's line, and is its type on the device."""
        return self._suspects(use.type, use.place, Reach.EVERYTHING)

    def of_copied_constant(self, use: Use) -> list[Suspect]:
        """GCC turns a small `memcpy` from a constant into a store of bytes, in which nothing is left of its type."""
        symbol, position = use.path[-1]
        operations, shapes = self._device.code.functions[symbol].operations, self._device.shapes
        store = operations[position]
        if store.kind is not Kind.STORE or shapes.kind(store.type) != "array" or not shapes.is_bytes(store.type):
            return []
        if store.operands[1] and any(each.target == store.operands[1] for each in operations):
            return []
        return [
            each for mention in self._mentions.at(use.place, Reach.EVERYTHING) for each in self._differences(mention)
        ]

    def of_written_casts(self, place: Place) -> list[tuple[Mention, Suspect]]:
        """What differs in a line's casts to pointers, whatever is done with them."""
        casts = [each for each in self._mentions.at(place, Reach.POINTERS) if each.operand]
        found = []
        for cast in casts:
            # In `(real *)((char *)pool + 8)` the first name behind the cast is that of another cast's type.
            inner = [each.operand for each in casts if each.type_.partition(" ")[0] == cast.operand]
            for operand in inner or [cast.operand]:
                found += [(cast._replace(operand=operand), suspect) for suspect in self._differences(cast)]
        return found

    def of_conversions(self, place: Place) -> list[Suspect]:
        return [suspect for each in self._mentions.conversions_at(place) for suspect in self._differences(each)]

    def of_template_arguments(self, place: Place) -> list[Suspect]:
        arguments = (each for each in self._mentions.at(place, Reach.DECLARATIONS) if each.is_argument)
        return [suspect for each in arguments for suspect in self._differences(each)]

    def of_hosts_cast(self, use: Use) -> list[Suspect]:
        """What may have given its type to a cast that changes something on the host alone."""
        shapes = self._host.shapes
        mentions = (each for reach in Reach for each in self._mentions.at(use.place, reach))
        suspects = (suspect for mention in mentions for suspect in self._differences(mention))
        return [suspect for suspect in suspects if shapes.is_same(suspect.host, shapes.element(use.type))]

    def _places(self, use: Use) -> list[Place]:
        """From where the address comes in to the use; then the calls, which may give a template its arguments."""
        functions = self._device.code.functions
        calls = [functions[symbol].operations[position].place for symbol, position in use.path[:-1]]
        return list(dict.fromkeys([*reversed(list(use.trail.places())), *calls]))

    def _names_void(self, place: Place) -> bool:
        return any(mention.name == "void" for mention in self._mentions.at(place, Reach.DECLARATIONS))

    def _is_compilers_own(self, use: Use, places: Sequence[Place]) -> bool:
        """An atomic update, or a struct that is passed by value, moves typed memory in integers or vectors."""
        shapes = self._device.shapes
        if use.is_staged or shapes.is_bytes(use.declared) or shapes.is_integer(use.declared):
            return False
        if not shapes.is_integer(use.type) and shapes.kind(use.type) != "vector":
            return False
        has_cast = any(mention.operand for place in places for mention in self._mentions.at(place, Reach.POINTERS))
        return not has_cast and (shapes.is_floating(use.declared) or not any(map(self._names_void, places)))

    def _plain_spellings(self, use: Use, place: Place) -> list[Mention]:
        """The names of the used type itself in a line's pointer types, and in those of its variables."""
        # Bits that crossed as a value get their type from a cast or a variable, and not from any pointer nearby.
        needs_cast = use.is_staged and use.declared == VOID
        mentions = [*self._mentions.at(place, Reach.POINTERS), *self._mentions.at(place, Reach.DECLARATIONS)]
        unsure = {each.type_ for each in mentions if each.role is Role.GENERIC or self._suspects_in(use.type, each)}
        plain = [each for each in mentions if each.type_ not in unsure and self._names(each, use.type)]
        return [each for each in plain if each.operand or each.is_argument or not needs_cast]

    def _suspects(self, used: int, place: Place, reach: Reach) -> list[Suspect]:
        return [each for mention in self._mentions.at(place, reach) for each in self._suspects_in(used, mention)]

    def _suspects_in(self, used: int, mention: Mention) -> list[Suspect]:
        if mention.role is Role.TYPE:
            return [suspect for suspect in self._differences(mention) if self._makes(suspect.device, used)]
        shapes = self._device.shapes
        # An instance that only wraps an array, as `std::array` does, may have any length.
        is_instance = "<" in shapes.types.definition(shapes.element(shapes.types.alternatives(used)[0])).name
        is_number = not shapes.is_aggregate(used) and not shapes.is_bytes(used) and shapes.kind(used) != "pointer"
        is_affected = {
            Role.BOUND: shapes.kind(used) == "array",
            Role.ARGUMENT: is_instance,
            Role.CHOICE: is_instance or is_number,
        }.get(mention.role)
        return [Suspect(mention.name, VOID, used)] if is_affected else []

    def _makes(self, meaning: int, used: int) -> bool:
        """Whether the used type is this one, has it as an argument, or holds it and is unknown to the host."""
        shapes, types = self._device.shapes, self._device.shapes.types
        if shapes.is_same(meaning, used) or self._is_argument(meaning, used):
            return True
        names = {each: types.definition(each).name.partition("<")[0] for each in types.alternatives(used)}
        return any(shapes.holds(each, meaning) for each, name in names.items() if not (name and self._host.named(name)))

    def _is_argument(self, meaning: int, instance: int) -> bool:
        types = self._device.shapes.types
        for each in types.alternatives(instance):
            arguments = re.split(r"[<>,*&]|\bconst\b", types.definition(each).name)[1:]
            if types.definition(meaning).full_name in filter(None, map(str.strip, arguments)):
                return True
        return False

    def _find_differences(self, mention: Mention) -> list[Suspect]:
        if mention.role is not Role.TYPE:
            return []
        mine, theirs = _meanings(self._host, mention.on_host), self._on_device(mention.on_device)
        if mention.on_host == mention.on_device:
            pairs = [(mine[scope], theirs[scope]) for scope in mine if scope in theirs]
        else:
            pairs = [(host, device) for host in mine.values() for device in theirs.values()]
        return [Suspect(mention.name, *pair) for pair in pairs if self._differ(*pair)]


def _meanings(side: Side, spelling: str) -> dict[str, int]:
    """The types of this name, by their scopes. The name of a pointer's type stands for what it points to."""
    types = side.shapes.types
    if arithmetic := arithmetic_type(spelling):
        return {"": types.shared(arithmetic)}
    if fixed := _FIXED_WIDTH.fullmatch(spelling):
        return {"": types.shared(Type("unsigned" if fixed[1] else "signed", spelling, int(fixed[2]) // 8))}
    return dict(_named(side, spelling))


def _named(side: Side, name: str) -> Iterator[tuple[str, int]]:
    types = side.shapes.types
    for index in side.named(name):
        if "<" not in types[index].full_name:
            type_ = types.definition(index)
            yield types[index].scope, type_.target if type_.kind == "pointer" else index
