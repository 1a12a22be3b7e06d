"""Which tokens of a pass come from a macro whose value differs by target."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher

from omppd.lint.view import View
from omppd.regions.source import Sources
from omppd.support.text import IDENTIFIER, NUMBER
from omppd.unit.causes import differing_macros

_WORD = re.compile(rf"{IDENTIFIER}|{NUMBER}")
_PIECE = re.compile(rf"{_WORD.pattern}|\S")


def per_target_macros(one: View, other: View) -> list[str]:
    """Those that both passes define, with other values."""
    theirs = other.elided.macros
    return [
        name
        for name, macro in one.elided.macros.items()
        if name in theirs and macro.definition.split() != theirs[name].definition.split()
    ]


def expansion_words(view: View, macro: str) -> set[str]:
    found, pending = {macro}, [macro]
    while pending:
        known = view.elided.macros.get(pending.pop())
        definition = re.sub(r"^\([^)]*\)", "", known.definition) if known else ""
        parameters = _WORD.findall(known.definition.partition(")")[0]) if known and known.definition[:1] == "(" else []
        new = set(_WORD.findall(definition)) - found - set(parameters)
        found |= new
        pending += new
    return found


def expanded_tokens(view: View, other: View, macros: Iterable[str], sources: Sources) -> dict[str, set[int]]:
    """By macro. A token counts if the macro's value has it, and its line leads to the macro but does not spell it."""
    tokens, values = view.tokens, {macro: expansion_words(view, macro) for macro in macros}
    any_value = set().union(*values.values())
    by_line = defaultdict(list)
    for index, word in enumerate(tokens.words if values else ()):
        if _has_any(word, any_value):
            by_line[tokens.location(index)[:2]].append(index)
    marked = defaultdict(set)
    for (file, line), candidates in by_line.items():
        source = sources.get(file)
        written = _PIECE.findall(source.lines[source.index_of(line)].text) if source.lines else []
        reached = [macro for macro in differing_macros(written, view.text, other.text) if macro in values]
        for index in set(candidates) - _written_out(view, candidates[0], written) if reached else ():
            for macro in reached:
                if _has_any(tokens.words[index], values[macro]):
                    marked[macro].add(index)
    return marked


def _has_any(token: str, words: set[str]) -> bool:
    return token in words or (token[:1] == "#" and not words.isdisjoint(_WORD.findall(token)))


def _written_out(view: View, index: int, written: list[str]) -> set[int]:
    """The tokens of one line that stand in the source as they are."""
    tokens = view.tokens
    start, stop = tokens.text.rfind("\n", 0, tokens.starts[index]), tokens.text.find("\n", tokens.starts[index])
    first, last = index, index
    while first and tokens.starts[first - 1] > start:
        first -= 1
    while last + 1 < tokens.count and tokens.starts[last + 1] < stop:
        last += 1
    blocks = SequenceMatcher(None, tokens.words[first : last + 1], written, autojunk=False).get_matching_blocks()
    return {first + block.a + offset for block in blocks for offset in range(block.size)}
