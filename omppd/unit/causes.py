"""Why a stretch of source reads differently in two passes: the regions around it, and the macros in it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from omppd.regions.elide import Region
from omppd.regions.source import LineKind, Sources
from omppd.support.diagnostics import Location, Note
from omppd.syntax.lexer import names_in

if TYPE_CHECKING:
    from omppd.unit.passes import PassText

_MOST_NOTES = 3


def encloses(region: Region, place: Location) -> bool:
    is_after = place.file == region.begin.file and place.line >= region.begin.line
    is_before = place.file == region.end.file and place.line <= region.end.line
    is_between = is_after and is_before if region.begin.file == region.end.file else is_after or is_before
    return is_between or place.file in region.headers


def differing_macros(words: Sequence[str], one: "PassText", other: "PassText") -> list[str]:
    """Those among `words`, or in what they expand to, that the two passes define differently."""
    found, seen = [], dict.fromkeys(words)
    pending = list(seen)[::-1]
    while pending:
        name = pending.pop()
        definitions = [macro.definition if (macro := text.elided.macros.get(name)) else None for text in (one, other)]
        if definitions[0] != definitions[1]:
            found.append(name)
        elif definitions[0]:
            inner = [word for word in names_in(definitions[0]) if word not in seen]
            seen |= dict.fromkeys(inner)
            pending += inner
    return found


def words_at(sources: Sources, first: Location, last_line: int) -> list[str]:
    """The identifiers of some lines, and of the conditionals around them."""
    source = sources.get(first.file)
    start, stop = source.index_of(first.line), source.index_of(last_line) + 1
    around = [
        index
        for index, conditional in source.conditionals.items()
        if index < start < conditional.last and source.lines[index].kind is not LineKind.ENDIF
    ]
    return [word for index in (*range(max(start, 0), stop), *around) for word in names_in(source.lines[index].text)]


def _value(definition: str) -> str:
    replacement = (definition.partition(")")[2] if definition.startswith("(") else definition).strip()
    return f"'{replacement}'" if replacement else "defined"


class Causes:
    def __init__(self, sources: Sources, host: "PassText", device: "PassText") -> None:
        self._sources = sources
        self._passes = (host, device)

    def __call__(self, ranges: Sequence[tuple[Location, int]]) -> list[Note]:
        notes = [note for first, _ in ranges for note in self._regions(first)]
        words = [word for first, last_line in ranges for word in words_at(self._sources, first, last_line)]
        notes += [note for name in differing_macros(words, *self._passes) for note in self._macro(name)]
        return list(dict.fromkeys(notes))[:_MOST_NOTES]

    def _macro(self, name: str) -> list[Note]:
        """Its two values, and the regions around its definition. The device's definition is the one to show."""
        values, place = [], None
        for text in self._passes:
            macro = text.elided.macros.get(name)
            values.append(f"{_value(macro.definition) if macro else 'undefined'} for {text.target.label}")
            if macro and macro.location.line and not macro.location.file.startswith("<"):
                place = macro.location
        note = Note(f"the macro '{name}' is {' and '.join(values)}", place)
        return [note, *self._regions(place)] if place else [note]

    def _regions(self, place: Location) -> list[Note]:
        kept = [{region.begin for region in text.elided.regions if region.kept} for text in self._passes]
        return [
            Note(f"this region, match({region.selector}), is kept for {text.target.label} only", region.begin)
            for text, elsewhere in zip(self._passes, kept[::-1], strict=True)
            for region in text.elided.regions
            if region.kept and region.begin not in elsewhere and encloses(region, place)
        ]
