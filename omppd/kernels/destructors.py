"""Which variables a device destroys, for a compiler that does so on the host alone."""

from collections import Counter
from collections.abc import Iterator

from omppd.kernels.constants.device_copies import is_constant, variables_named
from omppd.kernels.index import index_of
from omppd.kernels.initializers import (
    DeviceVariable,
    is_hosts,
    is_named_by_device_code,
    is_supplied,
    names_reached,
    seems_to_need_host,
)
from omppd.kernels.roots import declared_for_device
from omppd.syntax.declarators import KEYWORDS
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

# An image has one list, which stands in for `atexit`. On the embedded device, runtime/image.c replaces both routines.
RUN_ENDINGS = "omppd_run_endings"
ENDINGS = f"""#pragma GCC visibility push(hidden)
struct omppd_ending {{ void (*run)(); omppd_ending *next; }};
inline omppd_ending **omppd_endings() {{ static omppd_ending *omppd_last_ending;
#pragma omp declare target (omppd_last_ending)
return &omppd_last_ending; }}
extern "C" inline __attribute__((noipa)) void omppd_at_end(void (*run)()) {{
  omppd_ending *added = (omppd_ending *)__builtin_malloc(sizeof *added);
  if (!added) __builtin_abort();
  added->run = run;
  do added->next = *omppd_endings(); while (!__sync_bool_compare_and_swap(omppd_endings(), added->next, added)); }}
extern "C" inline __attribute__((noipa)) void {RUN_ENDINGS}() {{
  while (omppd_ending *last = *omppd_endings()) {{
    *omppd_endings() = last->next; last->run(); __builtin_free(last); }} }}
#pragma GCC visibility pop
"""
_HOSTS_STREAMS = {"cout", "cerr", "clog"}
_CHANGES = set("= += -= *= /= %= &= |= ^= <<= >>= ++ -- asm __asm __asm__".split())
_NOTHING = {"0", "nullptr", "__null", "false"}


def has_endings(unit: Parsed) -> bool:
    return RUN_ENDINGS in unit.text


