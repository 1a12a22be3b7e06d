"""Comparing two types by structure. Names matter only where both sides have the name."""

from collections import deque
from typing import NamedTuple

from omppd.abi.types import AGGREGATES, EITHER, INTEGER, LAMBDA, UNKNOWN, Member, Type, Types

Pair = tuple[int, int]
# Floating types that share a size with another.
_FORMATS = {"long double": "extended", "_Float64x": "extended", "__float80": "extended", "__bf16": "brain"}
_POINTEE = "*"
_WHOLE_NUMBERS = ("signed", "unsigned", "bool", "enum", INTEGER)


class Difference(NamedTuple):
    types: Pair  # the innermost types that differ, as they are named there
    member: int | None  # the first of their members that differs, as `Comparison.members` counts
    path: str  # from the compared types, such as `->items[].value`
    through: tuple[Pair, ...]  # the types on that path, outermost first


class _Step(NamedTuple):
    types: Pair
    label: str
    parent: "_Step | None"


def laid_out(types: Types, type_: Type) -> list[Member]:
    """The members of a struct or union, those of its anonymous structs and bases among them."""
    members = []
    for member in type_.members:
        inner = types.definition(member.type)
        if member.name in ("", "(base)") and inner.kind == type_.kind == "struct":
            members += [part._replace(offset=part.offset + member.offset) for part in laid_out(types, inner)]
        else:
            members.append(member)
    return members


def _shared_names(mine: list[Member], theirs: list[Member]) -> set[str]:
    return {member.name for member in mine} & {member.name for member in theirs} - {""}


def _same_shape(left: Type, right: Type) -> bool:
    """Whether they are alike, but for what they hold or point to."""
    if INTEGER in (left.kind, right.kind):
        return left.kind in _WHOLE_NUMBERS and right.kind in _WHOLE_NUMBERS and left.size == right.size
    if left.kind != right.kind:
        return False
    if left.kind in ("array", "vector", "function"):
        return left.length == right.length or UNKNOWN in (left.length, right.length)
    formats = {_FORMATS.get(type_.name.removeprefix("complex ")) for type_ in (left, right)}
    return left.kind in AGGREGATES or (left.size == right.size and len(formats) == 1)


def first_differing_enumerator(left: Type, right: Type) -> int | None:
    values = {member.name: member.offset for member in right.members}
    if values.keys().isdisjoint(member.name for member in left.members):
        values = {mine.name: theirs.offset for mine, theirs in zip(left.members, right.members, strict=False)}
    differing = (values.get(member.name, member.offset) != member.offset for member in left.members)
    return next((position for position, differs in enumerate(differing) if differs), None)


