"""The constants outside functions whose values differ by target, as `width` does here:

#pragma omp begin declare variant match(device={kind(gpu)})
constexpr int width = 32;
#pragma omp end declare variant
"""

from omppd.kernels.constants.declarations import initializer_of, is_const_object
from omppd.kernels.constants.differences import differences
from omppd.kernels.index import index_of
from omppd.openmp.expression import constant_value
from omppd.syntax.bodies.scopes import may_be_own_name
from omppd.syntax.declarators import declarators
from omppd.syntax.enumerators import enumerators
from omppd.syntax.lexer import names_in
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


def constant_values(host: Parsed, device: Parsed, name: str) -> tuple[str, str] | None:
    """The host's value and the device's, if the name stands for such a constant wherever it is declared.

    A value is a number where the tokens show one, and otherwise the initializer.
    """
    return _values(host, device, name, {name})


def definition_of(unit: Parsed, name: str) -> str | None:
    """The value or initializer of the one constant that has this name."""
    values = set(_definitions(unit, name).values())
    return values.pop() if len(values) == 1 else None


def is_constant_name(unit: Parsed, name: str) -> bool:
    """Whether it can stand in a constant expression, wherever it is declared outside functions."""
    items = index_of(unit).by_name.get(name, ())
    is_evaluated = bool(items) and all(
        item.specifiers & {"constexpr", "consteval", "typedef", "using"} for item in items
    )
    return is_evaluated or name in unit.scope_names or bool(_definitions(unit, name))


def may_be_hidden(unit: Parsed, index: int, name: str) -> bool:
    """Whether a local or a member may stand for the name at this token."""
    item = unit.item_at(index)
    if not item:
        return False
    is_in_class = item.owner is not None or item.is_qualified
    members = (
        other for other in index_of(unit).by_name.get(name, ()) if other.owner and _value(unit, other, name) is None
    )
    return may_be_own_name(unit.tokens, item, name) or (is_in_class and any(members))


def _values(host: Parsed, device: Parsed, name: str, seen: set[str]) -> tuple[str, str] | None:
    on_host, on_device = _definitions(host, name), _definitions(device, name)
    if not on_host or len(on_host) != len(on_device):
        return None
    for (item, mine), theirs in zip(on_host.items(), on_device.values(), strict=True):
        if mine == theirs and not _depends_on_target(host, device, item, mine, seen):
            return None
    return next(iter(on_host.values())), next(iter(on_device.values()))


def _depends_on_target(host: Parsed, device: Parsed, item: Item, initializer: str, seen: set[str]) -> bool:
    names = set(names_in(initializer)) - seen
    if "constexpr" in item.specifiers and differences(host, device).may_differ(names):
        return True
    # A call in a `const` variable's initializer may run when the program starts, and so on the host alone.
    seen |= names
    return any(_values(host, device, name, seen) for name in sorted(names))


def _definitions(unit: Parsed, name: str) -> dict[Item, str]:
    """The value that each declaration gives the name. Nothing if one declares a function, a type or a variable."""
    values = {}
    for item in index_of(unit).by_name.get(name, ()):
        value = _value(unit, item, name)
        is_data_member = item.owner is not None and "static" not in item.specifiers
        if value is not None:
            values[item] = value
        elif not (is_data_member or item.is_qualified or "extern" in item.specifiers):
            return {}
    return values


def _value(unit: Parsed, item: Item, name: str) -> str | None:
    tokens = unit.tokens
    if item.body >= 0 or item.members:
        return None
    for enumerator, value in enumerators(tokens, item.start, item.last):
        if tokens.words[enumerator] == name:
            return value
    if item.owner and "static" not in item.specifiers:
        return None
    parts = declarators(tokens, item.start, item.last)
    for part in parts:
        initializer = initializer_of(tokens, part) if tokens.words[part.name] == name else None
        if initializer and part.parameters < 0 and is_const_object(tokens, item.start, parts[0], part):
            first, last = initializer
            spelling = tokens.joined(range(first, last + 1)).strip()
            number = constant_value(spelling.strip("{}"))
            return spelling if number is None else str(number)
    return None
