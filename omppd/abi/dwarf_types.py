"""Types taken from DWARF, which `readelf --debug-dump` shows like this:

<1><2d>: DW_TAG_structure_type   name: cell   byte_size: 8
 <2><39>: DW_TAG_member          name: mass   type: <0x54>   data_member_location: 4
"""

from collections.abc import Sequence

from omppd.abi.types import LAMBDA, UNKNOWN, VOID, Member, Type, Types
from omppd.binary.dwarf import At, Entry, Tag
from omppd.support.diagnostics import Location
from omppd.support.errors import Refusal

_QUALIFIERS = (Tag.CONST, Tag.VOLATILE, Tag.RESTRICT)
_POINTERS = (Tag.POINTER, Tag.REFERENCE, Tag.RVALUE_REFERENCE)
_KINDS = {Tag.STRUCT: "struct", Tag.CLASS: "struct", Tag.UNION: "union", Tag.ENUMERATION: "enum"}
_BIG_ENDIAN = 1
_ENCODINGS = {2: "bool", 3: "complex", 4: "float", 5: "signed", 6: "signed", 15: "float", 128: "complex integer"}


class TypeReader:
    """Adds types to one list as they are asked for, each with all that it reaches."""

    def __init__(self, files: Sequence[str]) -> None:
        """`files` are those that debug information counts."""
        self._files = files
        self.types = Types()
        self._indexes: dict[int, int] = {}
        self._unreadable: dict[int, Refusal] = {}
        self._pending: list[tuple[int, Entry]] = []

    def read(self, entry: Entry | None) -> int:
        """A type that crosses, all of which must be known."""
        index = self.read_known(entry)
        if self._unreadable:
            for part in self.types.reachable([index]):
                if part in self._unreadable:
                    raise self._unreadable[part]
        return index

    def read_known(self, entry: Entry | None) -> int:
        """What cannot be read of it is left opaque."""
        index = self._index(entry)
        while self._pending:
            position, pending = self._pending.pop()
            try:
                self.types.entries[position] = self._convert(pending)
            except Refusal as refusal:
                self._unreadable[position] = refusal
        return index

    def read_declared(self, declaration: Entry) -> int:
        """The type of a variable, with the alignment that its declaration asks for."""
        return self._aligned(self.read(declaration.type), declaration)

    def _aligned(self, index: int, declaration: Entry) -> int:
        alignment = declaration.get(At.ALIGNMENT)
        return self.types.add(Type("typedef", alignment=alignment, target=index)) if alignment else index

    def location(self, entry: Entry) -> Location | None:
        if entry.get(At.DECL_FILE) is None:
            return None
        file = self._files[entry.get(At.DECL_FILE)]
        return Location(file, entry.get(At.DECL_LINE, 0), entry.get(At.DECL_COLUMN, 1))

    def _index(self, entry: Entry | None) -> int:
        while entry and entry.tag in _QUALIFIERS:
            entry = entry.type
        if not entry:
            return VOID
        if entry.offset not in self._indexes:
            self._indexes[entry.offset] = self.types.add(Type("opaque"))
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
            scope=entry.scope if entry.get(At.NAME) and entry.tag in (Tag.TYPEDEF, *_KINDS) else "",
        )
        if entry.tag == Tag.BASE:
            order = " big-endian" if entry.get(At.ENDIANITY) == _BIG_ENDIAN else ""
            return plain._replace(kind=_ENCODINGS.get(entry.get(At.ENCODING), "unsigned") + order)
        if entry.tag == Tag.TYPEDEF:
            return plain._replace(kind="typedef", target=self._index(entry.type))
        if entry.tag == Tag.ATOMIC:
            return Type("typedef", alignment=_atomic_alignment(entry), target=self._index(entry.type))
        if entry.tag in _POINTERS:
            return plain._replace(kind="pointer", size=8, target=self._index(entry.type))
        if entry.tag in (Tag.UNSPECIFIED, Tag.MEMBER_POINTER):
            is_method = entry.type is not None and entry.type.tag == Tag.FUNCTION_TYPE
            # One to a data member is an offset, and depends on its class as a pointer to that class does.
            target = VOID if is_method else self._index(entry.follow(At.CONTAINING_TYPE))
            return Type("pointer", plain.name or "pointer to member", 16 if is_method else 8, 8, target)
        if entry.tag == Tag.ARRAY:
            return self._array(entry, plain)
        if entry.tag in (Tag.FUNCTION_TYPE, Tag.FUNCTION):
            return self._function(entry)
        if entry.tag not in _KINDS:
            raise Refusal(f"a crossing type has the DWARF tag {entry.tag:#x}, which omppd cannot compare")
        if At.DECLARATION in entry.values:
            return plain
        members = tuple(self._members(entry))
        if capture := _first_capture(entry):
            # GCC puts two underscores before the name of what a lambda captures.
            members = tuple(member._replace(name=member.name.removeprefix("__")) for member in members)
            plain = plain._replace(name=LAMBDA, location=self.location(capture))
        return plain._replace(kind=_KINDS[Tag(entry.tag)], members=members)

    def _array(self, entry: Entry, plain: Type) -> Type:
        counts = [_count(child) for child in entry.children() if child.tag == Tag.SUBRANGE] or [UNKNOWN]
        element = self._index(entry.type)
        for count in reversed(counts[1:]):
            element = self.types.add(Type("array", target=element, length=count))
        return plain._replace(kind="vector" if entry.get(At.VECTOR) else "array", target=element, length=counts[0])

    def _function(self, entry: Entry) -> Type:
        parameters = [child for child in entry.children() if child.tag == Tag.PARAMETER]
        # Behind `this`, GCC lists hidden parameters for the declaration of a destructor that its definition lacks.
        parameters[1:] = [child for child in parameters[1:] if not child.get(At.ARTIFICIAL)]
        members = tuple(Member(child.get(At.NAME, ""), self._index(child.type), 0) for child in parameters)
        length = len(members) if members or entry.get(At.PROTOTYPED) else UNKNOWN
        return Type("function", target=self._index(entry.type), length=length, members=members)

    def _members(self, entry: Entry) -> list[Member]:
        members = []
        for child in entry.children():
            if child.tag == Tag.ENUMERATOR:
                members.append(Member(child.get(At.NAME, ""), VOID, child.get(At.CONST_VALUE)))
            elif child.tag in (Tag.MEMBER, Tag.INHERITANCE) and not child.get(At.DECLARATION):
                members.append(self._member(child, entry))
        return members

    def _member(self, member: Entry, holder: Entry) -> Member:
        name = "(base)" if member.tag == Tag.INHERITANCE else member.get(At.NAME, "")
        if At.DECLARATION in _definition(member).values:
            text = f"the compiler gives no layout for the member '{name}' of '{holder.get(At.NAME, '')}', which crosses"
            raise Refusal(text, "leave out any flag that limits the debug information of types")
        # A virtual base has an expression for its place.
        offset = member.get(At.DATA_BIT_OFFSET, 8 * (member.get(At.MEMBER_LOCATION) or 0))
        type_ = self._aligned(self._index(member.type), member)
        return Member(name, type_, offset, member.get(At.BIT_SIZE, 0), member.get(At.DECL_LINE, 0))


