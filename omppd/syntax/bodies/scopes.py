"""Whether a name, where it stands in a function, is the file-scope one."""

from collections.abc import Iterator
from functools import lru_cache

from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.bodies.locals import declares_locally, locals_named
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.declarators import Declarator, declarators, starts_declaration
from omppd.syntax.outline import Item
from omppd.syntax.pieces import CLOSERS
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

_BEFORE_DECLARATOR = ("*", "&", "&&", ",", ">", "}", ")")
_BEFORE_HEADER = ("for", "if", "constexpr", "while", "switch", "catch", "]")
_BEHIND_PARAMETERS = ("const", "constexpr", "mutable", "noexcept", "override", "requires", "->")


# One long declaration may mention a name many times.
@lru_cache(maxsize=16)
def declarators_by_name(tokens: Tokens, first: int, stop: int) -> dict[int, Declarator]:
    return {found.name: found for found in declarators(tokens, first, stop)}


@lru_cache(maxsize=16)
def _declared_by_statement(tokens: Tokens, first: int) -> dict[int, Declarator]:
    if not starts_declaration(tokens, first):
        return {}
    ends = (index for index in tokens.level(first, tokens.count) if tokens.words[index] in (";", *CLOSERS))
    return declarators_by_name(tokens, first, next(ends, tokens.count))


@lru_cache(maxsize=16)
def local_scopes(tokens: Tokens, item: Item, name: str) -> list[tuple[int, int]]:
    """The first and last token of each stretch of a function in which a parameter or a local has this name."""
    mentions = tokens.places_in(name, item.start, item.last)
    return [(index, local[1]) for index in mentions if (local := local_declarator(tokens, item, index))]


def local_declarator(tokens: Tokens, item: Item, index: int) -> tuple[Declarator, int] | None:
    """If this token of a function declares a name: its declarator, and the last token of its scope."""
    words = tokens.words
    if item.is_function and item.parameters < index < tokens.partner[item.parameters]:
        parameter = declarators_by_name(tokens, item.parameters + 1, tokens.partner[item.parameters]).get(index)
        return (parameter._replace(parameters=-1), item.last) if parameter else None
    if not (is_identifier(words[index - 1]) or words[index - 1] in _BEFORE_DECLARATOR):
        return None
    outermost = index
    while words[outermost - 1] in ("*", "&", "const"):
        outermost -= 1
    first = tokens.statement_start[outermost - 1 if words[outermost - 1] == "(" and outermost < index else index]
    declarator = _declared_by_statement(tokens, first).get(index)
    opening = tokens.enclosing[first]
    if not declarator or opening < 0:
        return None
    if words[opening] == "{":
        is_member = not tokens.cxx and not {"struct", "union"}.isdisjoint(words[opening - 2 : opening])
        return declarator, index if is_member else tokens.partner[opening]
    # `a * f(b)` reads like a declaration, but nobody declares a function in parentheses.
    if declarator.parameters >= 0:
        return None
    if words[opening - 1] in _BEFORE_HEADER:
        return declarator, statement_end(tokens, tokens.after(opening))
    # A parameter of a local class's member function, of a lambda with template parameters, or of a prototype.
    behind = tokens.after(opening)
    if tokens.cxx and words[behind] in _BEHIND_PARAMETERS:
        ends = (at for at in tokens.level(behind, item.last) if words[at] in ("{", ";", "=", *CLOSERS))
        behind = next(ends, behind)
    return declarator, tokens.partner[behind] if words[behind] == "{" else index


def local_at(unit: Parsed, token: int, name: str = "") -> int | None:
    """The first token of the declaration of a parameter or local that a name may mean at this token.

    The name is the token itself, unless one is given, as for a name in a directive.
    """
    tokens, item = unit.tokens, unit.item_at(token)
    if not item:
        return None
    return next(declarations_in_scope(unit, item, token, name or tokens.words[token]), None)


