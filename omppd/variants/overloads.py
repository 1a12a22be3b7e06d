"""Telling C++ overloads apart by how they are spelled. Two spellings of one type count as two overloads."""

from collections import defaultdict
from typing import NamedTuple

from omppd.syntax.declarators import SPECIFIERS, TAGS, find_name, list_entries, step
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.variants.families import Family, Variant

_Spelling = tuple[str, ...]
_INDIRECTIONS = ("*", "&", "&&", "[", "(")


class Signature(NamedTuple):
    scope: tuple[str, ...]
    parameters: tuple[_Spelling, ...]
    template_parameters: tuple[_Spelling, ...]
    # Whatever else can tell overloads apart: a member's qualifiers, and a template's return type and constraints.
    rest: _Spelling

    @property
    def shape(self) -> object:
        """What no typedef can change."""
        return self.scope, len(self.parameters), len(self.template_parameters)


class Overload(NamedTuple):
    """One function of a family."""

    variants: list[Variant]
    bases: list[Item]
    similar: list[Item]  # the declarations that typedefs could make its bases, and those that are


class Parameter(NamedTuple):
    first: int
    name: int  # or -1
    default: int  # the `=`, or `stop` if there is none
    stop: int


def _parameters(tokens: Tokens, opening: int, closing: int) -> list[Parameter]:
    entries = list_entries(tokens, opening + 1, closing)
    of_template = tokens.words[opening] == "<"
    return [
        Parameter(first, _name(tokens, first, default, of_template), default, stop) for first, default, stop in entries
    ]


def _name(tokens: Tokens, first: int, stop: int, of_template: bool) -> int:
    words = tokens.words
    if of_template and words[stop - 2] in ("class", "typename", "...") and stop - first > 1:
        return stop - 1 if is_identifier(words[stop - 1]) else -1
    name = find_name(tokens, first, stop)[0]
    has_type = any(is_identifier(word) and word not in SPECIFIERS | TAGS for word in words[first : max(name, first)])
    return name if has_type and words[name - 1] != "::" else -1


def function_parameters(tokens: Tokens, item: Item) -> list[Parameter]:
    if tokens.words[item.parameters + 1 : item.parameters + 3] == ["void", ")"]:
        return []
    return _parameters(tokens, item.parameters, tokens.partner[item.parameters])


def template_parameters(tokens: Tokens, item: Item) -> list[Parameter]:
    if tokens.words[item.head : item.head + 2] != ["template", "<"]:
        return []
    return _parameters(tokens, item.head + 1, step(tokens, item.head) - 1)


def default_arguments(tokens: Tokens, item: Item) -> set[int]:
    """Their tokens, those of template parameters included."""
    parameters = [*template_parameters(tokens, item), *function_parameters(tokens, item)]
    return {index for parameter in parameters for index in range(parameter.default, parameter.stop)}


def attributes(tokens: Tokens, item: Item) -> set[int]:
    """The tokens of the GNU attributes in a function's head."""
    keywords = [index for index in tokens.level(item.start, item.head_stop) if tokens.words[index] == "__attribute__"]
    return {index for keyword in keywords for index in range(keyword, tokens.after(keyword + 1))}


def noexcept_tokens(tokens: Tokens, item: Item) -> range:
    for index in tokens.level(tokens.after(item.parameters), item.head_stop):
        if tokens.words[index] == "noexcept":
            return range(index, step(tokens, index))
    return range(0)


def _return_type(tokens: Tokens, item: Item) -> _Spelling:
    skipped = attributes(tokens, item)
    words = [tokens.words[index] for index in range(item.start, item.name_at) if index not in skipped]
    return tuple(word for word in words if word not in SPECIFIERS - {"const"})


def may_return_another_type(tokens: Tokens, base: Item, variant: Item) -> bool:
    """A template's return type is part of its signature, so it is known to be the same."""
    return not base.is_template and _return_type(tokens, base) != _return_type(tokens, variant)


def signature(tokens: Tokens, item: Item) -> Signature:
    words = tokens.words
    of_template, of_function = template_parameters(tokens, item), function_parameters(tokens, item)
    named = [(position, found.name) for position, found in enumerate(of_template + of_function) if found.name >= 0]
    same_words = {words[name]: f"${position}" for position, name in named} | {"class": "typename"}

    def spelled(parameter: Parameter) -> _Spelling:
        indexes = (index for index in range(parameter.first, parameter.default) if index != parameter.name)
        return _with_const_first([same_words.get(words[index], words[index]) for index in indexes])

    skipped = attributes(tokens, item)
    behind = [words[index] for index in range(tokens.after(item.parameters), item.head_stop) if index not in skipped]
    if of_template:
        constraint = words[step(tokens, item.head) : item.start] if "requires" in item.specifiers else []
        rest = [*constraint, *_return_type(tokens, item), *(word for word in behind if word != "noexcept")]
    else:
        rest = [word for word in behind if item.owner and word in ("const", "volatile", "&", "&&")]
    return Signature(
        item.scope,
        tuple(map(spelled, of_function)),
        tuple(map(spelled, of_template)),
        tuple(same_words.get(word, word) for word in rest),
    )


def overloads(tokens: Tokens, family: Family) -> list[Overload]:
    functions = [base for base in family.bases if base.is_function and base.name == family.name]
    if not tokens.cxx:
        return [Overload(family.variants, functions, functions)]
    variants: dict[Signature, list[Variant]] = defaultdict(list)
    for variant in family.variants:
        variants[signature(tokens, variant.item)].append(variant)
    bases: dict[Signature, list[Item]] = defaultdict(list)
    similar: dict[object, list[Item]] = defaultdict(list)
    for base in functions:
        if not base.is_qualified and not base.is_specialization:
            spelled = signature(tokens, base)
            bases[spelled].append(base)
            similar[spelled.shape].append(base)
    return [Overload(found, bases[spelled], similar[spelled.shape]) for spelled, found in variants.items()]


def _with_const_first(words: list[str]) -> _Spelling:
    """`T const &` is `const T &`, and the parameter's own qualifiers do not count."""
    while words and words[-1] in SPECIFIERS:
        words.pop()
    split = next((index for index, word in enumerate(words) if word in _INDIRECTIONS), len(words))
    outermost = [index for index in range(split) if words[:index].count("<") == words[:index].count(">")]
    qualifiers = [index for index in outermost if words[index] == "const"]
    is_pointee_const = bool(qualifiers) and split < len(words)
    return ("const",) * is_pointee_const + tuple(word for index, word in enumerate(words) if index not in qualifiers)
