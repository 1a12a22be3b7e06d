"""The constants that a function declares on the host, and the expressions that initialize them."""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.kernels.constants.hidden_const import may_hide_const
from omppd.kernels.index import index_of
from omppd.syntax.bodies.lambdas import code_start, lambdas_in
from omppd.syntax.bodies.locals import LocalDeclaration, local_declarations
from omppd.syntax.declarators import TAGS, TYPE_OPERATORS, WITH_OPERAND, Declarator, list_entries, step, tag_body
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

Stretch = tuple[int, int]  # a first and a last token
_CONST = {"const", "__const"}


class Local(NamedTuple):
    """One variable of a declaration; or, with no declarator, its type, enumeration or alias."""

    names: frozenset[str]
    declaration: LocalDeclaration
    head: Stretch  # all but the initializer
    initializer: Stretch | None  # without its `=`; for an enumeration, its braces
    is_constant: bool  # so that a compiler may use its value in place of the variable
    is_enumeration: bool = False
    may_hide_const: bool = False  # in a type that is most likely not `const`, such as a template's parameter

    @property
    def may_be_constant(self) -> bool:
        return self.is_constant or self.may_hide_const

    @property
    def name(self) -> str:
        return min(self.names)

    @property
    def whole(self) -> Stretch:
        return self.head[0], (self.initializer or self.head)[1]


def is_const_object(tokens: Tokens, first: int, leading: Declarator, part: Declarator) -> bool:
    """Whether the variable itself is `const`, and not only what it points to. Its declaration starts at `first`."""
    words = tokens.words
    shared = [words[index] for index in _before_name(tokens, first, leading.name)]
    own = shared if part is leading else [words[index] for index in _before_name(tokens, part.first, part.name)]
    if "constexpr" in shared:
        return True
    if "*" in own:
        return not _CONST.isdisjoint(own[len(own) - own[::-1].index("*") :])
    specifiers = shared[: shared.index("*")] if "*" in shared else shared
    return not _CONST.isdisjoint(specifiers) and "volatile" not in specifiers


def _before_name(tokens: Tokens, index: int, name: int) -> Iterator[int]:
    """The tokens up to a declared name, without template arguments and the bodies of types."""
    while index < name:
        yield index
        is_grouping = tokens.words[index] == "(" and tokens.partner[index] > name
        index = index + 1 if is_grouping else step(tokens, index)


def locals_of(unit: Parsed, item: Item) -> list[Local]:
    tokens, found = unit.tokens, []
    aliases: set[str] = set()
    start = code_start(tokens, item)
    for declaration in local_declarations(tokens, item):
        first, stop, names, parts = declaration
        is_alias = tokens.words[first] in ("typedef", "using")
        variables = [] if is_alias else parts
        # Else it is one of the function's own parameters.
        is_in_code = first > item.body or (first > start and tokens.enclosing[first] != item.parameters)
        if others := names - {tokens.words[part.name] for part in variables}:
            found.append(_type_declaration(tokens, declaration, others))
        if is_alias:
            aliases |= names
        for part in variables:
            initializer = initializer_of(tokens, part)
            # References, `typeof` and aliases that say `const` count too. Taking a variable for a constant is harmless.
            head = set(tokens.words[first : parts[0].name]) | set(tokens.words[part.first : part.name])
            is_constant = is_in_code and (
                is_const_object(tokens, first, parts[0], part)
                or not head.isdisjoint({"&", "&&", *TYPE_OPERATORS, *aliases})
                or any(_is_const_alias(unit, word) for word in head)
            )
            last = initializer[0] - 1 if initializer else min(part.last, stop)
            name = frozenset({tokens.words[part.name]})
            local = Local(name, declaration, (first, last), initializer, is_constant)
            is_pointer = tokens.words[part.name - 1] == "*"
            if initializer and is_in_code and not is_constant and not is_pointer:
                local = local._replace(may_hide_const=may_hide_const(unit, item, tokens.words[first : parts[0].name]))
            found.append(local)
    return found


def _is_const_alias(unit: Parsed, name: str) -> bool:
    words = unit.tokens.words
    spellings = (words[item.start : item.last] for item in index_of(unit).by_name.get(name, ()) if item.body < 0)
    return any(spelled[:1] in (["typedef"], ["using"]) and "const" in spelled for spelled in spellings)


def _type_declaration(tokens: Tokens, declaration: LocalDeclaration, names: frozenset[str]) -> Local:
    first, stop = declaration[:2]
    keyword = next((index for index in tokens.level(first, stop) if tokens.words[index] == "enum"), -1)
    body = tag_body(tokens, keyword, stop)[1] if keyword >= 0 else -1
    if body < 0:
        return Local(names, declaration, (first, stop - 1), None, False)
    return Local(names, declaration, (first, body - 1), (body, tokens.partner[body]), True, True)


def initializer_of(tokens: Tokens, part: Declarator) -> Stretch | None:
    if part.initializer >= 0:
        return part.initializer + 1, part.last
    opening = tokens.partner_or(part.last, -1)
    is_direct = tokens.cxx and tokens.words[part.last] in (")", "}") and opening > part.name
    if not is_direct:
        return None
    before = opening - 1
    while tokens.words[before] == ")" and tokens.words[tokens.partner[before] - 1] in WITH_OPERAND:
        before = tokens.partner[before] - 2  # an attribute
    return (opening, part.last) if before == part.name or tokens.words[before] == "]" else None


def expressions_of(tokens: Tokens, local: Local) -> list[Stretch]:
    """Those of its initializer: `4`, `n` and `n + 1` for `{4, {.x = n, .y = n + 1}}`."""
    if not local.initializer:
        return []
    first, last = local.initializer
    if local.is_enumeration:
        entries = list_entries(tokens, first + 1, last)
        return [(equals + 1, stop - 1) for _, equals, stop in entries if equals < stop]
    is_direct = tokens.words[first - 1] != "="
    return list(_in_list(tokens, first) if is_direct else _in_entry(tokens, first, last))


def _in_list(tokens: Tokens, opening: int) -> Iterator[Stretch]:
    for first, equals, stop in list_entries(tokens, opening + 1, tokens.partner[opening]):
        is_designated = tokens.words[first] in (".", "[") and equals < stop
        yield from _in_entry(tokens, equals + 1 if is_designated else first, stop - 1)


def _in_entry(tokens: Tokens, first: int, last: int) -> Iterator[Stretch]:
    if tokens.words[first] == "{":
        yield from _in_list(tokens, first)
    elif first <= last:
        yield first, last


def nested_bodies(tokens: Tokens, first: int, last: int) -> Iterator[tuple[int, Stretch]]:
    """The first token and the braces of each lambda and class in a stretch, those inside others too."""
    for start, end in lambdas_in(tokens, first, last):
        yield start, (tokens.partner[end], end)
        yield from (found for found in nested_bodies(tokens, tokens.partner[end], end) if tokens.words[found[0]] == "[")
    for index in range(first, last):
        if tokens.cxx and tokens.words[index] in TAGS - {"enum"} and tokens.words[index - 1] != "enum":
            body = tag_body(tokens, index, last)[1]
            if body >= 0:
                yield index, (body, tokens.partner[body])
