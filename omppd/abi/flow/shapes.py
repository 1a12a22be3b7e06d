"""The questions that the solver asks about types."""

from collections.abc import Iterator
from functools import cache

from omppd.abi.types import AGGREGATES, EITHER, INTEGER, SOME_SCALAR, UNKNOWN, VOID, Type, Types

_INTEGERS = ("signed", "unsigned", "bool", "enum", INTEGER)
_SEQUENCES = ("array", "vector")


class Shapes:
    def __init__(self, types: Types, are_of_many_units: bool = False) -> None:
        self.types = types
        self._are_of_many_units = are_of_many_units
        self.kind = cache(self._kind)
        self.starts = cache(self._starts)
        self.is_declared = cache(self._is_declared)
        self.is_bytes = cache(self._is_bytes)
        self.pointee = cache(self._pointee)
        self.element = cache(self._element)
        self.wrapped_bytes = cache(self._wrapped_bytes)
        self.rows = cache(self._rows)
        self.sole_scalar = cache(self._sole_scalar)
        self._identity = cache(self._find_identity)

    def _kind(self, index: int) -> str:
        return self.types.definition(self.types.alternatives(index)[0]).kind

    def is_integer(self, index: int) -> bool:
        return self.kind(index) in _INTEGERS

    def differ_in_sign(self, one: int, other: int) -> bool:
        """Of integers or arrays of them, where both signs are known."""
        return {self.kind(self.element(one)), self.kind(self.element(other))} == {"signed", "unsigned"}

    def is_some_scalar(self, index: int) -> bool:
        return self.types.definition(index) == SOME_SCALAR

    def is_floating(self, index: int) -> bool:
        return self.kind(self.element(index)) in ("float", "complex")

    def is_words(self, index: int) -> bool:
        """Whether it is an integer, or an array of them."""
        return self.is_integer(self.element(index))

    def is_storage(self, index: int) -> bool:
        """Whether it may only be room for other things: bytes, or an array of integers."""
        return self.is_bytes(index) or (self.kind(index) == "array" and self.is_words(index))

    def is_all_integers(self, index: int) -> bool:
        """Of one size."""
        scalar = self.sole_scalar(index)
        return isinstance(scalar, tuple) and scalar[0] == INTEGER

    def is_struct_of_floats(self, index: int) -> bool:
        """Of one size, as `std::complex<double>` is. Or an array of such structs."""
        scalar = self.sole_scalar(index)
        return (
            self.kind(self.item(index)) in ("struct", "complex") and isinstance(scalar, tuple) and scalar[0] == "float"
        )

    def is_struct(self, index: int) -> bool:
        """Or an array of them."""
        return "struct" in (self.kind(index), self.kind(self.element(index)))

    def is_or_wraps_array(self, index: int) -> bool:
        type_ = self.types.definition(index)
        if type_.kind == "struct" and len(type_.members) == 1:
            return self.is_or_wraps_array(type_.members[0].type)
        return type_.kind in _SEQUENCES

    def ends_a_run(self, index: int) -> bool:
        """A computed length or index counts an array's elements, also in a union, and C lets none go past the last."""
        type_ = self.types.definition(index)
        overlaid = [member.type for member in type_.members] if type_.kind == "union" else [index]
        return any(map(self.is_or_wraps_array, overlaid))

    def _wrapped_bytes(self, index: int) -> tuple[int, ...]:
        """What lies in a struct that only wraps an array of bytes, as `std::array<char, 16>` does."""
        type_ = self.types.definition(index)
        if type_.kind != "struct" or not self.is_or_wraps_array(index) or not self.is_bytes(self.element(index)):
            return ()
        return (type_.members[0].type, *self.wrapped_bytes(type_.members[0].type))

    def is_pointer_array(self, index: int) -> bool:
        type_ = self.types.definition(index)
        return type_.kind == "array" and self.kind(type_.target) == "pointer"

    def is_users_union(self, index: int) -> bool:
        """Or an array of them. Some are read only as they were written, and do not count.

        Those are the standard library's, as in `std::variant`, and one value with a placeholder, as in an optional.
        """
        union = self.types.definition(self.types.alternatives(self.element(index))[0])
        if union.kind != "union" or union.scope.startswith(("std::", "__")):
            return False
        sizes = sorted(self.types.size(member.type) for member in union.members)
        return not (len(sizes) == 2 and 0 <= sizes[0] <= 1 < sizes[1])

    def is_one_byte(self, index: int) -> bool:
        return self.is_bytes(index) and self.types.size(index) == 1

    def is_member_of_union(self, used: int, declared: int) -> bool:
        """Whether memory that starts with a union is used as one of its members."""
        unions = filter(self.is_users_union, self.starts(declared))
        return not self.is_users_union(used) and any(self.is_declared(used, union) for union in unions)

    def other_views(self, index: int, through: int) -> list[int]:
        """The types as which a union may be read besides this struct: itself, or its other members if all are words."""
        union = self.element(index)
        members = [member.type for member in self.types.definition(union).members]
        others = [self.element(each) for each in members if not self.is_same(self.element(each), self.element(through))]
        is_struct_or_words = through != VOID and len(others) < len(members) and all(map(self.is_integer, others))
        return others if is_struct_or_words else [union]

    def as_one_word(self, index: int) -> int:
        """GCC turns the `memcpy` of an integer into a load of so many bytes."""
        size = self.types.size(index)
        is_word = self.is_bytes(index) and size in (2, 4, 8)
        return self.types.shared(Type(INTEGER, f"int{8 * size}_t", size)) if is_word else index

    def starts_with_bit_field(self, index: int) -> bool:
        return any(member.width and not member.offset for member in self.types.definition(index).members)

    def are_unrelated(self, one: int, other: int) -> bool:
        """Whether a copy between the two changes what the bytes mean."""
        elements = [self.element(one), self.element(other)]
        if self.is_users_union(one) != self.is_users_union(other):
            return True
        if all(map(self.is_integer, elements)):
            # Two names may be one type in this pass alone.
            return self.types.spelling(elements[0]) != self.types.spelling(elements[1])
        if any(map(self.is_aggregate, elements)) and any(map(self.is_integer, elements)):
            return True
        return not self.is_declared(self.element(one), other) and not self.is_declared(self.element(other), one)

    def reinterprets(self, written: int, read: int) -> bool:
        """Whether a number of one type becomes something else when it is read as the other, or as a union's members.

        A look at the bits of a floating number leaves it what it is.
        """
        type_ = self.types.definition(self.element(read))
        if type_.kind == "union":
            return any(self.reinterprets(written, member.type) for member in type_.members)
        if type_.kind == "struct":
            return True
        is_look_at_bits = self.is_floating(written) and self.is_words(read)
        return not is_look_at_bits and self.sole_scalar(written) != self.sole_scalar(read)

    def overlays(self, written: int, declared: int) -> bool:
        """Whether a variable of numbers holds something else, once it has been written as the other type.

        A floating number stays one if it is written among several of its kind, or as words that fit it.
        """
        if not self.is_floating(declared):
            return self.is_all_integers(declared)
        if self.is_words(written):
            return self.types.size(self.element(declared)) not in map(self.types.size, (written, self.element(written)))
        return self.sole_scalar(written) != self.sole_scalar(declared)

    def is_same(self, one: int, other: int) -> bool:
        if self.is_some_scalar(other):
            return not self.is_aggregate(one) and not self.is_bytes(one)
        return self.is_declared(one, other) and self.is_declared(other, one)

    def holds(self, whole: int, part: int) -> bool:
        """Whether a type is the other, or has it among its members or elements at any depth."""
        type_ = self.types.definition(whole)
        if self._identity(whole) == self._identity(part):
            return True
        if type_.kind in _SEQUENCES:
            return self.holds(type_.target, part)
        return type_.kind in (*AGGREGATES, EITHER) and any(self.holds(each.type, part) for each in type_.members)

    def has_pointer(self, index: int) -> bool:
        """Whether it is one, or has one among its members or elements at any depth."""
        type_ = self.types.definition(self.item(index))
        if type_.kind in (*AGGREGATES, EITHER):
            return any(self.has_pointer(member.type) for member in type_.members)
        return type_.kind == "pointer"

    def is_aggregate(self, index: int) -> bool:
        return self.kind(index) in AGGREGATES

    def _is_bytes(self, index: int) -> bool:
        """Whether it says nothing of what memory holds: `void`, a character, or an array of them."""
        type_ = self.types.definition(index)
        if type_.kind == "array":
            return self.is_bytes(type_.target)
        if type_.kind == "union" and type_.scope.startswith("std::aligned_storage"):
            return True
        is_character = type_.size == 1 and type_.kind in ("signed", "unsigned", INTEGER)
        return type_.kind == "void" or is_character or (type_.kind == "enum" and type_.name == "byte")

    def _find_identity(self, index: int) -> object:
        """Equal for two types that the code may use for one another. IR does not tell one integer from another."""
        type_ = self.types.definition(index)
        if type_.kind in _INTEGERS:
            return INTEGER, type_.size
        if type_.kind in _SEQUENCES:
            return type_.kind, type_.length, self._identity(type_.target)
        if type_.kind in AGGREGATES and self._are_of_many_units:
            # Each unit has an entry of its own for one struct.
            members = tuple((each.name, each.offset, self._identity(each.type)) for each in type_.members)
            return type_.kind, type_.full_name, type_.size, members
        if type_.kind in (*AGGREGATES, EITHER, "opaque"):
            return self.types.resolved(index)
        return type_.kind, type_.size

    def _starts(self, index: int) -> tuple[int, ...]:
        """The type, and each that begins where it does: its first member or element, and so on."""
        index = self.types.resolved(index)
        type_ = self.types[index]
        if type_.kind in _SEQUENCES:
            parts = [type_.target]
        elif type_.kind in (*AGGREGATES, EITHER):
            parts = [member.type for member in type_.members if member.offset < 8]
        else:
            parts = []
        return tuple(dict.fromkeys([index, *(inner for part in parts for inner in self.starts(part))]))

    def _is_declared(self, used: int, declared: int) -> bool:
        """Whether memory that is declared with one type is used, as the other, without a cast."""
        if self.is_some_scalar(used):
            return not self.is_bytes(declared)
        at_start = {self._identity(part) for part in self.starts(declared)}
        for scalar in (self.sole_scalar(part) for part in self.starts(declared) if self.kind(part) == "complex"):
            at_start |= {scalar, ("vector", 2, scalar)}
        for alternative in self.types.alternatives(used):
            type_ = self.types.definition(alternative)
            if type_.kind != "opaque" and self._identity(alternative) in at_start:
                return True
            # An array of variable length, or at the end of a struct.
            if type_.kind == "array" and type_.length in (UNKNOWN, 0) and self.is_declared(type_.target, declared):
                return True
        return False

    def _pointee(self, declared: int) -> int:
        """What the pointer at the start of this type is declared to point to."""
        parts = map(self.types.__getitem__, self.starts(declared))
        targets = {self.types.resolved(part.target) for part in parts if part.kind == "pointer"}
        return targets.pop() if len(targets) == 1 else VOID

    def _element(self, index: int) -> int:
        """Past arrays, and structs that only wrap one member, as `std::array` does."""
        type_ = self.types.definition(index)
        if type_.kind in _SEQUENCES:
            return self.element(type_.target)
        if type_.kind == "struct" and len(type_.members) == 1:
            return self.element(type_.members[0].type)
        return index

    def item(self, index: int) -> int:
        """Past arrays and vectors alone."""
        type_ = self.types.definition(index)
        return self.item(type_.target) if type_.kind in _SEQUENCES else index

    def _rows(self, index: int) -> tuple[int, ...]:
        """The arrays inside an array, outermost first: `int[3][4]` and `int[4]` for `int[2][3][4]`."""
        arrays = []
        while index != self.element(index):
            type_ = self.types.definition(index)
            if type_.kind == "array":
                arrays.append(index)
            index = type_.target if type_.kind in _SEQUENCES else type_.members[0].type
        return tuple(arrays[1:])

    def _sole_scalar(self, index: int) -> object:
        """What tells the one kind of number that a type is made of, as `float4` is; None if it has several."""
        type_ = self.types.definition(index)
        if type_.kind in _SEQUENCES:
            return self.sole_scalar(type_.target)
        if type_.kind in (*AGGREGATES, EITHER):
            scalars = {self.sole_scalar(member.type) for member in type_.members}
            return scalars.pop() if len(scalars) == 1 else None
        if type_.kind == "complex":
            return "float", type_.size // 2
        return self._identity(index)

    def part_at(self, index: int, offset: int) -> tuple[int, int] | None:
        """The outermost part that begins so many bytes in, and its offset with each array's index taken as 0."""
        type_ = self.types.definition(index)
        if offset == 0:
            return index, 0
        if type_.kind in _SEQUENCES and (size := self.types.size(type_.target)) > 0:
            return self.part_at(type_.target, offset % size)
        for member_type, start in self._members_over(index, offset, 1):
            if found := self.part_at(member_type, offset - start):
                return found[0], start + found[1]
        return None

    def first_part_of(self, index: int, size: int) -> int:
        """The member of a struct that holds its first `size` bytes; the struct itself if no one member does."""
        if wrapped := self.wrapped_bytes(index):
            return wrapped[-1]
        if 0 < size < self.types.size(index):
            for member_type, _ in self._members_over(index, 0, size):
                return self.first_part_of(member_type, size)
        return index

    def members_after(self, index: int, offset: int, taken: int, size: int) -> Iterator[tuple[int, int]]:
        """A struct's, with their offsets, that start within `size` bytes from an offset but past the first `taken`."""
        type_ = self.types.definition(index)
        for member in type_.members if type_.kind == "struct" and offset >= 0 else ():
            if offset + taken <= member.offset // 8 < offset + size:
                yield member.type, member.offset // 8

    def run_of_members(self, index: int, first: int, last: int) -> int:
        """A struct of those that start from one offset to another; VOID unless there are several.

        Its `target` is the struct that it is part of. The last may be copied in part, so it has no length.
        """
        type_ = self.types.definition(index)
        members = [each for each in type_.members if type_.kind == "struct" and 0 <= first <= each.offset // 8 <= last]
        if len(members) < 2:
            return VOID
        members[-1] = members[-1]._replace(type=self.item(members[-1].type))
        moved = tuple(each._replace(offset=each.offset - 8 * first) for each in members)
        return self.types.shared(Type("struct", "(members)", 0, target=index, members=moved))

    def whole_of(self, index: int) -> int:
        """The struct of which this is a `run_of_members`, or else the type itself."""
        return self.types[index].target if self.types[index].kind == "struct" and self.types[index].target else index

    def _members_over(self, index: int, offset: int, size: int) -> Iterator[tuple[int, int]]:
        type_ = self.types.definition(index)
        members = type_.members if type_.kind == "struct" else ()
        for member in members:
            start = member.offset // 8
            if not member.width and start <= offset and offset + size <= start + self.types.size(member.type):
                yield member.type, start