def needs_destruction(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its type leads, going by names, to a destructor that can run on a device."""
    item, part = variable.item, variable.part
    if not {"*", "&", "&&"}.isdisjoint(unit.tokens.words[part.name - 2 : part.name]):
        return False
    destructors = destructors_reached(unit, item.start, item.last)
    if not destructors:
        return False
    is_declared = any(map(declared_for_device(unit).covers, destructors))
    is_safe = is_declared or (not seems_to_need_host(unit, variable) and _are_all_defined(unit, destructors))
    return is_safe and are_worth_running(unit, destructors)


def may_free_memory(unit: Parsed, variable: DeviceVariable) -> bool:
    """When it is destroyed."""
    functions = _with_callees(unit, destructors_reached(unit, variable.item.start, variable.item.last))
    bodies = (unit.tokens.words[item.body : item.last] for item in functions if item.body >= 0)
    return any("free" in words or "delete" in words for words in bodies)


def destructors_reached(unit: Parsed, first: int, last: int) -> list[Item]:
    """Their declarations and definitions."""
    words = unit.tokens.words
    if not unit.tokens.places("~"):
        return []
    names = names_reached(unit, first, last)
    functions = (item for item in unit.all_items if item.is_function and "~" in words[item.start : item.parameters])
    return [item for item in functions if words[item.parameters - 1] in names]


def are_worth_running(unit: Parsed, destructors: list[Item]) -> bool:
    """Not if they only free memory. No program can tell, and a directive may have given them the host's pointers."""
    functions = list(_with_callees(unit, destructors))
    bodies = [(item.body, item.last) for item in functions if item.body >= 0]
    names = {name for body in bodies for name in unit.tokens.mentions(*body) if name.isidentifier()}
    names -= {*KEYWORDS, *_NOTHING, "free"}
    if names & _HOSTS_STREAMS or any(is_hosts(unit, name) for name in names):
        return False
    is_elsewhere = not _are_all_defined(unit, destructors)
    return (
        is_elsewhere or any(_is_outside(unit, name) for name in names) or any(_writes(unit, *each) for each in bodies)
    )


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
    names = names_reached(unit, variable.item.start, variable.item.last) - {variable.name}
    asks_device = any(name.startswith(("omp_", "acc_", "rand", "drand", "__builtin_")) for name in names)
    elsewhere = functions_elsewhere(unit, variable)
    may_fail = bool(elsewhere) or "initializer_list" in names
    calls_device_code = any(map(declared_for_device(unit).covers, elsewhere))
    return may_fail and _are_inert(unit, names) and not asks_device and not calls_device_code


def functions_elsewhere(unit: Parsed, variable: DeviceVariable) -> list[Item]:
    """The declarations of those that its initializer leads to, going by names, and that another unit must define."""
    names, words = names_reached(unit, variable.item.start, variable.item.last), unit.tokens.words
    functions = [item for name in names for item in index_of(unit).by_name.get(name, ()) if item.is_function]
    undefined = Counter(item.name for item in functions if item.body < 0 and words[item.last - 2] != "=")
    undefined -= Counter(item.name for item in functions if item.body >= 0 and not item.owner)
    return [item for item in functions if item.body < 0 and item.name in undefined and not is_supplied(item)]


def _are_inert(unit: Parsed, names: set[str]) -> bool:
    variables = ((item, name) for name in names for item in variables_named(unit, name))
    return names.isdisjoint({"printf", "puts", "putchar"}) and all(is_constant(unit, *each) for each in variables)


def only_computes_from(unit: Parsed, variable: DeviceVariable, sources: set[str]) -> bool:
    """Whether its initializer leads to one of these variables, changes no other, and does not ask where it runs."""
    part, words = variable.part, unit.tokens.words
    names = names_reached(unit, part.name + 1, part.last, ends=sources) - {variable.name}
    if names.isdisjoint(sources) or any(name.startswith(("omp_", "acc_", "printf", "put")) for name in names):
        return False
    is_plain = _CHANGES.isdisjoint(words[part.name + 2 : part.last + 1])
    others = names - sources - (unit.tokens.mentions(part.name, part.last) if is_plain else set())
    return all(is_constant(unit, item, name) for name in others for item in variables_named(unit, name))


def reads_hosts_state(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether its initializer only computes from a variable that host code alone may have filled, as `load()` does in

    int n; bool is_loaded = load();
    int cells = n * n;
    """
    part, index = variable.part, index_of(unit)
    named = (name for name in unit.tokens.mentions(part.name + 1, part.last) if variables_named(unit, name))
    hosts = {name for name in named if is_hosts(unit, name) and not is_named_by_device_code(unit, name)}
    bodies = ((item.body, item.last) for item in unit.all_items if hosts and item.body >= 0)
    filled = {name for body in bodies for name in hosts & unit.tokens.mentions(*body)}
    if not filled or not only_computes_from(unit, variable, filled):
        return False
    # Another unit's function may have variants.
    reached = names_reached(unit, part.name + 1, part.last, ends=filled)
    callees = (item for name in reached for item in index.by_name.get(name, ()) if item.is_function)
    return _are_all_defined(unit, list(callees))


def _are_all_defined(unit: Parsed, functions: list[Item]) -> bool:
    """Whether the unit has the bodies of these, and of all that they call."""
    functions, words = list(_with_callees(unit, functions)), unit.tokens.words
    defined = {item.name for item in functions if item.body >= 0 or words[item.last - 1] == "default"}
    return all(item.name in defined or is_supplied(item) for item in functions)


def _with_callees(unit: Parsed, functions: list[Item]) -> Iterator[Item]:
    pending, seen = list(functions), set(functions)
    while pending:
        yield (item := pending.pop())
        names = unit.tokens.mentions(item.body, item.last) if item.body >= 0 else ()
        new = {other for name in names for other in index_of(unit).by_name.get(name, ()) if other.is_function} - seen
        seen |= new
        pending += new


def _is_outside(unit: Parsed, name: str) -> bool:
    """Whether it is a variable of the program's, or a library's function."""
    if name not in index_of(unit).by_name:
        return any(unit.tokens.words[at + 1] == "(" for at in unit.tokens.places(name))
    is_variable = any(not is_constant(unit, item, name) for item in variables_named(unit, name))
    return is_variable or any(map(is_supplied, index_of(unit).by_name[name]))


def _writes(unit: Parsed, first: int, last: int) -> bool:
    """Counting in a `for` is harmless, and so is clearing a member that is no reference."""
    tokens, words = unit.tokens, unit.tokens.words
    for at in (at for at in range(first, last) if words[at] in _CHANGES and words[tokens.enclosing[at] - 1] != "for"):
        clears = words[at] == "=" and words[at - 2] in ("{", "}", ";", ")") and words[at + 1] in _NOTHING
        if not clears or any(words[place - 1] == "&" for place in tokens.places(words[at - 1])):
            return True
    return False
