"""Each `#define` and `#undef` of the macros that a pass's regions define."""

from functools import lru_cache
from typing import NamedTuple

from omppd.regions.elide import REGION_END, Region, region_number
from omppd.support.diagnostics import Location
from omppd.support.text import LineMap
from omppd.unit.passes import PassText


class MacroEvent(NamedTuple):
    name: str
    definition: str | None  # what follows the name; None for an `#undef`
    location: Location
    region: Region | None  # the innermost
    is_system: bool


@lru_cache(maxsize=8)
def macro_history(text: PassText) -> list[MacroEvent]:
    if not text.elided.kept_regions:
        return []
    lines = LineMap(text.elided.listing())
    enclosing: list[Region | None] = [None]
    directives = []
    for offset, line in lines.directives:
        keyword, _, rest = line.partition(" ")
        if keyword in ("#define", "#undef"):
            name = rest.partition(" ")[0].partition("(")[0]
            directives.append((name, rest[len(name) :] if keyword == "#define" else None, offset, enclosing[-1]))
        elif (number := region_number(line)) is not None:
            enclosing.append(text.elided.regions[number])
        elif line == REGION_END and len(enclosing) > 1:
            enclosing.pop()
    wanted = {name for name, definition, _, region in directives if region and definition is not None}
    events = []
    for name, definition, offset, region in directives:
        if name in wanted:
            marker = lines.at(offset)
            events.append(MacroEvent(name, definition, Location(marker.file, marker.line), region, marker.system))
    return events