def declarations_in_scope(unit: Parsed, item: Item, token: int, name: str) -> Iterator[int]:
    """The start of each declaration of the name that reaches this token. The last in the text hides the rest."""
    tokens = unit.tokens
    earlier = tokens.places_in(name, item.start, token)
    for index in earlier:
        local = local_declarator(tokens, item, index)
        if local and token <= local[1]:
            yield local[0].first
        first = tokens.statement_start[tokens.enclosing[index]] if tokens.enclosing[index] >= 0 else index
        is_declared = _declares_in_parentheses(unit, first, index) or _is_bound(tokens, first, index)
        if is_declared and token <= _scope_end(tokens, item, first):
            yield first
        if token in _scope_of_capture(tokens, item, index):
            yield index
    # Tags and enumerators have no declarator.
    for first, _, _, _ in locals_named(tokens, item, name) if earlier else ():
        if first <= earlier[-1] and token <= _scope_end(tokens, item, first):
            yield first


def _is_bound(tokens: Tokens, first: int, name: int) -> bool:
    """As in `auto &[rows, columns] = shape;`."""
    opening = tokens.enclosing[name]
    if not tokens.cxx or tokens.words[opening] != "[":
        return False
    head = tokens.words[first:opening]
    return "auto" in head and {*head} <= {"auto", "const", "volatile", "static", "&", "&&"}


def _scope_of_capture(tokens: Tokens, item: Item, name: int) -> range:
    """If the token is a capture with an initializer, as in `[rows = n]`: the rest of its lambda."""
    words, opening = tokens.words, tokens.enclosing[name]
    if words[opening] != "[" or words[name - 1] not in ("[", ",", "&") or words[name + 1] not in ("=", "{", "("):
        return range(0)
    last = dict(lambdas_in(tokens, opening, item.last)).get(opening, 0)
    return range(tokens.partner[opening], last)


def _declares_in_parentheses(unit: Parsed, first: int, name: int) -> bool:
    """As the statement `Matrix(m);` does. It reads like a call, unless its first word is known for a type."""
    words = unit.tokens.words
    is_shaped = words[first + 1] == "(" and {*words[first + 2 : name]} <= {"*", "&"} and first + 1 < name
    is_statement = words[first - 1] != "(" and words[name + 1] == ")" and words[name + 2] in (";", "=", "{")
    return is_shaped and is_statement and (words[first] in unit.class_names or words[first] in unit.alias_names)


def _scope_end(tokens: Tokens, item: Item, first: int) -> int:
    """For the declaration that starts at `first`: a parameter, one in a block, or one in the head of a statement."""
    if first < item.body:
        return item.last
    opening = tokens.enclosing[first]
    return tokens.partner[opening] if tokens.words[opening] == "{" else statement_end(tokens, tokens.after(opening))


def may_be_own_name(tokens: Tokens, item: Item, name: str) -> bool:
    """Whether the item declares the name for itself anywhere: as a local, a parameter, a capture or a label."""
    if declares_locally(tokens, item, name) or local_scopes(tokens, item, name):
        return True
    words = tokens.words
    for index in range(item.start, item.last):
        if words[index] == name:
            before, behind, opening = words[index - 1], words[index + 1], tokens.enclosing[index]
            is_label = behind == ":" and before in (";", "{", "}")
            is_capture = tokens.cxx and behind == "=" and before in ("[", ",", "&")
            is_structured_binding = words[opening] == "[" and words[opening - 1] in ("auto", "&", "&&")
            if is_label or is_capture or is_structured_binding:
                return True
    return _is_template_parameter(tokens, item, name)


def _is_template_parameter(tokens: Tokens, item: Item, name: str) -> bool:
    """Of the item, or of a class that holds it."""
    words = tokens.words
    if any(words[at] == name and is_identifier(words[at - 1]) for at in range(item.head, item.start)):
        return True
    return item.owner is not None and _is_template_parameter(tokens, item.owner, name)
