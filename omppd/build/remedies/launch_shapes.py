"""Edits without which a constant `num_teams` or `thread_limit` would not have the device's value.

Mostly the compiler reports each pass's number, and the toolchain corrects the launch. Where it cannot tell its devices
apart at a launch, a small kernel asks the device first:

    #pragma omp target thread_limit(64)     becomes     { int omppd_thread_limit;
    ...                                                 #pragma omp target map(from: omppd_thread_limit)
                                                        omppd_thread_limit = (64);
                                                        #pragma omp target thread_limit(omppd_thread_limit)
                                                        ... }

Where GPUs share a launch and may want different teams, the unit gets a function that asks a device which GPU it is.
"""

import re
from collections.abc import Iterator, Mapping

from omppd.build.setup import Setup
from omppd.kernels.constants.differences import differences
from omppd.kernels.markers import GPU_NUMBER, gpu_number
from omppd.kernels.sites import Site, SiteKey, find_sites, spelled_at, with_distinct_columns
from omppd.openmp.directive import Clause, Directive
from omppd.support.patterns import lazy_pattern
from omppd.support.text import IDENTIFIER, Edit
from omppd.syntax.lexer import names_in
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST
from omppd.unit.constants import definition_of
from omppd.unit.launch_clauses import MAY_HAVE_CLAUSE, LaunchClause, is_constant_clause, launch_clauses

_LIMIT = "thread_limit"
_CALL = lazy_pattern(r"(?<!sizeof)(?<=[\w>])\s*\(")
_RANGE = lazy_pattern(r"^[^?]*(?<!:):(?!:)")  # as in `num_teams(2 : 8)`


def with_own_shapes(setup: Setup, units: Mapping[str, Parsed]) -> dict[str, Parsed]:
    """`units` are by label. A device that is not among them has the host's text."""
    if len(units) == 1:
        return dict(units)
    if any(MAY_HAVE_CLAUSE.search(unit.text) for unit in units.values()):
        units = _with_own_clauses(setup, units)
    gpus = [text.label for text in setup.devices if setup.build.shares_launch(text.target, "num_teams", True)]
    texts = [units.get(label, units[HOST]) for label in gpus]
    if not any(_teams_may_differ(texts[0], other) for other in texts[1:]):
        return dict(units)
    return {label: _with_gpu_number(unit, gpu_number(label) if label in gpus else 0) for label, unit in units.items()}


def _teams_may_differ(one: Parsed, other: Parsed) -> bool:
    teams = _teams_asked(one)
    if teams != _teams_asked(other):
        return True
    names = {name for value in teams.values() for name in names_in(value)}
    return bool(names) and differences(one, other, with_bodies=True).may_differ(names)


def _teams_asked(unit: Parsed) -> dict[SiteKey, str]:
    """The `num_teams` of each kernel that has `teams`."""
    asked = {}
    for site in filter(lambda site: site.directive.is_kernel, find_sites(unit)):
        inner = site.token + 2 if unit.tokens.words[site.token + 1] == "{" else site.token + 1
        for directive in (site.directive, unit.tokens.directive(inner)):
            if directive and "teams" in directive.words:
                asked[site.key] = "".join(directive.arguments("num_teams"))
    return asked


def _with_gpu_number(unit: Parsed, number: int) -> Parsed:
    function = f"""
# 1 "<omppd>" 3
static __attribute__((used)) int {GPU_NUMBER}(long omppd_device) {{
int omppd_number;
#pragma omp target device(omppd_device) map(from: omppd_number)
omppd_number = {number};
return omppd_number;
}}
"""
    return unit.edited([Edit(len(unit.text), len(unit.text), function)])


def _with_own_clauses(setup: Setup, units: Mapping[str, Parsed]) -> Mapping[str, Parsed]:
    units = {label: unit.edited(list(_folded(unit))) for label, unit in units.items()}
    asked = set(_to_ask(setup, units))
    if not asked:
        return units
    return {label: with_distinct_columns(unit.edited(list(_asking(unit, asked)))) for label, unit in units.items()}


