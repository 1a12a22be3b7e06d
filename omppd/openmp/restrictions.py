"""What the specification forbids in a selector that parses."""

from collections.abc import Sequence

from omppd.openmp.expression import constant_value
from omppd.openmp.model import MATCH_MODES, REQUIREMENTS, TRAITS_BY_SET, BadSelector, Selector, Trait
from omppd.openmp.simd import clauses_of

_ONE_PROPERTY = ("condition", "device_num", "uid", "atomic_default_mem_order")


def check_restrictions(selector: Selector) -> None:
    for set_name in TRAITS_BY_SET:
        traits = selector.in_set(set_name)
        _check_distinct([trait.name for trait in traits], "trait")
        properties = [(trait.name, name) for trait in traits for name in trait.properties if trait.name != "device_num"]
        if ("kind", "any") in properties and len(properties) > 1:
            raise BadSelector("kind(any) cannot stand with another property in its set")
    for trait in selector:
        _check_trait(trait)
    check_one_match_mode(selector)


def check_one_match_mode(selector: Selector) -> None:
    modes = [name for name in selector.extensions if name in MATCH_MODES]
    if len(modes) > 1:
        raise BadSelector(f"{modes[0]} and {modes[1]} cannot govern one selector")


def _check_distinct(names: Sequence[str], what: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise BadSelector(f"the {what} '{name}' is given twice")
        seen.add(name)


def _check_trait(trait: Trait) -> None:
    _check_distinct(trait.properties, "property")
    if trait.score and trait.set not in ("implementation", "user"):
        raise BadSelector(f"a score is not allowed in the '{trait.set}' set")
    if trait.score and (constant_value(trait.score) or 0) < 0:
        raise BadSelector(f"the score {trait.score} is negative")
    if trait.name not in TRAITS_BY_SET[trait.set]:
        return
    if trait.set == "construct" or trait.name in REQUIREMENTS:
        if trait.name == "simd":
            clauses_of(trait.properties)
        elif trait.properties:
            raise BadSelector(f"'{trait.name}' takes no properties")
    elif not trait.properties:
        raise BadSelector(f"'{trait.name}' needs a property in parentheses")
    elif trait.name in _ONE_PROPERTY and len(trait.properties) > 1:
        raise BadSelector(f"'{trait.name}' takes one property")
