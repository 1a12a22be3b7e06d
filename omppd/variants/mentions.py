"""The places that spell a family's name, and whether each calls what it names.

Only the compiler knows which function, or which variable of the same name, a mention means.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from omppd.openmp.directive import parse_directive
from omppd.support.patterns import lazy_pattern
from omppd.syntax.bodies.calls import is_called
from omppd.syntax.bodies.locals import locals_named
from omppd.syntax.bodies.scopes import declarators_by_name, local_declarator
from omppd.syntax.heads import qualifier_start
from omppd.syntax.lexer import names_in
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family, name_stop

_BEFORE_OTHER_NAMES = (".", "->", "struct", "union", "enum", "goto")
# They name a function to say something about it. Any other directive holds expressions.
_ABOUT_FUNCTIONS = ("declare target", "routine")
# In `reduction(task, add: sum)`, `add` is no function's name.
_BEFORE_REDUCTION_NAME = lazy_pattern(r"reduction\s*\((?:\s*\w+\s*,)?(?:\s*\w*\s*::)*\s*$")


class FamilyMention(NamedTuple):
    token: int  # the first of the name, or the pragma that holds it
    start: int  # offsets in the text
    end: int
    is_called: bool


def mentions_of(unit: Parsed, family: Family) -> list[FamilyMention]:
    """All but those that declare the name outside a function, import it, or stand in a directive about it."""
    tokens = unit.tokens
    found: list[FamilyMention] = []
    declaring = {item.name_at for item in (*family.bases, *(variant.item for variant in family.variants))}
    for index in family.mentions:
        if tokens.words[index][:1] == "#":
            found += _in_clauses(tokens, index, family.name) if holds_expressions(tokens, index) else []
        elif index not in declaring and not is_imported(tokens, index):
            last = name_stop(tokens, index, family.name) - 1
            found.append(FamilyMention(index, tokens.starts[index], tokens.end(last), is_called(unit, index, last)))
    return found


def holds_expressions(tokens: Tokens, pragma: int) -> bool:
    directive = tokens.directive(pragma)
    return directive is not None and directive.name not in (*_ABOUT_FUNCTIONS, "declare variant")


def is_about_functions(tokens: Tokens, index: int) -> bool:
    """As `#pragma omp declare target(f)` and `#pragma weak f` are."""
    directive = tokens.directive(index)
    return directive.name in _ABOUT_FUNCTIONS if directive else tokens.words[index].split()[:2] == ["#pragma", "weak"]


def listed_declarations(unit: Parsed, pragma: int, entry: str, among: Iterable[Item]) -> list[Item] | None:
    """Those that an entry of a directive's list names: an inner scope's hide the others.

    None if no scope around it has the name, as when it comes through `using`.
    """
    path, place = names_in(entry), unit.item_at(pragma)
    if not place or not path:
        return None
    if [entry.strip()] == path and place.body >= 0 and _is_local_static(unit.tokens, place, pragma, path[0]):
        return []
    declared = [item for item in among if path[-1] in {item.name, *item.declares} and not item.is_qualified]
    around = () if entry.lstrip().startswith("::") else place.scope
    for depth in range(len(around), -1, -1):
        scope = [*filter(None, around[:depth]), *path[:-1]]
        found = [item for item in declared if list(filter(None, item.scope)) == scope]
        if any(item.head < pragma or item.owner for item in found):
            return None if any(unit.tokens.words[item.start] == "using" for item in found) else found
    return None


def _is_local_static(tokens: Tokens, function: Item, index: int, name: str) -> bool:
    return any(
        each.first < index < tokens.partner[tokens.enclosing[each.first]]
        and "static" in tokens.words[each.first : each.stop]
        for each in locals_named(tokens, function, name)
    )


def imports_of(tokens: Tokens, family: Family) -> list[int]:
    return [index for index in family.mentions if tokens.words[index][:1] != "#" and is_imported(tokens, index)]


def is_imported(tokens: Tokens, index: int) -> bool:
    """As by `using lib::f;`."""
    start = qualifier_start(tokens, index)
    if not tokens.cxx or start == index or tokens.words[start - 1] not in ("using", ","):
        return False
    statement = tokens.words[tokens.statement_start[index] : start]
    return "using" in statement and "=" not in statement and "<" not in statement


def _in_clauses(tokens: Tokens, pragma: int, name: str) -> Iterator[FamilyMention]:
    line, start = tokens.words[pragma], tokens.starts[pragma]
    for found in re.finditer(rf"(?<![\w$]){re.escape(name)}(?![\w$])(?=(\s*(?:<[^()]*>\s*)?\()?)", line):
        is_in_clause = line.count("(", 0, found.start()) > line.count(")", 0, found.start())
        if is_in_clause and not _BEFORE_REDUCTION_NAME.search(line, 0, found.start()) and parse_directive(line):
            yield FamilyMention(pragma, start + found.start(), start + found.end(), found[1] is not None)


def uses(unit: Parsed, family: Family) -> Iterator[int]:
    """The tokens that seem to name the family's function, other than to declare it. A guess, fit for reports only."""
    tokens, hidden_until = unit.tokens, -1
    for index in family.mentions:
        item = unit.item_at(index)
        if not item or index <= hidden_until or index < item.head or index == item.name_at:
            continue
        if tokens.words[index][:1] == "#":
            yield index
            continue
        is_declaration = item.body < 0 and tokens.words[item.start] != "using"
        is_declared_here = is_declaration and index in declarators_by_name(tokens, item.start, item.last)
        if is_declared_here or tokens.words[index - 1] in _BEFORE_OTHER_NAMES:
            continue
        if local := local_declarator(tokens, item, index):
            declarator, scope_end = local
            is_prototype = declarator.parameters >= 0 and (not tokens.cxx or tokens.words[declarator.first] == "extern")
            hidden_until = hidden_until if is_prototype else scope_end
        else:
            yield index
