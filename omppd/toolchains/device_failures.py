"""A device link's failure, explained at the user's source."""

import os
import re
from collections.abc import Callable, Sequence

from omppd.abi.dwarf_index import unmangled_name
from omppd.diagnostics import Location
from omppd.text import read_text
from omppd.toolchains.interface import LinkTarget, LinkUnit

_UNRESOLVED = re.compile(
    r"(?:unresolved symbol|undefined (?:\w+ )?symbol:|[Uu]ndefined reference to) [`'‘]?([^\s'’(]+)"
)
_WIDE_FLOAT = r"unsupported mode .[XT][FC].|\d+-bit-precision floating-point numbers unsupported"


def _first_mention(unit: LinkUnit, pattern: str) -> Location:
    """A manifest has no lines, so they are looked for in the source, if it is still where it was."""
    source = unit.manifest.source
    lines = read_text(source).splitlines() if os.path.isfile(source) and not unit.is_foreign else []
    first_kernel = next((index for index, line in enumerate(lines) if re.search(r"pragma.*(target|acc)", line)), 0)
    for index in [*range(first_kernel, len(lines)), *range(first_kernel)]:
        if found := re.search(pattern, lines[index]):
            return Location(source, index + 1, found.start() + 1)
    return Location(source)


def unresolved(symbol: str, units: Sequence[LinkUnit], target: LinkTarget) -> str:
    name = unmangled_name(symbol)
    word = rf"\b{re.escape(name.rpartition(':')[2])}\b"
    users = [
        unit
        for unit in units
        if any(name.rpartition(":")[2] == unmangled_name(need) for need in unit.code_for(target).needs)
    ]
    places = [_first_mention(unit, word) for unit in users or units]
    place = next((found for found in places if found.line), places[0] if users else "omppd")
    return (
        f"{place}: error: device code uses '{name}', which nothing defines for {target.label}\n"
        f"{place}: note: put its definition under '#pragma omp declare target' in a unit of this link;"
        " a device cannot reach into a shared library or the host's code\n"
    )


def explain_failure(
    messages: str, units: Sequence[LinkUnit], target: LinkTarget, culprit: Callable[[str], LinkUnit | None]
) -> str:
    """`culprit` finds the first unit that, built alone, draws a message which matches a pattern."""
    if symbols := _UNRESOLVED.findall(messages):
        return "".join(unresolved(symbol, units, target) for symbol in dict.fromkeys(symbols))
    if re.search(_WIDE_FLOAT, messages):
        unit = culprit(_WIDE_FLOAT)
        place = _first_mention(unit, r"long\s+double|_Float128|__float128") if unit else "omppd"
        return (
            f"{place}: error: device code uses 'long double' or a wider type, which {target.label} does not have\n"
            f"{place}: note: a member of a struct that a kernel receives counts, even if it is never touched; use 'double'\n"
        )
    return f"{messages}omppd: error: the image for {target.label} cannot be built\n"
