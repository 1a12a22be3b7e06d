"""Giving a device its own copy of a variable at file, namespace or class scope.

    const int table[] = {1, 2};     becomes    const int table[] = {1, 2};
                                               #pragma omp declare target (table)

A clause that would bring the host's copy, as `firstprivate(table)` does, goes.
"""

from collections.abc import Collection, Iterable

from omppd.kernels.constants.declarations import Local, Stretch, initializer_of, is_const_object, locals_of
from omppd.kernels.constants.generic_names import type_parameters
from omppd.kernels.index import index_of
from omppd.kernels.repair import item_clauses, variable_of, without_clauses
from omppd.kernels.roots import declared_for_device, variables_of
from omppd.kernels.sites import (
    Site,
    StatementKey,
    base_variable,
    declare_for_device,
    find_sites,
    is_generic,
    named_variables,
)
from omppd.support.text import Edit
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, Declarator, declarators
from omppd.syntax.heads import qualifier_start
from omppd.syntax.lambdas import lambdas_in
from omppd.syntax.locals import declares_locally
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_ADDRESS_CLAUSES = ("is_device_ptr", "has_device_addr", "use_device_ptr", "use_device_addr", "deviceptr")
_THREAD_LOCAL = {"_Thread_local", "thread_local", "__thread"}


def variables_named(unit: Parsed, name: str) -> list[Item]:
    """The declarations of the variables that have this name outside functions."""
    return [item for item in index_of(unit).by_name.get(name, ()) if name in variables_of(unit, item)]


def _declarator(unit: Parsed, item: Item, name: str) -> tuple[Declarator, Declarator]:
    """The first of the declaration, and the variable's."""
    parts = declarators(unit.tokens, item.start, item.last)
    return parts[0], next(part for part in parts if unit.tokens.words[part.name] == name)


def is_constant(unit: Parsed, item: Item, name: str) -> bool:
    is_const = is_const_object(unit.tokens, item.start, *_declarator(unit, item, name))
    return is_const and ("constexpr" in item.specifiers or not _has_mutable_member(unit, [(item.start, item.name_at)]))


def is_computed_from_types(unit: Parsed, item: Item, name: str) -> bool:
    """As `template <class T> constexpr int bytes = sizeof(T);` is, where no name shows what may differ.

    One whose own type is a template's parameter is left out, since GCC cannot declare it for a device.
    """
    tokens = unit.tokens
    initializer = initializer_of(tokens, _declarator(unit, item, name)[1])
    if not initializer or not item.is_template:
        return False
    parameters = set(type_parameters(tokens, item))
    is_typed_by_them = not parameters.isdisjoint(tokens.words[item.start : initializer[0]])
    return not is_typed_by_them and not parameters.isdisjoint(tokens.mentions(*initializer))


def can_copy(unit: Parsed, item: Item, name: str) -> bool:
    """Whether this is the declaration that gives the variable its value, and devices lack it so far."""
    has_initializer = initializer_of(unit.tokens, _declarator(unit, item, name)[1]) is not None
    is_definition = has_initializer or not (item.owner or "extern" in item.specifiers)
    is_shared = declared_for_device(unit).covers(item)
    return is_definition and not is_shared and item.specifiers.isdisjoint(_THREAD_LOCAL)


def names_only_own_constants(unit: Parsed, name: str) -> bool:
    """Whether no variable of this name, in any scope, is one that the user has declared for devices."""
    return not any(map(declared_for_device(unit).covers, variables_named(unit, name)))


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
                if not tokens.cxx and "static" in declaration.specifiers and is_constant(unit, declaration, name):
                    # Clang fails on one that it has folded into every use.
                    anchor = f"static const void *const omppd_keeps_{name} __attribute__((used)) = &{name};"
                    edits.append(tokens.declare_behind(declaration.last, anchor))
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


