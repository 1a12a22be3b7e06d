"""A function's `static` variable whose initializer runs. GCC cannot give a GPU the flag that guards it, so omppd does:

    static Table table(n);     becomes     static omppd_guard guard; static Table *object;
                                           while (!guard.is_ready())
                                             if (guard.claim()) { object = new Table(n); guard.publish(); }
                                           Table &table = *object;

What is left alone, GCC refuses at the link.
"""

from collections.abc import Iterator

from omppd.build.questions import Examiner, ask
from omppd.build.remedies.initializers import NO_CONSTANT
from omppd.kernels.constants.declarations import initializer_of, is_const_object
from omppd.kernels.constants.device_copies import names_used
from omppd.kernels.constants.generic_names import type_parameters
from omppd.kernels.destructors import ENDINGS, are_worth_running, destructors_reached
from omppd.kernels.hints import likely_on_device
from omppd.kernels.initializers import qualifier_of
from omppd.kernels.launchers import find_launchers
from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.bodies.locals import LocalDeclaration, local_declarations
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, Declarator
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

# It is claimed and published in one turn of the loop, since threads in lockstep cannot wait for each other.
_GUARD = """struct omppd_guard {
enum { ACQUIRE = 2, RELEASE = 3 }; enum { UNTOUCHED, CLAIMED, DONE };
int state;
bool claim() { return __sync_bool_compare_and_swap(&state, UNTOUCHED, CLAIMED); }
bool is_ready() { return __atomic_load_n(&state, ACQUIRE) == DONE; }
void publish() { __atomic_store_n(&state, DONE, RELEASE); } };
struct omppd_in_room {};
template <class T> inline void *omppd_room() {
  char *room = (char *)__builtin_calloc(sizeof(T) + __alignof__(T) + 16, 1);
  if (!room) __builtin_abort();
  return room + -(unsigned long)room % __alignof__(T); }
template <class T> inline T *omppd_referent(T &object) { return __builtin_addressof(object); }
template <class T> inline void omppd_destroy(T &object) { object.~T(); }
template <class T, __typeof__(sizeof 0) N> inline void omppd_destroy(T (&objects)[N]) {
  for (T *next = objects + N; next > objects;) omppd_destroy(*--next); }
template <class T> void omppd_referent(T &&temporary) = delete;
inline void *operator new(__typeof__(sizeof 0), void *room, omppd_in_room) { return room; }
inline void *operator new[](__typeof__(sizeof 0), void *room, omppd_in_room) { return room; }
"""
_NOT_REWRITTEN = {"&&", "alignas", "__attribute__", "constexpr", "constinit", "thread_local", "__thread", "{"}


def with_guarded_statics(unit: Parsed, examine: Examiner, constant_initializer: str) -> Parsed:
    tokens = unit.tokens
    found = list(_candidates(unit)) if tokens.cxx and "omp" in tokens.models else []
    if not found:
        return unit
    remarks = ask(examine, unit, [tokens.before(each.first, constant_initializer) for each in found])
    places = {remark.tokens[0] for remark in remarks if NO_CONSTANT in remark.text and remark.tokens}
    destroyed = [each for each in found if _needs_destruction(unit, each)]
    computed = [each for each in found if each in destroyed or any(each.first <= at <= each.stop for at in places)]
    edits = [tokens.blank(each.first, each.stop) for each in computed]
    edits += [tokens.declare_behind(each.stop, _guarded(unit, each, each in destroyed)) for each in computed]
    helpers = _GUARD + ENDINGS if destroyed else _GUARD
    return unit.edited([tokens.quietly_before(0, helpers), *edits]) if edits else unit


def with_constructors_statics(unit: Parsed) -> Parsed:
    """GCC finds the statics of the functions that device code calls, but not those of a constructor or destructor.

    S() { static int count; … }     becomes     S() { static int count; _Pragma("omp declare target (count)") … }
    """
    tokens, edits = unit.tokens, []
    for item in _holders(unit) if tokens.cxx and "omp" in tokens.models else ():
        if _constructs_or_destroys(unit, item) and item in likely_on_device(unit) and item not in find_launchers(unit):
            for first, stop, names, _ in local_declarations(tokens, item):
                words = names_used(tokens.words[first:stop], names)
                if "static" in words and words - BUILTIN_TYPES - SPECIFIERS <= unit.scalar_names:
                    edits.append(
                        tokens.declare_behind(stop, f"#pragma omp declare target ({', '.join(sorted(names))})")
                    )
    return unit.edited(edits) if edits else unit


def _holders(unit: Parsed) -> dict[Item, int]:
    """The functions that have a `static` in their body, each with one such token."""
    words = unit.tokens.words
    functions = (item for item in unit.all_items if item.body >= 0 and "static" in words[item.body : item.last])
    return {item: words.index("static", item.body) for item in functions}


def _constructs_or_destroys(unit: Parsed, function: Item) -> bool:
    classes = function.scope[-1:] if function.owner else qualifier_of(unit, function.name_at).split("::")[-2:-1]
    return any(function.name.lstrip("~ ") == each.partition("<")[0].strip() for each in classes)


