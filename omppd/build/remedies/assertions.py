"""GCC copies the function's name, which `assert` uses, back from an OpenACC kernel into read-only memory.

A string is not copied, so the name becomes one.
"""

from omppd.kernels.sites import find_sites
from omppd.syntax.unit import Parsed


def with_safe_assertions(unit: Parsed) -> Parsed:
    tokens = unit.tokens
    if "acc" not in tokens.models:
        return unit
    kernels = [site for site in find_sites(unit) if site.directive.model == "acc" and site.directive.is_kernel]
    edits = [
        tokens.replace(at, "__builtin_FUNCTION()")
        for at in (*tokens.places("__PRETTY_FUNCTION__"), *tokens.places("__func__"))
        if tokens.words[tokens.enclosing[at] - 1] == "__assert_fail"
        and any(site.token < at <= site.last for site in kernels)
    ]
    return unit.edited(edits) if edits else unit
