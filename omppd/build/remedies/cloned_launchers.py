"""GCC gives a function's `target_clones` to its kernels too, and libgomp then finds none of them on any device.

So a function that holds a kernel loses the attribute, in each of its declarations.
"""

from omppd.kernels.sites import find_sites
from omppd.syntax.unit import Parsed

_ATTRIBUTES = ("target_clones", "__target_clones__")


def without_cloned_launchers(unit: Parsed) -> Parsed:
    if "target_clones" not in unit.text:
        return unit
    tokens = unit.tokens
    launchers = {
        item.name for site in find_sites(unit) if site.directive.is_kernel and (item := unit.item_at(site.token))
    }
    marks = (at for word in _ATTRIBUTES for at in tokens.places(word) if tokens.words[at + 1] == "(")
    own = (at for at in marks if (item := unit.item_at(at)) and item.name in launchers and at < item.head_stop)
    return unit.edited([tokens.blank(at, tokens.partner[at + 1]) for at in own])
