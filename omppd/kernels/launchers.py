"""The host code that a device pass must keep for its kernels to exist.

The callers of a template are found by name. If one is missed, the pass lacks a kernel and is compiled again whole.
"""

from collections import defaultdict
from collections.abc import Set
from functools import lru_cache

from omppd.kernels.sites import find_sites, is_generic
from omppd.syntax.bodies.locals import local_declarations
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


def _needs_callers(unit: Parsed, item: Item) -> bool:
    """Whether it is compiled only where it is used, as a template or a lambda at file scope is."""
    return unit.tokens.cxx and (item.body < 0 or is_generic(unit.tokens, item))


@lru_cache(maxsize=32)
def find_launchers(unit: Parsed) -> dict[Item, list[int]]:
    """Each item that has a site or instantiates a template that has one, with the tokens that do so."""
    launchers: dict[Item, list[int]] = defaultdict(list)
    for site in find_sites(unit):
        if item := unit.item_at(site.token):
            launchers[item] += [site.token, *_uses_of_holding_lambdas(unit, item, site.token)]
    pending = [item for item in launchers if _needs_callers(unit, item)]
    followed: set[str] = set()
    while pending:
        callee = pending.pop()
        for index in _uses(unit, callee, followed):
            caller = unit.item_at(index)
            if caller and index != caller.name_at:
                if caller not in launchers and _needs_callers(unit, caller):
                    pending.append(caller)
                launchers[caller].append(index)
    return {item: sorted(set(found)) for item, found in launchers.items()}


def _uses_of_holding_lambdas(unit: Parsed, item: Item, site: int) -> list[int]:
    """In `auto step = [&] { KERNEL }; step();`, the kernel exists only if the call stays."""
    words = unit.tokens.words
    if not unit.tokens.cxx or item.body < 0:
        return []
    around = [found for found in local_declarations(unit.tokens, item) if found.first < site < found.stop]
    names = {name for found in around for name in found.names}
    return [index for index in range(site, item.last) if words[index] in names]


def _uses(unit: Parsed, callee: Item, followed: set[str]) -> list[int]:
    """Nothing names an operator, so any code that has its class may call it."""

    def new_places(names: Set[str]) -> list[int]:
        places = [index for name in names - followed for index in unit.tokens.places(name)]
        followed.update(names)
        return places

    if callee.name.isidentifier() or not callee.is_function:
        return new_places(callee.declares)
    classes = callee.owner.declares if callee.owner else unit.tokens.mentions(callee.start, callee.body)
    mentions = new_places(classes & {name for item in unit.items if item.members for name in item.declares})
    holders = {holder for index in mentions if (holder := unit.item_at(index)) and holder.body >= 0}
    # A slice keeps each statement that holds one of these tokens, so listing every `;` keeps the whole body.
    bodies = (index for holder in holders for index in range(holder.body + 1, holder.last))
    return mentions + [index for index in bodies if unit.tokens.words[index] == ";"]
