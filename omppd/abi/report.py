"""A `layout-mismatch` that solves the problem: what differs, side by side, and how it crosses."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from omppd.abi.comparison import Comparison, Difference, laid_out
from omppd.abi.types import AGGREGATES, Member, Types
from omppd.diagnostics import Diagnostic, Location, Note

_ROWS_AROUND = 6
# Given source ranges as (first line, last line number), the regions and macros that make them differ.
Causes = Callable[[Sequence[tuple[Location, int]]], list[Note]]


class Crossing(NamedTuple):
    name: str  # of the variable or function
    how: str  # completes "it crosses …"
    location: Location
    sides: tuple[str, str]


def layout_rows(types: Types, index: int) -> list[str]:
    """One row for each member, and the totals last."""
    type_ = types[types.resolved(index)]
    if type_.kind == "enum":
        return [*(f"{member.name} = {member.offset}" for member in type_.members), f"size {type_.size}"]
    members = laid_out(types, type_) if type_.kind in AGGREGATES else []
    totals = f"size {types.size(index)}, alignment {types.alignment(index)}" if types.size(index) >= 0 else ""
    return [*(_member_row(types, member) for member in members), totals]


def _member_row(types: Types, member: Member) -> str:
    place = f"{member.offset // 8}" + (f".{member.offset % 8}" if member.width else "")
    element, bracket, bounds = types.spelling(member.type, resolve=True).partition("[")
    return f"{place:>4}  {element} {member.name}{bracket}{bounds}" + (f" : {member.width}" if member.width else "")


def _side_by_side(comparison: Comparison, difference: Difference, sides: tuple[str, str]) -> str:
    left, right = (layout_rows(*found) for found in zip(comparison.sides, difference.types, strict=True))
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


def layout_mismatch(comparison: Comparison, difference: Difference, crossing: Crossing, causes: Causes) -> Diagnostic:
    sides = list(zip(comparison.sides, difference.types, strict=True))
    resolved = [types[types.resolved(index)] for types, index in sides]
    on_path = [
        alias
        for pair in difference.through
        for types, index in zip(comparison.sides, pair, strict=True)
        for alias in types.aliases(index)
    ]
    notes = []
    if resolved[0].kind == resolved[1].kind and resolved[0].kind in (*AGGREGATES, "enum"):
        named = sides[0][0].spelling(sides[0][1])
        subject = f"the type of '{crossing.name}{difference.path}'" if "(unnamed)" in named else f"'{named}'"
        text = f"{subject} differs between {crossing.sides[0]} and {crossing.sides[1]}"
        table = _side_by_side(comparison, difference, crossing.sides)
        notes.append(Note(f"the two layouts, with the first difference marked:{table}", resolved[0].location))
        if resolved[1].location and resolved[1].location != resolved[0].location:
            notes.append(Note(f"this is the definition for {crossing.sides[1]}", resolved[1].location))
    else:
        one, other = (f"'{types.spelling(index, resolve=True)}'" for types, index in sides)
        if one == other:
            one, other = (f"{one} ({layout_rows(*side)[-1]})" for side in sides)
        text = (
            f"'{crossing.name}{difference.path}' is {one} for {crossing.sides[0]} but {other} for {crossing.sides[1]}"
        )
    path = f", as {crossing.name}{difference.path}" if difference.path else ""
    notes.append(Note(f"it crosses {crossing.how}{path}"))
    member_types = [
        alias
        for (types, _), type_ in zip(sides, resolved, strict=True)
        for member in laid_out(types, type_)[difference.member or 0 :][:1]
        for alias in types.aliases(member.type)
    ]
    ranges = [
        (type_.location, max([type_.location.line, *(member.line for member in type_.members)]) + 1)
        for type_ in [*member_types, *reversed(on_path)]
        if type_.location
    ]
    notes += causes([*ranges, (crossing.location, crossing.location.line)])
    names = tuple(dict.fromkeys([*(t.name for t in reversed(on_path) if t.name and t.location), crossing.name]))
    notes.append(way_out(names[0]))
    names += tuple(name.partition("<")[0] for name in names)
    return Diagnostic("layout-mismatch", text, crossing.location, tuple(notes), names=names)


def way_out(name: str) -> Note:
    allow = f"--omppd-allow=layout-mismatch:{name.partition('<')[0]}"
    return Note(f"make it the same for every target, or keep it from crossing; {allow} accepts the difference")
