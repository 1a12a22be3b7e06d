"""The places that spell a family's name, and whether each calls what it names.

Only the compiler knows which function, or which variable of the same name, a mention means.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.selector.directive import parse_directive
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, STARTS_EXPRESSION, TAGS, after_angles
from omppd.syntax.heads import qualifier_start
from omppd.syntax.scopes import declarators_by_name, local_declarator
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family, name_stop

_BEFORE_OTHER_NAMES = (".", "->", "struct", "union", "enum", "goto")
_SELECTIONS = ("_Generic", "__builtin_choose_expr")
_CONTROL = ("if", "for", "while", "switch")
# They name a function to say something about it. Any other directive holds expressions.
_ABOUT_FUNCTIONS = ("declare target", "routine")


class Mention(NamedTuple):
    token: int  # the first of the name, or the pragma that holds it
    start: int  # offsets in the text
    end: int
    is_called: bool


def mentions_of(unit: Parsed, family: Family) -> list[Mention]:
    """All but those that declare the name outside a function, import it, or stand in a directive about it."""
    tokens = unit.tokens
    found: list[Mention] = []
    declaring = {item.name_at for item in (*family.bases, *(variant.item for variant in family.variants))}
    for index in family.mentions:
        if tokens.words[index][:1] == "#":
            found += _in_clauses(tokens, index, family.name) if holds_expressions(tokens, index) else []
        elif index not in declaring and not is_imported(tokens, index):
            last = name_stop(tokens, index, family.name) - 1
            found.append(Mention(index, tokens.starts[index], tokens.end(last), is_called(unit, index, last)))
    return found


def holds_expressions(tokens: Tokens, pragma: int) -> bool:
    directive = tokens.directive(pragma)
    return directive is not None and directive.name not in (*_ABOUT_FUNCTIONS, "declare variant")


def is_about_functions(tokens: Tokens, index: int) -> bool:
    """As `#pragma omp declare target(f)` and `#pragma weak f` are."""
    directive = tokens.directive(index)
    return directive.name in _ABOUT_FUNCTIONS if directive else tokens.words[index].split()[:2] == ["#pragma", "weak"]


def imports_of(tokens: Tokens, family: Family) -> list[int]:
    return [index for index in family.mentions if tokens.words[index][:1] != "#" and is_imported(tokens, index)]


def is_imported(tokens: Tokens, index: int) -> bool:
    """As by `using lib::f;`."""
    start = qualifier_start(tokens, index)
    if not tokens.cxx or start == index or tokens.words[start - 1] not in ("using", ","):
        return False
    statement = tokens.words[tokens.statement_start[index] : start]
    return "using" in statement and "=" not in statement and "<" not in statement


def _in_clauses(tokens: Tokens, pragma: int, name: str) -> Iterator[Mention]:
    line, start = tokens.words[pragma], tokens.starts[pragma]
    for found in re.finditer(rf"(?<![\w$]){re.escape(name)}(?![\w$])(?=(\s*(?:<[^()]*>\s*)?\()?)", line):
        if line.count("(", 0, found.start()) > line.count(")", 0, found.start()) and parse_directive(line):
            yield Mention(pragma, start + found.start(), start + found.end(), found[1] is not None)


def is_called(unit: Parsed, first: int, last: int | None = None) -> bool:
    """`f(…)`, `(f)(…)`, `(*f)(…)`, `_Generic(x, int: f)(…)` and `cleanup(f)` are calls. All else takes the address."""
    tokens = unit.tokens
    if is_cleanup(tokens, first) or _callee_of(tokens, tokens.enclosing[first]) == "__builtin_tgmath":
        return tokens.words[first + 1] != ")" or is_cleanup(tokens, first)
    return arguments_of(unit, first, last) >= 0


def is_cleanup(tokens: Tokens, index: int) -> bool:
    opening = tokens.enclosing[index]
    outer = tokens.enclosing[opening] if opening >= 0 else -1
    is_in_attribute = outer > 1 and {"__attribute__", "__attribute", "["}.intersection(tokens.words[outer - 2 : outer])
    return _callee_of(tokens, opening).strip("_") == "cleanup" and bool(is_in_attribute)


def arguments_of(unit: Parsed, first: int, last: int | None = None) -> int:
    """The `(` of the call whose callee is this name, or -1."""
    tokens, words = unit.tokens, unit.tokens.words
    before, behind = qualifier_start(tokens, first) - 1, (first if last is None else last) + 1
    if tokens.cxx and words[behind] == "<":
        behind = after_angles(tokens, behind) if after_angles(tokens, behind) > behind + 1 else behind
    while words[behind] in (")", ","):
        while words[before] in ("*", "&"):
            before -= 1
        opening = tokens.enclosing[before + 1]
        if _callee_of(tokens, opening) in _SELECTIONS and words[before] in (":", ","):
            before, behind = opening - 2, tokens.after(opening)
        elif words[behind] == ")" and before == opening and not _opens_arguments(unit, opening):
            before, behind = before - 1, behind + 1
        else:
            return -1
    return behind if words[behind] == "(" else -1


def _callee_of(tokens: Tokens, opening: int) -> str:
    return tokens.words[opening - 1] if opening > 0 and tokens.words[opening] == "(" else ""


def _opens_arguments(unit: Parsed, opening: int) -> bool:
    """True for the second `(` of `(g)(f)(x)`, and false for that of `(int)(f)(x)`."""
    tokens, words = unit.tokens, unit.tokens.words
    previous = words[opening - 1]
    if previous == ">":
        return qualifier_start(tokens, opening - 1) < opening - 1 or _ends_template_arguments(tokens, opening - 1)
    if previous != ")":
        return previous == "]" or (is_identifier(previous) and previous not in (*STARTS_EXPRESSION, "__extension__"))
    start = tokens.partner.get(opening - 1, 0)
    if words[start - 1] in _CONTROL:
        return False
    return _opens_arguments(unit, start) or not _holds_type(unit, start)


def _ends_template_arguments(tokens: Tokens, closing: int) -> bool:
    opening = closing
    while opening > tokens.statement_start[closing]:
        opening -= 1
        if tokens.words[opening] == "<" and after_angles(tokens, opening) == closing + 1:
            return is_identifier(tokens.words[opening - 1]) and "&&" not in tokens.words[opening:closing]
    return False


def _holds_type(unit: Parsed, opening: int) -> bool:
    """A function that takes a function and returns one is far rarer than a cast, so a name counts as a type's unless
    the text shows that it is something else.
    """
    tokens, words = unit.tokens, unit.tokens.words
    closing = tokens.partner[opening]
    if words[opening + 1] in BUILTIN_TYPES | SPECIFIERS | TAGS or words[closing - 1] in ("*", "&", "&&"):
        return True
    if words[opening + 1] in ("*", "&", "[", "(") or not {".", "->", "?"}.isdisjoint(words[opening:closing]):
        return False
    name, item = words[closing - 1], unit.item_at(opening)
    if name in unit.alias_names | unit.class_names or name in (")", ">"):
        return name != ")" or words[opening + 1] in ("decltype", "typeof", "__typeof__", "__typeof")
    earlier = (index for index in range(item.start, opening) if words[index] == name) if item else ()
    local = next((found[0] for index in earlier if item and (found := local_declarator(tokens, item, index))), None)
    if local:
        return words[local.first] == "typedef"
    return not any(name in other.declares for other in unit.all_items)


def may_be_in_template(unit: Parsed, index: int) -> bool:
    """A generic lambda, or a function with an `auto` parameter, is one too."""
    tokens, words, item = unit.tokens, unit.tokens.words, unit.item_at(index)
    if not item or not tokens.cxx:
        return False
    openings = (tokens.enclosing[at] for at in range(item.start, index) if words[at] == "auto")
    has_auto_parameter = any(words[at] == "(" and words[at - 1] not in _CONTROL for at in openings)
    starts = (words[at : at + 3] for at in range(item.start, index) if words[at] == "]")
    has_template_lambda = any(found in (["]", "<", "class"], ["]", "<", "typename"]) for found in starts)
    return item.is_template or has_auto_parameter or has_template_lambda


def uses(unit: Parsed, family: Family) -> Iterator[int]:
    """The tokens that seem to name the family's function, other than to declare it. A guess, fit for reports only."""
    tokens, hidden_until = unit.tokens, -1
    for index in family.mentions:
        item = unit.item_at(index)
        if not item or index <= hidden_until or index < item.head or index == item.name_at:
            continue
        if tokens.words[index][:1] == "#":
            yield index
            continue
        is_declaration = item.body < 0 and tokens.words[item.start] != "using"
        is_declared_here = is_declaration and index in declarators_by_name(tokens, item.start, item.last)
        if is_declared_here or tokens.words[index - 1] in _BEFORE_OTHER_NAMES:
            continue
        if local := local_declarator(tokens, item, index):
            declarator, scope_end = local
            is_prototype = declarator.parameters >= 0 and (not tokens.cxx or tokens.words[declarator.first] == "extern")
            hidden_until = hidden_until if is_prototype else scope_end
        else:
            yield index
