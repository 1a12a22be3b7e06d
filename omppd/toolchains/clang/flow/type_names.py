"""The type that a spelling in IR stands for.

    %"struct.n::Vec" = type { float, ptr }
    %"struct.n::Vec.0" = type { i32, ptr }

IR leaves out template arguments, so a struct is matched with debug information by the variables that have it; failing
that, by its name and by where it has its floating numbers and its pointers. It may then still stand for several.
"""

import re
from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple

from omppd.abi.types import AGGREGATES, INTEGER, VOID, Member, Type
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang.compile.debug_types import DebugTypes
from omppd.toolchains.clang.ir import NAME, Module, split_operands, unquoted

_FLOATS = {
    "half": ("_Float16", 2),
    "bfloat": ("__bf16", 2),
    "float": ("float", 4),
    "double": ("double", 8),
    "x86_fp80": ("long double", 16),
    "fp128": ("__float128", 16),
}
_SEQUENCE = lazy_pattern(r"[\[<](\d+) x (.*)[\]>]")
_VARIABLE = lazy_pattern(rf"%({NAME}) = alloca (%{NAME})")
_BY_VALUE = lazy_pattern(rf"\b(?:byval|byref|sret)\((%{NAME})\)")
_MEMBER_OF_THIS = lazy_pattern(rf"getelementptr [a-z ]*(%{NAME}), ptr %this1, i32 0,")
_DEFINITION = lazy_pattern(rf"^(%{NAME}) = type (.*)", re.MULTILINE)


class Layout(NamedTuple):
    size: int
    alignment: int
    fields: tuple[tuple[int, str], ...] = ()  # each with its offset


