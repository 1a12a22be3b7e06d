"""Which lambdas and local classes the host hands to kernels, going by what the compiler reports."""

from collections.abc import Iterator

from omppd.abi.demangling import enclosing_functions
from omppd.abi.facts import Facts
from omppd.abi.types import AGGREGATES
from omppd.kernels.constants.declarations import nested_bodies
from omppd.kernels.index import index_of
from omppd.support.diagnostics import Place
from omppd.syntax.bodies.lambdas import code_start
from omppd.syntax.unit import Parsed


def closure_places(host: Facts, unit: Parsed) -> Iterator[Place]:
    """A line in each function that defines a class or lambda which kernels receive, or take as a template argument."""
    if not unit.tokens.cxx:
        return
    roots = [type_ for construct in host.constructs for type_ in construct.types.values()]
    for index in host.types.reachable(roots):
        type_ = host.types[index]
        if type_.kind in AGGREGATES and type_.location:
            yield type_.location[:2]
    # A kernel that calls a lambda with no captures may receive nothing of it.
    templates = {construct.parent for construct in host.constructs if construct.is_in_template}
    for scope, name in {function for symbol in templates for function in enclosing_functions(symbol)}:
        for item in index_of(unit).by_name.get(name, ()):
            scopes = [*item.scope, *unit.tokens.words[item.start : item.name_at]]
            is_free = "friend" in item.specifiers or not (item.owner or item.is_qualified)
            is_meant = scope in scopes if scope else is_free
            if (
                item.body >= 0
                and is_meant
                and (first := min(nested_bodies(unit.tokens, code_start(unit.tokens, item), item.last), default=None))
            ):
                yield unit.tokens.location(first[0])[:2]
