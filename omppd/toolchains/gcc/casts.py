"""The types through which a kernel, or a function that it calls, uses an untyped pointer."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from omppd.toolchains.gcc.dump import PLACE

_NAME = r"[\w$]+(?:\.\d+)?"
_HEAD = re.compile(r"^.*__GIMPLE \((.*)\)$", re.MULTILINE)
_DECLARATION = re.compile(rf"^\s*(\S.*?) \* ?(?:const |restrict )*({_NAME});$")
_ASSIGNMENT = re.compile(r"\s*(?:(.+?) = )?(.*);")
_ACCESS = re.compile(rf"__MEM <(.+?)(?:, \d+)?> \((?:\((?:[^()]|\([^()]*\))*\))?&?({_NAME})")
_COPY = re.compile(rf"(?:\([^()]*\) )?&?({_NAME})(?:(?: [-+&] | ?\[).*)?")
_LOAD = re.compile(r".*(?:->|\.)([\w$]+)(?:\[.*\])?")
_CALL = re.compile(r"(\S.*?) \((.*)\)")
_QUALIFIERS = re.compile(r"\b(?:const|volatile|restrict|struct|union|enum) |\bconst$")
_BYTES = ("void", "char", "unsigned char", "signed char")


class _Body(NamedTuple):
    parameters: list[str]  # as declared
    lines: list[str]


class Accesses:
    def __init__(self, dump: str, names: Sequence[str]) -> None:
        """This dump names no function, but has them in the order of `names`."""
        heads = list(_HEAD.finditer(dump))
        self._dump = dump
        self._functions: dict[str, list[_Body]] = defaultdict(list)
        for name, head, following in zip(names, heads, [*heads[1:], None], strict=True):
            lines = dump[head.end() : following.start() if following else len(dump)].splitlines()
            self._functions[_short(name)].append(_Body(re.split(r", (?![^()<>]*[)>])", head[1]), lines))

    def cast_types(self, kernel_place: str, untyped: set[str]) -> dict[str, str]:
        """By where each is used. `untyped` are the variables and members that hold such pointers."""
        found: dict[str, str] = {}
        turns: Counter[str] = Counter()
        pending = [(body, frozenset(untyped)) for body in self._kernel_bodies(kernel_place)]
        followed = set()
        while pending:
            body, tainted = pending.pop()
            uses, calls = _follow(body, set(tainted), untyped)
            for place, type_name in uses:
                turns[place] += 1
                found[f"{place}#{turns[place]}"] = type_name
            for name, positions in calls:
                for callee in self._functions.get(name, ()) if (name, positions) not in followed else ():
                    pending.append(
                        (
                            callee,
                            frozenset(
                                callee.parameters[at].rpartition(" ")[2]
                                for at in positions
                                if at < len(callee.parameters)
                            ),
                        )
                    )
                followed.add((name, positions))
        return found

    def _kernel_bodies(self, place: str) -> list[_Body]:
        bodies = []
        for found in re.finditer(rf"^( *)\[{re.escape(place)}\] #pragma omp target .*\n", self._dump, re.MULTILINE):
            end = re.compile(rf"^{found[1]}(?:\[.*\] )?#pragma omp return", re.MULTILINE).search(
                self._dump, found.end()
            )
            start = self._dump.rfind("__GIMPLE", 0, found.start())
            declarations = [line for line in self._dump[start : found.start()].splitlines() if _DECLARATION.match(line)]
            bodies.append(_Body([], declarations + self._dump[found.end() : end.start() if end else None].splitlines()))
        return bodies


def _short(name: str) -> str:
    return re.sub(r"<.*>", "", name).rpartition("::")[2]


def _follow(
    body: _Body, tainted: set[str], untyped_members: set[str]
) -> tuple[list[tuple[str, str]], list[tuple[str, tuple[int, ...]]]]:
    """The types at which tainted pointers are used, and the calls that pass one on, by position."""
    declared = [*(f"{parameter};" for parameter in body.parameters), *body.lines]
    pointees = {found[2]: found[1] for line in declared if (found := _DECLARATION.match(line))}
    statements = [
        (tag[0][1:].rsplit(":", 1)[0] if (tag := PLACE.search(line)) else "", found)
        for line in body.lines
        if (found := _ASSIGNMENT.fullmatch(PLACE.sub("", line)))
    ]
    size = -1
    while size != len(tainted):
        size = len(tainted)
        for _, statement in statements:
            copy, load = _COPY.fullmatch(statement[2]), _LOAD.fullmatch(statement[2])
            access = _ACCESS.match(statement[2].removeprefix("&"))
            if statement[1] and (
                (copy and copy[1] in tainted)
                or (load and load[1] in untyped_members)
                or (access and access[2] in tainted and "*" in access[1])
            ):
                tainted.add(statement[1])
    uses, calls = [], []
    for place, statement in statements:
        types = [type_name for type_name, pointer in _ACCESS.findall(statement[0]) if pointer in tainted]
        types += [
            pointees[pointer]
            for pointer in re.findall(rf"({_NAME})->", statement[0])
            if pointer in tainted and pointer in pointees
        ]
        names = (_QUALIFIERS.sub("", re.sub(r"[*\[].*", "", type_name)).strip() for type_name in types)
        uses += [(place, name) for name in names if name not in _BYTES]
        if (call := _CALL.fullmatch(statement[2])) and not statement[2].startswith(("__MEM", "(")):
            positions = tuple(
                at for at, argument in enumerate(call[2].split(", ")) if argument.removeprefix("&") in tainted
            )
            calls += [(_short(call[1]), positions)] * bool(positions)
    return uses, calls
