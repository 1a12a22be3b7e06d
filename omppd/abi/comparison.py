"""Comparing two types by structure. Names matter only where both sides have the name."""

from collections import deque
from typing import NamedTuple

from omppd.abi.types import AGGREGATES, UNKNOWN, Member, Type, Types

Pair = tuple[int, int]
# Floating types that share a size with another.
_FORMATS = {"long double": "extended", "_Float64x": "extended", "__float80": "extended", "__bf16": "brain"}


class Difference(NamedTuple):
    types: Pair  # the innermost types that differ, as they are named there
    member: int | None  # the first of their members that differs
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
        inner = types[types.resolved(member.type)]
        if member.name in ("", "(base)") and inner.kind == type_.kind == "struct":
            members += [part._replace(offset=part.offset + member.offset) for part in laid_out(types, inner)]
        else:
            members.append(member)
    return sorted(members, key=lambda member: member.name) if type_.kind == "union" else members


class Comparison:
    """Remembers what it found equal, so that a type which crosses many times is walked once."""

    def __init__(self, left: Types, right: Types) -> None:
        self.sides = (left, right)
        self._equal: set[Pair] = set()

    def difference(self, left: int, right: int) -> Difference | None:
        seen = {(left, right)}
        pending = deque([_Step((left, right), "", None)])
        # A struct that differs only in size or alignment may owe that to a member, which says more.
        fallback = None
        while pending:
            step = pending.popleft()
            if step.types in self._equal:
                continue
            types = [side[side.resolved(index)] for side, index in zip(self.sides, step.types, strict=True)]
            if {"opaque", "void"} & {type_.kind for type_ in types} and self._may_be_vague(step, types):
                continue
            if not self._same_shape(*types):
                return self._at(step, None)
            if (member := self._first_differing_member(*types)) is not None:
                return self._at(step, member)
            if self._extent(step, 0) != self._extent(step, 1) and UNKNOWN not in self._extent(step, 0) + self._extent(
                step, 1
            ):
                fallback = self._at(step, None)
            for part in self._parts(step, *types):
                if part.types not in seen:
                    seen.add(part.types)
                    pending.append(part)
        if not fallback:
            self._equal |= seen
        return fallback

    def _may_be_vague(self, step: _Step, types: list[Type]) -> bool:
        """Behind a pointer, one side need not know the type at all."""
        return step.label == "*" or "opaque" in (types[0].kind, types[1].kind)

    def _extent(self, step: _Step, side: int) -> tuple[int, int]:
        return self.sides[side].size(step.types[side]), self.sides[side].alignment(step.types[side])

    def _same_shape(self, left: Type, right: Type) -> bool:
        if left.kind != right.kind:
            return False
        if left.kind in ("array", "vector"):
            return left.length == right.length or UNKNOWN in (left.length, right.length)
        if left.kind == "function":
            return len(left.members) == len(right.members) or not left.members or not right.members
        formats = {_FORMATS.get(type_.name.removeprefix("complex ")) for type_ in (left, right)}
        return left.kind in AGGREGATES or (left.size == right.size and len(formats) == 1)

    def _first_differing_member(self, left: Type, right: Type) -> int | None:
        if left.kind == "enum":
            values = {member.name: member.offset for member in right.members}
            if values.keys().isdisjoint(member.name for member in left.members):
                values = {mine.name: theirs.offset for mine, theirs in zip(left.members, right.members, strict=False)}
            differing = (values.get(member.name, member.offset) != member.offset for member in left.members)
            return next((position for position, differs in enumerate(differing) if differs), None)
        if left.kind not in AGGREGATES:
            return None
        mine, theirs = laid_out(self.sides[0], left), laid_out(self.sides[1], right)
        shared = {member.name for member in mine} & {member.name for member in theirs} - {""}
        for position, (one, other) in enumerate(zip(mine, theirs, strict=False)):
            is_moved = one.name != other.name and not shared.isdisjoint((one.name, other.name))
            if is_moved or (one.offset, one.width) != (other.offset, other.width):
                return position
            inner = [side[side.resolved(member.type)] for side, member in zip(self.sides, (one, other), strict=True)]
            if "opaque" not in (inner[0].kind, inner[1].kind) and not self._same_shape(*inner):
                return position
            if self.sides[0].size(one.type) != self.sides[1].size(other.type) and inner[0].kind not in AGGREGATES:
                return position
            if self.sides[0].size(one.type) != self.sides[1].size(other.type):
                # The member's own type explains it, and every later offset.
                return None
        return None if len(mine) == len(theirs) else min(len(mine), len(theirs))

    def _parts(self, step: _Step, left: Type, right: Type) -> list[_Step]:
        if left.kind in AGGREGATES:
            pairs = zip(laid_out(self.sides[0], left), laid_out(self.sides[1], right), strict=False)
            return [_Step((one.type, other.type), f".{one.name}", step) for one, other in pairs]
        targets = (left.target, right.target)
        if left.kind == "function":
            # Only the function that is compared is called; a pointer to one is just a word.
            pairs = zip(left.members, right.members, strict=False)
            steps = [_Step((one.type, other.type), f"(argument {n})", step) for n, (one, other) in enumerate(pairs, 1)]
            return [] if step.parent else [_Step(targets, "(result)", step), *steps]
        label = {"pointer": "*", "array": "[]", "vector": "[]"}.get(left.kind)
        return [_Step(targets, label, step)] if label else []

    def _at(self, step: _Step, member: int | None) -> Difference:
        steps = [step]
        while steps[-1].parent:
            steps.append(steps[-1].parent)
        path = "".join(found.label for found in reversed(steps)).replace("*.", "->").replace("*", "[]")
        return Difference(step.types, member, path, tuple(found.types for found in reversed(steps)))
