"""One order of variants whose first fit is the specification's choice at every call."""

from collections.abc import Sequence
from typing import NamedTuple

from omppd.diagnostics import reject
from omppd.selector.matching import Context
from omppd.selector.scoring import Ranked, tried
from omppd.syntax.outline import Item
from omppd.variants.families import Family, Variant
from omppd.variants.setting import Setting

# By a range-based `for` or a structured binding.
_CALLED_IMPLICITLY = ("begin", "end", "get")


class Outcome(NamedTuple):
    """How the variants of one function fare, over all the places that may call it."""

    reachable: dict[Variant, Ranked]
    beats: set[tuple[Variant, Variant]]
    sole_winner: Variant | None  # the variant that every call gets, if there is one


def calling_contexts(setting: Setting, family: Family) -> list[Context]:
    unit = setting.unit
    plain = setting.context_at(unit.tokens.count)
    calls = [index for index in family.mentions if (item := unit.item_at(index)) and not _declares(item, index)]
    contexts = list(map(setting.context_at, calls))
    if family.variants[0].item.is_operator:
        contexts += setting.all_contexts
    if not contexts or family.name in _CALLED_IMPLICITLY or family.name in unit.tokens.standard_functions:
        contexts.append(plain)
    for variant in family.variants:
        if variant.needs_the_compiler:
            contexts.append(plain._replace(constructs=(*plain.constructs, *variant.selector.constructs)))
    # A `requires` directive holds for the whole unit.
    return list(dict.fromkeys(context._replace(requirements=plain.requirements) for context in contexts))


def _declares(item: Item, index: int) -> bool:
    return index < item.head or index == item.name_at


def outcome_of(setting: Setting, variants: Sequence[Variant], contexts: Sequence[Context]) -> Outcome:
    reachable: dict[Variant, Ranked] = {}
    beats: set[tuple[Variant, Variant]] = set()
    winners: set[Variant | None] = set()
    for context in contexts:
        ranked = setting.rank_in(context, [variant.selector for variant in variants], variants[0].declared_at)
        order = [variants[entry.position] for entry in ranked]
        reached = len(tried(ranked))
        for place, (variant, entry) in enumerate(zip(order, ranked, strict=True)):
            if place < reached or variant.needs_the_compiler:
                reachable[variant] = entry
            if place < reached:
                beats.update((variant, other) for other in order[place + 1 :])
        winners.add(order[0] if ranked and ranked[0].match.is_static else None)
    is_settled = len(winners) == 1 and not any(variant.needs_the_compiler for variant in reachable)
    return Outcome(reachable, beats, winners.pop() if is_settled else None)


def best_first(setting: Setting, outcomes: Sequence[Outcome]) -> list[Variant]:
    """Across overloads too, since two of them may be one function in two spellings."""
    scores = {variant: entry.score for outcome in outcomes for variant, entry in outcome.reachable.items()}
    beats = {pair for outcome in outcomes for pair in outcome.beats}
    remaining = sorted(scores, key=lambda variant: (-scores[variant], variant.declared_at))
    order = []
    while remaining:
        unbeaten = (variant for variant in remaining if not any((other, variant) in beats for other in remaining))
        if (best := next(unbeaten, None)) is None:
            text = f"the variants of the overloaded '{remaining[0].item.name}' rank differently from call to call"
            location = setting.unit.tokens.location(remaining[0].declared_at)
            raise reject("unsupported", text, location, "give the base a name of its own")
        order.append(best)
        remaining.remove(best)
    return order
