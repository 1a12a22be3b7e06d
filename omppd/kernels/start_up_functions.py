"""Functions with the attribute `constructor` or `destructor`.

GCC rejects them for NVIDIA, and for other devices it depends on the release whether they run. So they lose the
attribute, the host gets a function that has it and calls them, and a device runs them with its variables' initializers.
"""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.kernels.index import index_of
from omppd.kernels.initializers import scope_of
from omppd.kernels.roots import declared_for_device
from omppd.openmp.expression import constant_value
from omppd.support.text import Edit
from omppd.syntax.declarators import list_entries
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

DEFAULT_PRIORITY = 65535
_ATTRIBUTES = ("constructor", "__constructor__", "destructor", "__destructor__")


class StartUpFunction(NamedTuple):
    definition: Item
    name: str  # in full
    is_ending: bool
    priority: int
    is_on_device: bool
    attributes: tuple[tuple[int, int], ...]  # the first and last token of each


def priority_at(unit: Parsed, attribute: int) -> int:
    tokens = unit.tokens
    if tokens.words[attribute + 1] != "(":
        return DEFAULT_PRIORITY
    return constant_value(tokens.spelling(attribute + 1, tokens.partner[attribute + 1])) or DEFAULT_PRIORITY


def start_up_functions(unit: Parsed) -> list[StartUpFunction]:
    """Those that the unit defines, in that order."""
    tokens, found = unit.tokens, dict[tuple[Item, bool], StartUpFunction]()
    for index in (index for word in _ATTRIBUTES for index in tokens.places(word) if names_attribute(unit, index)):
        item = next((each for each in unit.all_items if each.is_function and each.head <= index < each.head_stop), None)
        if not item or item.is_template:
            continue
        name, is_ending = _full_name(unit, item), "destructor" in tokens.words[index]
        namesakes = (each for each in index_of(unit).by_name[item.name] if each.is_function)
        declarations = [each for each in namesakes if _is_same(unit, each, item)]
        if definition := next((each for each in declarations if each.body >= 0), None):
            is_on_device = any(map(declared_for_device(unit).covers, declarations))
            new = StartUpFunction(definition, name, is_ending, DEFAULT_PRIORITY, is_on_device, ())
            known = found.get((definition, is_ending), new)
            last = tokens.partner[index + 1] if tokens.words[index + 1] == "(" else index
            priority, attributes = min(known.priority, priority_at(unit, index)), (*known.attributes, (index, last))
            found[definition, is_ending] = known._replace(priority=priority, attributes=attributes)
    return sorted(found.values(), key=lambda function: function.definition.first)


def names_attribute(unit: Parsed, index: int) -> bool:
    words, opening = unit.tokens.words, unit.tokens.enclosing[index]
    return opening > 1 and (words[opening - 2].startswith("__attribute") or words[opening - 1] == "[" == words[opening])


def _full_name(unit: Parsed, function: Item) -> str:
    return scope_of(unit, function, function.name_at) + function.name if unit.tokens.cxx else function.name


def _is_same(unit: Parsed, one: Item, other: Item) -> bool:
    is_overload = unit.tokens.cxx and _parameter_count(unit, one) != _parameter_count(unit, other)
    return _full_name(unit, one) == _full_name(unit, other) and not is_overload


def _parameter_count(unit: Parsed, function: Item) -> int:
    first, stop = function.parameters + 1, unit.tokens.partner[function.parameters]
    return 0 if unit.tokens.words[first:stop] == ["void"] else len(list(list_entries(unit.tokens, first, stop)))


def device_call(unit: Parsed, function: StartUpFunction) -> str:
    """A device has no command line to pass."""
    return f"{function.name}({', '.join('0' * _parameter_count(unit, function.definition))});"


def host_edits(unit: Parsed) -> Iterator[Edit]:
    """The host's own functions are moved too, so that all keep their order."""
    functions, callers = start_up_functions(unit), ""
    if not any(function.is_on_device for function in functions):
        return
    for number, function in enumerate(functions):
        yield from (unit.tokens.blank(first, last, "__used__") for first, last in function.attributes)
        priority = f"({function.priority})" if function.priority != DEFAULT_PRIORITY else ""
        arguments = ["omppd_count", "omppd_words", "omppd_environment"][: _parameter_count(unit, function.definition)]
        callers += (
            f"static void __attribute__(({'destructor' if function.is_ending else 'constructor'}{priority}))"
            f" omppd_start_up_{number}(int omppd_count, char **omppd_words, char **omppd_environment)"
            f" {{ {function.name}({', '.join(arguments)}); }}\n"
        )
    yield Edit(len(unit.text), len(unit.text), f'\n# 1 "<omppd>" 3\n{callers}')
