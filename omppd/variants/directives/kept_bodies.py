"""The host's text may need some bodies of `nohost` functions, so it loses each only if the compiler rejects it."""

import re

from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.heads import CONSTANT_WORDS, Head, initializers_start
from omppd.syntax.outline import Item
from omppd.syntax.signatures import declarations_defined_by
from omppd.syntax.unit import Parsed
from omppd.variants.directives.declare_target import (
    C_LIBRARY,
    failing_to_link,
    has_nohost_on_the_host,
    is_constructor_or_destructor,
    keeps_its_body,
    marked_nohost,
    mentioned_by_device_code,
    nohost_functions,
    quiet_helpers,
    reached_from,
    respelled,
    stopping,
)
from omppd.variants.questions.marks import messages_in, place_marker
from omppd.variants.setting import Pass

# `omppd_any` gives a reference to a result that is one, and otherwise a value, which need not be copyable.
_TYPES = """struct omppd_no_host;
struct omppd_any {
template <class omppd_T> constexpr operator omppd_T &() const & { return *(omppd_T *) 0; }
template <class omppd_T> constexpr operator omppd_T() const && { return ((omppd_T (*)()) 0)(); } };"""
# Compilers refuse a `constexpr` function that has no path on which it might be constant.
_HELPER = "__attribute__((noreturn)) static inline {constant} void omppd_stop_{number}(int now) {{ if (now) {stop} }}"
_EVALUATED = lazy_pattern(r"(?:error|note): .*(?:omppd_write|_has_no_host_version)")
_TAG = "*(omppd_no_host *) 0"
_TAGS = "omppd_no_host &, omppd_no_host &, omppd_no_host &"


def without_rejected_bodies(unit: Parsed, written: Parsed, lowered_pass: Pass) -> Parsed:
    """`unit` is `written` with its variants chosen, so that a compiler can read it. `written` still has its regions."""
    examine, tokens = lowered_pass.examine, unit.tokens
    if not (tokens.cxx and has_nohost_on_the_host(unit, lowered_pass)):
        return unit
    functions = list(nohost_functions(unit, lowered_pass))
    kept = _kept(unit, functions, written, lowered_pass)
    if not (examine and lowered_pass.will_be_compiled):
        # The lint must not blame a body that the build would drop.
        return unit.edited(_stand_ins(unit, functions, kept, lowered_pass))
    rejected: list[Item] = []
    while kept:
        edits = _stand_ins(unit, functions, rejected, lowered_pass)
        markers = [edit for item in kept if item not in rejected for edit in _at_its_own_place(unit, item)]
        said = examine(respelled(unit.edited(edits + markers), lowered_pass).text, False).stderr
        errors = [message for message in messages_in(said) if message.severity == "error"]
        # The user's own compile may have turned off an error that is named like a warning.
        errors = [error for error in errors if rejected or "[-W" not in error.text]
        if found := [
            item for item in kept if item not in rejected and any(error.place == item.body for error in errors)
        ]:
            rejected += found
            continue
        # If the host needs such a body after all, the error in it is the one to show.
        blamed = " ".join(error.text for error in errors)
        is_needed = any(re.search(rf"\b{re.escape(item.name)}(?!\w)", blamed) for item in rejected)
        is_needed |= bool(errors) and _EVALUATED.search(said) is not None
        return unit if is_needed else unit.edited(edits)
    return unit


def _kept(unit: Parsed, functions: list[Item], written: Parsed, lowered_pass: Pass) -> list[Item]:
    """But for those that may make the host's copy of a `nohost` variable: a stand-in would stop the program's start."""
    tokens, original = unit.tokens, nohost_functions(written, lowered_pass)
    lines = {written.tokens.location(item.body)[:2] for item in original if item.body >= 0}
    kept = [
        item
        for item in functions
        if item.body >= 0
        and (keeps_its_body(unit, item) or initializers_start(tokens, item) < item.body)
        and tokens.location(item.body)[:2] in lines
    ]
    variables = (item for item in marked_nohost(unit) if kept and _may_run_code_at_start(unit, item))
    mentioned = {word for item in variables for word in tokens.mentions(item.start, item.last) - {item.name}}
    needed = reached_from(unit, mentioned, set()) if mentioned else mentioned
    return [item for item in kept if item.name not in needed]


