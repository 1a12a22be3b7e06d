"""GCC 12 to 16 crash when a kernel's clause names a lambda, because they map every lambda by themselves as well."""

import re

from omppd.kernels.repair import item_clauses, without_clauses
from omppd.kernels.sites import Site, find_sites
from omppd.openmp.directive import Clause
from omppd.syntax.unit import Parsed


def _may_be_lambda(unit: Parsed, site: Site, name: str) -> bool:
    tokens = unit.tokens
    item = unit.item_at(site.token)
    before = tokens.spelling(item.first, site.token) if item else ""
    is_called = f" {name} (" in " " + tokens.spelling(site.token, site.last)
    return is_called or f"auto {name} = [" in before


def without_lambda_clauses(unit: Parsed) -> Parsed:
    """GCC then copies the lambda to the device by itself, which is all that these clauses ask.

    #pragma omp target firstprivate(body, n)    ->    #pragma omp target firstprivate(n)
    """
    edits = []
    for site in find_sites(unit):
        items = item_clauses(site.directive)
        copied = {clause: re.fullmatch(r"(?:to: )?(\w+)", clause.argument or "") for clause in items}
        dropped = [
            clause
            for clause, found in copied.items()
            if found
            and clause in (Clause("firstprivate", found[1]), Clause("map", f"to: {found[1]}"))
            and _may_be_lambda(unit, site, found[1])
        ]
        if site.directive.is_kernel:
            edits += without_clauses(unit, site, dropped)
    return unit.edited(edits)
