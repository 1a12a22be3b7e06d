"""The variables of a device whose initializers may run, and what those lead to. start_up.py runs them."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from omppd.kernels.constants.declarations import initializer_of
from omppd.kernels.constants.device_copies import (
    MATHEMATICS,
    can_copy,
    is_constant,
    may_run_code,
    names_used,
    variables_named,
)
from omppd.kernels.hints import device_stretches, likely_on_device
from omppd.kernels.index import index_of
from omppd.kernels.roots import declared_for_device
from omppd.kernels.sites import list_items
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.declarators import BUILTIN_TYPES, KEYWORDS, SPECIFIERS, Declarator, declarators
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_NO_VARIABLE = {"typedef", "using", "friend", "thread_local", "__thread"}
# What the standard library does by allocating memory, which a GPU cannot do in the host's way.
_CONTAINERS = set(
    "string vector deque list forward_list map multimap set multiset unordered_map unordered_set function "
    "unique_ptr shared_ptr valarray stringstream istringstream stoi stol stoll stoul stoull stof stod".split()
)
# What asks the operating system, which a GPU lacks.
_SYSTEM_FUNCTIONS = set("time clock gettimeofday clock_gettime sysconf getpid getpagesize get_nprocs fopen".split())
_SYSTEM_CLASSES = set("system_clock steady_clock high_resolution_clock random_device thread ifstream fstream".split())
# What the libraries of every device define, besides MATHEMATICS.
_ON_DEVICES = lazy_pattern(
    r"printf|puts|putchar|abort|malloc|calloc|realloc|free|mem(?:cpy|set|move|cmp)|__assert_fail|__builtin_\w+"
    r"|str(?:len|n?cmp|n?cpy|chr)|(?:copysign|rint|nearbyint|remainder|frexp|modf|scalbn|fdim|nextafter)f?"
    r"|(?:fma|lgamma|i?logb|ll?rint|remquo|scalbln|nan|sincos|exp10)f?|ll?abs"
    r"|acc_on_device|omp_(?:is_initial_device|in_parallel|(?:aligned_)?c?alloc|realloc|free|(?:init|destroy)_allocator"
    r"|(?:init|destroy|set|unset|test)_(?:nest_)?lock|(?:get|set)_(?!mapped_ptr|interop|num_interop|\w*uid)\w+)"
)
PROBE = "omppd_probe_"
_ELEMENT = """template <class T> struct omppd_element { typedef T type; };
template <class T, __typeof__(sizeof 0) N> struct omppd_element<T[N]> : omppd_element<T> {};
"""


class DeviceVariable(NamedTuple):
    item: Item
    part: Declarator
    name: str
    instance: str = ""  # of a template, in full, as `space::Table<int>::size`


def declared_variables(unit: Parsed) -> list[DeviceVariable]:
    """The definitions of the variables that devices have, where an initializer may run. Some may be functions."""
    declared = declared_for_device(unit)
    names = declared.names.union(*(item.declares for item in declared.items if item.body < 0))
    names -= _names_without_value(unit)
    items = {item for name in names for item in index_of(unit).by_name.get(name, ())}
    variables = (variable for item in sorted(items, key=_position) for variable in variables_in(unit, item))
    return [variable for variable in variables if variable.name in names and _is_declared(unit, variable)]


def _position(item: Item) -> int:
    return item.first


def variables_in(unit: Parsed, item: Item) -> Iterator[DeviceVariable]:
    tokens = unit.tokens
    is_definition = not item.owner or {"static", "inline"} <= item.specifiers
    if item.body >= 0 or item.name_at < 0 or item.specifiers & _NO_VARIABLE or not is_definition:
        return
    if not may_run_code(unit, item) or _has_only_numbers(unit, item):
        return
    for part in declarators(tokens, item.start, item.last):
        if part.parameters < 0 or not _are_parameters(tokens.words[part.parameters + 1 : part.parameters + 3]):
            yield DeviceVariable(item, part, tokens.words[part.name])


def _has_only_numbers(unit: Parsed, item: Item) -> bool:
    words = names_used(unit.tokens.words[item.start : item.last], item.declares)
    types = {word for word in words if word.endswith("_t") and word in unit.tokens.standard_words}
    return words <= {*BUILTIN_TYPES, *SPECIFIERS, *unit.scalar_names, *types}


def holds_numbers(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its type is spelled as a number, or as arrays and plain structs of numbers."""
    return _declares_numbers(unit, variable.item, variable.part)


def _declares_numbers(unit: Parsed, item: Item, part: Declarator) -> bool:
    tokens = unit.tokens
    first = declarators(tokens, item.start, item.last)[0]
    words = {*tokens.words[item.start : first.name], *tokens.words[part.first : part.name]}
    types = {word for word in words if word.endswith("_t") and word in tokens.standard_words}
    others = words - ({*BUILTIN_TYPES, *SPECIFIERS, *types, *unit.scalar_names} - {"auto"})
    return all(_is_struct_of_numbers(unit, name, item) for name in others)


