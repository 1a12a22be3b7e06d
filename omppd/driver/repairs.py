"""Which repair each pass's kernels need."""

from collections import defaultdict
from collections.abc import Mapping

from omppd.abi.facts import Construct
from omppd.abi.unit_check import UnitCheck
from omppd.lower.repair import Repair, item_clauses, may_write, repair_edits, variable_of
from omppd.lower.sites import find_sites
from omppd.lower.syntax.unit import Parsed
from omppd.selector.directive import Clause, parse_clauses

# Uses alone mend nearly all. Implicit clauses follow the order of declaration; where that differs, they are written.
REPAIR_STAGES = ("uses", "clauses")
_Key = tuple[str, str, int, int]


def plan_repairs(
    checks: Mapping[str, UnitCheck], lowered: Mapping[str, Parsed], stage: str
) -> dict[str, dict[_Key, Repair]]:
    """By pass, and by the key of the site there."""
    broken = {host.key for check in checks.values() for host, _ in check.differing_records()}
    versions: dict[_Key, list[tuple[str, Construct]]] = defaultdict(list)
    for label, check in checks.items():
        for host, device in check.pairs:
            if host.key in broken and device:
                versions[host.key] += [("host", host), (label, device)]
    sites = {label: {site.key: site for site in find_sites(unit)} for label, unit in lowered.items()}
    repairs: dict[str, dict[_Key, Repair]] = defaultdict(dict)
    for kernels in versions.values():
        places = [(lowered[label].tokens, sites[label][kernel.key]) for label, kernel in kernels]
        slots = [slot for _, kernel in kernels for slot in kernel.slots if slot.variable]
        by_variable: dict[str, list[Clause]] = {}
        for _, site in places:
            own = item_clauses(site.directive)
            by_variable = {
                variable_of(clause): [c for c in own if variable_of(c) == variable_of(clause)] for clause in own
            } | by_variable
        for slot in slots if stage == "clauses" else ():
            # On a combined construct, `firstprivate` would also stop threads from sharing the variable.
            is_shared = slot.passing == "firstprivate" and any(
                len(site.directive.words) > 1 and may_write(tokens, site, slot.variable) for tokens, site in places
            )
            if slot.implicit and not is_shared:
                by_variable.setdefault(slot.variable, parse_clauses(slot.clause)[0])
        uses = tuple(sorted({slot.variable for slot in slots}))
        repair = Repair(uses, tuple(clause for clauses in by_variable.values() for clause in clauses))
        for label, kernel in kernels:
            repairs[label][kernel.key] = repair
    return repairs


def repaired(unit: Parsed, repairs: Mapping[_Key, Repair]) -> Parsed:
    sites = [site for site in find_sites(unit) if site.key in repairs]
    return unit.edited([edit for site in sites for edit in repair_edits(unit.tokens, site, repairs[site.key])])
