"""Types as a compiler laid them out. They refer to each other by position in one list."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from omppd.support.diagnostics import Location

VOID = 0  # first in every list
UNKNOWN = -1
AGGREGATES = ("struct", "union")
LAMBDA = "(lambda)"  # the name of every closure type
INTEGER = "integer"  # the kind of one that the compiler's output shows without its sign
EITHER = "either"  # the kind of one that the compiler's output leaves in doubt; its members are the candidates
_FLOAT_SIZES = {
    "float": 4,
    "double": 8,
    "long double": 16,
    "_Float16": 2,
    "_Float32": 4,
    "_Float64": 8,
    "_Float128": 16,
}
_INTEGER_SIZES = {"char": 1, "short": 2, "__int128": 16, "long": 8, "sizetype": 8, "int": 4}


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
    scope: str = ""  # such as `n::Outer::`, or `f()::` inside a function

    @property
    def full_name(self) -> str:
        return self.scope + self.name


# A number or a pointer of which the compiler's output shows only that it is the result of some trait.
SOME_SCALAR = Type("opaque", "type")


def arithmetic_type(name: str) -> Type | None:
    """Debug information lacks one that stands only in casts."""
    if name in _FLOAT_SIZES:
        return Type("float", name, _FLOAT_SIZES[name])
    if name in ("bool", "_Bool"):
        return Type("bool", name, 1)
    words = set(name.split())
    if not words or not words <= {*_INTEGER_SIZES, "signed", "unsigned"}:
        return None
    size = next((size for word, size in _INTEGER_SIZES.items() if word in words), 4)
    return Type("unsigned" if words & {"unsigned", "sizetype"} else "signed", name, size)


class Types:
    def __init__(self, entries: Sequence[Type] = (Type("void", "void"),)) -> None:
        self.entries = list(entries)
        self._alignments: dict[int, int] = {}
        self._shared: dict[Type, int] = {}

    def add(self, type_: Type) -> int:
        self.entries.append(type_)
        return len(self.entries) - 1

    def shared(self, type_: Type) -> int:
        """Like `add`, but equal types get one position."""
        if type_ not in self._shared:
            self._shared[type_] = self.add(type_)
        return self._shared[type_]

    def either(self, candidates: Sequence[int]) -> int:
        """The one type among these, or one that stands for all of them."""
        distinct = list(dict.fromkeys(each for index in candidates for each in self.alternatives(index)))
        if len(distinct) <= 1:
            return distinct[0] if distinct else VOID
        sizes = set(map(self.size, distinct))
        members = tuple(Member("", index, 0) for index in distinct)
        return self.shared(Type(EITHER, size=sizes.pop() if len(sizes) == 1 else UNKNOWN, members=members))

    def alternatives(self, index: int) -> list[int]:
        return [member.type for member in self[index].members] if self[index].kind == EITHER else [index]

    def copy_from(self, other: "Types", roots: Sequence[int]) -> dict[int, int]:
        """Add these types of another list, and all that they reach. Returns each one's position here."""
        copied = [index for index in other.reachable(roots) if index != VOID]
        positions = {VOID: VOID} | {old: new for new, old in enumerate(copied, len(self.entries))}
        for type_ in map(other.__getitem__, copied):
            members = tuple(member._replace(type=positions[member.type]) for member in type_.members)
            self.add(type_._replace(target=positions[type_.target], members=members))
        return positions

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
        if type_.kind == EITHER:
            return self.spelling(type_.members[0].type, resolve)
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

    def verify(self, roots: Sequence[int]) -> None:
        """Raise ValueError unless the stored types, and these references to them, can be followed to an end."""
        from graphlib import TopologicalSorter

        spelled, held = {}, {}
        for index, type_ in enumerate(self.entries):
            parts = [type_.target, *(member.type for member in type_.members)]
            if not all(0 <= part < len(self.entries) for part in parts):
                raise ValueError
            if type_.kind == EITHER and not type_.members:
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