def _is_struct_of_numbers(unit: Parsed, name: str, user: Item) -> bool:
    """`struct NAME { … };` before its user, with no base and no virtual function."""
    structs = [item for item in index_of(unit).by_name.get(name, ()) if item.members]
    if len(structs) != 1 or structs[0].is_template or structs[0].last > user.first:
        return False
    words, members = unit.tokens.words, structs[0].members
    if words[structs[0].start + 2] != "{" or any("virtual" in member.specifiers for member in members):
        return False
    data = (member for member in members if not member.is_function)
    parts = ((member, declarators(unit.tokens, member.start, member.last)) for member in data)
    return all(found and all(_declares_numbers(unit, member, part) for part in found) for member, found in parts)


def _are_parameters(first_words: Sequence[str]) -> bool:
    first, second = first_words
    is_type = first in BUILTIN_TYPES | SPECIFIERS and second != "("
    return first == ")" or is_type or (first.isidentifier() and second.isidentifier() and first != "new")


def _is_declared(unit: Parsed, variable: DeviceVariable) -> bool:
    """The directive may stand at an earlier declaration, in a header or in the variable's class."""
    item, declared = variable.item, declared_for_device(unit)
    others = index_of(unit).by_name[variable.name]
    return declared.covers(item) or any(
        other in declared.items and (other.scope == item.scope or item.is_qualified) for other in others
    )


def _names_without_value(unit: Parsed) -> set[str]:
    """Such a variable has none on a device until the program maps or updates it."""
    directives = filter(None, map(unit.tokens.directive, unit.tokens.pragmas))
    declaring = (directive for directive in directives if directive.words[:1] == ("declare",))
    lists = (argument for each in declaring for argument in each.arguments("link", "create", "device_resident"))
    return {item.rpartition(":")[2].strip() for argument in lists for item in list_items(argument)[1]}


def is_openacc(unit: Parsed) -> bool:
    """Whether the unit can have no kernel of OpenMP's. A GPU takes only one kind from a source."""
    directives = filter(None, map(unit.tokens.directive, unit.tokens.pragmas))
    models = {directive.model for directive in directives if directive.model == "acc" or "target" in directive.words}
    return "omp" not in unit.tokens.models or models == {"acc"}


def reference_sign(unit: Parsed, variable: DeviceVariable) -> str:
    word = unit.tokens.words[name_start(unit, variable.part.name) - 1]
    return word if word in ("&", "&&") else ""


def is_ordinary(unit: Parsed, variable: DeviceVariable) -> bool:
    """A device can construct some of the others too, but it takes the compiler to tell which."""
    return not (variable.item.is_template or reference_sign(unit, variable) or is_openacc(unit))


def probes(unit: Parsed, variables: Sequence[DeviceVariable], specifier: str) -> Iterator[Edit]:
    """Puts the `specifier` that demands a constant initializer on each variable, or on a numbered copy of it.

    GCC 12 does not heed it on an array that has no initializer, and rejects it on a pointer to a function.
    """
    tokens = unit.tokens
    items = {variable.item for variable in variables}
    by_copy = {each.item for each in variables if _has_parameter_list(unit, each) and not each.item.is_template}
    yield tokens.quietly_before(0, _ELEMENT)
    yield from (tokens.before(item.start, specifier) for item in items - by_copy)
    for number, variable in enumerate(variables):
        item, part, name, _ = variable
        kind, stretch = f"__typeof__({qualifier_of(unit, part.name)}{name})", initializer_of(tokens, part)
        start = f"static {'inline' if item.owner else ''} {specifier}"
        if not stretch and not item.is_template:
            yield tokens.declare_behind(item.last, f"{start} omppd_element<{kind}>::type {PROBE}{number}_;")
        elif not stretch and tokens.words[part.last] == "]":
            yield tokens.behind(part.last, "{}")
        elif stretch and item in by_copy:
            value = tokens.joined(range(stretch[0] if part.initializer < 0 else part.initializer, stretch[1] + 1))
            yield tokens.declare_behind(item.last, f"{start} {kind} {PROBE}{number}_ {value};")


def _has_parameter_list(unit: Parsed, variable: DeviceVariable) -> bool:
    """As `(*pointer)(int)` has."""
    part = variable.part
    last = part.last if part.initializer < 0 else part.initializer
    is_grouped = "(" in unit.tokens.words[part.first : part.name]
    return is_grouped and ") (" in unit.tokens.spelling(part.name, last)


