"""The types through which a kernel, or a function that it calls, uses an untyped pointer.

A value is *tainted* if it may be a pointer that came untyped from the host; what it points to crosses. Unoptimised code
keeps each variable in memory, and a place that has been given a tainted pointer is a *holder*.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.types import Type, Types
from omppd.abi.untyped import Untyped
from omppd.toolchains.clang.debug_types import DebugTypes
from omppd.toolchains.clang.ir import NAME, Function, Module, split_operands, unquoted

_INSTRUCTION = re.compile(rf"^  (?:%({NAME}) = )?(?:tail )?(\w+) (.*?)(?:, !dbg (!\d+).*)?$", re.MULTILINE)
_FLAGS = re.compile(r"\b(?:inbounds|nuw|nusw|nsw|volatile|atomic) ")
_VALUE = re.compile(rf"(?<![\w\"])[%@]({NAME})(?: to \w+|, %{NAME} \]| unwind .*)?$")
_CALL = re.compile(rf"@({NAME})\((.*)\)")
_SCALARS = {"half": ("float", 2), "float": ("float", 4), "double": ("float", 8), "x86_fp80": ("float", 16)}
# IR does not tell signed from unsigned.
_SCALARS |= {f"i{8 * size}": ("signed", size) for size in (2, 4, 8, 16)}
_PASS_POINTERS_ON = ("inttoptr", "ptrtoint", "add", "and", "or", "phi", "select", "ret")
_RESULT = "(result)"


class _Instruction(NamedTuple):
    result: str
    operation: str  # a call's is the function's name
    operands: list[str]
    values: list[str]  # the name in each operand
    debug: str


class _Visit(NamedTuple):
    """A function, as it is called with some tainted arguments."""

    function: Function
    tainted: set[str]
    holders: set[str]


def _value(operand: str) -> str:
    found = _VALUE.search(operand)
    return unquoted(found[1]) if found else ""


class Casts:
    def __init__(self, module: Module, types: DebugTypes) -> None:
        self._module = module
        self._types = types
        self._instructions = cache(self._read_instructions)
        self._visits: dict[tuple[str, frozenset[str]], _Visit] = {}
        self._globals: set[str] = set()
        self._members: set[str] = set()

    def _read_instructions(self, name: str) -> list[_Instruction]:
        instructions = []
        for result, operation, rest, debug in _INSTRUCTION.findall(self._module.body(self._module.functions[name])):
            if operation in ("call", "invoke") and (call := _CALL.search(rest)):
                operation, rest = "@" + unquoted(call[1]), call[2]
            operands = split_operands(_FLAGS.sub("", rest))
            values = [_value(operand) for operand in operands]
            instructions.append(_Instruction(unquoted(result) or _RESULT, operation, operands, values, debug))
        return instructions

    def of_kernel(self, kernel: str, untyped: Untyped) -> dict[str, int]:
        """By where each is used."""
        self._visits, self._globals, self._members = {}, untyped.globals, set(untyped.members)
        # The bodies that Clang outlines from a kernel are named for it, and keep its variables' names.
        for function in self._module.functions_named(kernel):
            if not function.name[len(kernel) :][:1].isdigit():
                self._enter(function, untyped.variables)
        progress = -1
        while progress != (progress := self._progress()):
            for visit in list(self._visits.values()):
                for instruction in self._instructions(visit.function.name):
                    self._spread(visit, instruction)
        uses = dict.fromkeys(use for visit in self._visits.values() for use in self._uses(visit))
        turns: Counter[str] = Counter()
        casts = {}
        for place, type_ in uses:
            turns[place] += 1
            casts[f"{place}#{turns[place]}"] = type_
        return casts

    def _progress(self) -> int:
        return len(self._members) + sum(1 + len(visit.tainted) + len(visit.holders) for visit in self._visits.values())

    def _enter(self, function: Function, tainted: set[str]) -> _Visit:
        # An array of bytes is a tainted address, and a pointer to them a holder.
        visible = (
            {name for name in self._module.globals if unmangled_name(name) in self._globals} if self._globals else set()
        )
        return self._visits.setdefault((function.name, frozenset(tainted)), _Visit(function, tainted | visible, set()))

    def _spread(self, visit: _Visit, instruction: _Instruction) -> None:
        result, operation, operands, values, _ = instruction
        if operation == "store" and values[0] in visit.tainted:
            visit.holders.add(values[1])
            self._members.update(self._member_at(visit, values[1]))
        elif self._gives_tainted(visit, instruction):
            visit.tainted.add(result)
        if (
            operation == "getelementptr"
            and operands[0].startswith("%")
            and not self._members.isdisjoint((result, _member_name(result)))
        ):
            visit.tainted.add(result)

    def _member_at(self, visit: _Visit, address: str) -> list[str]:
        instructions = self._instructions(visit.function.name)
        is_member = any(found.result == address and found.operation == "getelementptr" for found in instructions)
        return [_member_name(address)] if is_member and not address.startswith("arrayidx") else []

    def _gives_tainted(self, visit: _Visit, instruction: _Instruction) -> bool:
        _, operation, operands, values, _ = instruction
        if operation == "load":
            return values[1] in visit.holders or (operands[0] == "ptr" and values[1] in visit.tainted)
        if operation == "getelementptr":
            # Once inside a struct, that struct's own type says what is there.
            return values[1] in visit.tainted and "%" not in operands[0]
        callee = self._module.functions.get(operation[1:]) if operation.startswith("@") else None
        if callee and callee.is_defined:
            pairs = zip(callee.parameters, values, strict=False)
            passed = {parameter.name for parameter, value in pairs if value in visit.tainted}
            return _RESULT in self._enter(callee, passed).tainted
        return operation in _PASS_POINTERS_ON and not visit.tainted.isdisjoint(values)

    def _uses(self, visit: _Visit) -> Iterator[tuple[str, int]]:
        declared = self._module.variables_of(visit.function)
        for instruction in self._instructions(visit.function.name):
            _, operation, operands, values, debug = instruction
            tainted = [position for position, value in enumerate(values) if value in visit.tainted]
            found: list[int] = []
            if operation in ("load", "getelementptr") and 1 in tainted:
                found = self._named(operands[0])
            elif operation == "store" and 1 in tainted:
                found = self._named(operands[0].rpartition(" ")[0])
            elif operation.startswith(("@llvm.memcpy", "@llvm.memmove")) and tainted:
                # A variable is copied whole, to or from untyped memory.
                found = [self._types.read(declared[value]["type"]) for value in values[:2] if value in declared]
            elif operation.startswith("@") and tainted:
                found = self._pointees(operation[1:], tainted)
            types = self._types.types
            yield from ((self._place(debug), type_) for type_ in found if not _is_bytes(types, type_))

    def _pointees(self, function: str, positions: list[int]) -> list[int]:
        """What a function of another unit takes pointers to."""
        callee, types = self._module.functions.get(function), self._types.types
        if not callee or callee.is_defined or not callee.debug:
            return []
        parameters = types[self._types.read(self._module.node(callee.debug)["type"])].members
        pointers = [types.definition(parameters[at].type) for at in positions if at < len(parameters)]
        return [pointer.target for pointer in pointers if pointer.kind == "pointer"]

    def _place(self, debug: str) -> str:
        location = self._module.node(debug)
        scope = self._types.location(self._module.node(location.get("scope", "")))
        return f"{scope.file if scope else ''}:{location.get('line', '0')}"

    @cached_property
    def _composites(self) -> dict[str, list[str]]:
        """By name; a struct with no tag is named for its typedef."""
        found: dict[str, list[str]] = {}
        for reference, text in self._module.metadata.items():
            if text.startswith(("!DICompositeType", "!DIDerivedType(tag: DW_TAG_typedef")):
                found.setdefault(self._module.node(reference).get("name", "").partition("<")[0], []).append(reference)
        return found

    def _named(self, spelling: str) -> list[int]:
        """IR leaves out template arguments, so a name may stand for several types."""
        types = self._types.types
        if array := re.fullmatch(r"\[(\d+) x (.*)\]", spelling):
            return [types.add(Type("array", target=element, length=int(array[1]))) for element in self._named(array[2])]
        if spelling in _SCALARS:
            kind, size = _SCALARS[spelling]
            return [self._scalar(Type(kind, spelling if kind == "float" else f"int{8 * size}_t", size))]
        aggregate = re.fullmatch(r"(?:struct|class|union)\.(?:.*::)?(\w+)[.\d]*", unquoted(spelling[1:]))
        return [self._types.read(found) for found in self._composites.get(aggregate[1], ())] if aggregate else []

    def _scalar(self, type_: Type) -> int:
        entries = self._types.types.entries
        return entries.index(type_) if type_ in entries else self._types.types.add(type_)


def _member_name(value: str) -> str:
    """The address of a member is named for it, with a number if that name is taken."""
    return value.rstrip("0123456789")


def _is_bytes(types: Types, type_: int) -> bool:
    definition = types.definition(type_)
    return definition.kind == "void" or types.is_untyped(type_) or (definition.size == 1 and not definition.members)