def _needs_destruction(unit: Parsed, declaration: LocalDeclaration) -> bool:
    """A template's parameter may stand for any class."""
    function, parts = unit.item_at(declaration.first), declaration.parts
    if all(unit.tokens.words[part.name - 1] in ("*", "&") for part in parts):
        return False
    stretch, type_ = (declaration.first, declaration.stop), unit.tokens.words[declaration.first : parts[0].name]
    if (BUILTIN_TYPES | SPECIFIERS).issuperset(type_) and "auto" not in type_:
        return False
    generic = {"auto", *type_parameters(unit.tokens, function)} if function and function.is_template else set()
    return not generic.isdisjoint(type_) or are_worth_running(unit, destructors_reached(unit, *stretch))


def _candidates(unit: Parsed) -> Iterator[LocalDeclaration]:
    """A launcher's variable may be mapped, so it must stay the one that the host's is paired with.

    Files with no `target` directive are left alone: going by names, a kernel seems to reach much of a large library.
    """
    tokens = unit.tokens
    files = {tokens.location(at).file for at in tokens.pragmas if "target" in tokens.words[at]}
    for item in (item for item, at in _holders(unit).items() if tokens.location(at).file in files):
        statics = [each for each in local_declarations(tokens, item) if _can_rewrite(unit, item, each)]
        if statics and item in likely_on_device(unit) and item not in find_launchers(unit):
            yield from statics


def _can_rewrite(unit: Parsed, function: Item, declaration: LocalDeclaration) -> bool:
    tokens, (first, stop, names, parts) = unit.tokens, declaration
    if not parts or "static" not in tokens.words[first : parts[0].name] or tokens.words[stop] != ";":
        return False
    if names_used(tokens.words[first:stop], names) <= BUILTIN_TYPES | SPECIFIERS:
        return False
    # Template libraries are full of constants such as `static const int n = T::size - 1;`.
    is_number = (BUILTIN_TYPES | SPECIFIERS).issuperset(tokens.words[first : parts[0].name])
    if function.is_template and is_number and "::" in tokens.words[first:stop] and "(" not in tokens.words[first:stop]:
        return False
    for part in parts:
        head, stretch = [tokens.words[index] for index in _head(unit, part)], initializer_of(tokens, part)
        names_itself = stretch and tokens.words[part.name] in tokens.mentions(*stretch)
        if names_itself or not _NOT_REWRITTEN.isdisjoint(head) or "[ ]" in " ".join(head):
            return False
    # A lambda or a task would copy what a reference is bound to.
    has_task = any("task" in tokens.words[index] for index in tokens.pragmas_in(stop, function.last))
    lambdas = lambdas_in(tokens, stop, function.last)
    return not has_task and all(names.isdisjoint(tokens.mentions(*each)) for each in lambdas)


def _head(unit: Parsed, part: Declarator) -> range:
    """All but its initializer."""
    stretch = initializer_of(unit.tokens, part)
    return range(part.first, part.initializer if part.initializer >= 0 else stretch[0] if stretch else part.last + 1)


def _guarded(unit: Parsed, declaration: LocalDeclaration, is_destroyed: bool) -> str:
    tokens, parts = unit.tokens, declaration.parts
    kinds = {part.name: f"omppd_type_{tokens.words[part.name]}" for part in parts}
    signs = {part.name - 1 for part in parts if tokens.words[part.name - 1] == "&"}
    is_deduced = "auto" in tokens.words[declaration.first : parts[0].name]
    heads = ([at for at in _head(unit, part) if tokens.words[at] != "static" and at not in signs] for part in parts)
    code = "" if is_deduced else f"typedef {', '.join(tokens.joined(head, kinds) for head in heads)};"
    for part in parts:
        name, kind, stretch = tokens.words[part.name], kinds[part.name], initializer_of(tokens, part)
        guard, holder, is_reference = f"omppd_guard_{name}", f"omppd_holder_{name}", part.name - 1 in signs
        value = tokens.joined(range(stretch[0], stretch[1] + 1)) if stretch else ""
        if is_deduced:
            const = "const" if is_const_object(tokens, declaration.first, parts[0], part) else ""
            copy = f"*new auto({value})" if part.initializer >= 0 else f"*new auto{value}"
            code += f"typedef {const} __typeof__({value if is_reference else copy}) {kind};"
        if is_reference:
            made = f"omppd_referent<{kind}>({value})"
        else:
            code += f" struct {holder} {{ {kind} value; }};"
            new = f"::new (omppd_room<{kind}>(), omppd_in_room())"
            by_holder = f"__builtin_addressof(({new} {holder}{{{value}}})->value)"
            made = by_holder if part.initializer >= 0 else f"({kind} *){new} {kind} {value}"
        ender = ending = ""
        if is_destroyed and not is_reference:
            ender = f"struct omppd_ender_{name} {{ static void run() {{ omppd_destroy(*omppd_object_{name}); }} }};"
            ending = f"omppd_at_end(omppd_ender_{name}::run);"
        code += f""" static omppd_guard {guard}; static {kind} *omppd_object_{name};
#pragma omp declare target ({guard}, omppd_object_{name})
{ender}
while (!{guard}.is_ready()) if ({guard}.claim()) {{ omppd_object_{name} = {made}; {ending} {guard}.publish(); }}
{kind} &{name} = *omppd_object_{name};"""
    return code
