"""A function that constructs or destroys one variable in place. It stands in the variable's own scope, so that the
initializer's names mean the same.

    Ladder ladder(4);     becomes     Ladder ladder(4);
                                      static void omppd_initialize_ladder() {
                                        struct holder { decltype(ladder) value; holder() : value(4) {} };
                                        new (&ladder) holder;
                                      }
"""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.kernels.constants.declarations import initializer_of
from omppd.kernels.constants.device_copies import variables_named
from omppd.kernels.initializers import DeviceVariable, name_start, qualifier_of, reference_sign, scope_of
from omppd.kernels.markers import INITIALIZER
from omppd.support.text import Edit
from omppd.syntax.declarators import after_angles
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_FINALIZER = "omppd_finalize_"
_ONCE = """static bool omppd_is_set;
#pragma omp declare target (omppd_is_set)
if (omppd_is_set) return; omppd_is_set = true;"""
# A kernel that names the reference gets the device's copy of what the host's is bound to. So a temporary must be made
# in that room, if there is one.
_BINDER = """template <class T> struct omppd_binder {
static void bind(void **place, void *, T &object) { if (!*place) *place = (void *)__builtin_addressof(object); }
static void bind(void **place, void *room, T &&object) {
static_assert(!__is_polymorphic(T), "a device cannot bind its reference to a temporary with virtual functions");
struct holder { T value; static void *operator new(__typeof__(sizeof 0), void *at) { return at; } };
if (!*place) *place = room ? room : __builtin_malloc(sizeof(T));
new (*place) holder{static_cast<T &&>(object)}; } };
"""


class Construction(NamedTuple):
    edits: list[Edit]
    callee: str  # as it is named at the end of the unit


def can_construct(unit: Parsed, variable: DeviceVariable) -> bool:
    """Not a specialisation, an instance with no name, or an rvalue reference, which may or may not own its object."""
    if variable.item.is_template:
        is_special = unit.tokens.words[variable.part.name + 1] == "<"
        return bool(variable.instance) and not is_special and not reference_sign(unit, variable)
    return reference_sign(unit, variable) != "&&"


def construction(unit: Parsed, variable: DeviceVariable) -> Construction:
    """A member can be initialized in every form that a variable can, and its class can bring a placement `new`.

    A reference has no address, so its function is told where it is kept.
    """
    tokens, spelled, member = unit.tokens, _spelled(variable), _member(variable)
    stretch = initializer_of(tokens, variable.part)
    initializer = tokens.joined(range(stretch[0], stretch[1] + 1)) if stretch else ""
    if reference_sign(unit, variable):
        body = f"omppd_binder<__typeof__({spelled})>::bind(omppd_place, omppd_room, {initializer});"
        body += ' __asm__ __volatile__("" ::: "memory");'
        routine = _routine(unit, variable, INITIALIZER, body, "void **omppd_place, void *omppd_room")
        return routine._replace(edits=[tokens.quietly_before(0, _BINDER), *routine.edits])
    members = ""
    if variable.part.initializer >= 0:
        initializer = f"= {initializer}"
    elif initializer.lstrip().startswith("("):
        initializer, members = "", f": {member} {initializer}"
    body = (
        f"struct omppd_holder {{ __typeof__({spelled}) {member} {initializer};"
        # A constructor that is not inlined has an alias, which plain GCC cannot link for NVIDIA.
        f" __attribute__((always_inline)) omppd_holder() {members} {{}}"
        " static void *operator new(__typeof__(sizeof 0), void *omppd_place) { return omppd_place; }"
        # This hides the placement `delete`, which would be code that cleans up after an exception.
        " static void operator delete(void *) {} };"
        f" new ((void *)__builtin_addressof({spelled})) omppd_holder;"
    )
    return _routine(unit, variable, INITIALIZER, body)


def destruction(unit: Parsed, variable: DeviceVariable) -> Construction:
    spelled, member = _spelled(variable), _member(variable)
    body = (
        f"struct omppd_holder {{ __typeof__({spelled}) {member}; }};"
        f" ((omppd_holder *)__builtin_addressof({spelled}))->~omppd_holder();"
    )
    return _routine(unit, variable, _FINALIZER, body)


