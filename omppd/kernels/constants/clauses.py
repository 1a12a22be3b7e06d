"""The data clauses that a constant needs, and those that it must lose.

#pragma omp target                       ->   #pragma omp target map(to: table)     it is not copied back
#pragma omp target firstprivate(warp)    ->   #pragma omp target                    the device has its own
"""

from collections.abc import Collection
from itertools import takewhile

from omppd.kernels.constants.conversions import NOT_CONSTANT_WORDS
from omppd.kernels.constants.declarations import Local, expressions_of, is_const_object, locals_of
from omppd.kernels.constants.device_copies import has_mutable_member, is_constant
from omppd.kernels.index import index_of
from omppd.kernels.repair import item_clauses, variable_of, without_clauses, without_default_none
from omppd.kernels.roots import declared_for_device, variables_of
from omppd.kernels.sites import (
    Site,
    StatementKey,
    base_variable,
    find_sites,
    is_generic,
    list_items,
    named_variables,
    spelled_at,
)
from omppd.openmp.directive import Clause, Directive
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.bodies.scopes import declarations_in_scope, local_at
from omppd.syntax.heads import qualifier_start
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_ADDRESS_CLAUSES = ("is_device_ptr", "has_device_addr", "use_device_ptr", "use_device_addr", "deviceptr")
_WORDS_OF_A_NUMBER = frozenset(
    "const constexpr static extern inline signed unsigned bool char short int long float double std ::".split()
)
_INTEGER_TYPE = lazy_pattern(r"(?:size|ptrdiff|u?int\d+)_t")


def means_a_constant(unit: Parsed, token: int, name: str) -> bool:
    """Whether the name, at this token, can only be that of a constant outside the function."""
    if local_at(unit, token, name) is not None:
        return False
    holder = unit.item_at(token)
    is_in_member = holder is not None and (holder.owner is not None or holder.is_qualified)
    items = [item for item in index_of(unit).by_name.get(name, ()) if item.body < 0]
    # Only a member function can name a data member with no object.
    visible = [item for item in items if is_in_member or not item.owner or "static" in item.specifiers]
    return bool(visible) and all(name in variables_of(unit, item) and is_constant(unit, item, name) for item in visible)


def may_be_read_only(unit: Parsed, token: int, name: str) -> bool:
    """Whether the name, at this token, is that of a constant which a compiler may put in read-only memory."""
    holder = unit.item_at(token)
    if not holder or local_at(unit, token, name) is None:
        return means_a_constant(unit, token, name)
    local = _local_meant(unit, holder, token, name)
    return local is not None and _is_fixed(unit, holder, local) and not has_mutable_member(unit, [local.whole])


def _local_meant(unit: Parsed, holder: Item, token: int, name: str) -> Local | None:
    """None too for what no statement declares, such as a lambda's parameter."""
    innermost = max(declarations_in_scope(unit, holder, token, name), default=-1)
    named = (local for local in locals_of(unit, holder) if name in local.names) if innermost >= 0 else ()
    return next((local for local in named if local.head[0] <= innermost <= local.head[1]), None)


def may_copy_constant_back(unit: Parsed) -> bool:
    """Whether a kernel uses a constant array or struct that its directive does not name."""
    tokens = unit.tokens
    for site in find_sites(unit):
        if site.directive.is_kernel:
            names = tokens.mentions(site.token + 1, site.last) - {*named_variables(site.directive)}
            outer = (name for name in names if _may_be_aggregate(unit, site.token, name))
            if any(may_be_read_only(unit, site.token, name) for name in outer):
                return True
    return False


def _may_be_aggregate(unit: Parsed, token: int, name: str) -> bool:
    """Whether the name, at this token, may be that of a variable which is no number and which devices lack."""
    tokens, holder = unit.tokens, unit.item_at(token)
    if holder and local_at(unit, token, name) is not None:
        heads = [local.head for local in locals_of(unit, holder) if name in local.names]
    else:
        items = (item for item in index_of(unit).by_name.get(name, ()) if not declared_for_device(unit).covers(item))
        heads = [(item.start, item.last) for item in items if item.body < 0]
    for first, last in heads:
        words = takewhile(lambda word: word not in ("=", ";"), tokens.words[first : last + 1])
        if not all(word in _WORDS_OF_A_NUMBER or word == name or _INTEGER_TYPE.fullmatch(word) for word in words):
            return True
    return False


def _is_fixed(unit: Parsed, holder: Item, local: Local) -> bool:
    """GCC makes a `const` aggregate static if its initializer is a constant."""
    tokens = unit.tokens
    head = tokens.mentions(*local.head)
    if not local.is_constant or not local.initializer or head.isdisjoint({"const", "constexpr"}):
        return False
    if "&" in head:
        words = tokens.words[local.initializer[0] : local.initializer[1] + 1]
        # The reference may have been made an argument.
        referred = _last_name(base_variable(" ".join(word for word in words if word not in NOT_CONSTANT_WORDS)))
        return "*" not in head and means_a_constant(unit, local.head[0], referred)
    # `is_constant` errs towards constants, and here that would lose what the kernel writes.
    first, _, _, parts = local.declaration
    if not any(
        tokens.words[part.name] == local.name and is_const_object(tokens, first, parts[0], part) for part in parts
    ):
        return False
    mentioned = {name for expression in expressions_of(tokens, local) for name in tokens.mentions(*expression)}
    if "static" in head or "sizeof" in mentioned:  # which names a variable without reading it
        return True
    named = (item for name in mentioned for item in index_of(unit).by_name.get(name, ()))
    calls_code = any(item.is_function and "constexpr" not in item.specifiers for item in named)
    read = (_local_meant(unit, holder, local.initializer[1], name) for name in mentioned)
    reads_variable = any(other and not other.is_constant for other in read)
    return not (calls_code or reads_variable or lambdas_in(tokens, *local.initializer))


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
        dropped = [clause for clause in copying if _last_name(variable_of(clause)) in constants]
        if dropped and dropped == clauses and site.directive.moves_data:
            edits.append(unit.tokens.replace(site.token, ""))
            continue
        # Clang passes a kernel whatever `shared` names.
        sharing = [clause for clause in site.directive.clauses if clause.name == "shared"]
        if any(_last_name(item) in constants for clause in sharing for item in list_items(clause.argument or "")[1]):
            site = site._replace(directive=_without_shared(site.directive, constants))
            edits += without_clauses(unit, site, dropped) or [
                unit.tokens.replace(site.token, spelled_at(site, site.directive))
            ]
        else:
            edits += without_clauses(unit, site, dropped)
    return edits


def _last_name(variable: str) -> str:
    return variable.rpartition(":")[2].strip()


def _without_shared(directive: Directive, names: Collection[str]) -> Directive:
    """`default(none)` goes too, since it would ask for them again."""
    clauses = []
    for clause in directive.clauses:
        if clause.name == "shared":
            kept = [item for item in list_items(clause.argument or "")[1] if _last_name(item) not in names]
            clauses += [Clause("shared", item) for item in kept]
        else:
            clauses.append(clause)
    return without_default_none(directive._replace(clauses=tuple(clauses)))
