"""GCC drops a whole variable from an OpenACC `update` if a `declare` outside functions names it. It keeps a section:

#pragma acc update device(x)     becomes     { __typeof__(x) *omppd_whole_0 = &x;
                                             #pragma acc update device(omppd_whole_0[0:1])
                                             }
"""

from collections.abc import Collection

from omppd.kernels.roots import declared_for_device
from omppd.kernels.sites import Site, find_sites, list_items, spelled_at
from omppd.support.text import Edit
from omppd.syntax.unit import Parsed

_MOVING = ("device", "host", "self")


def with_whole_updates(unit: Parsed) -> Parsed:
    """A local of the same name is rewritten too, which changes nothing."""
    if "acc" not in unit.tokens.models:
        return unit
    sites = [site for site in find_sites(unit) if site.directive.model == "acc" and site.directive.name == "update"]
    edits = [edit for site in sites for edit in _edits(unit, site, declared_for_device(unit).names)]
    return unit.edited(edits) if edits else unit


def _edits(unit: Parsed, site: Site, declared: Collection[str]) -> list[Edit]:
    pointers: dict[str, str] = {}
    clauses = []
    for clause in site.directive.clauses:
        if clause.name in _MOVING and clause.argument:
            items = [item.strip() for item in list_items(clause.argument)[1]]
            names = {item: item.replace(" ", "").rpartition("::")[2] for item in items}
            wholes = [item for item in items if names[item] in declared and item not in pointers]
            pointers |= {item: f"omppd_whole_{number}" for number, item in enumerate(wholes, len(pointers))}
            argument = ", ".join(f"{pointers[item]}[0:1]" if item in pointers else item for item in items)
            clause = clause._replace(argument=argument)
        clauses.append(clause)
    if not pointers:
        return []
    tokens, directive = unit.tokens, site.directive._replace(clauses=tuple(clauses))
    address = "__builtin_addressof" if tokens.cxx else "&"
    declarations = " ".join(f"__typeof__({item}) *{name} = {address}({item});" for item, name in pointers.items())
    replaced = tokens.replace(site.token, spelled_at(site, directive))
    return [tokens.before(site.token, f"{{ {declarations}"), replaced, tokens.behind(site.token, "}")]
