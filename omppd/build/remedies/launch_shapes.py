"""Edits without which a constant `num_teams` or `thread_limit` would not have the device's value.

Mostly the compiler reports each pass's number, and the toolchain corrects the launch. Where it cannot tell its devices
apart at a launch, a small kernel asks the device first:

    #pragma omp target teams num_teams(108)     becomes     { int omppd_num_teams;
    ...                                                     #pragma omp target map(from: omppd_num_teams)
                                                            omppd_num_teams = (108);
                                                            #pragma omp target teams num_teams(omppd_num_teams)
                                                            ... }
"""

import re
from collections.abc import Iterator, Mapping

from omppd.build.setup import Setup
from omppd.kernels.sites import Site, SiteKey, find_sites, spelled_at, with_distinct_columns
from omppd.openmp.directive import Clause, Directive, split_outside_brackets
from omppd.support.text import IDENTIFIER, Edit
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST
from omppd.unit.constants import definition_of
from omppd.unit.launch_clauses import MAY_HAVE_CLAUSE, SHAPE_CLAUSES, is_constant_clause, launch_clauses


def with_own_shapes(setup: Setup, units: Mapping[str, Parsed]) -> dict[str, Parsed]:
    """`units` are by label. A device that is not among them has the host's text."""
    if len(units) == 1 or not any(MAY_HAVE_CLAUSE.search(unit.text) for unit in units.values()):
        return dict(units)
    if not setup.unit.cxx:
        units = {label: unit.edited(list(_folded(unit))) for label, unit in units.items()}
    asked = set(_to_ask(setup, units))
    if not asked:
        return dict(units)
    return {label: with_distinct_columns(unit.edited(list(_asking(unit, asked)))) for label, unit in units.items()}


def _replaced(unit: Parsed, site: Site, values: Mapping[tuple[int, str], str]) -> Iterator[Edit]:
    """`values` are by the directive's token and the clause's name."""
    for token in {token for token, _ in values}:
        directive = unit.tokens.directive(token)
        assert directive
        clauses = (Clause(name, values.get((token, name), argument)) for name, argument in directive.clauses)
        changed = directive._replace(clauses=tuple(clauses))
        yield unit.tokens.replace(token, spelled_at(site, changed) if token == site.token else str(changed))


def _folded(unit: Parsed) -> Iterator[Edit]:
    """To a C compiler, a `const int` at file scope is a variable, which the host would evaluate."""

    def spelled_out(expression: str, seen: frozenset[str]) -> str:
        def value(name: re.Match[str]) -> str:
            definition = None if name[0] in seen else definition_of(unit, name[0])
            return f"((__typeof__({name[0]}))({spelled_out(definition, seen | {name[0]})}))" if definition else name[0]

        return re.sub(rf"\b{IDENTIFIER}", value, expression)

    for site in find_sites(unit):
        values = {
            (clause.token, clause.name): folded
            for clause in launch_clauses(unit, site)
            if is_constant_clause(unit, clause) and (folded := spelled_out(clause.value, frozenset())) != clause.value
        }
        yield from _replaced(unit, site, values)


def _to_ask(setup: Setup, units: Mapping[str, Parsed]) -> Iterator[tuple[SiteKey, str]]:
    """The clauses that every pass has, and to which devices that share a launch may give different values."""
    sites = {label: {site.key: site for site in find_sites(unit)} for label, unit in units.items()}
    for key, site in sites[HOST].items():
        if not site.directive.is_kernel or any(key not in each for each in sites.values()):
            continue
        clauses = {
            label: {clause.name: clause for clause in launch_clauses(unit, sites[label][key])}
            for label, unit in units.items()
        }
        for name in SHAPE_CLAUSES:
            if any(name not in each for each in clauses.values()):
                continue
            directive = units[HOST].tokens.directive(clauses[HOST][name].token)
            has_teams = directive is not None and "teams" in directive.words
            sharing = [text for text in setup.texts if setup.build.shares_launch(text.target, name, has_teams)]
            labels = [text.label if text.label in units else HOST for text in sharing]
            own = [(units[label], clauses[label][name]) for label in labels]
            values = {_meaning(unit, clause.value) for unit, clause in own}
            is_range = any(len(split_outside_brackets(clause.value, ":")) > 1 for _, clause in own)
            if len(values) > 1 and not is_range and all(is_constant_clause(*each) for each in own):
                yield key, name


def _meaning(unit: Parsed, expression: str) -> object:
    """Equal for two passes only if the value surely is."""
    names = re.findall(rf"\b{IDENTIFIER}", expression)
    definitions = tuple(definition_of(unit, name) or "" for name in names)
    return (expression, definitions) if all(map(str.isdigit, definitions)) else unit


def _asking(unit: Parsed, asked: set[tuple[SiteKey, str]]) -> Iterator[Edit]:
    for site in find_sites(unit):
        clauses = [clause for clause in launch_clauses(unit, site) if (site.key, clause.name) in asked]
        if not clauses:
            continue
        variables = ", ".join(f"omppd_{clause.name}" for clause in clauses)
        question = Directive("omp", ("target",), None, (Clause("map", f"from: {variables}"), *_place(site.directive)))
        answers = " ".join(f"omppd_{clause.name} = ({clause.value});" for clause in clauses)
        yield unit.tokens.before(site.token, f"{{ int {variables};")
        yield unit.tokens.before(site.token, f"{question}\n{{ {answers} }}")
        yield from _replaced(unit, site, {(clause.token, clause.name): f"omppd_{clause.name}" for clause in clauses})
        yield unit.tokens.behind(site.last, "}")


def _place(directive: Directive) -> Iterator[Clause]:
    """The clauses that say where a kernel runs."""
    for clause in directive.clauses:
        is_for_another = re.match(r"(?:parallel|simd|teams)\s*:", clause.argument or "")
        if clause.name in ("device", "if") and not is_for_another:
            yield clause
