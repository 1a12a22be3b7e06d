"""The effective selector of a directive inside a region."""

from omppd.openmp.model import BadSelector, Selector, Trait
from omppd.openmp.restrictions import check_one_match_mode


def nested(inner: Selector, outer: Selector) -> Selector:
    """The inner traits, then the outer ones. A trait that both give must hold as each gives it."""
    merged = {(trait.set, trait.name): trait for trait in inner}
    for trait in outer:
        key = (trait.set, trait.name)
        merged[key] = _both(merged[key], trait) if key in merged else trait
    selector = Selector(merged.values())
    check_one_match_mode(selector)
    return selector


def _both(inner: Trait, outer: Trait) -> Trait:
    if inner.score.split() != outer.score.split():
        raise BadSelector(f"'{inner.name}' has another score in the enclosing region")
    if inner.properties == outer.properties:
        return inner
    if inner.name == "condition":
        return inner._replace(properties=(f"({inner.properties[0]}) && ({outer.properties[0]})",))
    if inner.name == "device_num":
        raise BadSelector("'device_num' has another value in the enclosing region")
    return inner._replace(properties=tuple(dict.fromkeys(inner.properties + outer.properties)))
