"""What an initializer does besides making its value, going by names. If nothing, the host's value may serve."""

from collections import Counter

from omppd.kernels.constants.device_copies import is_constant, variables_named
from omppd.kernels.destructors import CHANGES, are_all_defined, destructors_reached
from omppd.kernels.index import index_of
from omppd.kernels.initializers import (
    DeviceVariable,
    is_hosts,
    is_named_by_device_code,
    is_supplied,
    names_reached,
)
from omppd.kernels.roots import declared_for_device
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


def may_strain_gpu(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its initializer only computes a value, in a way that a GPU may fail at.

    A GPU has a small heap, and GCC cannot always build the code that would clean up after an exception.
    """
    first, last = variable.item.start, variable.item.last
    names = names_reached(unit, first, last)
    allocates = not names.isdisjoint({"new", "malloc", "calloc"})
    return (allocates or bool(destructors_reached(unit, first, last))) and _are_inert(unit, names - {variable.name})


def only_makes_value(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its initializer, going by names, prints nothing and uses no other variable than constants."""
    return _are_inert(unit, names_reached(unit, variable.item.start, variable.item.last) - {variable.name})


def is_better_copied(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether a device may be unable to run its initializer, and with the same text would only get the host's value.

    GCC cannot build an `initializer_list` of constants for a GPU.
    """
    reached = names_reached(unit, variable.item.start, variable.item.last)
    names = reached - {variable.name}
    asks_device = any(name.startswith(("omp_", "acc_", "rand", "drand", "__builtin_")) for name in names)
    elsewhere = functions_elsewhere(unit, reached)
    may_fail = bool(elsewhere) or "initializer_list" in names
    calls_device_code = any(map(declared_for_device(unit).covers, elsewhere))
    return may_fail and _are_inert(unit, names) and not asks_device and not calls_device_code


def functions_elsewhere(unit: Parsed, names: set[str]) -> list[Item]:
    """The declarations of those with these names that another unit must define."""
    functions, words = _functions_named(unit, names), unit.tokens.words
    undefined = Counter(item.name for item in functions if item.body < 0 and words[item.last - 2] != "=")
    undefined -= Counter(item.name for item in functions if item.body >= 0 and not item.owner)
    return [item for item in functions if item.body < 0 and item.name in undefined and not is_supplied(item)]


def _functions_named(unit: Parsed, names: set[str]) -> list[Item]:
    return [item for name in names for item in index_of(unit).by_name.get(name, ()) if item.is_function]


def _are_inert(unit: Parsed, names: set[str]) -> bool:
    variables = ((item, name) for name in names for item in variables_named(unit, name))
    return names.isdisjoint({"printf", "puts", "putchar"}) and all(is_constant(unit, *each) for each in variables)


def only_computes_from(unit: Parsed, variable: DeviceVariable, sources: set[str]) -> bool:
    """Whether its initializer leads to one of these variables, changes no other, and does not ask where it runs."""
    part, words = variable.part, unit.tokens.words
    names = names_reached(unit, part.name + 1, part.last, ends=sources) - {variable.name}
    if names.isdisjoint(sources) or any(name.startswith(("omp_", "acc_", "printf", "put")) for name in names):
        return False
    is_plain = CHANGES.isdisjoint(words[part.name + 2 : part.last + 1])
    others = names - sources - (unit.tokens.mentions(part.name, part.last) if is_plain else set())
    return all(is_constant(unit, item, name) for name in others for item in variables_named(unit, name))


def reads_hosts_state(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its initializer only computes from a variable that host code alone may have filled, as `load()` does in

    int n; bool is_loaded = load();
    int cells = n * n;
    """
    part = variable.part
    named = (name for name in unit.tokens.mentions(part.name + 1, part.last) if variables_named(unit, name))
    hosts = {name for name in named if is_hosts(unit, name) and not is_named_by_device_code(unit, name)}
    bodies = ((item.body, item.last) for item in unit.all_items if hosts and item.body >= 0)
    filled = {name for body in bodies for name in hosts & unit.tokens.mentions(*body)}
    if not filled or not only_computes_from(unit, variable, filled):
        return False
    # Another unit's function may have variants.
    reached = names_reached(unit, part.name + 1, part.last, ends=filled)
    return are_all_defined(unit, _functions_named(unit, reached))
