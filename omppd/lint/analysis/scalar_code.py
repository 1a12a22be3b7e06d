"""Code that can differ by target and yet change no type. Both tests say no to whatever they do not recognise."""

from functools import lru_cache

from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.bodies.locals import LocalDeclaration, local_declarations
from omppd.syntax.declarators import KEYWORDS, TAGS, TYPE_OPERATORS, WITH_OPERAND, after_angles
from omppd.syntax.heads import CONSTANT_WORDS, Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import is_scalar
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

_MAKES_A_TYPE_OR_STORAGE = TAGS | TYPE_OPERATORS | {"typedef", "using", "auto", "__auto_type", "static", "new"}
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
            is_lambda = _is_lambda_body(tokens, function, opening)
            return is_lambda and "return" not in tokens.words[opening : tokens.partner[opening]]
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


def _is_in_run_time_expression(unit: Parsed, function: Item, index: int) -> bool:
    """Judged by the tokens that stand in the same statement and the same bracket as this one."""
    tokens, words = unit.tokens, unit.tokens.words
    opening, first = tokens.enclosing[index], tokens.statement_start[index]
    for declaration in local_declarations(tokens, function):
        is_here = declaration.first <= index < declaration.stop and tokens.enclosing[declaration.first] == opening
        if is_here and not _initializes_variable(unit, declaration, index):
            return False
    if words[index] == "{":
        return True
    angles = (at for at in tokens.level(first, index) if words[at] == "<" and tokens.cxx)
    if any(after_angles(tokens, at) > index for at in angles) or words[opening - 1] == "constexpr":
        return False
    # A condition that is constant lets the compiler drop a kernel, or a kernel's mention of a variable.
    statement = list(tokens.level(first, _end_of_statement(tokens, index)))
    may_be_condition = words[opening - 1] in _CONTROL or any(words[at] in ("?", "&&", "|") for at in statement)
    is_loop_step = words[opening - 1] == "for" and not all(words[at] == ";" for at in (first - 1, statement[-1] + 1))
    return not may_be_condition or is_loop_step or _has_variable(unit, function, _operand(tokens, statement, index))


def _initializes_variable(unit: Parsed, declaration: LocalDeclaration, index: int) -> bool:
    """Whether a token stands behind the `=` of a number or a pointer that is no constant."""
    words = unit.tokens.words
    for part in declaration.parts:
        if 0 <= part.initializer < index <= part.last:
            specifiers = words[declaration.first : declaration.parts[0].name]
            is_plain = part.name + 1 == part.initializer and is_scalar(unit, specifiers)
            return is_plain and {"const", "constexpr", "static", "enum"}.isdisjoint(specifiers)
    return False


def _end_of_statement(tokens: Tokens, index: int) -> int:
    ends = (at for at in tokens.level(index, tokens.count) if tokens.words[at] in (";", "{", ")", "]", "}"))
    return next(ends, tokens.count)


def _operand(tokens: Tokens, statement: list[int], index: int) -> range:
    """`i < TILE` in `ready && i < TILE`."""
    separators = [at for at in statement if tokens.words[at] in _BETWEEN_OPERANDS]
    start = max((at + 1 for at in separators if at < index), default=statement[0])
    return range(start, min((at for at in separators if at > index), default=tokens.after(statement[-1])))


def _has_variable(unit: Parsed, function: Item, operand: range) -> bool:
    tokens = unit.tokens
    mentioned = {tokens.words[index] for index in operand}
    variables: set[str] = set()
    constants: set[str] = set()
    for declaration in local_declarations(tokens, function):
        head = tokens.words[declaration.first : declaration.stop]
        if declaration.first > function.body and not {"const", "constexpr", "enum", "typedef", "using"}.isdisjoint(
            head
        ):
            constants |= declaration.names
        else:
            variables |= declaration.names
    return "sizeof" not in mentioned and not mentioned.isdisjoint(variables - constants)


def _is_block(tokens: Tokens, opening: int) -> bool:
    before = tokens.words[opening - 1]
    if before == ")":
        return tokens.words[tokens.partner[opening - 1] - 1] in _CONTROL
    return before in (";", "{", "}", "else", "do") or before[:1] == "#"


def _is_lambda_body(tokens: Tokens, function: Item, opening: int) -> bool:
    return any(last == tokens.partner[opening] for _, last in lambdas_in(tokens, function.body, function.last))


def _is_subscript(unit: Parsed, opening: int) -> bool:
    """True for the last bracket of `a[i][N]`, and false for that of `int[2][N]` or `(*)[N]`."""
    tokens, name = unit.tokens, opening - 1
    while tokens.words[name] == "]":
        name = tokens.partner[name] - 1
    word = tokens.words[name]
    is_type = word in unit.alias_names or word in unit.class_names or word.endswith("_t")
    return is_identifier(word) and word not in KEYWORDS and not is_type and not is_identifier(tokens.words[name - 1])
