"""Making a kernel's argument record the same in every pass.

A compiler builds the record from the variables that the body mentions, in the order of the clauses. So each pass gets
the same data clauses in the same order, and a use, which never runs, of every variable that any pass captures.
"""

import re
from typing import NamedTuple

from omppd.lower.sites import DATA_CLAUSES, Site, base_variable, list_items, spelled_at
from omppd.lower.syntax.statements import statement_end
from omppd.lower.syntax.tokens import Tokens
from omppd.selector.directive import Clause, Directive
from omppd.selector.expression import constant_value
from omppd.text import Edit

_ORDERED_CLAUSES = (*DATA_CLAUSES, "firstprivate")


class Repair(NamedTuple):
    uses: tuple[str, ...]
    clauses: tuple[Clause, ...]  # one item each; a pass that has its own clause for the variable keeps that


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


def may_write(tokens: Tokens, site: Site, name: str) -> bool:
    variable = rf"\b{re.escape(name)}\b"
    writes = rf"{variable}\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--|&)\s*{variable}"
    return re.search(writes, tokens.text[tokens.end(site.token) : tokens.end(site.last)]) is not None


def repair_edits(tokens: Tokens, site: Site, repair: Repair) -> list[Edit]:
    own = item_clauses(site.directive)
    reduced = [
        item for argument in site.directive.arguments("reduction", "lastprivate") for item in list_items(argument)[1]
    ]
    named = {*map(variable_of, own), *map(base_variable, reduced)}
    data = own + [clause for clause in repair.clauses if variable_of(clause) not in named]
    others = [clause for clause in site.directive.clauses if clause.name not in _ORDERED_CLAUSES]
    directive = site.directive._replace(clauses=(*sorted(data, key=variable_of), *others))
    edits, body = [], site.token
    while True:
        # With `default(none)`, an added use would be an error.
        clauses = tuple(clause for clause in directive.clauses if clause != Clause("default", "none"))
        line = directive._replace(clauses=clauses)
        edits.append(tokens.replace(body, spelled_at(site, line) if body == site.token else str(line)))
        body = _inside(tokens, body, directive)
        inner = _only_construct_inside(tokens, body, directive)
        if not inner:
            break
        body, directive = inner
    uses = " ".join(
        f"{{ const volatile void *omppd_use __attribute__((unused)) = {_address(name)}; }}" for name in repair.uses
    )
    return [*edits, tokens.before(body, f"{{ if (0) {{ {uses} }}"), tokens.behind(statement_end(tokens, body), "}")]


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
