"""The type that a spelling in the dump stands for.

    struct N1n3VecIfEED.18652 *    a mangled name: n::Vec<float>
    const struct Vec *             a qualified type has lost its scope and its arguments
    struct <anonymous-struct>      a lambda, or a type with no name or no linkage

So a spelling may stand for several. A member's number is the same wherever it is used, which often tells them apart.
"""

import re
from collections.abc import Sequence
from functools import cache

from omppd.abi.demangling import demangled
from omppd.abi.dwarf_index import DwarfIndex
from omppd.abi.dwarf_types import TypeReader
from omppd.abi.types import AGGREGATES, LAMBDA, SOME_SCALAR, UNKNOWN, VOID, Member, Type, arithmetic_type
from omppd.binary.dwarf import At, Tag
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.gcc.flow.listing import RETURNED, UNNAMED_UNION

_QUALIFIERS = lazy_pattern(r"\b(?:const|volatile|restrict|atomic|register)\b ?| ?\{ref-all\}|<address-space-\d+> ?")
_ARRAY = lazy_pattern(r"(.*?)((?:\[[^]]*\])+)")
_VECTOR = lazy_pattern(r"vector\((\d+)\) (.*)")
_COMPLEX = lazy_pattern(r"(?:complex|__complex__) (.*)")
_NUMBERED = lazy_pattern(r"(.*)D\.\d+")


