"""Whether a name is called where it stands.

`f(…)`, `f<T>(…)`, `(*f)(…)`, `(s.f)(…)`, `_Generic(x, int: f)(…)` and `cleanup(f)` are calls.
All else takes the address.
"""

from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, STARTS_EXPRESSION, TAGS
from omppd.syntax.heads import Head, qualifier_start
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

_SELECTIONS = ("_Generic", "__builtin_choose_expr")
_CONTROL = ("if", "constexpr", "for", "while", "switch", "catch")
_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "dynamic_cast")
# A parenthesis behind one of these starts an operand.
_OPERATOR_WORDS = STARTS_EXPRESSION | frozenset(
    "__extension__ bitand bitor compl xor and_eq or_eq xor_eq not_eq __real__ __imag__".split()
)


def is_called(unit: Parsed, first: int, last: int | None = None) -> bool:
    """`last` is the name's last token, where it has several."""
    tokens = unit.tokens
    if _word_before(tokens, tokens.enclosing[first]) == "__builtin_tgmath":
        return tokens.words[first + 1] != ")"
    return is_cleanup(tokens, first) or arguments_of(unit, first, last) >= 0


def is_cleanup(tokens: Tokens, index: int) -> bool:
    opening = tokens.enclosing[index]
    outer = tokens.enclosing[opening] if opening >= 0 else -1
    is_in_attribute = outer > 1 and {"__attribute__", "__attribute", "["}.intersection(tokens.words[outer - 2 : outer])
    return _word_before(tokens, opening).strip("_") == "cleanup" and bool(is_in_attribute)


def arguments_of(unit: Parsed, first: int, last: int | None = None) -> int:
    """The `(` of the call whose callee is this name, or -1."""
    tokens, words = unit.tokens, unit.tokens.words
    before, behind = qualifier_start(tokens, first) - 1, after_arguments(unit, (first if last is None else last) + 1)
    if words[before] in (".", "->", "template") and words[behind] == ")":
        # The object belongs to the callee, unless the parentheses hold more than the two.
        opening = tokens.enclosing[first]
        before = opening if {"?", ",", "="}.isdisjoint(words[at] for at in tokens.level(opening + 1, first)) else before
    while words[behind] in (")", ","):
        while words[before] in ("*", "&"):
            before -= 1
        opening = tokens.enclosing[before + 1]
        if _word_before(tokens, opening) in _SELECTIONS and words[before] in (":", ","):
            before, behind = opening - 2, tokens.after(opening)
        elif words[behind] == ")" and before == opening and not _opens_arguments(unit, opening):
            before, behind = before - 1, behind + 1
        else:
            return -1
    return behind if words[behind] == "(" else -1


def after_arguments(unit: Parsed, opening: int) -> int:
    """The token behind the template arguments that open here, as in `<(N < 3), Vec<T>>`. Without any, `opening`."""
    tokens, words, depth = unit.tokens, unit.tokens.words, 0
    if not tokens.cxx or words[opening] != "<":
        return opening
    for index in tokens.level(opening, tokens.count):
        if words[index] == "<" and (index == opening or _is_template(unit, index - 1)):
            depth += 1
        elif words[index] == ">":
            depth -= 1
        if not depth:
            return index + 1
        if words[index] in (";", ")", "}", "]"):
            break
    return opening


def _is_template(unit: Parsed, index: int) -> bool:
    tokens, name, item = unit.tokens, unit.tokens.words[index], unit.item_at(index)
    if name in _CASTS or tokens.words[index - 1] == "template":
        return True
    while item and tokens.words[index - 1] not in ("::", ".", "->"):
        for parameter in Head(tokens, item).template_parameters:
            if tokens.words[parameter.name] == name:
                return tokens.words[parameter.first] == "template"
        item = item.owner
    is_known = name in unit.template_names or name in tokens.standard_words
    return is_known and (tokens.words[index - 1] in ("::", ".", "->") or local_at(unit, index) is None)


def _word_before(tokens: Tokens, opening: int) -> str:
    return tokens.words[opening - 1] if opening > 0 and tokens.words[opening] == "(" else ""


def _opens_arguments(unit: Parsed, opening: int) -> bool:
    """True for the second `(` of `(g)(f)(x)`, and false for that of `(int)(f)(x)`."""
    tokens, words = unit.tokens, unit.tokens.words
    previous, start = words[opening - 1], tokens.partner_or(opening - 1, 0)
    if previous == ">":
        openings = (at for at in range(tokens.statement_start[opening], opening) if words[at] == "<")
        return any(after_arguments(unit, at) == opening and _is_template(unit, at - 1) for at in openings)
    if previous == "]":
        return words[start + 1] != "["
    if previous == "}":
        return not _is_block(tokens, start)
    if previous == ")":
        return words[start - 1] not in _CONTROL and (_opens_arguments(unit, start) or not _holds_type(unit, start))
    return is_identifier(previous) and previous not in _OPERATOR_WORDS


def _is_block(tokens: Tokens, opening: int) -> bool:
    """Other braces hold an initializer or a lambda's body."""
    previous = tokens.words[opening - 1]
    if previous in (")", "]"):
        start = tokens.partner[opening - 1]
        return tokens.words[start - 1] in _CONTROL or tokens.words[start + 1] == "["
    return previous in (";", "{", "}", ":", "else", "do", "try", "consteval") or previous[:1] == "#"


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
    name = words[closing - 1]
    if name in unit.alias_names | unit.class_names or name in (")", ">"):
        return name != ")" or words[opening + 1] in ("decltype", "typeof", "__typeof__", "__typeof")
    if (local := local_at(unit, closing - 1)) is not None:
        return words[local] in ("typedef", "using") or (words[local] in TAGS and words[local + 1] == name)
    return not any(name in other.declares for other in unit.all_items)


def may_be_in_template(unit: Parsed, index: int) -> bool:
    """A generic lambda, or a function with an `auto` parameter, is one too."""
    tokens, words, item = unit.tokens, unit.tokens.words, unit.item_at(index)
    if not item or not tokens.cxx:
        return False
    ended = [stretch for stretch in lambdas_in(tokens, item.start, item.last) if stretch[1] < index]
    autos = (at for at in range(item.start, index) if words[at] == "auto")
    openings = (tokens.enclosing[at] for at in autos if not any(first < at < last for first, last in ended))
    has_auto_parameter = any(words[at] == "(" and words[at - 1] not in _CONTROL for at in openings)
    starts = (words[at : at + 3] for at in range(item.start, index) if words[at] == "]")
    has_template_lambda = any(found in (["]", "<", "class"], ["]", "<", "typename"]) for found in starts)
    return item.is_template or has_auto_parameter or has_template_lambda
