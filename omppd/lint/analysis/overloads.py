"""The functions that share a family's name."""

from collections import defaultdict

from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.tokens import Tokens
from omppd.lower.variants.by_compiler import signature
from omppd.lower.variants.families import Family, Variant


def overload_sets(tokens: Tokens, family: Family, with_bases: bool = False) -> list[list[Variant]]:
    """The variants of each. `with_bases` adds an empty list for each function that has none."""
    sets: dict[object, list[Variant]] = defaultdict(list)
    for variant in family.variants:
        sets[_identity(tokens, variant.item)].append(variant)
    for base in family.bases if with_bases else ():
        if base.is_function:
            sets.setdefault(_identity(tokens, base), [])
    return list(sets.values())


def _identity(tokens: Tokens, item: Item) -> tuple[object, ...]:
    """Templates with the same parameters are often told apart by their constraints."""
    if not tokens.cxx:
        return ()
    end = item.body if item.body >= 0 else item.last
    around = [*tokens.words[item.head : item.name_at], *tokens.words[tokens.partner[item.parameters] : end]]
    is_constrained = item.is_template and (around.count("<") > 1 or "requires" in around or "decltype" in around)
    return (*signature(tokens, item), *(around if is_constrained else ()))
