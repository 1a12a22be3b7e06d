"""What a class takes from its base classes."""

from collections.abc import Iterator
from itertools import dropwhile

from omppd.syntax.declarators import TAGS, tag_body
from omppd.syntax.outline import Item
from omppd.syntax.signatures import signature
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed


def is_virtual(unit: Parsed, member: Item) -> bool:
    """By its own words, or because it overrides a function that a base class declares in the same way."""
    tokens = unit.tokens
    if _says_virtual(unit, member):
        return True
    inherited = (found for base in _ancestors(unit, member) for found in base.members if found.name == member.name)
    return any(
        _says_virtual(unit, found) and signature(tokens, found)[1:] == signature(tokens, member)[1:]
        for found in inherited
    )


def _says_virtual(unit: Parsed, member: Item) -> bool:
    return not {"virtual", "override", "final"}.isdisjoint(unit.tokens.words[member.start : member.head_stop])


def _ancestors(unit: Parsed, member: Item) -> Iterator[Item]:
    """Going by names alone, so a class that an alias or a template's parameter stands for is missed."""
    tokens = unit.tokens
    wanted = set(_base_names(tokens, member.owner)) if member.owner else set()
    if not wanted:
        return
    # A base class stands before the classes that derive from it.
    for item in reversed(unit.all_items):
        if item.last < member.first and tokens.words[item.start] in TAGS:
            name, body = tag_body(tokens, item.start, item.last)
            if body >= 0 and name >= 0 and tokens.words[name] in wanted:
                wanted.update(_base_names(tokens, item))
                yield item


def _base_names(tokens: Tokens, derived: Item) -> Iterator[str]:
    """The words of its list of bases, without those of their template arguments."""
    head, depth = tokens.words[derived.start : tag_body(tokens, derived.start, derived.last)[1]], 0
    for word in dropwhile(lambda word: word != ":", head):
        depth += word.count("<") - word.count(">")
        if not depth:
            yield word