class TypeNames:
    def __init__(self, reader: TypeReader, index: DwarfIndex, is_cxx: bool) -> None:
        self.types = reader.types
        self._reader = reader
        self._index = index
        self._is_cxx = is_cxx  # only then are names mangled
        self._owners: dict[str, int] = {}  # the struct that holds each numbered member, where that has been shown
        self._claimed: dict[tuple[int, str], str] = {}  # the reverse, by struct and name
        self._closures: dict[int, int] = {}  # what each `._anon_4` is, once one of its members has shown that
        self._unnamed: dict[int, set[int]] = {}  # the numbers of each struct's members that have no name
        self.was_unsure = False
        self.spelled = cache(self._spelled)
        self._with_member = cache(self._structs_with_member)

    def pointer_to(self, target: int) -> int:
        return self.types.shared(Type("pointer", size=8, target=target))

    def pointee(self, index: int) -> int:
        pointers = map(self.types.definition, self.types.alternatives(index))
        return self.types.either([pointer.target for pointer in pointers if pointer.kind == "pointer"])

    def variables_of(self, symbol: str) -> dict[str, int]:
        """The types of a function's parameters and variables, where the name leaves no doubt."""
        found: dict[str, set[int]] = {}
        function = self._index.find(symbol) or self._index.static_function(symbol)
        scopes = [function] if function else []
        if function and function.type:
            found[RETURNED] = {self._reader.read_known(function.type)}
        while scopes:
            for entry in scopes.pop().children():
                if entry.tag in (Tag.VARIABLE, Tag.PARAMETER):
                    found.setdefault(entry.get(At.NAME, ""), set()).add(self._reader.read_known(entry.type))
                elif entry.tag == Tag.BLOCK:
                    scopes.append(entry)
        return {name: types.pop() for name, types in found.items() if name and len(types) == 1}

    def of_variable(self, symbol: str) -> int | None:
        entry = self._index.find(symbol)
        return self._reader.read_known(entry.type) if entry and entry.tag == Tag.VARIABLE else None

    def of_static_local(self, name: str) -> int:
        """Any that a variable of this name has in some function."""
        return self.types.either([self._reader.read_known(entry.type) for entry, _ in self._index.locals.get(name, ())])

    def is_function(self, symbol: str) -> bool:
        entry = self._index.find(symbol)
        return entry is not None and entry.tag != Tag.VARIABLE

    def may_be_virtual(self, symbol: str) -> bool:
        entry = self._index.find(symbol)
        return entry is None or bool(entry.get(At.VIRTUALITY))

    def _spelled(self, spelling: str) -> int:
        types, text = self.types, _QUALIFIERS.sub("", spelling).strip()
        if "(*" in text and not text.endswith("*"):
            return self.pointer_to(VOID)
        if text.endswith(("*", "&")):
            return self.pointer_to(self.spelled(text[:-1].removesuffix("&")))
        if array := _ARRAY.fullmatch(text):
            element = self.spelled(array[1])
            for bound in reversed(array[2][1:-1].split("][")):
                element = types.shared(Type("array", target=element, length=int(bound) if bound.isdigit() else UNKNOWN))
            return element
        if vector := _VECTOR.fullmatch(text):
            return types.shared(Type("vector", target=self.spelled(vector[2]), length=int(vector[1])))
        if pair := _COMPLEX.fullmatch(text):
            part = types.definition(self.spelled(pair[1]))
            return types.shared(Type("complex", f"complex {part.name}", 2 * part.size))
        return self._named(re.sub(r"^(?:struct|union|enum) ", "", text), text.startswith(("struct ", "union ")))

    def _named(self, name: str, is_aggregate: bool) -> int:
        full_name = ""
        if numbered := _NUMBERED.fullmatch(name):
            name = numbered[1]
            if self._is_cxx and (spelled := demangled(f"_ZTS{name}")).startswith("typeinfo name for "):
                full_name = spelled.removeprefix("typeinfo name for ")
                name = _last_name(full_name)
        if name in ("void", "v"):
            return VOID
        # GCC's own name for the integer in which it moves 16 bytes.
        name = "__int128 unsigned" if name == "uint128_t" else name
        if not is_aggregate and (arithmetic := arithmetic_type(name)):
            return self.types.shared(arithmetic)
        if self._is_cxx and not is_aggregate and name in ("type", "__type"):
            # Every trait calls its result so, and debug information has only some of them.
            return self.types.shared(SOME_SCALAR)
        found = [self._reader.read_known(entry) for entry in self._index.types_named(name)]
        found = [index for index in found if self._is_aggregate(index) == is_aggregate] or found
        exact = [index for index in found if _normalized(self.types[index].full_name) == _normalized(full_name)]
        return self.types.either(exact or found) if found else self.types.shared(Type("opaque", name))

    def _is_aggregate(self, index: int) -> bool:
        return self.types.definition(index).kind in (*AGGREGATES, "opaque")

    def member(self, holder: int, numbered_name: str, line: int, of_value: int) -> list[tuple[int, Member]]:
        """Each struct that the holder may be, with its member of this name, as used on this line for such a value."""
        name = _NUMBERED.sub(r"\1", numbered_name)
        if numbered_name in self._owners:
            candidates: Sequence[int] = [self._owners[numbered_name]]
        elif holder in self._closures:
            candidates = [self._closures[holder]]
        elif self.types[holder].kind == "opaque" and self.types[holder].name.startswith(("<", "._anon")) and name:
            is_union, alike = self.types[holder].name == UNNAMED_UNION, self._with_member(name)
            candidates = [each for each in alike if self.types.definition(each).kind == "union" or not is_union]
        else:
            candidates = self.types.alternatives(holder)
        found = [(index, member) for index in candidates for member in self._members(index, name)]
        found = [
            (index, member)
            for index, member in found
            if not name or self._claimed.get((self.types.resolved(index), name), numbered_name) == numbered_name
        ] or found
        # A capture is declared where it is first used.
        here = [(index, member) for index, member in found if member.line == line and self.types[index].name == LAMBDA]
        found = here or found
        found = [(index, member) for index, member in found if self.is_like(member.type, of_value)] or found
        owners = {self.types.resolved(index) for index, _ in found}
        if len(owners) == 1:
            self._owners[numbered_name] = found[0][0]
            self._claimed[min(owners), name] = numbered_name
            if self.types[holder].name.startswith("._anon_"):
                self._closures[holder] = found[0][0]
        self.was_unsure |= len(found) > 1
        return self._base(found, numbered_name) if len(found) > 1 and len(owners) == 1 else found

    def _base(self, bases: list[tuple[int, Member]], numbered_name: str) -> list[tuple[int, Member]]:
        """Bases and other members with no name are numbered in their order, which tells once all have been seen."""
        seen = self._unnamed.setdefault(self.types.resolved(bases[0][0]), set())
        seen.add(number := int(numbered_name.rpartition(".")[2]))
        in_order = sorted(bases, key=lambda base: base[1].offset)
        is_complete = len(seen) == len(bases) == len({member.offset for _, member in bases})
        return [in_order[sorted(seen).index(number)]] if is_complete else bases

    def is_like(self, one: int, other: int) -> bool:
        types = self.types
        mine, theirs = types.definition(one), types.definition(types.alternatives(other)[0])
        if mine.kind in AGGREGATES:
            return mine.name.partition("<")[0] == theirs.name.partition("<")[0]
        return (mine.kind, types.size(one)) == (theirs.kind, types.size(other))

    def _members(self, index: int, name: str) -> list[Member]:
        """A base has no name in the dump, and a capture no underscores among omppd's types."""
        type_ = self.types.definition(index)
        members = type_.members if type_.kind in AGGREGATES else ()
        names = (name, name.removeprefix("__"), name.replace("_vptr.", "_vptr$")) if name else ("", "(base)")
        return next((found for each in names if (found := [one for one in members if one.name == each])), [])

    def _structs_with_member(self, name: str) -> list[int]:
        """Without the records in which GCC passes a construct's variables."""
        entries = self._index.unlinked_types_with_member(name)
        return [self._reader.read_known(entry) for entry in entries if not entry.get(At.NAME, "").startswith(".omp")]


def _last_name(full_name: str) -> str:
    """`Inner` for `n::Outer<a::b>::Inner<int>`."""
    count = 1
    while count:
        full_name, count = re.subn(r"<[^<>]*>|\[abi:\w+\]", "", full_name)
    return full_name.rpartition("::")[2]


def _normalized(name: str) -> list[list[str]]:
    """Debug information says `long unsigned int` and `4`, where a demangled name says `unsigned long` and `4ul`."""
    parts = (re.findall(r"-?\d+|\w+|[*&]", part) for part in re.split(r"[<>,]|::", re.sub(r"(?<=\d)u?l*\b", "", name)))
    return [sorted(word for word in words if word != "int" or len(words) == 1) for words in parts if words]
