"""Giving a device its own copy of a variable at file, namespace or class scope.

    const int table[] = {1, 2};     becomes    const int table[] = {1, 2};
                                               #pragma omp declare target (table)

A kernel's clause that would bring the host's copy, as `firstprivate(table)` does, goes.
"""

from collections.abc import Collection, Iterable

from omppd.kernels.constants.declarations import initializer_of, is_const_object
from omppd.kernels.index import index_of
from omppd.kernels.repair import item_clauses, variable_of, without_clauses
from omppd.kernels.roots import declared_for_device, variables_of
from omppd.kernels.sites import declare_for_device, find_sites
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, Declarator, declarators
from omppd.syntax.locals import declares_locally
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.text import Edit

_THREAD_LOCAL = {"_Thread_local", "thread_local", "__thread"}


def variables_named(unit: Parsed, name: str) -> list[Item]:
    """The declarations of the variables that have this name outside functions."""
    return [item for item in index_of(unit).by_name.get(name, ()) if name in variables_of(unit, item)]


def _declarator(unit: Parsed, item: Item, name: str) -> tuple[Declarator, Declarator]:
    """The first of the declaration, and the variable's."""
    parts = declarators(unit.tokens, item.start, item.last)
    return parts[0], next(part for part in parts if unit.tokens.words[part.name] == name)


def is_constant(unit: Parsed, item: Item, name: str) -> bool:
    return is_const_object(unit.tokens, item.start, *_declarator(unit, item, name))


def can_copy(unit: Parsed, item: Item, name: str) -> bool:
    """Whether this is the declaration that gives the variable its value, and devices lack it so far."""
    has_initializer = initializer_of(unit.tokens, _declarator(unit, item, name)[1]) is not None
    is_definition = has_initializer or not (item.owner or "extern" in item.specifiers)
    is_shared = declared_for_device(unit).covers(item)
    return is_definition and not is_shared and item.specifiers.isdisjoint(_THREAD_LOCAL)


def may_run_code(unit: Parsed, item: Item) -> bool:
    """Whether its initializer could be one that runs when the program starts."""
    words = unit.tokens.words[item.start : item.last]
    others = {word for word in words if word.isidentifier()} - BUILTIN_TYPES - SPECIFIERS - item.declares
    is_declaration = "extern" in item.specifiers and {"=", "{", "("}.isdisjoint(words)
    is_checked = not item.specifiers.isdisjoint({"constexpr", "constinit"})
    return unit.tokens.cxx and bool(others) and not is_checked and not is_declaration


def device_copies(unit: Parsed, variables: Iterable[tuple[Item, str]]) -> list[Edit]:
    tokens, edits = unit.tokens, []
    for item, name in variables:
        # A member is named inside its class, the only place where a template's can be.
        members = [
            other for other in variables_named(unit, name) if other.owner and _is_member_of(unit, item, other.owner)
        ]
        for declaration in members or [item]:
            if declaration.is_template and not declaration.owner:
                edits.append(tokens.before(declaration.first, "#pragma omp declare target"))
                edits.append(tokens.behind(declaration.last, "#pragma omp end declare target"))
            else:
                spelled = _qualified_name(unit, declaration) if declaration.is_qualified else name
                edits.append(tokens.behind(declaration.last, declare_for_device([spelled], tokens.models)))
    return edits


def _qualified_name(unit: Parsed, item: Item) -> str:
    words, first = unit.tokens.words, item.name_at
    while words[first - 1] == "::":
        first -= 2
    return "".join(words[first : item.name_at + 1])


def _is_member_of(unit: Parsed, item: Item, owner: Item) -> bool:
    is_named = item.is_qualified and not owner.declares.isdisjoint(unit.tokens.words[item.start : item.name_at])
    return item.owner is owner or is_named


def means_a_constant(unit: Parsed, token: int, name: str) -> bool:
    """Whether the name, at this token, can only be that of a constant outside the function."""
    holder = unit.item_at(token)
    if holder and declares_locally(unit.tokens, holder, name):
        return False
    items = [item for item in index_of(unit).by_name.get(name, ()) if item.body < 0]
    return bool(items) and all(name in variables_of(unit, item) and is_constant(unit, item, name) for item in items)


def without_host_copies(unit: Parsed, names: Collection[str]) -> list[Edit]:
    """The kernels' clauses for these constants would bring the host's values."""
    edits = []
    for site in find_sites(unit):
        mentioned = unit.tokens.mentions(site.token, site.token).intersection(names)
        constants = {name for name in mentioned if means_a_constant(unit, site.token, name)}
        if constants and site.directive.is_kernel:
            clauses = item_clauses(site.directive)
            dropped = [clause for clause in clauses if variable_of(clause).rpartition(":")[2].strip() in constants]
            edits += without_clauses(unit, site, dropped)
    return edits
