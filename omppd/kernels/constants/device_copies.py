"""Giving a device its own copy of a variable at file, namespace or class scope.

const int table[] = {1, 2};     becomes    const int table[] = {1, 2};
                                           #pragma omp declare target (table)
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from omppd.kernels.constants.declarations import Stretch, initializer_of, is_const_object
from omppd.kernels.constants.generic_names import type_parameters
from omppd.kernels.index import index_of
from omppd.kernels.roots import declared_for_device, variables_of
from omppd.kernels.sites import (
    declare_for_device,
)
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, Declarator, declarators
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

MATHEMATICS = lazy_pattern(
    r"(?:sqrt|cbrt|pow|hypot|exp(?:2|m1)?|log(?:2|10|1p)?|a?(?:sin|cos|tan)h?|atan2|f?abs|floor|ceil|l{0,2}round|trunc"
    r"|fmod|f?min|f?max|ldexp|erfc?|tgamma)[fl]?"
)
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
    return is_const and ("constexpr" in item.specifiers or not has_mutable_member(unit, [(item.start, item.name_at)]))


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
    is_definition = has_initializer or not (item.owner or item.is_specialization or "extern" in item.specifiers)
    is_shared = declared_for_device(unit).covers(item)
    return is_definition and not is_shared and item.specifiers.isdisjoint(_THREAD_LOCAL)


def names_only_own_constants(unit: Parsed, name: str) -> bool:
    """Whether no variable of this name, in any scope, is one that the user has declared for devices."""
    return not any(map(declared_for_device(unit).covers, variables_named(unit, name)))


def names_used(declaration: Iterable[str], declared: Iterable[str]) -> set[str]:
    """Its identifiers, but for each that it declares and never uses: `int` and `n` in `int n = 8, m = n * n`."""
    return set(Counter(filter(str.isidentifier, declaration)) - Counter(declared))


def may_run_code(unit: Parsed, item: Item) -> bool:
    """Whether its initializer could be one that runs when the program starts."""
    words = unit.tokens.words[item.start : item.last]
    others = names_used(words, item.declares) - BUILTIN_TYPES - SPECIFIERS - {"true", "false"}
    is_declaration = "extern" in item.specifiers and {"=", "{", "("}.isdisjoint(words)
    # In a class, only an `inline` variable may have an initializer that is no constant.
    is_member = item.owner and "inline" not in item.specifiers
    is_checked = is_member or not item.specifiers.isdisjoint({"constexpr", "constinit"})
    return unit.tokens.cxx and bool(others) and not is_checked and not is_declaration


def is_plain_mathematics(unit: Parsed, item: Item, seen: frozenset[Item] = frozenset()) -> bool:
    """Whether its initializer has only numbers, other such constants and functions such as `sqrt`."""
    words = unit.tokens.words[item.name_at + 1 : item.last]
    names = {word for word in words if word.isidentifier()} - BUILTIN_TYPES - {"std", "static_cast", "sizeof"}
    for name in names - unit.scope_names - unit.scalar_names - item.declares:
        others = index_of(unit).by_name.get(name, ())
        if not others and not MATHEMATICS.fullmatch(name):
            return False
        for other in others:
            if "constexpr" in other.specifiers or unit.tokens.words[other.start] == "enum":
                continue
            is_const = name in variables_of(unit, other) and is_constant(unit, other, name) and other not in seen
            if not is_const or "extern" in other.specifiers or not is_plain_mathematics(unit, other, seen | {other}):
                return False
    return True


def device_copies(unit: Parsed, variables: Iterable[tuple[Item, str]]) -> list[Edit]:
    tokens, edits = unit.tokens, []
    for item, name in variables:
        # A member is named inside its class, the only place where a template's can be.
        members = [
            other for other in variables_named(unit, name) if other.owner and _is_member_of(unit, item, other.owner)
        ]
        edits += _at_first_declaration(unit, item, name)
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


def inline_members(unit: Parsed, variables: Iterable[tuple[Item, str]]) -> list[Edit]:
    """Makes a member such as `static const int n = 4;` inline, so that a device's pass defines it.

    Its real definition is in another unit, which may have no device code.
    """
    edits = []
    for item, name in variables:
        is_defined = any(other.is_qualified for other in variables_named(unit, name))
        if item.owner and not is_defined and item.specifiers.isdisjoint({"inline", "constexpr"}):
            edits.append(unit.tokens.quietly_before(item.start, "inline"))
    return list(dict.fromkeys(edits))


def _at_first_declaration(unit: Parsed, definition: Item, name: str) -> list[Edit]:
    """Declares the variable for devices at its earlier `extern` declaration too.

    A kernel may stand between the two, and Clang would otherwise pass it the host's value.
    """
    tokens = unit.tokens
    for item in variables_named(unit, name):
        is_earlier = item.first < definition.first and item.scope == definition.scope and not item.owner
        # GCC takes no array without a bound.
        if is_earlier and not item.is_template and "[ ]" not in tokens.spelling(item.start, item.last):
            return [tokens.behind(item.last, declare_for_device([name], tokens.models))]
    return []


def _qualified_name(unit: Parsed, item: Item) -> str:
    words, first = unit.tokens.words, item.name_at
    while words[first - 1] == "::":
        first -= 2
    return "".join(words[first : item.name_at + 1])


def _is_member_of(unit: Parsed, item: Item, owner: Item) -> bool:
    is_named = item.is_qualified and not owner.declares.isdisjoint(unit.tokens.words[item.start : item.name_at])
    return item.owner is owner or is_named


def has_mutable_member(unit: Parsed, declarations: Iterable[Stretch]) -> bool:
    """Whether any type that these declarations lead to has one, which a kernel may change."""
    names = {name for stretch in declarations for name in unit.tokens.mentions(*stretch)}
    declared = names & index_of(unit).by_name.keys()
    return "mutable" in names or bool(declared and declared & _leading_to_mutable(unit))


@lru_cache(maxsize=32)
def _leading_to_mutable(unit: Parsed) -> set[str]:
    """The names whose declarations mention the keyword, those whose declarations mention these, and so on."""
    mentioning = defaultdict(list)
    for item in unit.all_items if "mutable" in unit.tokens.vocabulary else ():
        if item.declares and not item.is_function:
            for name in unit.tokens.mentions(item.start, item.last):
                mentioning[name].append(item)
    found, pending = set[str](), ["mutable"]
    while pending:
        names = {name for item in mentioning.pop(pending.pop(), ()) for name in item.declares} - found
        found |= names
        pending += names
    return found
