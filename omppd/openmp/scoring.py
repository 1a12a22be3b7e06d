"""The specification's scores, and the order in which candidates are tried."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from omppd.openmp.expression import constant_value
from omppd.openmp.matching import Context, Match, construct_positions, match
from omppd.openmp.model import DEVICE_TRAITS, BadSelector, Selector, Trait


class Ranked(NamedTuple):
    position: int  # among the selectors given
    score: int
    match: Match
    open_score: str = ""  # an expression that adds to the score


def rank(selectors: Sequence[Selector], context: Context) -> list[Ranked]:
    """The selectors that can match, best first; a tie goes to the first given."""
    matches = {position: found for position, selector in enumerate(selectors) if (found := match(selector, context))}
    outdone = _strict_subsets({position: selectors[position] for position in matches})
    ranked = [
        Ranked(position, 0 if position in outdone else score(selectors[position], context), found)
        for position, found in matches.items()
    ]
    ranked.sort(key=lambda candidate: -candidate.score)
    rests = {
        entry.position: "" if entry.position in outdone else open_score(selectors[entry.position]) for entry in ranked
    }
    return _compared_in_code(ranked, rests) if len(ranked) > 1 and any(rests.values()) else ranked


def open_condition(selector: Selector) -> str:
    """Its condition, if that is no literal."""
    return selector.condition if selector.condition and constant_value(selector.condition) is None else ""


def open_score(selector: Selector) -> str:
    """The sum of its scores that are no literals, as a template's parameter is not."""
    return " + ".join(f"({trait.score})" for trait in selector if trait.score and constant_value(trait.score) is None)


def _compared_in_code(ranked: Sequence[Ranked], rests: dict[int, str]) -> list[Ranked]:
    """Each candidate gets the further condition that no later one holds and scores better."""
    if any(entry.match.target_device for entry in ranked):
        raise BadSelector("omppd cannot rank a 'target_device' selector against a score that varies by instance")

    def total(entry: Ranked) -> str:
        return f"{entry.score}LL + {rests[entry.position] or 0}"

    compared = []
    for turn, entry in enumerate(ranked):
        tests = [f"({entry.match.condition})"] if entry.match.condition else []
        for rival in ranked[turn + 1 :]:
            beats = ">=" if rival.position < entry.position else ">"
            tests.append(f"!(({rival.match.condition or 1}) && {total(rival)} {beats} {total(entry)})")
        found = entry.match._replace(condition=" && ".join(tests))
        compared.append(entry._replace(match=found, open_score=rests[entry.position]))
    return compared


def tried(ranked: Sequence[Ranked]) -> Sequence[Ranked]:
    """The candidates that can be reached: those up to the first with no run-time part."""
    return next((ranked[: index + 1] for index, entry in enumerate(ranked) if entry.match.is_static), ranked)


def score(selector: Selector, context: Context) -> int:
    total = 1 + sum(2**position for position in construct_positions(selector.constructs, context.constructs) or ())
    for trait in selector:
        if trait.score:
            total += _explicit_score(trait)
        elif trait.name in DEVICE_TRAITS and not _says_nothing(trait):
            total += 2 ** (len(context.constructs) + DEVICE_TRAITS.index(trait.name))
    return total


def _explicit_score(trait: Trait) -> int:
    return constant_value(trait.score or "0") or 0


def _says_nothing(trait: Trait) -> bool:
    return trait.name == "kind" and trait.properties == ("any",)


def _items(selector: Selector) -> set[tuple[str, str, str, int | str]]:
    return {
        (trait.set, trait.name, name, open_score(Selector([trait])) or _explicit_score(trait))
        for trait in selector
        if not _says_nothing(trait)
        for name in ("", *trait.properties)
    }


def _strict_subsets(selectors: dict[int, Selector]) -> set[int]:
    """The selectors for which another has all the same traits and properties, and more."""
    items = {position: _items(selector) for position, selector in selectors.items()}
    holders: dict[object, list[int]] = defaultdict(list)
    for position, found in items.items():
        for item in found:
            holders[item].append(position)

    def is_subset(smaller: int, larger: int) -> bool:
        is_in_order = construct_positions(selectors[smaller].constructs, selectors[larger].constructs) is not None
        return items[smaller] < items[larger] and is_in_order

    everyone = list(items)
    # To avoid comparing every pair, each is compared only with the selectors that have its rarest item.
    rivals = {
        position: min(map(holders.__getitem__, found), key=len, default=everyone) for position, found in items.items()
    }
    return {position for position in items if any(is_subset(position, other) for other in rivals[position])}