def variables_read(unit: Parsed, variables: Sequence[DeviceVariable]) -> list[DeviceVariable]:
    """The computed variables that their initializers name, and so on. OpenMP gives a device those too."""
    words, found = unit.tokens.words, list[DeviceVariable]()
    pending = list(variables)
    while pending:
        reader, part, _, _ = pending.pop()
        names = {words[at] for at in range(part.name + 1, part.last + 1) if words[at - 1] not in (".", "->")}
        for name in sorted(names):
            for item in variables_named(unit, name):
                is_seen = {*filter(None, item.scope)} <= {*reader.scope, *names} and item.first <= reader.first
                if is_seen and not item.is_template and can_copy(unit, item, name):
                    computed = [each for each in variables_in(unit, item) if each.name == name and each not in found]
                    found += computed
                    pending += computed
    return found


def constants_read(unit: Parsed, variables: Sequence[DeviceVariable]) -> list[tuple[Item, str]]:
    """The constants that their initializers lead to, and that devices lack so far."""
    reached = {name for each in variables for name in names_reached(unit, each.item.start, each.item.last)}
    return _computed_constants(unit, reached)


def function_may_read_computed_constant(unit: Parsed) -> bool:
    """Going by names, whether a function on a device reads a constant that devices lack and whose initializer runs."""
    functions = (item for item in likely_on_device(unit) if item.body >= 0)
    names = {name for item in functions for name in unit.tokens.mentions(item.body, item.last)}
    return bool(_computed_constants(unit, names))


def _computed_constants(unit: Parsed, names: set[str]) -> list[tuple[Item, str]]:
    return [
        (item, name)
        for name in sorted(names)
        for item in variables_named(unit, name)
        if is_constant(unit, item, name) and can_copy(unit, item, name) and may_run_code(unit, item)
    ]


def names_reached(unit: Parsed, first: int, last: int, ends: Set[str] = frozenset()) -> set[str]:
    """The names among these tokens, those that their declarations mention, and so on; but not those of `ends`."""
    names: set[str] = set()
    pending = [(first, last)]
    while pending:
        new = unit.tokens.mentions(*pending.pop()) - names
        names |= new
        items = (item for name in new - ends for item in index_of(unit).by_name.get(name, ()))
        pending += [(item.start, item.last) for item in items if not item.owner]
    return names


def seems_to_need_host(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its initializer leads, going by names, to a function or variable that devices lack."""
    reached = names_reached(unit, variable.item.start, variable.item.last)
    has_container = "std" in reached and not _CONTAINERS.isdisjoint(reached)
    # A GPU has no tables of virtual functions.
    is_host_object = has_container or "virtual" in reached or _names_system(unit, reached)
    return is_host_object or any(is_hosts(unit, name) for name in reached - {variable.name} - KEYWORDS)


def asks_system(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its initializer leads, going by names, to the clock, a file or the like."""
    return _names_system(unit, names_reached(unit, variable.item.start, variable.item.last))


def _names_system(unit: Parsed, names: set[str]) -> bool:
    of_library = {name for name in names if name not in index_of(unit).by_name} & unit.tokens.standard_words
    return not of_library.isdisjoint(_SYSTEM_FUNCTIONS | _SYSTEM_CLASSES)


def is_supplied(item: Item) -> bool:
    """Whether it declares a function that a device has without the program's help."""
    is_at_file_scope = not (item.owner or any(item.scope))
    return item.is_function and item.body < 0 and is_at_file_scope and bool(_ON_DEVICES.fullmatch(item.name))


def is_hosts(unit: Parsed, name: str) -> bool:
    items = [item for item in index_of(unit).by_name.get(name, ()) if not item.owner]
    if not items:
        return name in unit.tokens.c_library_functions and not (
            MATHEMATICS.fullmatch(name) or _ON_DEVICES.fullmatch(name)
        )
    if any(map(declared_for_device(unit).covers, items)):
        return False
    is_variable = any(item in items and not is_constant(unit, item, name) for item in variables_named(unit, name))
    return is_variable or all(item.is_function and item.body < 0 and not is_supplied(item) for item in items)


def is_named_by_device_code(unit: Parsed, name: str) -> bool:
    functions = [(item.body, item.last) for item in likely_on_device(unit) if item.body >= 0]
    return any(name in unit.tokens.mentions(*stretch) for stretch in (*device_stretches(unit), *functions))


def name_start(unit: Parsed, name: int) -> int:
    """The first token of a name such as `space::Table<T>::size`."""
    words = unit.tokens.words
    while words[name - 1] == "::":
        name -= 2
        if words[name] == ">":
            depth = 1
            while depth:
                name = unit.tokens.partner[name - 1] if words[name - 1] == ")" else name - 1
                depth += (words[name] == ">") - (words[name] == "<")
            name -= 1
    return name


def qualifier_of(unit: Parsed, name: int) -> str:
    return unit.tokens.joined(range(name_start(unit, name), name)).strip()


def scope_of(unit: Parsed, item: Item, name: int) -> str:
    """What must stand before the name at the end of the unit."""
    return "".join(f"::{space}" for space in item.scope if space) + "::" + qualifier_of(unit, name)
