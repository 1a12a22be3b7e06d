"""Code that can differ by target and yet change no type. Both tests say no to whatever they do not recognise."""

from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.bodies.locals import LocalDeclaration, local_declarations
from omppd.syntax.declarators import KEYWORDS, TAGS, TYPE_OPERATORS, WITH_OPERAND, after_angles
from omppd.syntax.heads import CONSTANT_WORDS, Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import is_scalar
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

_MAKES_A_TYPE_OR_STORAGE = TAGS | TYPE_OPERATORS | {"typedef", "using", "auto", "__auto_type", "static", "new"}
_MAKES_NO_VARIABLE = {"const", "constexpr", "enum", "typedef", "using"}
_CONTROL = ("if", "for", "while", "switch")
_BETWEEN_OPERANDS = (";", ",", "?", ":", "&&", "|", "and", "or")


def computes_with_scalars(unit: Parsed, function: Item) -> bool:
    """Whether a function only runs, and reads memory only through the types that it is given.

    So it casts to no pointer, takes no address, hands no pointer to other code, and has only numbers for locals.
    """
    tokens, words = unit.tokens, unit.tokens.words
    if _may_be_evaluated(tokens, function) or lambdas_in(tokens, function.body, function.last):
        return False
    body = tokens.mentions(function.body, function.last)
    if not body.isdisjoint(_names_beyond_scalars(unit)) or not body.isdisjoint(_MAKES_A_TYPE_OR_STORAGE):
        return False
    for index in range(function.body, function.last):
        word, before, behind = words[index], words[index - 1], words[index + 1]
        ends_a_type = word in ("*", "&", "&&") and (behind in (")", ">", "*") or behind in KEYWORDS - {"sizeof"})
        takes_an_address = word == "&" and not _ends_operand(tokens, index - 1)
        has_arguments = word == "<" and tokens.cxx and (before in tokens.standard_words or before.endswith("_cast"))
        if ends_a_type or takes_an_address or has_arguments:
            return False
    declarations = (found for found in local_declarations(tokens, function) if found.first > function.body)
    return all(_declares_scalars(unit, declaration) for declaration in declarations)


def is_run_time_number(unit: Parsed, index: int) -> bool:
    """Whether a token is an `int` that the compiler needs for no type, and for no choice of which code to keep."""
    tokens, function = unit.tokens, unit.item_at(index)
    word = tokens.words[index]
    if not word.isdecimal() or len(word) > 9 or not function or not 0 <= function.body < index:
        return False
    if _may_be_evaluated(tokens, function):
        return False
    # From the number outwards, through each bracket around it.
    while _is_in_run_time_expression(unit, function, index):
        opening = tokens.enclosing[index]
        if opening == function.body:
            return True
        if tokens.words[opening] == "{" and not _is_block(tokens, opening):
            # A lambda's result may be needed as a constant.
            closing = tokens.partner[opening]
            return closing in _ends_of_lambdas(tokens, function) and not tokens.places_in("return", opening, closing)
        if tokens.words[opening] == "[" and not _is_subscript(unit, opening):
            return False
        if tokens.words[opening] == "(" and _takes_constants(tokens.words[opening - 1]):
            return False
        index = opening
    return False


@lru_cache(maxsize=8)
def _names_beyond_scalars(unit: Parsed) -> frozenset[str]:
    """Classes, templates and other types; and whatever is declared with one of those, or with a pointer."""
    types = unit.class_names | unit.template_names | (unit.alias_names - unit.scalar_names)
    signs, names = types | {"*", "&", "&&"}, set(types)
    for item in unit.all_items:
        head = unit.tokens.words[item.start : item.head_stop]
        head = head[: head.index("=")] if "=" in head and not item.is_function else head
        if not signs.isdisjoint(head) or (item.is_function and "[" in head):
            names |= item.declares
    return frozenset(names)


@lru_cache(maxsize=64)
def _may_be_evaluated(tokens: Tokens, function: Item) -> bool:
    return (
        not function.is_function
        or bool(function.specifiers & CONSTANT_WORDS)
        or Head(tokens, function).has_deduced_result
    )


def _takes_constants(word: str) -> bool:
    """As `__builtin_choose_expr`, `_Generic` and `typeof` do in the parentheses behind them."""
    return word.startswith("_") or word in WITH_OPERAND


def _ends_operand(tokens: Tokens, index: int) -> bool:
    """A `)` does not count, since it may end a cast."""
    word = tokens.words[index]
    return word == "]" or word[:1].isdigit() or (is_identifier(word) and word not in KEYWORDS)


def _declares_scalars(unit: Parsed, declaration: LocalDeclaration) -> bool:
    """As `const int i = 0, j;` does."""
    words = unit.tokens.words
    heads = [
        words[index]
        for part in declaration.parts
        for index in range(part.first, part.initializer if part.initializer >= 0 else part.last + 1)
        if index != part.name
    ]
    return bool(declaration.parts) and "*" not in heads and is_scalar(unit, heads)


