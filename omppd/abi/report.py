"""A `layout-mismatch` that solves the problem: what differs, side by side, and how it crosses."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from omppd.abi.comparison import Comparison, Difference, laid_out
from omppd.abi.member_helpers import root_of
from omppd.abi.types import AGGREGATES, LAMBDA, Member, Type, Types
from omppd.support.diagnostics import Diagnostic, Location, Note

_ROWS_AROUND = 6
# Given source ranges as (first line, last line number), the regions and macros that make them differ.
Causes = Callable[[Sequence[tuple[Location, int]]], list[Note]]


class Cast(NamedTuple):
    pointer: str  # such as `(real *)pool`; empty where bits are copied or converted
    location: Location
    names: tuple[str, ...]  # that the source has for the type


class Crossing(NamedTuple):
    name: str  # of the variable or function
    how: str  # completes "it crosses …"
    location: Location
    sides: tuple[str, str]
    cast: Cast | None = None  # if the type is not the variable's own

    @property
    def is_of_bits(self) -> bool:
        """Then no expression in the source has the type."""
        return self.cast is not None and not self.cast.pointer

    def subject(self, difference: Difference) -> str:
        return f"what crosses through '{self.name}'" if self.is_of_bits else f"'{self.path(difference)}'"

    def path(self, difference: Difference) -> str:
        """The expression that has the type which differs."""
        if not self.cast:
            return self.name + difference.path
        pointer = self.cast.pointer
        if not pointer:
            return difference.path.removeprefix(".")
        return f"(*{pointer}){difference.path}" if difference.path else f"*{pointer}"


def layout_rows(types: Types, index: int) -> list[str]:
    """One row for each member, and the totals last."""
    return _rows(types, index, laid_out(types, types.definition(index)))


def _rows(types: Types, index: int, members: Sequence[Member]) -> list[str]:
    type_ = types.definition(index)
    if type_.kind == "enum":
        return [*(f"{member.name} = {member.offset}" for member in members), f"size {type_.size}"]
    rows = [_member_row(types, member) for member in members if type_.kind in AGGREGATES]
    size = f"size {types.size(index)}, " if types.size(index) >= 0 else ""
    return [*rows, f"{size}alignment {types.alignment(index)}"]


def _member_row(types: Types, member: Member) -> str:
    place = f"{member.offset // 8}" + (f".{member.offset % 8}" if member.width else "")
    spelling = types.spelling(member.type, resolve=True)
    element, bracket, bounds = spelling.partition("[") if spelling.endswith("]") else (spelling, "", "")
    declaration = f"{element} {member.name}{bracket}{bounds}".replace("* ", "*")
    return f"{place:>4}  {declaration}" + (f" : {member.width}" if member.width else "")


def _side_by_side(comparison: Comparison, difference: Difference, sides: tuple[str, str]) -> str:
    members = comparison.members(difference.types)
    left, right = (_rows(*side) for side in zip(comparison.sides, difference.types, members, strict=True))
    rows = [*zip_longest(left[:-1], right[:-1], fillvalue=""), (left[-1], right[-1])]
    marked = len(rows) - 1 if difference.member is None else difference.member
    shown = [(" ", *sides)]
    for position, row in enumerate(rows):
        if abs(position - marked) <= _ROWS_AROUND or position == len(rows) - 1:
            shown.append((">" if position == marked else " ", *row))
        elif shown[-1][1] != "...":
            shown.append((" ", "...", "..."))
    width = max(len(row[1]) for row in shown)
    return "".join(f"\n  {mark} {one:<{width}} | {other}".rstrip() for mark, one, other in shown)


def _layouts_differ(comparison: Comparison, difference: Difference, crossing: Crossing) -> tuple[str, list[Note]]:
    left, right = comparison.definitions(difference.types)
    named = comparison.sides[0].spelling(difference.types[0])
    subject = f"the type of {crossing.subject(difference)}" if "(unnamed)" in named else f"'{named}'"
    if left.name == LAMBDA:
        subject = f"what the lambda '{crossing.path(difference)}' captures"
    table = _side_by_side(comparison, difference, crossing.sides)
    notes = [Note(f"the two layouts, with the first difference marked:{table}", left.location)]
    if right.location and right.location != left.location:
        notes.append(Note(f"this is the definition for {crossing.sides[1]}", right.location))
    if left.name == LAMBDA and [member.name for member in left.members] != [member.name for member in right.members]:
        notes.append(Note("list its captures, the same for every target, in place of [=] or [&]", left.location))
    return f"{subject} differs between {crossing.sides[0]} and {crossing.sides[1]}", notes


def _types_differ(comparison: Comparison, difference: Difference, crossing: Crossing) -> str:
    sides = list(zip(comparison.sides, difference.types, strict=True))
    one, other = (f"'{types.spelling(index, resolve=True)}'" for types, index in sides)
    if one == other:
        one, other = (f"{one} ({layout_rows(*side)[-1]})" for side in sides)
    return f"{crossing.subject(difference)} is {one} for {crossing.sides[0]} but {other} for {crossing.sides[1]}"


def _types_on_path(comparison: Comparison, difference: Difference) -> list[Type]:
    """Those that the source declares, innermost first."""
    found: list[Type] = []
    for pair in difference.through:
        for types, index in zip(comparison.sides, pair, strict=True):
            found += types.aliases(index)
    return [type_ for type_ in reversed(found) if type_.location]


def _suspect_ranges(comparison: Comparison, difference: Difference) -> list[tuple[Location, int]]:
    """The source of the marked member's type, and of each type on the way to it."""
    suspects: list[Type] = []
    for types, members in zip(comparison.sides, comparison.members(difference.types), strict=True):
        for member in members[difference.member or 0 :][:1]:
            suspects += types.aliases(member.type)
    return [
        (type_.location, max([type_.location.line, *(member.line + 1 for member in type_.members)]))
        for type_ in (*suspects, *_types_on_path(comparison, difference))
        if type_.location
    ]


