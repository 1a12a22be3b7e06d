"""Which repair each pass's kernels need."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from omppd.abi.facts import Construct
from omppd.abi.types import UNKNOWN, Types
from omppd.build.recipe import Repairs
from omppd.build.rounds import Round
from omppd.kernels.repair import Repair, computed_launch_clauses, item_clauses, item_of, may_write, variable_of
from omppd.kernels.sites import Site, SiteKey, find_sites
from omppd.openmp.directive import Clause, parse_clauses
from omppd.syntax.tokens import Tokens
from omppd.targets.target import HOST

# Uses alone mend nearly all. The second stage also spells out what the compiler adds by itself.
REPAIR_STAGES = ("uses", "implicit")


class _Version(NamedTuple):
    """A kernel as one pass has it."""

    label: str
    kernel: Construct
    types: Types
    tokens: Tokens
    site: Site


def repairs_for(round_: Round, stage: str) -> Repairs:
    repairs: dict[str, dict[SiteKey, Repair]] = defaultdict(dict)
    for versions in _broken_kernels(round_).values():
        repair = _repair(versions, stage)
        for version in versions:
            repairs[version.label][version.site.key] = repair
    return dict(repairs)


def with_more_uses(round_: Round) -> Repairs:
    """A repair may itself make a pass take a variable, as when a `thread_limit` is worked out inside the kernel."""
    repairs = {label: dict(by_site) for label, by_site in round_.recipe.repairs.items()}
    for versions in _broken_kernels(round_).values():
        uses = _repair(versions, "uses").uses
        for version in versions:
            if repair := repairs.get(version.label, {}).get(version.site.key):
                repairs[version.label][version.site.key] = repair._replace(uses=tuple(sorted({*repair.uses, *uses})))
    return repairs


def _broken_kernels(round_: Round) -> Mapping[SiteKey, list[_Version]]:
    """Every version of each kernel whose record differs in any pass, by the host's key."""
    broken = {host.key for check in round_.checks.values() for host, _ in check.differing_records()}
    sites = {label: {site.key: site for site in find_sites(unit)} for label, unit in round_.plan.units.items()}
    versions: dict[SiteKey, list[_Version]] = defaultdict(list)
    for target, check in round_.checks.items():
        for host, device in check.pairs:
            if not device or host.key not in broken:
                continue
            for label, kernel in ((HOST, host), (target, device)):
                types, tokens = round_.facts[label].types, round_.plan.units[label].tokens
                versions[host.key].append(_Version(label, kernel, types, tokens, sites[label][kernel.key]))
    return versions


def _repair(versions: Sequence[_Version], stage: str) -> Repair:
    slots = [slot for version in versions for slot in version.kernel.slots]
    clauses: dict[str, list[Clause]] = {}
    for version in versions:
        own = item_clauses(version.site.directive)
        for item in map(item_of, own):
            clauses.setdefault(item, [clause for clause in own if item_of(clause) == item])
    named = [slot for slot in slots if _can_be_named(slot.variable)]
    # Other members come with their clauses; one of `this` is mapped wherever the body names it.
    members = {slot.expression for slot in named if slot.variable == "this" and re.fullmatch(r"->\w+", slot.member)}
    variables = {slot._replace(member="").expression for slot in named if slot.variable != "this" or not members}
    # The elements of a pack are `a#0`, `a#1` and so on.
    packs = {f"{slot.variable.partition('#')[0]}..." for slot in slots if re.fullmatch(r"\w+#\d+", slot.variable)}
    uses = tuple(sorted(variables | members | packs))
    explicit = {variable_of(clause).rpartition("::")[2] for own in clauses.values() for clause in own}
    sizes: set[str] = set()
    has_hidden_values = stage == "implicit" and any(not slot.variable for slot in slots)
    # Implicit clauses follow the order of declaration, which may differ.
    spelled_out = slots if stage == "implicit" else []
    for slot in spelled_out:
        is_shared = slot.passing == "firstprivate" and _threads_share(versions, slot.name)
        if slot.implicit and slot.expression in variables and slot.name not in explicit and not is_shared:
            name, _, argument = slot.clause.partition("(")
            before, _, behind = argument.rpartition(slot.variable.removeprefix("::"))
            clauses.setdefault(slot.expression, parse_clauses(f"{name}({before}{slot.expression}{behind}")[0])
    if stage == "implicit":
        for version in versions:
            for name, type_ in version.kernel.types.items():
                sizes.update(_variable_arrays(version.types, type_, name))
    ordered = tuple(clause for own in clauses.values() for clause in own)
    launch = [clause for version in versions for clause in computed_launch_clauses(version.site.directive)]
    return Repair(uses, ordered, tuple(sorted(sizes)), has_hidden_values, tuple(dict.fromkeys(launch)))


def _can_be_named(variable: str) -> bool:
    """The compiler passes values of its own too."""
    return variable not in ("", "__closure") and "#" not in variable


def _threads_share(versions: Sequence[_Version], variable: str) -> bool:
    """On a combined construct, `firstprivate` would also give each thread a copy of its own."""
    combined = (version for version in versions if len(version.site.directive.words) > 1)
    return any(may_write(version.tokens, version.site, variable) for version in combined)


def _variable_arrays(types: Types, index: int, expression: str) -> Iterator[str]:
    """The parts of a variable whose sizes are known only at run time, and are passed beside it."""
    while (type_ := types.definition(index)).kind in ("pointer", "array"):
        if type_.kind == "array" and types.size(index) == UNKNOWN:
            yield expression
        index, expression = type_.target, f"{expression}[0]"
