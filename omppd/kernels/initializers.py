"""Running, on a device, the initializers of its variables, for a compiler that runs them on the host alone.

Each variable gets a function that constructs it in place. The unit gets one kernel that calls them in order, and the
run time launches it before the program first uses a device.

    Ladder ladder(4);     becomes     Ladder ladder(4);
                                      static void omppd_initialize_ladder() {
                                        struct holder { decltype(ladder) value; holder() : value(4) {} };
                                        new (&ladder) holder;
                                      }
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from omppd.kernels.constants.declarations import initializer_of
from omppd.kernels.constants.device_copies import (
    MATHEMATICS,
    can_copy,
    is_constant,
    may_run_code,
    variables_named,
)
from omppd.kernels.index import index_of
from omppd.kernels.markers import INITIALIZER, INITIALIZERS_SECTION
from omppd.kernels.roots import declared_for_device
from omppd.kernels.sites import list_items
from omppd.openmp.expression import constant_value
from omppd.support.text import Edit
from omppd.syntax.declarators import BUILTIN_TYPES, KEYWORDS, SPECIFIERS, Declarator, declarators
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_NO_VARIABLE = {"typedef", "using", "friend", "thread_local", "__thread"}
# The standard library's classes that allocate memory, which a GPU cannot do in the host's way.
_CONTAINERS = set(
    "string vector deque list forward_list map multimap set multiset unordered_map unordered_set function "
    "unique_ptr shared_ptr valarray".split()
)
_DEFAULT_PRIORITY = 65535
PROBE = "omppd_probe_"
_ELEMENT = """template <class T> struct omppd_element { typedef T type; };
template <class T, __typeof__(sizeof 0) N> struct omppd_element<T[N]> : omppd_element<T> {};
"""
_ONCE = """static bool omppd_is_set;
#pragma omp declare target (omppd_is_set)
if (omppd_is_set) return; omppd_is_set = true;"""


class DeviceVariable(NamedTuple):
    item: Item
    part: Declarator
    name: str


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
    words = {word for word in unit.tokens.words[item.start : item.last] if word.isidentifier()}
    types = {word for word in words if word.endswith("_t") and word in unit.tokens.standard_words}
    return words <= {*BUILTIN_TYPES, *SPECIFIERS, *unit.scalar_names, *types, *item.declares}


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


def can_construct(unit: Parsed, variable: DeviceVariable) -> bool:
    """A template's instances cannot be listed, and a reference has no address."""
    is_reference = unit.tokens.words[_name_start(unit, variable) - 1] in ("&", "&&")
    return "omp" in unit.tokens.models and not variable.item.is_template and not is_reference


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
        item, part, name = variable
        kind, stretch = f"__typeof__({_qualifier(unit, variable)}{name})", initializer_of(tokens, part)
        start = f"static {'inline' if item.owner else ''} {specifier}"
        if not stretch and not item.is_template:
            yield tokens.declare_behind(item.last, f"{start} omppd_element<{kind}>::type {PROBE}{number}_;")
        elif stretch and item in by_copy:
            value = tokens.joined(range(stretch[0] if part.initializer < 0 else part.initializer, stretch[1] + 1))
            yield tokens.declare_behind(item.last, f"{start} {kind} {PROBE}{number}_ {value};")


def _has_parameter_list(unit: Parsed, variable: DeviceVariable) -> bool:
    """As `(*pointer)(int)` has."""
    part = variable.part
    last = part.last if part.initializer < 0 else part.initializer
    is_grouped = "(" in unit.tokens.words[part.first : part.name]
    return is_grouped and ") (" in unit.tokens.spelling(part.name, last)


def variables_read(unit: Parsed, variables: Sequence[DeviceVariable]) -> list[tuple[Item, str]]:
    """The computed variables that their initializers name, and so on. OpenMP gives a device those too."""
    words, found = unit.tokens.words, list[tuple[Item, str]]()
    pending = list(variables)
    while pending:
        reader, part, _ = pending.pop()
        names = {words[at] for at in range(part.name + 1, part.last + 1) if words[at - 1] not in (".", "->")}
        for name in sorted(names):
            for item in variables_named(unit, name):
                is_seen = {*filter(None, item.scope)} <= {*reader.scope, *names} and item.first <= reader.first
                if is_seen and not item.is_template and (item, name) not in found and can_copy(unit, item, name):
                    computed = [variable for variable in variables_in(unit, item) if variable.name == name]
                    found += [(item, name) for _ in computed]
                    pending += computed
    return found