class Comparison:
    """Remembers what it found equal, so that a type which crosses many times is walked once."""

    def __init__(self, left: Types, right: Types) -> None:
        self.sides = (left, right)
        self._equal: set[Pair] = set()

    def definitions(self, types: Pair) -> tuple[Type, Type]:
        return self.sides[0].definition(types[0]), self.sides[1].definition(types[1])

    def members(self, types: Pair) -> tuple[list[Member], list[Member]]:
        """Of two structs or unions, in the order in which they are compared."""
        left, right = self.definitions(types)
        mine, theirs = laid_out(self.sides[0], left), laid_out(self.sides[1], right)
        if left.kind == "union":
            # Their order means nothing, so members of one name stand side by side.
            shared = _shared_names(mine, theirs)
            for members in (mine, theirs):
                members.sort(key=lambda member: (0, member.name) if member.name in shared else (1, ""))
        return mine, theirs

    def difference(self, left: int, right: int) -> Difference | None:
        return next(iter(self.differences(left, right)), None)

    def differences(self, left: int, right: int) -> list[Difference]:
        """One for each type that differs by itself, since a user may allow one and not the next."""
        seen = {(left, right)}
        pending = deque([_Step((left, right), "", None)])
        found: list[Difference] = []
        # A struct that differs only in size or alignment may owe that to a member, which says more.
        outer: list[Difference] = []
        while pending:
            step = pending.popleft()
            one, other = self.definitions(step.types)
            if step.types in self._equal or not {"opaque", EITHER}.isdisjoint((one.kind, other.kind)):
                continue
            member = self._first_differing_member(step.types) if _same_shape(one, other) else None
            if member is not None or not _same_shape(one, other):
                found.append(_difference_at(step, member))
                parts = self._namesakes(step)
            else:
                if self._sizes_differ(step.types) or self._alignments_differ(step.types):
                    outer.append(_difference_at(step, None))
                parts = self._parts(step)
            pending += [part for part in parts if part.types not in seen]
            seen.update(part.types for part in parts)
        if not found and not outer:
            self._equal |= seen
        explained = {types for difference in (*found, *outer) for types in difference.through[:-1]}
        return found + [difference for difference in outer if difference.types not in explained]

    def _namesakes(self, step: _Step) -> list[_Step]:
        """Of two structs that differ, the members of one name that lead on to types with members of their own."""
        if not all(type_.kind in AGGREGATES for type_ in self.definitions(step.types)):
            return []
        mine, theirs = self.members(step.types)
        by_name = {member.name: member for member in theirs if member.name}
        return [
            self._held(step, f".{one.name}", one.type, other.type)
            for one in mine
            if (other := by_name.get(one.name)) and self._lead_to_members(one.type, other.type)
        ]

    def _lead_to_members(self, left: int, right: int) -> bool:
        one, other = self.definitions((left, right))
        while _same_shape(one, other) and one.kind in ("pointer", "array"):
            one, other = self.definitions((one.target, other.target))
        return one.kind == other.kind and one.kind in (*AGGREGATES, "enum")

    def _sizes_differ(self, types: Pair) -> bool:
        sizes = {side.size(index) for side, index in zip(self.sides, types, strict=True)}
        return len(sizes - {UNKNOWN}) > 1

    def _alignments_differ(self, types: Pair) -> bool:
        return self.sides[0].alignment(types[0]) != self.sides[1].alignment(types[1])

    def _first_differing_member(self, types: Pair) -> int | None:
        left, right = self.definitions(types)
        if left.kind not in AGGREGATES:
            return first_differing_enumerator(left, right) if left.kind == right.kind == "enum" else None
        mine, theirs = self.members(types)
        shared = _shared_names(mine, theirs)
        for position, (one, other) in enumerate(zip(mine, theirs, strict=False)):
            # What a lambda captures is known by its name alone.
            name_matters = left.name == LAMBDA or not shared.isdisjoint((one.name, other.name))
            is_moved = one.name != other.name and name_matters
            if is_moved or one.offset != other.offset or not self._same_storage(one, other):
                return position
            if not one.width and not other.width and self._sizes_differ((one.type, other.type)):
                # The member's own type explains it, and every later offset.
                return None
        return None if len(mine) == len(theirs) else min(len(mine), len(theirs))

    def _same_storage(self, one: Member, other: Member) -> bool:
        """Whether two members are alike, but for what their own members or elements may show."""
        left, right = self.definitions((one.type, other.type))
        if one.width or other.width:
            return left.kind == right.kind and (one.width or 8 * left.size) == (other.width or 8 * right.size)
        if left.kind == right.kind == "array":
            # `[0]` is the old spelling of a flexible array.
            return max(left.length, 0) == max(right.length, 0)
        return "opaque" in (left.kind, right.kind) or _same_shape(left, right)

    def _parts(self, step: _Step) -> list[_Step]:
        left, right = self.definitions(step.types)
        targets = (left.target, right.target)
        if left.kind in AGGREGATES:
            pairs = zip(*self.members(step.types), strict=False)
            return [
                self._held(step, f".{one.name}", one.type, other.type)
                for one, other in pairs
                if self._has_parts(one, other)
            ]
        if left.kind == "function":
            arguments = enumerate(zip(left.members, right.members, strict=False), 1)
            steps = [
                self._held(step, f"(argument {number})", one.type, other.type) for number, (one, other) in arguments
            ]
            return [self._held(step, "(result)", *targets), *steps]
        if left.kind == "pointer":
            # One side need not know the type at all, and the other side's function cannot be called.
            kinds = {target.kind for target in self.definitions(targets)}
            return [] if "void" in kinds or kinds == {"function"} else [_Step(targets, _POINTEE, step)]
        return [self._held(step, "[]", *targets)] if left.kind in ("array", "vector") else []

    def _has_parts(self, one: Member, other: Member) -> bool:
        """Of a bit-field's type, only an enumeration's values matter."""
        return not (one.width or other.width) or self.sides[0].definition(one.type).kind == "enum"

    def _held(self, holder: _Step, label: str, left: int, right: int) -> _Step:
        """What holds a part has placed it, so an alignment that only the part's declaration asks for is no matter."""
        return _Step((self.sides[0].unaligned(left), self.sides[1].unaligned(right)), label, holder)


def _difference_at(step: _Step, member: int | None) -> Difference:
    steps = [step]
    while steps[-1].parent:
        steps.append(steps[-1].parent)
    steps.reverse()
    path = "".join(found.label for found in steps).replace(f"{_POINTEE}.", "->").replace(_POINTEE, "[]")
    # An anonymous member has no name to go through.
    path = path.replace("..", ".").replace("->.", "->").removesuffix(".")
    return Difference(step.types, member, path, tuple(found.types for found in steps))