def _first_capture(entry: Entry) -> Entry | None:
    """If this is the type of a lambda, which has no name and can be called."""
    children = [] if entry.get(At.NAME) else list(entry.children())
    if not any(child.tag == Tag.FUNCTION and child.get(At.NAME, "").startswith("operator()") for child in children):
        return None
    return next((child for child in children if child.tag == Tag.MEMBER), None)


def _definition(entry: Entry) -> Entry:
    """Of the entry's type."""
    found = entry.type or entry
    while found.tag in (*_QUALIFIERS, Tag.ATOMIC, Tag.TYPEDEF) and found.type:
        found = found.type
    return found


def _atomic_alignment(atomic: Entry) -> int:
    """A struct that one instruction can move is aligned for it. Debug information leaves that unsaid."""
    definition = _definition(atomic)
    size = definition.values.get(At.BYTE_SIZE, 0)
    return int(size) if size in (2, 4, 8, 16) else UNKNOWN


def _count(subrange: Entry) -> int:
    if subrange.is_constant(At.COUNT):
        return int(subrange.values[At.COUNT])
    # The upper bound of an empty array is -1, stored without a sign.
    return (int(subrange.values[At.UPPER_BOUND]) + 1) % (1 << 64) if subrange.is_constant(At.UPPER_BOUND) else UNKNOWN
