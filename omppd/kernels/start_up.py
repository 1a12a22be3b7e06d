"""Starting and ending a unit on a device, for a compiler that does so on the host alone.

The unit gets one kernel that runs its initializers or its destructors in order. runtime/initializers.c launches it
before the program first uses a device, and when the program ends.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from omppd.kernels.construction import construction, destruction, symbol_of
from omppd.kernels.destructors import ENDINGS, RUN_ENDINGS, has_endings
from omppd.kernels.initializers import DeviceVariable, is_openacc, names_reached, reference_sign, scope_of
from omppd.kernels.markers import FIRST_VALUES_SECTION, HOSTS_CALL, INITIALIZERS_SECTION
from omppd.kernels.start_up_functions import DEFAULT_PRIORITY, StartUpFunction, device_call, host_edits, priority_at
from omppd.support.text import Edit
from omppd.syntax.declarators import declarators
from omppd.syntax.unit import Parsed


class Work(NamedTuple):
    """What one pass's kernel does."""

    constructed: tuple[DeviceVariable, ...] = ()
    destroyed: tuple[DeviceVariable, ...] = ()
    functions: tuple[StartUpFunction, ...] = ()
    runs_endings: bool = False  # those of `destroyed`, and of functions' static variables


class Launch(NamedTuple):
    """What the passes must agree on, since the host launches the kernel for all."""

    copied: tuple[str, ...]  # the variables that get the host's first value
    references: tuple[str, ...]  # their symbols
    has_ending: bool
    reads_copies: bool  # whether an initializer that runs on a device may read one of `copied`
    needs_environment: bool  # whether any code of the user's runs, which may call `getenv`
    hosts_calls: tuple[str, ...] = ()  # the functions of other units from which `copied` have their values


class _Call(NamedTuple):
    priority: int
    is_ending: bool
    statement: str


def shared_by_passes(host: Parsed, work: Work, copied: Sequence[DeviceVariable], works: Collection[Work]) -> Launch:
    reached = (names_reached(host, each.item.start, each.item.last) for each in work.constructed if copied)
    return Launch(
        tuple(each.instance or scope_of(host, each.item, each.part.name) + each.name for each in copied),
        tuple(symbol_of(host, each) for each in work.constructed if reference_sign(host, each)),
        any(each.runs_endings or any(function.is_ending for function in each.functions) for each in works),
        any(each.name in names for names in reached for each in copied),
        any(each.constructed or each.functions for each in works),
    )


def start_up_edits(unit: Parsed, work: Work, launch: Launch) -> list[Edit]:
    """The kernel is added even if it has nothing to do."""
    if is_openacc(unit):
        return [_at_end(unit, _openacc_copies(launch.copied))]
    edits = list(host_edits(unit))
    if launch.reads_copies:
        edits.append(unit.tokens.quietly_before(0, _HAS_BEGUN))
    # Like the host, a device takes these functions before the variables, and ends the variables first.
    calls = [_Call(each.priority, each.is_ending, device_call(unit, each)) for each in work.functions]
    variables = dict.fromkeys((*work.constructed, *work.destroyed))
    for variable in sorted(variables, key=lambda each: (each.item.is_template, each.part.name)):
        statements = ""
        if variable in work.constructed:
            routine = construction(unit, variable)
            statements += f"{routine.callee}({_arguments(unit, variable, launch)});"
            edits += routine.edits
        if variable in work.destroyed:
            routine = destruction(unit, variable)
            statements += f"omppd_at_end({routine.callee});"
            edits += routine.edits
        calls.append(_Call(_priority(unit, variable), False, statements))
    if work.runs_endings:
        calls.append(_Call(DEFAULT_PRIORITY, True, f"{RUN_ENDINGS}();"))
        edits += [] if has_endings(unit) else [unit.tokens.quietly_before(0, ENDINGS)]
    return [*dict.fromkeys(edits), _at_end(unit, _kernel(unit, calls, launch))]


def _arguments(unit: Parsed, variable: DeviceVariable, launch: Launch) -> str:
    """For a pointer to what the device lacks, libgomp passes null or the host's address."""
    if not reference_sign(unit, variable):
        return ""
    n = launch.references.index(symbol_of(unit, variable))
    return f"omppd_place_{n}, (unsigned long)omppd_room_{n} == omppd_host_room_{n} ? 0 : omppd_room_{n}"


