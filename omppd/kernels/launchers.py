"""The host code that a device pass must keep for its kernels to exist."""

from collections import defaultdict

from omppd.kernels.sites import Site
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


def needs_callers(unit: Parsed, item: Item) -> bool:
    """Whether it is compiled only where it is used, as a template is."""
    has_auto_parameter = item.is_function and "auto" in unit.tokens.mentions(item.parameters, item.body)
    return unit.tokens.cxx and (item.is_template or item.body < 0 or has_auto_parameter)


def find_launchers(unit: Parsed, sites: list[Site]) -> dict[Item, list[int]]:
    """Each item that has a site or instantiates a template that has one, with the tokens that do so."""
    launchers: dict[Item, list[int]] = defaultdict(list)
    for site in sites:
        if item := unit.item_at(site.token):
            launchers[item].append(site.token)
    pending = [item for item in launchers if needs_callers(unit, item)]
    places: dict[str, list[int]] = defaultdict(list)
    for index, word in enumerate(unit.tokens.words) if pending else ():
        places[word].append(index)
    while pending:
        callee = pending.pop()
        for index in _uses(unit, callee, places):
            caller = unit.item_at(index)
            if caller and index != caller.name_at:
                if caller not in launchers and needs_callers(unit, caller):
                    pending.append(caller)
                launchers[caller].append(index)
    return {item: sorted(found) for item, found in launchers.items()}


def _uses(unit: Parsed, callee: Item, places: dict[str, list[int]]) -> list[int]:
    """Nothing names an operator, so any code that has its class may call it."""
    if callee.name.isidentifier() or not callee.is_function:
        return [index for name in callee.declares for index in places.pop(name, ())]
    classes = callee.owner.declares if callee.owner else unit.tokens.mentions(callee.start, callee.body)
    known = {name for item in unit.items if item.members for name in item.declares}
    mentions = [index for name in classes & known for index in places.pop(name, ())]
    holders = {holder for index in mentions if (holder := unit.item_at(index)) and holder.body >= 0}
    # A token in each of their statements keeps them all.
    bodies = (index for holder in holders for index in range(holder.body + 1, holder.last))
    return mentions + [index for index in bodies if unit.tokens.words[index] == ";"]
