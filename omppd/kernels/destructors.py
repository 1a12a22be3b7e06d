"""Which variables a device destroys, for a compiler that does so on the host alone."""

from collections.abc import Iterator

from omppd.kernels.constants.device_copies import is_constant, variables_named
from omppd.kernels.index import index_of
from omppd.kernels.initializers import DeviceVariable, is_hosts, is_supplied, names_reached, seems_to_need_host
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
CHANGES = set("= += -= *= /= %= &= |= ^= <<= >>= ++ -- asm __asm __asm__".split())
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
    is_safe = is_declared or (not seems_to_need_host(unit, variable) and are_all_defined(unit, destructors))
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
    is_elsewhere = not are_all_defined(unit, destructors)
    return (
        is_elsewhere or any(_is_outside(unit, name) for name in names) or any(_writes(unit, *each) for each in bodies)
    )


def are_all_defined(unit: Parsed, functions: list[Item]) -> bool:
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
    for at in (at for at in range(first, last) if words[at] in CHANGES and words[tokens.enclosing[at] - 1] != "for"):
        clears = words[at] == "=" and words[at - 2] in ("{", "}", ";", ")") and words[at + 1] in _NOTHING
        if not clears or any(words[place - 1] == "&" for place in tokens.places(words[at - 1])):
            return True
    return False