def _at_end(unit: Parsed, code: str) -> Edit:
    return Edit(len(unit.text), len(unit.text), f'\n# 1 "<omppd>" 3\n{code}\n')


def _priority(unit: Parsed, variable: DeviceVariable) -> int:
    """Its `init_priority`, which stands in its own declarator or before the first."""
    tokens, item = unit.tokens, variable.item
    first = declarators(tokens, item.start, item.last)[0]
    indexes = (*range(item.head, first.name), *range(variable.part.first, variable.part.last))
    attributes = (index for index in indexes if tokens.words[index].strip("_") == "init_priority")
    return min((priority_at(unit, index) for index in attributes), default=DEFAULT_PRIORITY)


def _rounds(calls: Sequence[_Call], is_ending: bool) -> Iterator[str]:
    statements = defaultdict(list)
    for call in reversed(calls) if is_ending else calls:
        if call.is_ending == is_ending:
            statements[call.priority].append(call.statement)
    for priority in sorted(statements, reverse=is_ending):
        yield f"if (omppd_after < {priority} && {priority} <= omppd_last) {{ {' '.join(statements[priority])} }}"


def _kernel(unit: Parsed, calls: Sequence[_Call], launch: Launch) -> str:
    """One that falls back on the host must leave the host's variables alone. Every pass must use each argument."""
    declarations = before = clauses = copies = changes = ""
    first = "0, 0, 0"
    if launch.copied:
        declarations, before, clauses = _first_values(launch.copied), _KEEP_FIRST, _MAP_FIRST
        first = "&omppd_first, sizeof omppd_first, &omppd_is_kept"
        for number, name in enumerate(launch.copied):
            copies += f"__builtin_memcpy({_address(name)}, omppd_first.bytes_{number}, sizeof {name}); "
            changes += _changed_bytes(name, f"omppd_first.bytes_{number}")
    for name in launch.hosts_calls:
        declarations += f'\nstatic char omppd_calls_{name} __asm__("{HOSTS_CALL}{name}") __attribute__((used));'
    if launch.needs_environment:
        declarations += _ENVIRONMENT
        before, clauses, copies = before + _PACK_ENVIRONMENT, clauses + _MAP_ENVIRONMENT, copies + _SET_ENVIRONMENT
    for n, symbol in enumerate(launch.references):
        declarations += f'\nextern void *omppd_reference_{n} __asm__("{symbol}");'
        before += f" void **omppd_place_{n} = &omppd_reference_{n}; char *omppd_room_{n} = (char *)omppd_reference_{n};"
        before += f" unsigned long omppd_host_room_{n} = (unsigned long)omppd_room_{n};"
        clauses += f" map(alloc: omppd_place_{n}[:1], omppd_room_{n}[:0]) firstprivate(omppd_host_room_{n})"
    first += ", &omppd_has_begun" if launch.reads_copies else ", 0"
    bounds = pairwise([-1, *sorted({DEFAULT_PRIORITY, *(call.priority for call in calls)})])
    steps = ", ".join(
        f"{{omppd_launch_initializers, {after}, {last}, {launch.has_ending:d}, {first}}}" for after, last in bounds
    )
    linkage = '"C"' if unit.tokens.cxx else ""
    return f"""extern {linkage} int omppd_is_on_host(void) __asm__("omp_is_initial_device");
{declarations}
static void omppd_launch_initializers(int omppd_device, int omppd_after, int omppd_last, int omppd_is_ending,
char *omppd_sent) {{
{before}
#pragma omp target device(omppd_device) {clauses}
if (omppd_is_on_host() || omppd_last <= omppd_after) {{}}
else if (omppd_is_ending) {{ {" ".join(_rounds(calls, True))} }}
{f"else if (omppd_sent_size) {{ {changes} }}" if changes else ""}
else {{ if (omppd_after < 0) {{ {copies} }} {" ".join(_rounds(calls, False))} }}
}}
static struct {{ void (*launch)(int, int, int, int, char *); int after, last, has_ending;
void *first; unsigned long size; void *is_kept; volatile void *has_begun; }} omppd_initializer_steps[]
__attribute__((used, retain, aligned(8), section("{INITIALIZERS_SECTION}"))) = {{{steps}}};"""