def _has_table(comparison: Comparison, difference: Difference) -> bool:
    """Whether the difference lies inside a type, and not in the choice of one."""
    left, right = comparison.definitions(difference.types)
    return left.kind == right.kind and left.kind in (*AGGREGATES, "enum")


def layout_mismatch(comparison: Comparison, difference: Difference, crossing: Crossing, causes: Causes) -> Diagnostic:
    if _has_table(comparison, difference):
        text, notes = _layouts_differ(comparison, difference, crossing)
    else:
        text, notes = _types_differ(comparison, difference, crossing), []
    path = f", as {crossing.path(difference)}" if difference.path else ""
    notes.append(Note(f"it crosses {crossing.how}{path}"))
    places = [crossing.cast.location, crossing.location] if crossing.cast else [crossing.location]
    notes += causes([*_suspect_ranges(comparison, difference), *((place, place.line) for place in places)])
    # Names that are reserved to the standard library mean nothing to users.
    type_names = [
        type_.name for type_ in _types_on_path(comparison, difference) if type_.name[:1] not in ("", "_", "(")
    ]
    names = [*type_names, *(crossing.cast.names if crossing.cast else ()), crossing.name]
    notes.append(way_out(names[0]))
    names += [name.partition("<")[0].rpartition("::")[2] for name in names]
    names.append(root_of(crossing.name))
    # A type is told once, however often it crosses.
    subject = (text, notes[0]) if _has_table(comparison, difference) else None
    return Diagnostic(
        "layout-mismatch", text, crossing.location, tuple(notes), names=tuple(dict.fromkeys(names)), subject=subject
    )


def doubtful_type(spelling: str, name: str, crossing: Crossing, causes: Causes) -> Diagnostic:
    """For a type that only the device's text makes, with the help of a name that differs by target."""
    text = f"'{spelling}' may not be what the host wrote, since {crossing.sides[1]} picks that type by '{name}'"
    place = crossing.cast.location if crossing.cast else crossing.location
    notes = (Note(f"it crosses {crossing.how}"), *causes([(place, place.line)]), way_out(name))
    return Diagnostic("layout-mismatch", text, crossing.location, notes, names=(name, crossing.name))


def other_function(
    callees: Sequence[str], names: Sequence[str], place: Location, target: str, causes: Causes
) -> Diagnostic:
    """`callees` are the device's, which is empty for its own code, and the host's if it has one."""
    device, host = (f"'{name}'" if name else "this unit's code" for name in (*callees, "")[:2])
    text = f"{device} on {target} may read the host's memory as another type than {host} does on the host"
    notes = (*causes([(place, place.line)]), way_out(names[0] if names else "NAME"))
    return Diagnostic("layout-mismatch", text, place, notes, names=tuple(dict.fromkeys(names)))


def way_out(name: str) -> Note:
    allow = f"--omppd-allow=layout-mismatch:{name.partition('<')[0]}"
    return Note(f"make it the same for every target, or keep it from crossing; {allow} accepts the difference")
