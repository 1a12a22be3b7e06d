"""The repair for a compiler that gives a kernel a private copy of a data member or a lambda's capture that the kernel
reduces, and so loses the result. A reference of the same name is mapped as it should be:

    #pragma omp target teams loop reduction(+: energy)      gets      auto &other = energy; auto &energy = other;

That changes nothing for any other variable, so a guess from the tokens suffices.
"""

from functools import lru_cache

from omppd.build.remedies.member_paths import seems_member_of_this
from omppd.kernels.sites import Site, base_variable, find_sites, list_items
from omppd.openmp.directive import Directive
from omppd.support.text import Edit
from omppd.syntax.bodies.lambdas import code_start, lambdas_in
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


def may_reduce_member(unit: Parsed) -> bool:
    return bool(_doubts(unit))


def with_members_reduced(unit: Parsed) -> Parsed:
    edits: list[Edit] = []
    for site, names in _doubts(unit).items():
        references = "".join(map(_reference, names))
        edits += [unit.tokens.quietly_before(site.token, f"{{ {references}"), unit.tokens.behind(site.last, "}")]
    return unit.edited(edits)


def _reference(name: str) -> str:
    other = f"omppd_reduced_{name}"
    return f"__typeof__({name}) &{other} = {name}; __typeof__({other}) &{name} = {other}; "


def _doubts(unit: Parsed) -> dict[Site, list[str]]:
    kernels = (site for site in find_sites(unit) if site.directive.model == "omp" and site.directive.is_kernel)
    doubts = {
        site: [name for name in _reduced(unit, site) if _seems_indirect(unit, site, name)]
        for site in (kernels if unit.tokens.cxx else ())
    }
    return {site: names for site, names in doubts.items() if names}


def _reduced(unit: Parsed, kernel: Site) -> list[str]:
    """By its own directive; or by one inside, if its own maps them."""
    inner = filter(None, map(unit.tokens.directive, unit.tokens.pragmas_in(kernel.token + 1, kernel.last)))
    mapped = _listed(kernel.directive, "map")
    inside = (name for directive in inner for name in _listed(directive, "reduction") if name in mapped)
    return list(dict.fromkeys([*_listed(kernel.directive, "reduction"), *inside]))


def _listed(directive: Directive, clause: str) -> list[str]:
    names = (base_variable(item) for each in directive.arguments(clause) for item in list_items(each)[1])
    return list(filter(str.isidentifier, names))


def _seems_indirect(unit: Parsed, site: Site, name: str) -> bool:
    if seems_member_of_this(unit, site, name):
        return True
    start = _lambda_around(unit, site.token)
    return start >= 0 and (local_at(unit, site.token, name) or -1) < start


def _lambda_around(unit: Parsed, token: int) -> int:
    """The first token of the innermost; -1 if there is none."""
    function = unit.item_at(token)
    lambdas = _all_lambdas(unit, function) if function else []
    return max((first for first, last in lambdas if first < token < last), default=-1)


@lru_cache(maxsize=16)
def _all_lambdas(unit: Parsed, function: Item) -> list[tuple[int, int]]:
    found = lambdas_in(unit.tokens, code_start(unit.tokens, function), function.last)
    for first, last in found:
        found += lambdas_in(unit.tokens, first + 1, last)
    return found
