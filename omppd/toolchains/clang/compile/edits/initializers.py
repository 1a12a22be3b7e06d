"""Putting a device's initializers in the order of the source.

Clang puts a variable last if it learns only later that a device has it: from a directive further down, or because
another initializer reads it. The same text, compiled as a host, has the right order.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits
from omppd.toolchains.clang.ir import NAME, Module, unquoted

_INITIALIZER = "__cxx_global_var_init"
_LIST = lazy_pattern(r'^@llvm\.global_ctors = .*|^define [^@\n]*@"?_GLOBAL__(?s:.*?)\n}', re.MULTILINE)
# An entry of `llvm.global_ctors`, or a call.
_STEP = lazy_pattern(rf"(?:i32 \d+, ptr|call) [^{{}}@\n]*@({_INITIALIZER}[.\d]*)[^{{}}\n]*")
_SYMBOL = lazy_pattern(rf"@({NAME})")


def in_source_order(device: Module, as_host: Module) -> str:
    places: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
    for place, step in enumerate(step for steps in _lists(as_host) for step in steps):
        places[_variables_of(as_host, step[1])].append(place)
    edits = []
    for steps in _lists(device):
        ranks, rank = {}, -1
        for step in steps:
            # One that the host lacks stays behind the one before it.
            if same := places[_variables_of(device, step[1])]:
                rank = same.popleft()
            ranks[step] = rank
        ordered = sorted(steps, key=ranks.__getitem__)
        edits += [Edit(*old.span(), new[0]) for old, new in zip(steps, ordered, strict=True)]
    return apply_edits(device.text, edits)


def _lists(module: Module) -> Iterator[list[re.Match[str]]]:
    for found in _LIST.finditer(module.text):
        yield list(_STEP.finditer(module.text, *found.span()))


def _variables_of(module: Module, initializer: str) -> tuple[str, ...]:
    """They identify it in both modules, which number their initializers and their private constants differently."""
    names = map(unquoted, _SYMBOL.findall(module.body(module.functions[initializer])))
    variables = (name for name in dict.fromkeys(names) if name in module.globals and name != "__dso_handle")
    return tuple(name for name in variables if not re.match(r"private |(?:\w+ )*alias ", module.globals[name]))
