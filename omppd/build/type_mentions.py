"""The words of a source line that may be the type in a cast. The layout check asks the compilers what they mean."""

import re
from collections import defaultdict
from functools import cache, cached_property

from omppd.abi.flow.pairing import Mention
from omppd.regions.source import Sources
from omppd.support.diagnostics import Place
from omppd.support.text import IDENTIFIER
from omppd.unit.front import PassText

# `(real *)pool`, `static_cast<real *>(pool)`, `real const &x`, `Vec<real>`, and `(pointer)pool`.
_IN_TYPE = re.compile(
    rf"\b({IDENTIFIER})\s*(?:const\s*)?(?:[*&]+\s*(?:const\s*)?(?:\)|>\s*\()[\s(&]*({IDENTIFIER})|[*&>]|,(?=[^<(;]*>))"
    rf"|(?<![\w\s])\s*\(({IDENTIFIER})\)\s*({IDENTIFIER})"
)


class TypeMentions:
    def __init__(self, sources: Sources, host: PassText, device: PassText) -> None:
        self._sources = sources
        self._passes = (host, device)
        self.at = cache(self._at)

    @cached_property
    def _lines(self) -> dict[Place, str]:
        """Of the device's text, but for system headers."""
        text = self._passes[1].lowered.text
        lines: dict[Place, str] = defaultdict(str)
        line_map = self._passes[1].lowered.tokens.lines
        ends = [offset for offset, _ in line_map.directives[1:]] + [len(text)]
        for (offset, directive), end in zip(line_map.directives, ends, strict=True):
            start = offset + len(directive) + 1
            if start < end and not (marker := line_map.at(start)).system:
                for number, line in enumerate(text[start:end].split("\n"), marker.line):
                    lines[marker.file, number] += line
        return dict(lines)

    def _at(self, place: Place) -> list[Mention]:
        if place not in self._lines:
            return []
        found = [Mention(name, name, name, operand) for name, operand in _in_types(self._lines[place])]
        source = self._sources.get(place[0])
        written = source.lines[source.index_of(place[1])].text if source.lines else ""
        for name, operand in _in_types(written):
            mine, theirs = (text.elided.macros.get(name) for text in self._passes)
            if mine and theirs and mine.definition != theirs.definition:
                found.append(Mention(name, mine.definition.strip(), theirs.definition.strip(), operand))
        return found


def _in_types(line: str) -> list[tuple[str, str]]:
    """Each word, with what it casts."""
    return [(found[1] or found[3], found[2] or found[4] or "") for found in _IN_TYPE.finditer(line)]