def constants_read(unit: Parsed, variables: Sequence[DeviceVariable]) -> list[tuple[Item, str]]:
    """The constants that their initializers lead to, and that devices lack so far."""
    reached = _reached(unit, [variable.item for variable in variables])
    return [
        (item, name)
        for name in sorted(reached)
        for item in variables_named(unit, name)
        if is_constant(unit, item, name) and can_copy(unit, item, name) and may_run_code(unit, item)
    ]


def _reached(unit: Parsed, items: Sequence[Item]) -> set[str]:
    """The names that these mention, those that their declarations mention, and so on."""
    names: set[str] = set()
    pending = list(items)
    while pending:
        item = pending.pop()
        new = unit.tokens.mentions(item.start, item.last) - names
        names |= new
        pending += [other for name in new for other in index_of(unit).by_name.get(name, ()) if not other.owner]
    return names


def seems_to_need_host(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its initializer leads, going by names, to a function or variable that devices lack."""
    reached = _reached(unit, [variable.item])
    has_container = "std" in reached and not _CONTAINERS.isdisjoint(reached)
    # A GPU has no tables of virtual functions.
    is_host_object = has_container or "virtual" in reached
    return is_host_object or any(_is_hosts(unit, name) for name in reached - {variable.name} - KEYWORDS)


def _is_hosts(unit: Parsed, name: str) -> bool:
    items = [item for item in index_of(unit).by_name.get(name, ()) if not item.owner]
    if not items:
        return name in unit.tokens.c_library_functions and not MATHEMATICS.fullmatch(name)
    if any(map(declared_for_device(unit).covers, items)):
        return False
    is_variable = any(item in items and not is_constant(unit, item, name) for item in variables_named(unit, name))
    return is_variable or all(item.is_function and item.body < 0 for item in items)


def initializer_edits(
    unit: Parsed, constructed: Sequence[DeviceVariable], copied: Sequence[DeviceVariable]
) -> list[Edit]:
    """The `copied` get the host's first value instead. The kernel is added even if it has nothing to do."""
    edits = [edit for variable in constructed for edit in _constructor(unit, variable)]
    calls: dict[int, str] = {_DEFAULT_PRIORITY: ""}
    for variable in constructed:
        priority = _priority(unit, variable)
        calls[priority] = calls.get(priority, "") + f"{_scope(unit, variable)}{INITIALIZER}{variable.name}(); "
    priorities = sorted(calls)
    rounds = " ".join(f"if (omppd_after < {each} && {each} <= omppd_last) {{ {calls[each]}}}" for each in priorities)
    steps = ", ".join(f"{{omppd_launch_initializers, {after}, {last}}}" for after, last in pairwise([-1, *priorities]))
    names = [_scope(unit, variable) + variable.name for variable in copied]
    declarations, launch, clause, copies = _first_values(names) if names else ("", "", "", "")
    # runtime/initializers.c reads the section. A kernel that falls back on the host must leave its variables alone.
    ending = f"""
# 1 "<omppd>" 3
extern "C" int omppd_is_on_host() __asm__("omp_is_initial_device");
{declarations}
static void omppd_launch_initializers(int omppd_device, int omppd_after, int omppd_last) {{ {launch}
#pragma omp target device(omppd_device) {clause}
if (!omppd_is_on_host()) {{ if (omppd_after < 0) {{ {copies} }} {rounds} }}
}}
static struct {{ void (*launch)(int, int, int); int after, last; }} omppd_initializer_steps[]
__attribute__((used, retain, aligned(8), section("{INITIALIZERS_SECTION}"))) = {{{steps}}};
"""
    return [*edits, Edit(len(unit.text), len(unit.text), ending)]


def _priority(unit: Parsed, variable: DeviceVariable) -> int:
    """Its `init_priority`, which stands in its own declarator or before the first."""
    tokens, item = unit.tokens, variable.item
    first = declarators(tokens, item.start, item.last)[0]
    for index in (*range(item.head, first.name), *range(variable.part.first, variable.part.last)):
        if tokens.words[index].strip("_") == "init_priority" and tokens.words[index + 1] == "(":
            return constant_value(tokens.spelling(index + 1, tokens.partner[index + 1])) or _DEFAULT_PRIORITY
    return _DEFAULT_PRIORITY


def _first_values(names: Sequence[str]) -> tuple[str, str, str, str]:
    """The host keeps these variables' bytes when the unit has started, since the program may change them next.

    Returns the declarations for that, and what goes before the kernel, in its directive and inside it.
    """
    members = saves = copies = ""
    for number, name in enumerate(names):
        variable, kept = f"(void *)__builtin_addressof({name})", f"omppd_first.bytes_{number}"
        members += f"char bytes_{number}[sizeof {name}]; "
        saves += f"__builtin_memcpy({kept}, {variable}, sizeof {name}); "
        copies += f"__builtin_memcpy({variable}, {kept}, sizeof {name}); "
    # The embedded device's image keeps them too, and its check for the host's variables passes over reserved symbols.
    declarations = (
        f'static struct omppd_bytes {{ {members}}} omppd_first __asm__("__omppd_first");\n'
        f"static inline bool omppd_keep_first() {{ {saves}return true; }}\n"
        'static bool omppd_is_kept __asm__("__omppd_is_kept") = omppd_keep_first();'
    )
    return declarations, "if (!omppd_is_kept) omppd_keep_first();", "map(to: omppd_first)", copies


def _name_start(unit: Parsed, variable: DeviceVariable) -> int:
    first = variable.part.name
    while unit.tokens.words[first - 1] == "::":
        first -= 2
    return first


def _qualifier(unit: Parsed, variable: DeviceVariable) -> str:
    return "".join(unit.tokens.words[_name_start(unit, variable) : variable.part.name])


def _scope(unit: Parsed, variable: DeviceVariable) -> str:
    return "".join(f"::{name}" for name in variable.item.scope if name) + "::" + _qualifier(unit, variable)


def _constructor(unit: Parsed, variable: DeviceVariable) -> Iterator[Edit]:
    """The function stands in the variable's own scope, so that the initializer's names mean the same."""
    tokens, item, qualifier = unit.tokens, variable.item, _qualifier(unit, variable)
    function, body = INITIALIZER + variable.name, _construction(unit, variable)
    class_name = qualifier.removesuffix("::").rpartition(":")[2]
    member = next((other for other in variables_named(unit, variable.name) if _is_in(other, class_name)), None)
    if item.owner:
        yield tokens.quietly_before(_class_end(unit, item), f"public: static void {function}() {body}")
    elif member:
        yield tokens.quietly_before(_class_end(unit, member), f"public: static void {function}();")
        yield tokens.declare_behind(item.last, f"void {qualifier}{function}() {body}")
    else:
        spaces = qualifier.split("::")[:-1]
        opening = "".join(f"namespace {name} {{ " for name in spaces)
        linkage = "inline" if "inline" in item.specifiers and "static" not in item.specifiers else "static"
        # With a symbol at any level of optimisation, so that a link that fails can name the variable.
        linkage += " __attribute__((used))"
        yield tokens.declare_behind(item.last, f"{opening}{linkage} void {function}() {body}{' }' * len(spaces)}")


def _is_in(item: Item, class_name: str) -> bool:
    return item.owner is not None and item.scope[-1] == class_name


def _class_end(unit: Parsed, member: Item) -> int:
    return unit.tokens.partner[unit.tokens.enclosing[member.head]]


def _construction(unit: Parsed, variable: DeviceVariable) -> str:
    """A member can be initialized in every form that a variable can, and its class can bring a placement `new`."""
    tokens, name = unit.tokens, variable.name
    stretch = initializer_of(tokens, variable.part)
    initializer = tokens.joined(range(stretch[0], stretch[1] + 1)) if stretch else ""
    if variable.part.initializer >= 0:
        initializer = f"= {initializer}"
    elif initializer.lstrip().startswith("("):
        initializer = f"; omppd_holder() : omppd_value {initializer} {{}}"
    # Every unit that defines an inline variable calls this, and they share the function's own flag.
    once = _ONCE if "inline" in variable.item.specifiers else ""
    return (
        f"{{ {once} struct omppd_holder {{ __typeof__({name}) omppd_value {initializer};"
        " static void *operator new(__typeof__(sizeof 0), void *omppd_place) { return omppd_place; } };"
        f" new ((void *)__builtin_addressof({name})) omppd_holder; }}"
    )
