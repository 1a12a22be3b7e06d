"""The types through which a kernel, or a function that it calls, uses an untyped pointer.

A variable is *tainted* if it may hold a pointer that came untyped from the host. What it points to crosses.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.toolchains.gcc.gimple import LIST_SEPARATOR, NAME, RESULT, Body, Function, Functions, Statement, unqualified

_CAST = r"\((?P<type>(?:[^()]|\([^()]*\))*)\)"
_ACCESS = re.compile(rf"MEM ?(?:<.*?> )?\[{_CAST}&?(?P<base>{NAME})")
_COPY = re.compile(rf"(?:{_CAST} )?(?P<first>[\w$#]+(?:\.\d+(?:_\d+)?)?)(?: (?P<operator>[-+&|]) (?P<second>{NAME}))?")
_BASE = re.compile(rf"&?\(?\*?({NAME})")
_MEMBER = re.compile(r".+(?:->|\.)([^\W\d][\w$]*)(?:\.\d+)?(?:\[[^]]*\])*")
_CALL = re.compile(r"(?!MEM)([^\s(&].*) \((.*)\)")
_BYTES = ("void", "char", "unsigned char", "signed char")
_COPIERS = re.compile(r"(?:__builtin_)?(?:__)?mem(?:cpy|move)(?:_chk)?")


class Use(NamedTuple):
    """A type at which tainted memory is used; or an argument that goes to a function of another unit."""

    place: str
    name: str  # of the type, with any array bounds, or of the function
    argument: int | None = None


class _Call(NamedTuple):
    function: str
    arguments: list[str]

    def tainted_positions(self, tainted: set[str]) -> list[int]:
        return [at for at, argument in enumerate(self.arguments) if argument.removeprefix("&") in tainted]


class Flow:
    """Follows one kernel's pointers. A function is followed apart for each set of tainted arguments."""

    def __init__(self, functions: Functions, globals_: set[str], members: set[str]) -> None:
        """These variables of the device's own, and these members, hold untyped pointers."""
        self._functions = functions
        self._globals = globals_
        self._members = set(members)
        self._tainted: dict[tuple[Function, frozenset[str]], set[str]] = {}

    def uses(self, kernel: Function, variables: set[str]) -> list[Use]:
        # A variable arrives as a member of the argument record, or as a copy called `name.N`.
        self._members |= variables
        self._enter(kernel, {name for name in kernel.body.types if name.partition(".")[0] in variables})
        progress = -1
        while progress != (progress := len(self._members) + sum(1 + len(found) for found in self._tainted.values())):
            for (function, _), tainted in list(self._tainted.items()):
                for statement in function.body.statements:
                    self._spread(function.body, tainted, statement)
        uses = (
            use for (function, _), tainted in self._tainted.items() for use in self._uses_in(function.body, tainted)
        )
        return list(dict.fromkeys(use for use in uses if use.name.partition("[")[0] not in _BYTES))

    def _enter(self, function: Function, variables: set[str]) -> set[str]:
        visible = self._globals - function.body.types.keys()
        return self._tainted.setdefault((function, frozenset(variables)), variables | visible)

    def _spread(self, body: Body, tainted: set[str], statement: Statement) -> None:
        if not self._is_tainted(body, tainted, statement):
            return
        if statement.target in body.types or statement.target == RESULT:
            tainted.add(statement.target)
        elif member := _MEMBER.fullmatch(statement.target):
            self._members.add(member[1])

    def _is_tainted(self, body: Body, tainted: set[str], statement: Statement) -> bool:
        value = statement.value
        # Results and members are not declared.
        is_pointer = bool(re.search(r"[*&]$|intptr", body.types.get(statement.target, "*")))
        if copy := _COPY.fullmatch(value):
            # An integer that holds an address may stand on either side of a sum.
            is_added = copy["operator"] == "+" and not is_pointer and copy["second"] in tainted
            return is_added or copy["first"] in tainted
        if call := _call_in(statement):
            return self._returns_tainted(call, tainted) and is_pointer
        if member := _MEMBER.fullmatch(value):
            return is_pointer and member[1] in self._members
        return is_pointer and _base_of(value) in tainted

    def _returns_tainted(self, call: _Call, tainted: set[str]) -> bool:
        callees, passed = self._functions.by_name.get(call.function, []), call.tainted_positions(tainted)
        # The run time calls the body of a `parallel` or `teams` that it is given.
        for argument in call.arguments:
            for outlined in self._functions.by_name.get(argument.removeprefix("&"), ()):
                self._enter(outlined, set())
        entered = [
            self._enter(callee, {name for at, name in enumerate(callee.body.parameters) if at in passed})
            for callee in callees
        ]
        # A function of another unit, such as `memchr`, may return what it is given.
        return any(RESULT in inside for inside in entered) if callees else bool(passed)

    def _uses_in(self, body: Body, tainted: set[str]) -> Iterator[Use]:
        copied: set[str] = set()  # temporaries that hold the bytes of a small `memcpy`
        for statement in body.statements:
            place, code = statement.place, f"{statement.target} {statement.value}"
            pointers = [body.types.get(word, "") for word in re.findall(NAME, code) if word in tainted]
            pointers += [access["type"] for access in _ACCESS.finditer(code) if access["base"] in tainted]
            yield from (Use(place, _pointee(type_)) for type_ in pointers if place and re.search("[*&]", type_))
            call = _call_in(statement)
            if call and call.function not in self._functions.by_name:
                yield from (Use(place, call.function, at) for at in call.tainted_positions(tainted))
            ends = _copied_between(statement, call)
            if any(_base_of(end) in tainted or end in copied for end in ends):
                copied.update(ends)
                objects = (_base_of(end) for end in ends if "&" in end and "->" not in end)
                yield from (Use(place, _pointee(body.types[name])) for name in objects if name in body.types)


def _call_in(statement: Statement) -> _Call | None:
    found = _CALL.fullmatch(statement.value)
    return _Call(found[1], LIST_SEPARATOR.split(found[2])) if found else None


def _copied_between(statement: Statement, call: _Call | None) -> list[str]:
    """The two ends of a `memcpy`, which GCC turns into a move where it is small."""
    if call:
        return call.arguments[:2] if _COPIERS.fullmatch(call.function) else []
    return [statement.target, statement.value] if "{ref-all}" in statement.target + statement.value else []


def _base_of(reference: str) -> str:
    """The variable through which memory is reached."""
    if access := _ACCESS.search(reference):
        return access["base"]
    found = _BASE.match(reference)
    return found[1] if found else ""


def _pointee(pointer_type: str) -> str:
    return re.sub(r"[*&].*", "", unqualified(pointer_type)).strip()
