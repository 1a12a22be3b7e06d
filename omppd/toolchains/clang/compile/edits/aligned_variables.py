"""Whether a unit may map a variable that would lose the alignment it asks for if it ended against a guard page."""

from collections.abc import Callable

from omppd.support.patterns import lazy_pattern
from omppd.support.text import LineMap
from omppd.toolchains.clang.compile.debug_types import DebugTypes
from omppd.toolchains.clang.flow.type_names import TypeNames
from omppd.toolchains.clang.ir import NAME, Module, unquoted

# What Clang gives by itself to any array of that many bytes or more.
_OF_LARGE_ARRAYS = 16
_TYPE = rf"(?P<type>(?:\[\d+ x )*(?:%{NAME}|\w+)\]*)"
_LOCAL = lazy_pattern(rf"= alloca {_TYPE}, align (?P<alignment>\d+)")
_GLOBAL = lazy_pattern(rf"(?!private )[\w ()]*?\b(?:global|constant) {_TYPE}.*, align (?P<alignment>\d+)")
_SYMBOL = lazy_pattern(rf"@({NAME})")
_ASKING = lazy_pattern(r"\b(?:alignas|_Alignas|aligned|__aligned__|align)\s*[(),\]]")


def has_aligned_variable(host_ir: str, preprocess: Callable[[], str]) -> bool:
    """A wrong yes costs only the check of short overruns."""
    host = Module(host_ir)
    mapping = "".join(body for body in map(host.body, host.functions.values()) if "@__tgt_target" in body)
    globals_ = (_GLOBAL.match(host.globals.get(unquoted(name), "")) for name in set(_SYMBOL.findall(mapping)))
    layout, is_in_doubt = TypeNames(host, DebugTypes(host)).layout, False
    for variable in (*_LOCAL.finditer(mapping), *filter(None, globals_)):
        size, alignment = layout(variable["type"]).size, int(variable["alignment"])
        if size % alignment:
            if not (variable["type"].startswith("[") and size > alignment == _OF_LARGE_ARRAYS):
                return True
            is_in_doubt = True
    return is_in_doubt and _asks_for_alignment(preprocess())


def _asks_for_alignment(text: str) -> bool:
    own_text = ((start, stop) for start, stop, marker in LineMap(text).stretches() if not marker.system)
    return any(_ASKING.search(text, start, stop) for start, stop in own_text)