def may_be_read_only(unit: Parsed, token: int, name: str) -> bool:
    """Whether the name, at this token, is that of a constant which a compiler may put in read-only memory."""
    tokens, holder = unit.tokens, unit.item_at(token)
    if not holder or not declares_locally(tokens, holder, name):
        return means_a_constant(unit, token, name)
    every = locals_of(unit, holder)
    variables = {variable for local in every if not local.is_constant for variable in local.names}
    named = [local for local in every if name in local.names]
    is_fixed = all(_is_fixed(unit, local, variables) for local in named)
    return is_fixed and not _has_mutable_member(unit, [local.whole for local in named])


def _has_mutable_member(unit: Parsed, declarations: Iterable[Stretch]) -> bool:
    """Whether any type that these declarations lead to has one, which a kernel may change."""
    pending, seen = list(declarations), set[str]()
    while pending:
        names = unit.tokens.mentions(*pending.pop()) - seen
        seen |= names
        items = (item for name in names for item in index_of(unit).by_name.get(name, ()))
        pending += [(item.start, item.last) for item in items if not item.is_function]
    return "mutable" in seen


def _is_fixed(unit: Parsed, local: Local, variables: set[str]) -> bool:
    """GCC makes a `const` aggregate static if its initializer is a constant."""
    tokens = unit.tokens
    head = tokens.mentions(*local.head)
    if not local.is_constant or not local.initializer or head.isdisjoint({"const", "constexpr"}):
        return False
    if "&" in head:
        referred = base_variable(tokens.spelling(*local.initializer)).rpartition(":")[2].strip()
        return "*" not in head and means_a_constant(unit, local.head[0], referred)
    mentioned = tokens.mentions(*local.initializer)
    named = (item for name in mentioned for item in index_of(unit).by_name.get(name, ()))
    calls_code = any(item.is_function and "constexpr" not in item.specifiers for item in named)
    is_computed = calls_code or not variables.isdisjoint(mentioned) or bool(lambdas_in(tokens, *local.initializer))
    return "static" in head or not is_computed


def read_only_clauses(unit: Parsed, constants: Collection[tuple[StatementKey, str]]) -> list[Edit]:
    """`#pragma omp target` becomes `#pragma omp target map(to: table)`."""
    edits = []
    for site in find_sites(unit):
        names = {name for key, name in constants if key == site.statement_key}
        listed = ", ".join(sorted(_spellings(unit, site, names) - {*named_variables(site.directive)}))
        if listed and site.directive.is_kernel:
            clause = f"map(to: {listed})" if site.directive.model == "omp" else f"copyin({listed})"
            edits.append(unit.tokens.replace(site.token, f"{unit.tokens.words[site.token]} {clause}"))
    return edits


def _spellings(unit: Parsed, site: Site, names: set[str]) -> set[str]:
    """As the kernel names these variables: `table`, or `Rule<float>::table`."""
    tokens = unit.tokens
    uses = (at for at in range(site.token, site.last) if tokens.words[at] in names)
    holder = unit.item_at(site.token)
    # In a template, GCC may take no qualified name in a clause.
    is_dependent = holder is not None and is_generic(tokens, holder)
    free = (at for at in uses if tokens.words[at - 1] not in (".", "->"))
    spellings = [range(qualifier_start(tokens, at), at + 1) for at in free]
    return {tokens.joined(name).strip() for name in spellings if len(name) == 1 or not is_dependent}


def without_host_copies(unit: Parsed, names: Collection[str]) -> list[Edit]:
    """These clauses would bring the host's values of the constants, or write them into a device's read-only memory."""
    edits = []
    for site in find_sites(unit):
        mentioned = unit.tokens.mentions(site.token, site.token).intersection(names)
        constants = {name for name in mentioned if means_a_constant(unit, site.token, name)}
        clauses = item_clauses(site.directive)
        copying = [clause for clause in clauses if clause.name not in _ADDRESS_CLAUSES]
        dropped = [clause for clause in copying if variable_of(clause).rpartition(":")[2].strip() in constants]
        if dropped and dropped == clauses and site.directive.moves_data:
            edits.append(unit.tokens.replace(site.token, ""))
        else:
            edits += without_clauses(unit, site, dropped)
    return edits
