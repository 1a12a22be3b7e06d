"""Which arguments of a kernel are C++ variables from outside functions. IR names them without their scopes.

The host calls its own version of the kernel if a launch fails, and that call shows where each argument comes from:

    %1 = load i32, ptr @_ZN3gpu4tileE
    store i32 %1, ptr %tile.casted
    %2 = load i64, ptr %tile.casted
    call void @__omp_offloading_fe00_22202e_main_l6(i64 %2, ptr @_ZN3cpu1wE)
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from omppd.abi.demangling import outer_variable
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang.compile.kernels import argument_positions
from omppd.toolchains.clang.ir import NAME, Module, Node, split_operands, unquoted, up_to_closing

_LOADED = lazy_pattern(rf"^  (%{NAME}) = (?:load [^,]*, ptr|zext \w+|trunc [\w ]*) ([%@]{NAME})", re.MULTILINE)
_STORED = lazy_pattern(rf"^  store \w+ (%{NAME}), ptr (%{NAME})", re.MULTILINE)
_CALL = lazy_pattern(rf"^  (?:call|invoke) void @({NAME})\((.*)", re.MULTILINE)


def outer_arguments(module: Module, launcher: str, kernel: str, described: Sequence[Node | None]) -> dict[int, str]:
    """Their full names, by position. `described` is the debug information of each argument."""
    if not _is_cxx(module):
        return {}
    sources, calls = _launcher(module, launcher)
    operands = calls.get(kernel, [])
    passed = [operands[position] for position in argument_positions(module.functions[kernel]) if operands]
    found = {}
    for position, node in enumerate(described):
        value = passed[position].rpartition(" ")[2] if position < len(passed) else ""
        while value in sources:
            value = sources[value]
        symbol = unquoted(value[1:]) if value.startswith("@") else ""
        if not symbol and node and ".omp_outlined." in launcher:
            # A launch inside a task passes the task's copy.
            symbol = _defined_at(module).get((node.get("name"), node.get("file"), node.get("line")), "")
        if symbol and not symbol.startswith("__const.") and (name := outer_variable(symbol)):
            found[position] = name
    return found


@lru_cache(maxsize=4)
def _is_cxx(module: Module) -> bool:
    return "language: DW_LANG_C_plus_plus" in module.text


@lru_cache(maxsize=4)
def _launcher(module: Module, name: str) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Where each value comes from, and the arguments of each call."""
    body = module.body(module.functions[name]) if name in module.functions else ""
    sources = dict(_LOADED.findall(body))
    sources |= {place: value for value, place in _STORED.findall(body) if ".casted" in place}
    calls = {unquoted(callee): rest for callee, rest in _CALL.findall(body) if "__omp_offloading_" in callee}
    return sources, {callee: split_operands(up_to_closing(rest)) for callee, rest in calls.items()}


@lru_cache(maxsize=4)
def _defined_at(module: Module) -> dict[tuple[str | None, ...], str]:
    nodes = (module.node(reference) for reference, text in module.metadata.items() if "!DIGlobalVariable(" in text)
    outer = (node for node in nodes if module.node(node.get("scope", "")).kind != "DISubprogram" and "name" in node)
    return {(node["name"], node.get("file"), node.get("line")): node.get("linkageName", node["name"]) for node in outer}