def symbol_of(unit: Parsed, reference: DeviceVariable) -> str:
    """The only way to name the place where a reference is kept. A wrong one stops the link."""
    item, name = reference.item, reference.name
    scope = [space or "_GLOBAL__N_1" for space in item.scope] + qualifier_of(unit, reference.part.name).split("::")[:-1]
    internal = "L" if "static" in item.specifiers and not item.owner else ""
    if not internal and (not scope or item.has_c_linkage):
        return name
    outer = "".join(f"{len(space)}{space}" for space in scope)
    return f"_ZN{outer}{internal}{len(name)}{name}E" if scope else f"_ZL{len(name)}{name}"


def _is_variable_template(variable: DeviceVariable) -> bool:
    return variable.instance.endswith(">")


def _spelled(variable: DeviceVariable) -> str:
    return "(*omppd_instance)" if _is_variable_template(variable) else variable.name


def _member(variable: DeviceVariable) -> str:
    """In GCC's dump a holder has no name, so the layout check tells the holders apart by their members."""
    return f"omppd_value_of_{variable.name}"


def _routine(unit: Parsed, variable: DeviceVariable, prefix: str, statements: str, parameter: str = "") -> Construction:
    item, function = variable.item, prefix + variable.name
    # Every unit that defines such a variable calls this, and they share the function's own flag.
    once = _ONCE if "inline" in item.specifiers or item.is_template else ""
    edits = list(_definition(unit, variable, function, f"({parameter})", f"{{ {once} {statements} }}"))
    if not variable.instance:
        return Construction(edits, scope_of(unit, item, variable.part.name) + function)
    instance = variable.instance
    starts = (at for at in range(len(instance)) if instance.startswith(variable.name, at))
    start = max(at for at in starts if _is_last_name(instance, at))
    callee = f"{instance[:start]}{prefix}{instance[start:]}"
    if _is_variable_template(variable):
        callee += f"::run<__typeof__({instance}), &{instance}>"
    return Construction(edits, callee)


def _is_last_name(instance: str, start: int) -> bool:
    before = instance[:start]
    return before[-2:] in ("", "::") and before.count("<") == before.count(">")


def _definition(unit: Parsed, variable: DeviceVariable, function: str, parameters: str, body: str) -> Iterator[Edit]:
    tokens, item, qualifier = unit.tokens, variable.item, qualifier_of(unit, variable.part.name)
    templates = _template_heads(unit, item)
    if _is_variable_template(variable):
        # Its function has the variable's linkage, by having its address for an argument.
        run = f"template <class omppd_type, omppd_type *omppd_instance> static void run() {body}"
        code = f"{templates} struct {function} {{ {run} }};"
    elif item.owner:
        code = f"static void {function}{parameters} {body}"
    elif members := _declarations_in_classes(unit, variable):
        for member in members:
            yield tokens.quietly_before(_class_end(unit, member), f"public: static void {function}{parameters};")
        yield tokens.declare_behind(item.last, f"{templates} void {qualifier}{function}{parameters} {body}")
        return
    else:
        linkage = "inline" if "inline" in item.specifiers and "static" not in item.specifiers else "static"
        # With a symbol at any level of optimisation, so that a link that fails can name the variable.
        code = f"{linkage} __attribute__((used)) void {function}{parameters} {body}"
    if item.owner:
        yield tokens.quietly_before(_class_end(unit, item), f"public: {code}")
    else:
        spaces = qualifier.split("::")[:-1]
        opening = "".join(f"namespace {name} {{ " for name in spaces)
        yield tokens.declare_behind(item.last, f"{opening}{code}{' }' * len(spaces)}")


def _template_heads(unit: Parsed, item: Item) -> str:
    stop = item.head
    while unit.tokens.words[stop] == "template":
        stop = after_angles(unit.tokens, stop + 1)
    return unit.tokens.joined(range(item.head, stop))


def _declarations_in_classes(unit: Parsed, variable: DeviceVariable) -> list[Item]:
    """A class template's specialisations may each have one."""
    name = variable.part.name
    qualifier = unit.tokens.words[name_start(unit, name) : name]
    return [other for other in variables_named(unit, variable.name) if other.owner and other.scope[-1] in qualifier]


def _class_end(unit: Parsed, member: Item) -> int:
    return unit.tokens.partner[unit.tokens.enclosing[member.head]]