class TypeNames:
    def __init__(self, module: Module, debug: DebugTypes) -> None:
        self.types = debug.types
        self._debug = debug
        self._definitions = dict(_DEFINITION.findall(module.text))
        self._module = module
        self.layout = cache(self._layout)
        self.spelled = cache(self._spelled)
        self._ir_marks = cache(self._marks_in_ir)
        self._debug_marks = cache(self._marks_in_debug_information)

    def is_aggregate(self, spelling: str) -> bool:
        return spelling.startswith(("%", "{", "<{", "["))

    def _layout(self, spelling: str) -> Layout:
        spelling = self._definitions.get(spelling, spelling)
        if sequence := _SEQUENCE.fullmatch(spelling):
            element = self.layout(sequence[2])
            size = int(sequence[1]) * element.size
            if spelling.startswith("["):
                return Layout(size, element.alignment)
            size = 1 << (size - 1).bit_length()
            return Layout(size, size)
        if spelling.startswith(("{", "<{")):
            return self._struct_layout(split_operands(spelling.strip("<>")[1:-1]), spelling.startswith("<"))
        if bits := re.fullmatch(r"i(\d+)", spelling):
            size = 1 << ((int(bits[1]) + 7) // 8 - 1).bit_length()
        else:
            size = _FLOATS[spelling][1] if spelling in _FLOATS else 8
        return Layout(size, size)

    def _struct_layout(self, parts: list[str], is_packed: bool) -> Layout:
        fields, offset, widest = [], 0, 1
        for part in parts:
            size, alignment, _ = self.layout(part)
            alignment = 1 if is_packed else alignment
            offset += -offset % alignment
            fields.append((offset, part))
            offset, widest = offset + size, max(widest, alignment)
        return Layout(offset + -offset % widest, widest, tuple(fields))

    def _spelled(self, spelling: str) -> int:
        types = self.types
        if sequence := _SEQUENCE.fullmatch(spelling):
            kind = "array" if spelling.startswith("[") else "vector"
            return types.shared(Type(kind, target=self.spelled(sequence[2]), length=int(sequence[1])))
        if spelling.startswith("ptr"):
            return types.shared(Type("pointer", size=8))
        if spelling in _FLOATS:
            return types.shared(Type("float", *_FLOATS[spelling]))
        if re.fullmatch(r"i\d+", spelling):
            size = self.layout(spelling).size
            return types.shared(Type(INTEGER, f"int{8 * size}_t", size))
        return self._struct(spelling) if spelling in self._definitions else VOID

    def _struct(self, spelling: str) -> int:
        whole = re.sub(r'\.base(?=[.\d]*"?$)', "", spelling)
        spelling = whole if whole in self._definitions else spelling
        if shown := self._of_variables.get(spelling):
            return self._debug.read(shown)
        named = [each for each in self._debug.named(_last_name(spelling)) if self._debug.is_aggregate(each)]
        # `typedef struct node {…} node` is one type.
        aliased = {self._debug.definition(each) for each in named if self._debug.definition(each) != each}
        named = [each for each in named if each not in aliased]
        size = self.layout(spelling).size
        found = [each for each in named if self._debug.size(each) == size] or named
        found = [each for each in found if self._debug.definition(each) not in self._claimed] or found
        indexes = list(map(self._debug.read, found))
        alike = [index for index in indexes if self._debug_marks(index) == self._ir_marks(spelling)]
        if alike or (indexes and _last_name(spelling)):
            return self.types.either(alike or indexes)
        members = tuple(Member("", self.spelled(part), 8 * offset) for offset, part in self.layout(spelling).fields)
        return self.types.add(Type("struct", _last_name(spelling), size, members=members))

    @cached_property
    def _of_variables(self) -> dict[str, str]:
        """The debug information of each struct of which some function has a variable, or is a member."""
        module, debug, shown = self._module, self._debug, {}
        for function in module.functions.values():
            body = module.body(function)
            places = _VARIABLE.findall(body)
            places += [
                (each.name, found[1]) for each in function.parameters if (found := _BY_VALUE.search(each.declared))
            ]
            of_this = _MEMBER_OF_THIS.findall(body)
            variables = module.variables_of(function) if places or of_this else {}
            for name, spelling in places:
                if unquoted(name) in variables and debug.is_aggregate(variables[unquoted(name)]["type"]):
                    shown[spelling] = debug.definition(variables[unquoted(name)]["type"])
            if of_this and "this.addr" in variables:
                pointer = module.node(debug.definition(variables["this.addr"]["type"]))
                own = debug.definition(pointer.get("baseType", "null"))
                # A first base needs no instruction either, so `this` may be used as that.
                name = module.node(own).get("name", "").partition("<")[0]
                for spelling in of_this:
                    if _last_name(spelling) == name and self.layout(spelling).size == debug.size(own):
                        shown.setdefault(spelling, own)
        return shown

    @cached_property
    def _claimed(self) -> set[str]:
        return set(self._of_variables.values())

    def _marks_in_ir(self, spelling: str) -> frozenset[tuple[int, str, int]]:
        """Where it has floating numbers and pointers, leaving out unions and all but an array's first element."""
        if sequence := _SEQUENCE.fullmatch(spelling):
            return self._ir_marks(sequence[2])
        if spelling in _FLOATS or spelling.startswith("ptr"):
            return frozenset({(0, "float" if spelling in _FLOATS else "pointer", self.layout(spelling).size)})
        fields = () if re.match(r'%"?union', spelling) else self.layout(spelling).fields
        return frozenset(
            (offset + at, kind, size) for offset, part in fields for at, kind, size in self._ir_marks(part)
        )

    def _marks_in_debug_information(self, index: int) -> frozenset[tuple[int, str, int]]:
        type_ = self.types.definition(index)
        if type_.kind in ("array", "vector"):
            return self._debug_marks(type_.target)
        if type_.kind in ("float", "pointer"):
            return frozenset({(0, type_.kind, type_.size)})
        if type_.kind == "complex":
            return frozenset({(0, "float", type_.size // 2), (type_.size // 2, "float", type_.size // 2)})
        members = type_.members if type_.kind == "struct" else ()
        return frozenset(
            (member.offset // 8 + at, kind, size)
            for member in members
            for at, kind, size in self._debug_marks(member.type)
        )

    def member(self, holder: int, offset: int, spelling: str) -> int:
        """The declared type of the field that IR has at an offset."""
        parts: dict[bool, list[int]] = defaultdict(list)
        for type_ in map(self.types.definition, self.types.alternatives(holder)):
            members = type_.members if type_.kind in AGGREGATES else ()
            for member in members:
                if member.offset == 8 * offset and not member.width and not self._is_empty(member.type):
                    parts[self.types.size(member.type) == self.layout(spelling).size].append(member.type)
        found = parts[True] or parts[False]
        return self.types.either(found) if found else self.spelled(spelling)

    def _is_empty(self, index: int) -> bool:
        type_ = self.types.definition(index)
        return type_.kind == "struct" and all(self._is_empty(member.type) for member in type_.members)


def _last_name(spelling: str) -> str:
    """`Inner` for `%"struct.n::Outer<a::b>::Inner.3"`, and nothing for `%class.anon.7`."""
    name = re.sub(r"(?:\.base|\.\d+)+$", "", unquoted(spelling[1:]).partition(".")[2]).rpartition("::")[2]
    return "" if name == "anon" else name.partition("<")[0]