def _may_run_code_at_start(unit: Parsed, item: Item) -> bool:
    if item.name_at < 0 or item.is_function or item.specifiers & {"typedef", "constexpr"}:
        return False
    if item.owner and "static" not in item.specifiers:
        return False
    is_bare = unit.tokens.words[item.name_at + 1] == ";" and len(item.declares) == 1
    return not (is_bare and item.specifiers & {"*", "extern"})


def _at_its_own_place(unit: Parsed, item: Item) -> list[Edit]:
    """A line marker inside it would end the place, so each is followed by another."""
    tokens = unit.tokens
    start, end = tokens.starts[item.start], tokens.end(item.last)
    inner = [unit.text.index("\n", offset + 1) for offset, _ in tokens.lines.markers if start < offset < end]
    starts = [start, tokens.starts[initializers_start(tokens, item)], *inner]
    return [
        *(Edit(at, at, f"\n{place_marker(item.body)}\n") for at in starts),
        Edit(end, end, f"\n{tokens.lines.at(end)}\n"),
    ]


def _stand_ins(unit: Parsed, functions: list[Item], rejected: list[Item], lowered_pass: Pass) -> list[Edit]:
    if not rejected:
        return []
    tokens, lost = unit.tokens, set(rejected)
    in_device_code = mentioned_by_device_code(unit, [], functions, lost)
    helpers, edits = [_TYPES], quiet_helpers(unit, lost)
    classes: dict[Item | None, list[Item]] = {}
    for item in rejected:
        head, opening = Head(tokens, item), initializers_start(tokens, item)
        edits += tokens.quietened(item.name_at) if not (head.has_deduced_result and item.is_qualified) else []
        if head.has_deduced_result:
            first, replacement = (item.first, "") if item.is_qualified else (opening, ";")
            edits.append(tokens.blank(first, item.last, replacement))
            continue
        stop = stopping(item) if item.name in in_device_code else failing_to_link(item)
        helpers.append(_HELPER.format(constant=_constant([item]), number=item.body, stop=stop))
        call = f"omppd_stop_{item.body}(1)"
        if declared := _constructor_in_class(unit, item):
            # Its bases and members may have no default. It delegates to spare itself them, and stops on the way.
            classes.setdefault(declared.owner, []).append(declared)
            body = f": {item.name}(({call}, {_TAG}), {_TAG}, {_TAG}) {{}}"
        else:
            # Clang wants a `return` in a `constexpr` function even behind a call that never returns.
            has_return = lowered_pass.context.compiler_vendor != "gnu" and _returns_a_value(head)
            body = f"{{ {call}; {'return omppd_any();' if has_return else ''} }}"
        edits += [edit for found in head.parameters if found.name >= 0 for edit in tokens.quietened(found.name)]
        edits += [tokens.quietly_before(opening, body), tokens.blank(opening, item.last)]
    delegates = [
        tokens.quietly_before(own[0].first, f"{_constant(own)} {own[0].name}({_TAGS});") for own in classes.values()
    ]
    return [tokens.quietly_before(0, f'{C_LIBRARY} extern "C++" {{ {" ".join(helpers)} }}'), *delegates, *edits]


def _returns_a_value(head: Head) -> bool:
    """The body tells, since `void` has other names. The head tells too, since the `return` may be a lambda's."""
    item, words = head.item, head.tokens.words
    is_void = "void" in item.specifiers and "*" not in item.specifiers
    if is_void or "~" in item.specifiers or words[head.end - 2 : head.end] == ["->", "void"]:
        return False
    return any(words[index] == "return" and words[index + 1] != ";" for index in range(item.body, item.last))


def _constant(functions: list[Item]) -> str:
    return "constexpr" if any(item.specifiers & CONSTANT_WORDS for item in functions) else ""


def _is_constructor(item: Item) -> bool:
    return is_constructor_or_destructor(item) and "~" not in item.specifiers


def _constructor_in_class(unit: Parsed, item: Item) -> Item | None:
    if not item.is_qualified:
        return item if _is_constructor(item) else None
    constructors = [other for other in unit.all_items if other.name == item.name and _is_constructor(other)]
    return next(iter(declarations_defined_by(unit, item, constructors)), None)
