"""The ways in which a device's pass does without host code, and the edits that make each."""

from collections.abc import Collection, Mapping
from enum import Enum

from omppd.kernels.hints import likely_on_device
from omppd.kernels.index import index_of, users_name
from omppd.kernels.launchers import find_launchers
from omppd.kernels.markers import stub_marker
from omppd.kernels.roots import declared_for_device
from omppd.kernels.sites import is_generic
from omppd.kernels.slicing import Slice
from omppd.support.text import Edit, digest
from omppd.syntax.heads import initializers_start
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

_MEANT_FOR_THE_COMPILER = {"constexpr", "consteval", "auto"}
_CLONED = {"target_clones", "__target_clones__"}
_ONE_STATEMENT_PRAGMAS = ("omp", "acc", "unroll", "nounroll", "ivdep", "loop")


class Cut(Enum):
    """For `int f(T x) { return g(x); }`:"""

    STUB = "int f(T x) { omppd_cut_f(); }"  # device code that calls it needs the marker, which the build sees
    SLICE = "see kernels/slicing.py"  # with the marker too
    DECLARE = "int f(T x);"  # for a body that the compiler would evaluate, or deduce a type from
    DROP = ""


Cuts = Mapping[Item, Cut]


def marker_of(unit: Parsed, item: Item) -> str:
    return stub_marker(users_name(item), digest(index_of(unit).key(item)))


def has_plain_body(tokens: Tokens, item: Item) -> bool:
    """Whether it is a function whose body matters only when it runs."""
    if item.body < 0 or item.last != tokens.partner[item.body]:
        return False
    return not tokens.cxx or item.specifiers.isdisjoint(_MEANT_FOR_THE_COMPILER)


def unneeded_bodies(unit: Parsed, needed: Collection[str]) -> list[Item]:
    """The functions that can be stubbed to save time, given the markers that device code is known to need."""
    tokens, launchers = unit.tokens, find_launchers(unit)
    functions = [item for item in unit.all_items if item.body >= 0 and item not in launchers]
    candidates = {item for item in functions if _is_own_to_unit(tokens, item) and _can_stub_unseen(tokens, item)}
    if needed:
        candidates = {item for item in candidates if marker_of(unit, item) not in needed}
    if not candidates:
        return []
    # The linker may give another unit's kernels this unit's copy of an inline function, so what it calls stays too.
    spared = likely_on_device(unit, frozenset(functions) - candidates)
    return [item for item in functions if item in candidates and item not in spared]


def _is_own_to_unit(tokens: Tokens, item: Item) -> bool:
    return not tokens.cxx or not (item.is_inline or is_generic(tokens, item))


def _can_stub_unseen(tokens: Tokens, item: Item) -> bool:
    """Whether a stub changes nothing else. It would drop a pragma such as `pack`, which lasts beyond the body. And GCC
    rejects a stub's `noipa` on a function that must be cloned.
    """
    if not _CLONED.isdisjoint(tokens.words[item.head : item.body]):
        return False
    pragmas = (tokens.words[index].split()[1:3] for index in tokens.pragmas_in(item.body, item.last))
    return has_plain_body(tokens, item) and all(not set(words).isdisjoint(_ONE_STATEMENT_PRAGMAS) for words in pragmas)


def can_replace_head(tokens: Tokens, item: Item) -> bool:
    """Whether a sliced function can do without its result type and the parameters that no kernel uses."""
    if tokens.cxx:
        return not (item.owner or item.is_qualified or is_generic(tokens, item))
    is_old_style = tokens.words[item.body - 1] == ";"
    return not is_old_style and item.first == item.head


def loses_its_name(tokens: Tokens, item: Item, cut: Cut, rejected: Collection[int]) -> bool:
    if cut is not Cut.SLICE:
        return cut is Cut.DROP
    return can_replace_head(tokens, item) and any(token in rejected for token in range(item.head, item.body))


def cut_edits(unit: Parsed, cuts: Cuts, rejected: Collection[int] = ()) -> list[Edit]:
    """`rejected` are the tokens at which the compiler reported errors."""
    tokens, edits = unit.tokens, []
    for item in find_launchers(unit):
        # If its callers become stubs, the compiler would drop it, and its kernels with it.
        if item.body >= 0 and cuts.get(item) in (None, Cut.SLICE) and not _is_in_class_template(tokens, item):
            edits.append(_attribute(tokens, item, "used"))
    for item, cut in cuts.items():
        if cut in (Cut.STUB, Cut.SLICE):
            edits += marker_declaration(tokens, item, marker_of(unit, item))
    for item, cut in cuts.items():
        if cut is Cut.STUB:
            stub = tokens.quietly_before(item.body, f"{{ {_stub(unit, item)} }}")
            edits += [_hidden_from_callers(tokens, item), stub, tokens.blank(item.body, item.last)]
            if "static" in item.specifiers and not item.is_inline and item in declared_for_device(unit).items:
                # Else it would be device code even if nothing calls it.
                edits.append(tokens.quietly_before(item.start, "__inline__"))
        elif cut is Cut.SLICE:
            edits += _slice(unit, item, rejected)
        elif cut is Cut.DROP or (item.is_qualified and not item.is_specialization):
            # A member that is defined outside its class has been declared inside it.
            edits.append(tokens.blank(item.first, item.last))
        else:
            edits.append(tokens.blank(initializers_start(tokens, item), item.last, ";"))
    return edits


def _is_in_class_template(tokens: Tokens, item: Item) -> bool:
    """`used` would instantiate such a member with its class."""
    return item.is_template and (item.is_qualified or tokens.words[item.head] != "template")


def _attribute(tokens: Tokens, item: Item, name: str) -> Edit:
    return tokens.quietly_before(item.start, f"__attribute__(({name}))")


def _hidden_from_callers(tokens: Tokens, item: Item) -> Edit:
    """A compiler that saw that a stub never returns would drop the kernels behind its calls."""
    return _attribute(tokens, item, "noipa")


def _stub(unit: Parsed, item: Item) -> str:
    return f"{marker_call(marker_of(unit, item))} __builtin_trap();"


def marker_call(marker: str) -> str:
    return f'{{ extern void {marker}(void) __asm__("{marker}"); {marker}(); }}'


def marker_declaration(tokens: Tokens, item: Item, marker: str) -> list[Edit]:
    """In an unnamed namespace the marker would be the unit's own, and draw a warning for having no definition."""
    if not tokens.cxx or "" not in item.scope:
        return []
    outermost = item
    while outermost.owner:
        outermost = outermost.owner
    return [tokens.quietly_before(outermost.first, f'extern "C" void {marker}(void);')]


def _slice(unit: Parsed, item: Item, rejected: Collection[int]) -> list[Edit]:
    tokens = unit.tokens
    sliced = Slice(tokens, item, find_launchers(unit)[item], rejected)
    edits = [_hidden_from_callers(tokens, item), *sliced.edits, tokens.quietly_before(item.last, _stub(unit, item))]
    if loses_its_name(tokens, item, Cut.SLICE, rejected):
        # Under its own name, the new head could clash with an overload or an earlier declaration.
        position, glue = item.start, f"static void {marker_of(unit, item)}_sliced("
        parameters = sliced.used_parameters()
        for first, last in parameters:
            edits.append(tokens.blank(position, first - 1, glue))
            position, glue = last + 1, ","
        edits.append(tokens.blank(position, item.body - 1, ")" if parameters else f"{glue}void)"))
    return edits
