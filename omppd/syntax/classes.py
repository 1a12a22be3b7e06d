"""What a class takes from its base classes."""

from collections.abc import Iterator

from omppd.syntax.outline import Item
from omppd.syntax.signatures import signature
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
    classes = [item for item in unit.all_items if item.members]
    pending = [member.owner] if member.owner else []
    while pending:
        derived = pending.pop()
        names = set(_base_names(unit, derived))
        bases = [item for item in classes if item.last < derived.first and item.members[0].scope[-1] in names]
        classes = [item for item in classes if item not in bases]
        pending += bases
        yield from bases


def _base_names(unit: Parsed, derived: Item) -> Iterator[str]:
    """The words of its list of bases, without those of their template arguments."""
    head, depth = unit.tokens.words[derived.start : derived.members[0].first], 0
    for word in head[head.index(":") : head.index("{")] if ":" in head and "{" in head else ():
        depth += word.count("<") - word.count(">")
        if not depth:
            yield word
