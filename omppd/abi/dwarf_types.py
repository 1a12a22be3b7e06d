"""Types taken from debug information."""

from omppd.abi.types import UNKNOWN, VOID, Member, Type, Types
from omppd.binary.dwarf import At, Dwarf, Entry, Tag
from omppd.diagnostics import Location
from omppd.errors import Refusal

_QUALIFIERS = (Tag.CONST, Tag.VOLATILE, Tag.RESTRICT, Tag.ATOMIC)
_POINTERS = (Tag.POINTER, Tag.REFERENCE, Tag.RVALUE_REFERENCE)
_KINDS = {Tag.STRUCT: "struct", Tag.CLASS: "struct", Tag.UNION: "union", Tag.ENUMERATION: "enum"}
_ENCODINGS = {2: "bool", 3: "complex", 4: "float", 5: "signed", 6: "signed", 15: "float", 128: "complex"}


class TypeReader:
    """Adds types to one list as they are asked for, each with all that it reaches."""

    def __init__(self, dwarf: Dwarf) -> None:
        self._dwarf = dwarf
        self.types = Types()
        self._indexes: dict[int, int] = {}
        self._pending: list[tuple[int, Entry]] = []

    def read(self, entry: Entry | None) -> int:
        index = self._index(entry)
        while self._pending:
            position, pending = self._pending.pop()
            self.types.entries[position] = self._convert(pending)
        return index

    def location(self, entry: Entry) -> Location | None:
        if entry.get(At.DECL_FILE) is None:
            return None
        file = self._dwarf.files[entry.get(At.DECL_FILE)]
        return Location(file, entry.get(At.DECL_LINE, 0), entry.get(At.DECL_COLUMN, 1))

    def _add(self, type_: Type) -> int:
        self.types.entries.append(type_)
        return len(self.types.entries) - 1

    def _index(self, entry: Entry | None) -> int:
        while entry and entry.tag in _QUALIFIERS:
            entry = entry.type
        if not entry:
            return VOID
        if entry.offset not in self._indexes:
            self._indexes[entry.offset] = self._add(Type("opaque"))
            self._pending.append((self._indexes[entry.offset], entry))
        return self._indexes[entry.offset]

    def _convert(self, entry: Entry) -> Type:
        size = entry.values.get(At.BYTE_SIZE)
        plain = Type(
            "opaque",
            entry.get(At.NAME, ""),
            UNKNOWN if size is None else size,
            entry.values.get(At.ALIGNMENT, UNKNOWN),
            location=self.location(entry),
        )
        if entry.tag == Tag.BASE:
            order = " big-endian" * (entry.get(At.ENDIANITY) == 1)
            return plain._replace(kind=_ENCODINGS.get(entry.get(At.ENCODING), "unsigned") + order)
        if entry.tag == Tag.TYPEDEF:
            return plain._replace(kind="typedef", target=self._index(entry.type))
        if entry.tag in _POINTERS:
            return plain._replace(kind="pointer", size=8, target=self._index(entry.type))
        if entry.tag in (Tag.UNSPECIFIED, Tag.MEMBER_POINTER):
            is_method = entry.type is not None and entry.type.tag == Tag.FUNCTION_TYPE
            return Type("pointer", plain.name or "pointer to member", 16 if is_method else 8, 8)
        if entry.tag == Tag.ARRAY:
            return self._array(entry, plain)
        if entry.tag in (Tag.FUNCTION_TYPE, Tag.FUNCTION):
            return self._function(entry)
        if entry.tag not in _KINDS:
            raise Refusal(f"a crossing type has the DWARF tag {entry.tag:#x}, which omppd cannot compare")
        if At.DECLARATION in entry.values:
            return plain
        return plain._replace(kind=_KINDS[Tag(entry.tag)], members=tuple(self._members(entry)))

    def _array(self, entry: Entry, plain: Type) -> Type:
        counts = [_count(child) for child in entry.children() if child.tag == Tag.SUBRANGE] or [UNKNOWN]
        element = self._index(entry.type)
        for count in reversed(counts[1:]):
            element = self._add(Type("array", target=element, length=count))
        return plain._replace(kind="vector" if entry.get(At.VECTOR) else "array", target=element, length=counts[0])

    def _function(self, entry: Entry) -> Type:
        parameters = [child for child in entry.children() if child.tag == Tag.PARAMETER]
        members = tuple(Member(child.get(At.NAME, ""), self._index(child.type), 0) for child in parameters)
        return Type("function", target=self._index(entry.type), members=members)

    def _members(self, entry: Entry) -> list[Member]:
        members = []
        for child in entry.children():
            name, line = child.get(At.NAME, ""), child.get(At.DECL_LINE, 0)
            if child.tag == Tag.ENUMERATOR:
                members.append(Member(name, VOID, child.get(At.CONST_VALUE)))
            elif child.tag in (Tag.MEMBER, Tag.INHERITANCE) and not child.get(At.DECLARATION):
                # A virtual base has an expression for its place.
                offset = child.get(At.DATA_BIT_OFFSET, 8 * (child.get(At.MEMBER_LOCATION) or 0))
                type_ = self._index(child.type)
                if At.ALIGNMENT in child.values and child.type:
                    type_ = self._add(Type("typedef", alignment=child.values[At.ALIGNMENT], target=type_))
                if child.tag == Tag.INHERITANCE:
                    name = "(base)"
                # GCC puts two underscores before the name of what a lambda captures.
                name = name.removeprefix("__") if not entry.get(At.NAME) else name
                members.append(Member(name, type_, offset, child.get(At.BIT_SIZE, 0), line))
        return members


def _count(subrange: Entry) -> int:
    if subrange.is_constant(At.COUNT):
        return int(subrange.values[At.COUNT])
    return int(subrange.values[At.UPPER_BOUND]) + 1 if subrange.is_constant(At.UPPER_BOUND) else UNKNOWN