def _changed_bytes(name: str, first: str) -> str:
    """The device keeps the others, such as a pointer that was mapped in the meantime."""
    return (
        f"for (unsigned long omppd_at = 0; omppd_at < sizeof {name}; omppd_at++)"
        f" if ({first}[omppd_at] != omppd_sent[{first} + omppd_at - (char *)&omppd_first])"
        f" ((char *){_address(name)})[omppd_at] = {first}[omppd_at]; "
    )


def _openacc_copies(names: Sequence[str]) -> str:
    """runtime/first_values.c reads the section."""
    entries = ", ".join(
        f"{{{_address(name)}, omppd_first.bytes_{number}, sizeof {name}, &omppd_is_kept}}"
        for number, name in enumerate(names)
    )
    return f"""{_first_values(names)}
static struct {{ void *variable, *first; unsigned long size; bool *is_kept; unsigned long sent; }} omppd_first_values[]
__attribute__((used, retain, aligned(8), section("{FIRST_VALUES_SECTION}"))) = {{{entries}}};"""


_HAS_BEGUN = 'static volatile bool omppd_has_begun __asm__("__omppd_has_begun") = !omppd_has_begun;\n'
_KEEP_FIRST = """if (!omppd_is_kept) omppd_keep_first();
unsigned long omppd_sent_size = omppd_sent ? sizeof omppd_first : 0;
if (omppd_sent && !__builtin_memcmp(omppd_sent, &omppd_first, omppd_sent_size)) return;"""
_MAP_FIRST = "map(to: omppd_first, omppd_sent[:omppd_sent_size]) firstprivate(omppd_sent_size)"
# A GPU's C library has a `getenv`, but its environment is empty and it may have no `setenv`.
_ENVIRONMENT = """
extern char **omppd_environ __asm__("environ");
#pragma omp declare target (omppd_environ)"""
_PACK_ENVIRONMENT = """
unsigned long omppd_count = 0, omppd_size = 0;
while (omppd_environ && omppd_environ[omppd_count]) omppd_size += __builtin_strlen(omppd_environ[omppd_count++]) + 1;
char *omppd_text = (char *)__builtin_alloca(omppd_size + 1), *omppd_end = omppd_text;
for (unsigned long omppd_at = 0; omppd_at < omppd_count; omppd_at++)
omppd_end += __builtin_strlen(__builtin_strcpy(omppd_end, omppd_environ[omppd_at])) + 1;"""
_MAP_ENVIRONMENT = " map(to: omppd_text[:omppd_size + 1]) firstprivate(omppd_count, omppd_size)"
_SET_ENVIRONMENT = """
if (!omppd_environ || !*omppd_environ) {
char **omppd_list = (char **)__builtin_malloc((omppd_count + 1) * sizeof(char *) + omppd_size);
if (!omppd_list) __builtin_abort();
char *omppd_next = (char *)__builtin_memcpy(omppd_list + omppd_count + 1, omppd_text, omppd_size);
for (omppd_environ = omppd_list; omppd_count--; omppd_next += __builtin_strlen(omppd_next) + 1)
*omppd_list++ = omppd_next;
*omppd_list = 0; }
"""


def _first_values(names: Sequence[str]) -> str:
    """The host keeps these variables' bytes when the unit has started, since the program may change them next.

    GCC initializes the instances of templates last, so the keeper is one too.
    """
    members = saves = ""
    for number, name in enumerate(names):
        members += f"char bytes_{number}[sizeof {name}]; "
        saves += f"__builtin_memcpy(omppd_first.bytes_{number}, {_address(name)}, sizeof {name}); "
    # The embedded device's image keeps them too, and its check for the host's variables passes over reserved symbols.
    return f"""static struct {{ {members}}} omppd_first __asm__("__omppd_first");
static bool omppd_is_kept __asm__("__omppd_is_kept");
static inline bool omppd_keep_first() {{ {saves}return true; }}
namespace {{ template <int> struct __omppd_keeper {{ static bool value; }};
template <int N> bool __omppd_keeper<N>::value = omppd_is_kept = omppd_keep_first(); }}
static inline void omppd_wants_keeper() {{ (void)&__omppd_keeper<0>::value; }}"""


def _address(name: str) -> str:
    return f"(void *)__builtin_addressof({name})"
