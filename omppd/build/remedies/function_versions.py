"""Functions of which the loader picks a version for the host's processor."""

from collections.abc import Iterable

from omppd.kernels.sites import find_sites
from omppd.kernels.start_up_functions import names_attribute
from omppd.syntax.unit import Parsed


def without_cloned_launchers(unit: Parsed) -> Parsed:
    """GCC gives a function's `target_clones` to its kernels too, and libgomp then finds none of them on any device."""
    marks = _attributes(unit, "target_clones")
    holders = (unit.item_at(site.token) for site in (find_sites(unit) if marks else ()) if site.directive.is_kernel)
    launchers = {item.name for item in holders if item}
    return _without(unit, (at for at in marks if (item := unit.item_at(at)) and item.name in launchers))


def without_resolvers(unit: Parsed) -> Parsed:
    """In a device's pass Clang rejects every `ifunc`, since it has left out the resolver."""
    return _without(unit, _attributes(unit, "ifunc"))


def _attributes(unit: Parsed, name: str) -> list[int]:
    places = (*unit.tokens.places(name), *unit.tokens.places(f"__{name}__")) if name in unit.text else ()
    return [at for at in places if unit.tokens.words[at + 1] == "(" and names_attribute(unit, at)]


def _without(unit: Parsed, attributes: Iterable[int]) -> Parsed:
    return unit.edited([unit.tokens.blank(at, unit.tokens.partner[at + 1], "__unused__") for at in attributes])
