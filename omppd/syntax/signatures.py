"""Whether two declarations are of one function, as far as their spelling shows.

Equal signatures mean one function. Unequal ones prove nothing, since `size_t` is also `unsigned long`.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, TAGS, step
from omppd.syntax.heads import Head, ParameterTokens, qualifier_start
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

_Spelling = tuple[str, ...]
_INDIRECTIONS = ("*", "&", "&&", "[", "(")
_STANDARD_SCALAR = lazy_pattern(r"(?:u?int(?:\d+|ptr|max)|s?size|ptrdiff)_t")
_SAYS_NOTHING = frozenset({"int", "signed", "__signed__"})


class Signature(NamedTuple):
    scope: tuple[str, ...]
    parameters: tuple[_Spelling, ...]
    template_parameters: tuple[_Spelling, ...]
    member_qualifiers: _Spelling
    rest: _Spelling  # a template's return type and constraints, which tell it from others too


def scope_of(tokens: Tokens, item: Item) -> tuple[str, ...]:
    """Where a function belongs. A class comes with its place, since its specialisations have its name."""
    owner = item.owner
    if owner and "friend" not in item.specifiers:
        return (*item.scope, str(tokens.location(owner.start)._replace(column=1)))
    while owner and owner.owner:
        owner = owner.owner
    return owner.scope if owner else item.scope


def is_member(item: Item) -> bool:
    return bool(item.owner) and "friend" not in item.specifiers


def return_type(head: Head) -> _Spelling:
    tokens, item = head.tokens, head.item
    skipped = {index for attribute in head.attributes() for index in attribute}
    before = range(item.start, qualifier_start(tokens, item.name_at))
    words = [tokens.words[index] for index in before if index not in skipped]
    behind = tokens.words[tokens.after(item.parameters) : head.end]
    trailing = behind[behind.index("->") :] if "->" in behind else []
    return (*(word for word in words if word not in SPECIFIERS - {"const"}), *trailing)


@lru_cache(maxsize=4096)
def signature(tokens: Tokens, item: Item) -> Signature:
    words, head = tokens.words, Head(tokens, item)
    of_template, of_function = head.template_parameters, head.parameters
    named = [(position, found.name) for position, found in enumerate(of_template + of_function) if found.name >= 0]
    same_words = {words[name]: f"${position}" for position, name in named} | {"class": "typename"}

    def spelled(parameter: ParameterTokens) -> _Spelling:
        indexes = (index for index in range(parameter.first, parameter.default) if index != parameter.name)
        return _with_const_first([same_words.get(words[index], words[index]) for index in indexes])

    behind = words[tokens.after(item.parameters) : head.end]
    rest = behind[behind.index("requires") :] if "requires" in behind else []
    if of_template:
        constraint = words[step(tokens, item.head) : item.start] if "requires" in item.specifiers else []
        rest = [*constraint, *return_type(head), *rest]
    elif item.is_specialization:
        rest = ["template", *return_type(head), *words[item.name_stop : item.parameters]]
    return Signature(
        scope_of(tokens, item),
        tuple(map(spelled, of_function)),
        tuple(map(spelled, of_template)),
        head.member_qualifiers,
        tuple(same_words.get(word, word) for word in rest),
    )


def distinct(tokens: Tokens, declarations: Iterable[Item]) -> list[Item]:
    """The first of each signature."""
    first: dict[Signature, Item] = {}
    for item in declarations:
        first.setdefault(signature(tokens, item), item)
    return list(first.values())


def _with_const_first(words: list[str]) -> _Spelling:
    """`T const &` is `const T &`, and the parameter's own qualifiers do not count."""
    while words and words[-1] in SPECIFIERS:
        words.pop()
    split = next((index for index, word in enumerate(words) if word in _INDIRECTIONS), len(words))
    outermost = [index for index in range(split) if words[:index].count("<") == words[:index].count(">")]
    qualifiers = [index for index in outermost if words[index] == "const"]
    rest = tuple(word for index, word in enumerate(words) if index not in qualifiers)
    return ("const", *rest) if qualifiers and split < len(words) else rest


def is_scalar(unit: Parsed, spelling: Sequence[str]) -> bool:
    """Whether a type is plainly a number, a pointer or `void`."""
    plain = BUILTIN_TYPES | SPECIFIERS | {"std", "::", "enum"} | unit.scalar_names
    return "*" in spelling[-1:] or all(word in plain or _STANDARD_SCALAR.fullmatch(word) for word in spelling)


def may_take_the_same(unit: Parsed, one: Signature, other: Signature) -> bool:
    """False only where no typedef could make the two lists of parameters equal."""
    if len(one.parameters) != len(other.parameters) or one.member_qualifiers != other.member_qualifiers:
        return False
    for mine, theirs in zip(one.parameters, other.parameters, strict=True):
        types = {_plain_type(unit, mine), _plain_type(unit, theirs)}
        if None not in types and len(types) == 2:
            return False
    return True


def _plain_type(unit: Parsed, spelling: _Spelling) -> _Spelling | None:
    """One spelling for a type that is made of keywords or a class's name, and stars. None for any other."""
    words = [word for word in spelling if word not in SPECIFIERS | TAGS]
    stars = [word for word in words if word in ("*", "&", "&&")]
    named = [word for word in words if word not in stars]
    if all(word in BUILTIN_TYPES for word in named):
        return (*sorted(word for word in named if word not in _SAYS_NOTHING), *stars)
    is_class = len(named) == 1 and named[0] in unit.class_names
    is_class = is_class and named[0] not in unit.alias_names and named[0] not in unit.tokens.standard_words
    return (*named, *stars) if is_class else None


def declarations_defined_by(unit: Parsed, definition: Item, candidates: list[Item]) -> list[Item]:
    """Those of `candidates` that a definition such as `int a::S<T>::f(int) {…}` may belong to, the likeliest alone."""
    tokens = unit.tokens
    own, path = signature(tokens, definition), _qualifiers(tokens, definition)
    enclosing = scope_of(tokens, definition)
    fitting = [
        item
        for item in candidates
        if _is_in(_named_scope(tokens, item), enclosing, path) and may_take_the_same(unit, own, signature(tokens, item))
    ]
    for is_closer in (
        lambda item: [name for name in _named_scope(tokens, item) if name] == [*filter(None, enclosing), *path],
        lambda item: signature(tokens, item).parameters == own.parameters,
        lambda item: return_type(Head(tokens, item)) == return_type(Head(tokens, definition)),
    ):
        fitting = list(filter(is_closer, fitting)) or fitting
    return fitting


def is_named_through_alias(unit: Parsed, item: Item) -> bool:
    """As `T::f` is behind `using T = S;`, and `L::f` behind `namespace L = lib;`."""
    return item.is_qualified and not unit.scope_names.issuperset(_qualifiers(unit.tokens, item))


def _named_scope(tokens: Tokens, item: Item) -> tuple[str, ...]:
    return item.scope if is_member(item) else scope_of(tokens, item)


def _qualifiers(tokens: Tokens, item: Item) -> list[str]:
    names, index = [], qualifier_start(tokens, item.name_at)
    while index < item.name_at:
        if is_identifier(tokens.words[index]):
            names.append(tokens.words[index])
        index = step(tokens, index)
    return names


def _is_in(scope: tuple[str, ...], enclosing: tuple[str, ...], path: list[str]) -> bool:
    """Whether `path`, written in `enclosing`, can name `scope`. It may leave out inline namespaces."""
    if not path:
        return scope == enclosing or not scope
    remaining = iter(scope)
    return all(name in remaining for name in path)
