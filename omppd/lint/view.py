"""One target's pass, as rules look at it."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from omppd.lint.report import Finding
from omppd.regions.elide import Extent
from omppd.support.diagnostics import Diagnostic, Location
from omppd.support.text import LineMap
from omppd.unit.front import PassText
from omppd.variants.families import Family, find_families
from omppd.variants.setting import Setting

_BEGIN, _END = "#pragma omppd begin ", "#pragma omppd end"


class MacroEvent(NamedTuple):
    name: str
    definition: str | None  # what follows the name; None for an `#undef`
    location: Location
    region: Extent | None
    is_system: bool


class View:
    """`unit` and `tokens` are of the text with its regions elided but no variant chosen yet."""

    def __init__(self, text: PassText, setting: Setting) -> None:
        self.text = text
        self.setting = setting
        self.label = text.target.label
        self.elided = text.elided
        self.unit = setting.unit
        self.tokens = setting.unit.tokens

    def found(self, diagnostic: Diagnostic) -> Finding:
        return Finding(diagnostic, (self.label,))

    @cached_property
    def families(self) -> list[Family]:
        return find_families(self.setting)

    @cached_property
    def keeps_regions(self) -> bool:
        return any(region.kept for region in self.elided.regions)

    def _follow(self, pragma: str, enclosing: list[Extent | None]) -> None:
        if pragma.startswith(_BEGIN):
            enclosing.append(self.elided.regions[int(pragma[len(_BEGIN) :])])
        elif pragma == _END:
            enclosing.pop()

    @cached_property
    def _region_changes(self) -> list[tuple[int, Extent | None]]:
        enclosing: list[Extent | None] = [None]
        changes = [(-1, enclosing[-1])]
        for index in self.tokens.pragmas:
            self._follow(self.tokens.words[index], enclosing)
            changes.append((index, enclosing[-1]))
        return changes

    def begins_region(self, index: int) -> bool:
        return self.tokens.words[index].startswith(_BEGIN)

    def region_at(self, index: int) -> Extent | None:
        """The innermost region that holds a token."""
        changes = self._region_changes
        return changes[bisect_right(changes, index, key=lambda change: change[0]) - 1][1]

    @cached_property
    def macro_events(self) -> list[MacroEvent]:
        """In order, every `#define` and `#undef` of each macro that some kept region defines."""
        if not self.keeps_regions:
            return []
        lines = LineMap(self.elided.listing())
        enclosing: list[Extent | None] = [None]
        found = []
        for offset, line in lines.directives:
            if line.startswith(("#define ", "#undef ")):
                rest = line.partition(" ")[2]
                name = rest.partition(" ")[0].partition("(")[0]
                found.append((name, rest[len(name) :] if line[1] == "d" else None, offset, enclosing[-1]))
            else:
                self._follow(line, enclosing)
        wanted = {name for name, definition, _, region in found if region and definition is not None}
        events = []
        for name, definition, offset, region in found:
            if name in wanted:
                marker = lines.at(offset)
                events.append(MacroEvent(name, definition, Location(marker.file, marker.line), region, marker.system))
        return events


def describe_region(region: Extent | None) -> str:
    return f"under match({region.selector})" if region else "outside any region"
