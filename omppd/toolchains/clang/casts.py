"""The types through which a kernel, or a function that it calls, uses an untyped pointer."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from omppd.abi.types import Type
from omppd.toolchains.clang.debug_types import DebugTypes
from omppd.toolchains.clang.ir import NAME, Function, Module, split_operands, unquoted

_INSTRUCTION = re.compile(rf"^  (?:%({NAME}) = )?(?:tail )?(\w+) (.*?)(?:, !dbg (!\d+).*)?$", re.MULTILINE)
_FLAGS = re.compile(r"\b(?:inbounds|nuw|nusw|volatile|atomic) ")
_SCALARS = {"half": ("float", 2), "float": ("float", 4), "double": ("float", 8), "x86_fp80": ("float", 16)}
# IR does not tell signed from unsigned.
_SCALARS |= {f"i{8 * size}": ("signed", size) for size in (2, 4, 8, 16)}


def _value(operand: str) -> str:
    return unquoted(operand.rpartition(" %")[2]) if " %" in operand else ""


class Casts:
    def __init__(self, module: Module, types: DebugTypes) -> None:
        self._module = module
        self._types = types

    def of_kernel(self, kernel: str, variables: set[str], members: set[str]) -> dict[str, int]:
        """By where each is used. These variables and members hold untyped pointers."""
        # The bodies that Clang outlines from a kernel are named for it, and keep its variables' names.
        outlined = [
            function
            for function in self._module.functions_named(kernel)
            if not function.name[len(kernel) :][:1].isdigit()
        ]
        pending = [(function, frozenset(variables)) for function in outlined]
        followed, found = set(), {}
        turns: Counter[str] = Counter()
        while pending:
            function, tainted = pending.pop()
            if (function.name, tainted) not in followed:
                followed.add((function.name, tainted))
                for place, type_name in self._follow(function, set(tainted), members, pending):
                    for type_ in self._named(type_name):
                        turns[place] += 1
                        found[f"{place}#{turns[place]}"] = type_
        return found

    def _follow(
        self, function: Function, tainted: set[str], members: set[str], pending: list[tuple[Function, frozenset[str]]]
    ) -> Iterator[tuple[str, str]]:
        """Unoptimised code keeps each variable in memory, so a place that holds a tainted pointer counts as tainted."""
        holders = set()
        for result, operation, rest, debug in _INSTRUCTION.findall(self._module.body(function)):
            result, operands = unquoted(result), split_operands(_FLAGS.sub("", rest))
            accessed = ""
            if operation == "store" and _value(operands[0]) in tainted:
                holders.add(_value(operands[1]))
            elif operation == "store" and _value(operands[1]) in tainted:
                accessed = operands[0].rpartition(" ")[0]
            elif operation == "load" and (
                _value(operands[1]) in holders or (operands[0] == "ptr" and _value(operands[1]) in tainted)
            ):
                tainted.add(result)
            elif operation == "load" and _value(operands[1]) in tainted:
                accessed = operands[0]
            elif operation == "getelementptr" and result.rstrip("0123456789") in members:
                tainted.add(result)
            elif operation == "getelementptr" and _value(operands[1]) in tainted:
                accessed = operands[0]
                tainted.update([result] * (not accessed.startswith("%")))
            elif operation in ("inttoptr", "ptrtoint", "add") and _value(operands[0].partition(" to ")[0]) in tainted:
                tainted.add(result)
            elif operation in ("call", "invoke") and (call := re.search(rf"@({NAME})\((.*)\)", rest)):
                pending += self._callee(unquoted(call[1]), split_operands(call[2]), tainted)
            if accessed:
                yield self._place(debug), re.sub(r"^(?:\[\d+ x )+|\]+$", "", accessed)

    def _callee(self, name: str, arguments: list[str], tainted: set[str]) -> list[tuple[Function, frozenset[str]]]:
        callee = self._module.functions.get(name)
        pairs = zip(callee.parameters, arguments, strict=False) if callee and callee.is_defined else ()
        passed = frozenset(parameter.name for parameter, argument in pairs if _value(argument) in tainted)
        return [(callee, passed)] if callee and passed else []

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

    def _named(self, type_name: str) -> list[int]:
        if type_name in _SCALARS:
            kind, size = _SCALARS[type_name]
            return [self._types.add(Type(kind, type_name if kind == "float" else f"int{8 * size}_t", size))]
        aggregate = re.fullmatch(r"(?:struct|class|union)\.(?:.*::)?(\w+)[.\d]*", unquoted(type_name[1:]))
        return (
            [self._types.read(reference) for reference in self._composites.get(aggregate[1], ())] if aggregate else []
        )
