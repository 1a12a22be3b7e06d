"""What the symbol of a template's instance says about its arguments."""

import re
from collections.abc import Iterator
from functools import cache

from omppd.abi.dwarf_index import leading_names
from omppd.abi.facts import is_static_local
from omppd.openmp.directive import closing_parenthesis
from omppd.support.patterns import lazy_pattern
from omppd.support.text import decode, encode

_PARAMETERS = lazy_pattern(r"(?:(?<=[\w>])(?<!\{lambda)(?<!operator)|(?<=operator\(\)))\(")
_LAST_NAME = lazy_pattern(r"(?:operator\(\)|\b\w+)$")
_SCOPE_FOLLOWS = lazy_pattern(r"(?: const| volatile| &&?)*::")


@cache
def demangled(symbol: str) -> str:
    """As C++ spells it; the symbol itself where the C++ library is not at hand."""
    if not symbol.startswith("_Z"):
        return symbol
    import ctypes

    try:
        demangle = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
    except OSError:
        return symbol
    demangle.restype = ctypes.c_char_p
    spelled = demangle(encode(symbol), None, None, None)
    return decode(spelled) if spelled else symbol


def outer_variable(symbol: str) -> str | None:
    """`gpu::tile` for `_ZN3gpu4tileE`, without any `@module`. None for a static variable inside a function."""
    if is_static_local(symbol):
        return None
    if demangled(symbol) == symbol:
        # An older C++ library cannot read the name of a module.
        return "::".join(leading_names(symbol))
    return re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]|@[\w.]+", "", demangled(symbol))


def have_same_template_arguments(one: str, other: str) -> bool:
    """Of two symbols for one template. Its parameters may differ, as may those of a function that holds a lambda."""
    return one == other or without_parameters(demangled(one)) == without_parameters(demangled(other))


def without_parameters(name: str) -> str:
    """`void run<f::{lambda(int)#1}>` for `void run<f(float)::{lambda(int)#1}>(int)`."""
    while (opening := _PARAMETERS.search(name)) and (closing := closing_parenthesis(name, opening.start())):
        name = name[: opening.start()] + name[closing + 1 :]
    return name


def enclosing_functions(symbol: str) -> Iterator[tuple[str, str]]:
    """The innermost scope and the name of each function whose lambdas or classes it names.

    They are ("grid", "fill") and ("", "main") for `run<grid<int>::fill(int)::own, main::{lambda()#1}>`.
    """
    name = re.sub(r"\[abi:\w+\]", "", demangled(symbol))
    if re.search(r"\bmain::", name):
        yield "", "main"
    for opening in _PARAMETERS.finditer(name):
        closing = closing_parenthesis(name, opening.start())
        function = _LAST_NAME.search(_without_last_arguments(name[: opening.start()]))
        if closing and function and _SCOPE_FOLLOWS.match(name, closing + 1):
            before = function.string[: function.start()]
            scope = (
                _LAST_NAME.search(_without_last_arguments(before.removesuffix("::"))) if before.endswith("::") else None
            )
            yield scope[0] if scope else "", function[0]


def _without_last_arguments(name: str) -> str:
    """`ns::f` for `ns::f<g<int> >`."""
    depth = 0
    for position in reversed(range(len(name))):
        if not depth and name[position] != ">":
            return name[: position + 1]
        depth += {">": 1, "<": -1}.get(name[position], 0)
    return name
