"""Making a kernel's argument record the same in every pass.

A compiler builds the record from the variables that the body mentions, in the order of the clauses. So each pass gets
the same data clauses in the same order, and a use, which never runs, of every variable that any pass captures.

    #pragma omp target map(r)        becomes    #pragma omp target map(r) map(to: s.gpu_tile)
    r = a;                                      { if (0) { use of &a, &::gpu::tile, &s } r = a; }
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd.kernels.sites import DATA_CLAUSES, Site, base_variable, list_items, member_path, spelled_at
from omppd.openmp.directive import Clause, Directive
from omppd.openmp.expression import constant_value
from omppd.support.text import Edit
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

_ORDERED_CLAUSES = (*DATA_CLAUSES, "firstprivate")
_LAUNCH_CLAUSES = ("num_teams", "thread_limit")
_ASSEMBLY = {"asm", "__asm", "__asm__"}


class Repair(NamedTuple):
    uses: tuple[str, ...]
    clauses: tuple[Clause, ...]  # one item each; a pass that has its own clause for the item keeps that
    sizes: tuple[str, ...]  # arrays of variable length
    evaluates_teams_inside: bool  # since the host passes on what it works out for a `teams` in the kernel
    launch_clauses: tuple[Clause, ...]  # the host passes these values on too; a pass that has its own keeps that


def computed_launch_clauses(directive: Directive) -> list[Clause]:
    """Those of a `teams` whose values are known only at run time."""
    clauses = directive.clauses if "teams" in directive.words else ()
    return [each for each in clauses if each.name in _LAUNCH_CLAUSES and constant_value(each.argument or "") is None]


def item_clauses(directive: Directive) -> list[Clause]:
    """The directive's data clauses, one for each list item."""
    clauses = []
    for clause in directive.clauses:
        if clause.name in _ORDERED_CLAUSES and clause.argument:
            modifiers, items = list_items(clause.argument)
            clauses += [Clause(clause.name, modifiers + item) for item in items]
    return clauses


def variable_of(clause: Clause) -> str:
    return base_variable(list_items(clause.argument or "")[1][0])


def item_of(clause: Clause) -> str:
    """`s.items` for `map(to: s.items[0:n])`."""
    return variable_of(clause) + member_path(list_items(clause.argument or "")[1][0])


def without_clauses(unit: Parsed, site: Site, dropped: Sequence[Clause]) -> list[Edit]:
    """Take some of its `item_clauses` from a site."""
    if not dropped:
        return []
    kept = [clause for clause in item_clauses(site.directive) if clause not in dropped]
    others = [clause for clause in site.directive.clauses if clause.name not in _ORDERED_CLAUSES]
    directive = without_default_none(site.directive._replace(clauses=(*kept, *others)))
    return [unit.tokens.replace(site.token, spelled_at(site, directive))]


def may_write(tokens: Tokens, site: Site, name: str) -> bool:
    variable = rf"\b{re.escape(name)}\b"
    writes = rf"{variable}\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--|&)\s*{variable}"
    return re.search(writes, tokens.text[tokens.end(site.token) : tokens.end(site.last)]) is not None


def repair_edits(unit: Parsed, site: Site, repair: Repair) -> list[Edit]:
    tokens = unit.tokens
    directive = without_default_none(_with_data_clauses(site.directive, repair.clauses))
    directive = _with_launch_clauses(directive, repair.launch_clauses)
    edits = [tokens.replace(site.token, spelled_at(site, directive))]
    body = _inside(tokens, site.token, directive)
    if inner := _only_construct_inside(tokens, body, directive):
        pragma, teams = inner
        teams = _evaluated_in_kernel(teams) if repair.evaluates_teams_inside else teams
        edits.append(tokens.replace(pragma, str(without_default_none(teams))))
        body = _inside(tokens, pragma, teams)
    uses = [
        f"const volatile void *omppd_use[] __attribute__((unused)) = {{0, {_address(name)}}};" for name in repair.uses
    ]
    uses += [f"volatile unsigned long omppd_use __attribute__((unused)) = sizeof {array};" for array in repair.sizes]
    never_run = "if (0) { " + " ".join(f"{{ {use} }}" for use in uses) + " }"
    edits += [tokens.before(body, "{ " + never_run), tokens.behind(statement_end(tokens, body), "}")]
    return edits + _kept_in_memory(tokens, site, repair.uses) + _without_register(unit, site)


def _kept_in_memory(tokens: Tokens, site: Site, names: Sequence[str]) -> list[Edit]:
    """At -O2, GCC 12 drops the store of a constant whose address only an OpenACC launch takes."""
    if site.directive.model != "acc":
        return []
    reads = " ".join(f'__asm__ __volatile__("" : : "r"({_address(name)}) : "memory");' for name in names)
    return [tokens.before(site.token, "{ " + reads), tokens.behind(site.last, "}")]


def _with_data_clauses(directive: Directive, clauses: Sequence[Clause]) -> Directive:
    own = item_clauses(directive)
    reduced = [item for argument in directive.arguments("reduction", "lastprivate") for item in list_items(argument)[1]]
    named = {*map(item_of, own), *map(base_variable, reduced)}
    data = own + [clause for clause in clauses if item_of(clause) not in named]
    others = [clause for clause in directive.clauses if clause.name not in _ORDERED_CLAUSES]
    return directive._replace(clauses=(*sorted(data, key=item_of), *others))


def _with_launch_clauses(directive: Directive, clauses: Sequence[Clause]) -> Directive:
    added = {each.name: each for each in clauses if "teams" in directive.words and not directive.arguments(each.name)}
    return directive._replace(clauses=(*directive.clauses, *added.values()))


def without_default_none(directive: Directive) -> Directive:
    """With it, an added use would be an error."""
    return directive._replace(clauses=tuple(found for found in directive.clauses if found != Clause("default", "none")))


def _evaluated_in_kernel(teams: Directive) -> Directive:
    """The host works out no expression that holds a call."""
    computed = [each for each in computed_launch_clauses(teams) if ":" not in (each.argument or "").replace("::", "")]
    clauses = (
        Clause(each.name, f"__builtin_expect({each.argument}, 1)") if each in computed else each
        for each in teams.clauses
    )
    return teams._replace(clauses=tuple(clauses))


def _without_register(unit: Parsed, site: Site) -> list[Edit]:
    """A use takes an address, which C denies to a `register` variable."""
    tokens, item = unit.tokens, unit.item_at(site.token)
    before = range(item.start, site.token) if item else range(0)
    keywords = [index for index in before if tokens.words[index] == "register"]
    return [
        tokens.replace(index, "")
        for index in keywords
        if not _ASSEMBLY & tokens.mentions(index, statement_end(tokens, index))
    ]


def _address(name: str) -> str:
    return name if name == "this" else f"&{name}"


def _inside(tokens: Tokens, pragma: int, directive: Directive) -> int:
    """The first token of what a construct runs: behind the loops that belong to it."""
    index = pragma + 1
    counts = directive.arguments("collapse", "ordered")
    loops = max((constant_value(count) or 1 for count in counts if count), default=1) if directive.governs_loop else 0
    for _ in range(loops):
        while tokens.words[index][:1] in ("{", "#"):
            index += 1
        index = tokens.after(index + 1)
    return index


def _only_construct_inside(tokens: Tokens, body: int, outer: Directive) -> tuple[int, Directive] | None:
    """Nothing may stand between `target` and its `teams`."""
    while tokens.words[body] == "{":
        body += 1
    inner = tokens.directive(body)
    return (body, inner) if inner and outer.name == "target" and inner.words[:1] == ("teams",) else None