def _replaced(unit: Parsed, site: Site, values: Mapping[tuple[int, str], str]) -> Iterator[Edit]:
    """`values` are by the directive's token and the clause's name."""
    for token in {token for token, _ in values}:
        directive = unit.tokens.directive(token)
        assert directive
        clauses = (Clause(name, values.get((token, name), argument)) for name, argument in directive.clauses)
        changed = directive._replace(clauses=tuple(clauses))
        yield unit.tokens.replace(token, spelled_at(site, changed) if token == site.token else str(changed))


def _spelled_out(unit: Parsed, expression: str, seen: frozenset[str] = frozenset()) -> str:
    """To a C compiler, a `const int` at file scope is a variable, which the host would evaluate."""

    def value(name: re.Match[str]) -> str:
        definition = None if name[0] in seen else definition_of(unit, name[0])
        if not definition:
            return name[0]
        return f"((__typeof__({name[0]}))({_spelled_out(unit, definition, seen | {name[0]})}))"

    return re.sub(rf"\b{IDENTIFIER}", value, expression)


def _with_calls_made(_unit: Parsed, expression: str) -> str:
    """Clang leaves the call of a `constexpr` function to run time, unless it stands in such a place as a bound."""
    if not _CALL.search(expression) or _RANGE.search(expression):
        return expression
    is_known = f"__builtin_constant_p(+({expression}))"
    return f"{is_known} ? static_cast<int>(sizeof(char[{is_known} ? +({expression}) : 1])) : +({expression})"


def _folded(unit: Parsed) -> Iterator[Edit]:
    """Each constant clause, spelled so that the compiler reports its number."""
    fold = _with_calls_made if unit.dialect.cxx else _spelled_out
    for site in find_sites(unit):
        values = {
            (clause.token, clause.name): folded
            for clause in launch_clauses(unit, site)
            if is_constant_clause(unit, clause) and (folded := fold(unit, clause.value)) != clause.value
        }
        yield from _replaced(unit, site, values)


def _to_ask(setup: Setup, units: Mapping[str, Parsed]) -> Iterator[SiteKey]:
    """The kernels whose `thread_limit` every pass has, and may differ between devices that share a launch."""
    sites = {label: {site.key: site for site in find_sites(unit)} for label, unit in units.items()}
    for key, site in sites[HOST].items():
        if not site.directive.is_kernel or any(key not in each for each in sites.values()):
            continue
        limits = {label: limit for label, unit in units.items() if (limit := _limit_of(unit, sites[label][key]))}
        if len(limits) < len(units):
            continue
        directive = units[HOST].tokens.directive(limits[HOST].token)
        has_teams = directive is not None and "teams" in directive.words
        sharing = [text for text in setup.texts if setup.build.shares_launch(text.target, _LIMIT, has_teams)]
        labels = [text.label if text.label in units else HOST for text in sharing]
        own = [(units[label], limits[label]) for label in labels]
        values = {_meaning(unit, limit.value) for unit, limit in own}
        if len(values) > 1 and all(is_constant_clause(*each) for each in own):
            yield key


def _limit_of(unit: Parsed, site: Site) -> LaunchClause | None:
    return next((clause for clause in launch_clauses(unit, site) if clause.name == _LIMIT), None)


def _meaning(unit: Parsed, expression: str) -> object:
    """Equal for two passes only if the value surely is."""
    names = re.findall(rf"\b{IDENTIFIER}", expression)
    definitions = tuple(definition_of(unit, name) or "" for name in names)
    return (expression, definitions) if all(map(str.isdigit, definitions)) else unit


def _asking(unit: Parsed, asked: set[SiteKey]) -> Iterator[Edit]:
    variable = f"omppd_{_LIMIT}"
    for site in find_sites(unit):
        if site.key not in asked or not (limit := _limit_of(unit, site)):
            continue
        question = Directive("omp", ("target",), None, (Clause("map", f"from: {variable}"), *_place(site.directive)))
        yield unit.tokens.before(site.token, f"{{ int {variable};")
        yield unit.tokens.before(site.token, f"{question}\n{{ {variable} = ({limit.value}); }}")
        yield from _replaced(unit, site, {(limit.token, _LIMIT): variable})
        yield unit.tokens.behind(site.last, "}")


def _place(directive: Directive) -> Iterator[Clause]:
    """The clauses that say where a kernel runs."""
    for clause in directive.clauses:
        is_for_another = re.match(r"(?:parallel|simd|teams)\s*:", clause.argument or "")
        if clause.name in ("device", "if") and not is_for_another:
            yield clause