class _Statement(NamedTuple):
    """The tokens of one that no inner bracket holds. A line may have thousands of numbers, so it is read once."""

    tokens: range
    in_angles: set[int]  # which may be a template's arguments
    separators: list[int]  # between the operands of a condition
    has_condition: bool


@lru_cache(maxsize=64)
def _statement(tokens: Tokens, first: int) -> _Statement:
    words = tokens.words
    level = list(takewhile(lambda at: words[at] not in (";", "{", ")", "]", "}"), tokens.level(first, tokens.count)))
    in_angles, position = set[int](), first
    for at in level:
        if words[at] == "<" and tokens.cxx and at >= position:
            position = after_angles(tokens, at)
            in_angles.update(range(at + 1, position))
    return _Statement(
        range(first, tokens.after(level[-1]) if level else first),
        in_angles,
        [at for at in level if words[at] in _BETWEEN_OPERANDS],
        any(words[at] in ("?", "&&", "|") for at in level),
    )


@lru_cache(maxsize=64)
def _declarations_by_block(tokens: Tokens, function: Item) -> dict[int, list[LocalDeclaration]]:
    found = defaultdict(list)
    for declaration in local_declarations(tokens, function):
        found[tokens.enclosing[declaration.first]].append(declaration)
    return found


def _is_in_run_time_expression(unit: Parsed, function: Item, index: int) -> bool:
    """Judged by the tokens that stand in the same statement and the same bracket as this one."""
    tokens, words = unit.tokens, unit.tokens.words
    opening, first = tokens.enclosing[index], tokens.statement_start[index]
    declarations = _declarations_by_block(tokens, function).get(opening, [])
    earlier = bisect_right(declarations, index, key=lambda declaration: declaration.first)
    is_declared = earlier and index < declarations[earlier - 1].stop
    if is_declared and not _initializes_variable(unit, declarations[earlier - 1], index):
        return False
    if words[index] == "{":
        return True
    statement = _statement(tokens, first)
    if index not in statement.tokens or index in statement.in_angles or words[opening - 1] == "constexpr":
        return False
    # A condition that is constant lets the compiler drop a kernel, or a kernel's mention of a variable.
    may_be_condition = words[opening - 1] in _CONTROL or statement.has_condition
    is_loop_step = words[opening - 1] == "for" and not words[first - 1] == words[statement.tokens.stop] == ";"
    return not may_be_condition or is_loop_step or _has_variable(tokens, function, _operand(statement, index))


def _initializes_variable(unit: Parsed, declaration: LocalDeclaration, index: int) -> bool:
    """Whether a token stands behind the `=` of a number or a pointer that is no constant."""
    words = unit.tokens.words
    for part in declaration.parts:
        if 0 <= part.initializer < index <= part.last:
            specifiers = words[declaration.first : declaration.parts[0].name]
            is_plain = part.name + 1 == part.initializer and is_scalar(unit, specifiers)
            return is_plain and {"const", "constexpr", "static", "enum"}.isdisjoint(specifiers)
    return False


def _operand(statement: _Statement, index: int) -> range:
    """`i < TILE` in `ready && i < TILE`."""
    separators, position = statement.separators, bisect_right(statement.separators, index)
    start = separators[position - 1] + 1 if position else statement.tokens.start
    return range(start, separators[position] if position < len(separators) else statement.tokens.stop)


@lru_cache(maxsize=64)
def _has_variable(tokens: Tokens, function: Item, operand: range) -> bool:
    mentioned = set(tokens.words[operand.start : operand.stop])
    return "sizeof" not in mentioned and not mentioned.isdisjoint(_variables(tokens, function))


@lru_cache(maxsize=64)
def _variables(tokens: Tokens, function: Item) -> set[str]:
    variables: set[str] = set()
    constants: set[str] = set()
    for declaration in local_declarations(tokens, function):
        words = tokens.words[declaration.first : declaration.stop]
        is_constant = declaration.first > function.body and not _MAKES_NO_VARIABLE.isdisjoint(words)
        (constants if is_constant else variables).update(declaration.names)
    return variables - constants


def _is_block(tokens: Tokens, opening: int) -> bool:
    before = tokens.words[opening - 1]
    if before == ")":
        return tokens.words[tokens.partner[opening - 1] - 1] in _CONTROL
    return before in (";", "{", "}", "else", "do") or before[:1] == "#"


@lru_cache(maxsize=64)
def _ends_of_lambdas(tokens: Tokens, function: Item) -> set[int]:
    return {last for _, last in lambdas_in(tokens, function.body, function.last)}


def _is_subscript(unit: Parsed, opening: int) -> bool:
    """True for the last bracket of `a[i][N]`, and false for that of `int[2][N]` or `(*)[N]`."""
    tokens, name = unit.tokens, opening - 1
    while tokens.words[name] == "]":
        name = tokens.partner[name] - 1
    word = tokens.words[name]
    is_type = word in unit.alias_names or word in unit.class_names or word.endswith("_t")
    return is_identifier(word) and word not in KEYWORDS and not is_type and not is_identifier(tokens.words[name - 1])
