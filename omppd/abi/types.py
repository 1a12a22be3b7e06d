"""Types as a compiler laid them out. They refer to each other by position in one list."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from omppd.diagnostics import Location
from omppd.text import digest

VOID = 0  # first in every list
UNKNOWN = -1
AGGREGATES = ("struct", "union")
LAMBDA = "(lambda)"  # the name of every closure type


class Member(NamedTuple):
    name: str
    type: int
    offset: int  # in bits
    width: int = 0  # of a bit-field
    line: int = 0


class Type(NamedTuple):
    # void, signed, unsigned, bool, float, complex, enum, pointer, array, vector, struct, union, function,
    # typedef, or opaque for what is only declared
    kind: str
    name: str = ""
    size: int = UNKNOWN
    alignment: int = UNKNOWN  # only where the compiler states one
    target: int = VOID  # what it points to, holds, returns or names
    length: int = UNKNOWN  # of an array, or of a prototype's parameter list
    members: tuple[Member, ...] = ()  # also parameters, and enumerators with their values as offsets
    location: Location | None = None


class Types:
    def __init__(self, entries: Sequence[Type] = (Type("void", "void"),)) -> None:
        self.entries = list(entries)
        self._alignments: dict[int, int] = {}

    def add(self, type_: Type) -> int:
        self.entries.append(type_)
        return len(self.entries) - 1

    def __getitem__(self, index: int) -> Type:
        return self.entries[index]

    def aliases(self, index: int) -> Iterator[Type]:
        """The typedefs through which a type is named, and then the type."""
        while self[index].kind == "typedef":
            yield self[index]
            index = self[index].target
        yield self[index]

    def resolved(self, index: int) -> int:
        while self[index].kind == "typedef":
            index = self[index].target
        return index

    def definition(self, index: int) -> Type:
        return self[self.resolved(index)]

    def unaligned(self, index: int) -> int:
        """Past every typedef that asks for an alignment of its own."""
        found = index
        while self[index].kind == "typedef":
            found = self[index].target if self[index].alignment != UNKNOWN else found
            index = self[index].target
        return found

    def size(self, index: int) -> int:
        type_ = self.definition(index)
        if type_.kind not in ("array", "vector"):
            return type_.size
        return UNKNOWN if UNKNOWN in (type_.length, element := self.size(type_.target)) else type_.length * element

    def alignment(self, index: int) -> int:
        """What the compiler states, else what follows from the parts."""
        if index not in self._alignments:
            self._alignments[index] = self._find_alignment(index)
        return self._alignments[index]

    def _find_alignment(self, index: int) -> int:
        *_, type_ = chain = list(self.aliases(index))
        if stated := [entry.alignment for entry in chain if entry.alignment != UNKNOWN]:
            return stated[0]
        if type_.kind in AGGREGATES:
            return max((self._member_alignment(type_, member) for member in type_.members), default=1)
        if type_.kind == "array":
            return self.alignment(type_.target)
        return max(1, self.size(index) // (2 if type_.kind.startswith("complex") else 1))

    def _member_alignment(self, holder: Type, member: Member) -> int:
        """A member that lies off its type's alignment shows that its holder is packed."""
        alignment = self.alignment(member.type)
        while alignment > 1 and (holder.size % alignment or (not member.width and member.offset // 8 % alignment)):
            alignment //= 2
        return alignment

    def spelling(self, index: int, resolve: bool = False) -> str:
        type_ = self[self.resolved(index) if resolve else index]
        if type_.kind == "typedef" and not type_.name:
            return self.spelling(type_.target, resolve)
        if type_.kind == "pointer" and not type_.name:
            return f"{self.spelling(type_.target, resolve)} *".replace("* *", "**")
        if type_.kind == "vector":
            return f"vector({type_.length}) {self.spelling(type_.target, resolve)}"
        if type_.kind == "array":
            element, bracket, inner = self.spelling(type_.target, resolve).partition("[")
            return f"{element}[{'' if type_.length == UNKNOWN else type_.length}]{bracket}{inner}"
        if type_.kind == "function":
            parameters = ", ".join(self.spelling(member.type, resolve) for member in type_.members)
            return f"{self.spelling(type_.target, resolve)} ({parameters})"
        if type_.kind in (*AGGREGATES, "enum") and type_.name != LAMBDA:
            return f"{type_.kind} {type_.name or '(unnamed)'}"
        return type_.name

    def reachable(self, roots: Sequence[int]) -> list[int]:
        """In an order that depends on structure alone."""
        found = dict.fromkeys(roots)
        pending = list(found)
        while pending:
            type_ = self[pending.pop()]
            for index in (type_.target, *(member.type for member in type_.members)):
                if index not in found:
                    found[index] = None
                    pending.append(index)
        return list(found)

    def fingerprint(self, index: int) -> str:
        """Equal fingerprints mean equal types. Equal types may still have different ones."""
        numbers = {old: new for new, old in enumerate(self.reachable([index]))}
        shapes = []
        for type_ in map(self.__getitem__, numbers):
            members = [(member.name, numbers[member.type], member.offset, member.width) for member in type_.members]
            shapes.append((type_._replace(target=numbers[type_.target], members=(), location=None), members))
        return digest(shapes).hex()

    def is_untyped(self, index: int) -> bool:
        """Whether it holds or points to bytes that code must cast to use."""
        type_ = self.definition(index)
        if type_.kind not in ("pointer", "array"):
            return type_.kind in ("signed", "unsigned") and any("intptr" in alias.name for alias in self.aliases(index))
        target = self.definition(type_.target)
        is_byte = target.size == 1 and target.kind in ("signed", "unsigned", "enum")
        return target.kind == "void" or is_byte or self.is_untyped(type_.target)

    def verify(self, roots: Sequence[int]) -> None:
        """Raise ValueError unless the stored types, and these references to them, can be followed to an end."""
        from graphlib import TopologicalSorter

        spelled, held = {}, {}
        for index, type_ in enumerate(self.entries):
            parts = [type_.target, *(member.type for member in type_.members)]
            if not all(0 <= part < len(self.entries) for part in parts):
                raise ValueError
            parts = parts[1:] if type_.kind == "void" and index == VOID else parts
            spelled[index] = [] if type_.kind in AGGREGATES else parts
            held[index] = [] if type_.kind in ("pointer", "function") else parts
        if not all(0 <= root < len(self.entries) for root in roots):
            raise ValueError
        # A type comes back to itself only by way of both a struct and a pointer.
        for graph in (spelled, held):
            TopologicalSorter(graph).prepare()

    def to_json(self) -> list[dict[str, Any]]:
        defaults = Type._field_defaults
        return [
            {name: value for name, value in entry._asdict().items() if defaults.get(name, ...) != value}
            for entry in self.entries
        ]

    @classmethod
    def from_json(cls, entries: list[dict[str, Any]]) -> "Types":
        return cls(
            [
                Type(**entry)._replace(
                    members=tuple(Member(*member) for member in entry.get("members", ())),
                    location=Location(*entry["location"]) if "location" in entry else None,
                )
                for entry in entries
            ]
        )
