"""The names in a function behind which any type may stand.

With `F` a template's parameter, `F()()` runs code that nothing in the function names.
"""

from collections.abc import Iterator

from omppd.kernels.index import index_of
from omppd.syntax.declarators import BUILTIN_TYPES, KEYWORDS, SPECIFIERS, after_angles, declarators, list_entries
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

_OF_NUMBERS = BUILTIN_TYPES | SPECIFIERS | {"std", "::", "size_t", "..."}


def generic_names(unit: Parsed, function: Item) -> set[str]:
    tokens = unit.tokens
    if not tokens.cxx:
        return set()
    names = {*type_parameters(tokens, function), *_untyped_parameters(tokens, function)}
    if function.is_template and (function.owner or function.is_qualified):
        by_name = index_of(unit).by_name
        mentioned = tokens.mentions(function.body, function.last) & by_name.keys()
        names.update(["this"], (name for name in mentioned if any(item.owner for item in by_name[name])))
    return names


def type_parameters(tokens: Tokens, item: Item) -> Iterator[str]:
    """The template parameters of an item, its classes and its lambdas, but for numbers such as `int N`."""
    words, indexes, owner = tokens.words, [*range(item.head, item.last)], item.owner
    while owner:
        indexes += range(owner.head, owner.start)
        owner = owner.owner
    for opening in indexes:
        if words[opening] == "<" and words[opening - 1] in ("template", "]"):
            for first, default, _ in list_entries(tokens, opening + 1, after_angles(tokens, opening) - 1):
                if words[first] == "typename" or not _is_number(tokens, first, default):
                    yield from filter(str.isidentifier, set(words[first:default]) - _OF_NUMBERS - {"class"})


def named_parameters(tokens: Tokens, item: Item) -> tuple[list[str], list[str]]:
    """A template's own parameters, each with a name and no default; and the arguments that pass them on."""
    parameters, arguments = [], []
    for number, (first, stop, _) in enumerate(
        list_entries(tokens, item.head + 2, after_angles(tokens, item.head + 1) - 1)
    ):
        name = tokens.words[stop - 1]
        is_named = stop - first > 1 and name.isidentifier() and name not in KEYWORDS and tokens.words[stop - 2] != "::"
        name = name if is_named else f"omppd_parameter_{number}"
        parameters.append(tokens.joined(range(first, stop)) + ("" if is_named else f" {name}"))
        arguments.append(name + "..." * ("..." in tokens.words[stop - 2 : stop]))
    return parameters, arguments


def _untyped_parameters(tokens: Tokens, function: Item) -> Iterator[str]:
    """Its own `auto` parameters, and any of its lambdas' that is no number, since nothing else looks at those."""
    words = tokens.words
    behind_captures = [index + 1 for index in range(function.start, function.last) if words[index] == "]"]
    of_lambdas = [after_angles(tokens, index) if words[index] == "<" else index for index in behind_captures]
    for opening in (function.parameters, *of_lambdas):
        if opening < 0 or words[opening] != "(":
            continue
        for part in declarators(tokens, opening + 1, tokens.partner[opening]):
            is_of_lambda = opening != function.parameters and not _is_number(tokens, part.first, part.name + 1)
            if is_of_lambda or "auto" in words[part.first : part.name]:
                yield words[part.name]


def _is_number(tokens: Tokens, first: int, stop: int) -> bool:
    """Whether a parameter has no words but its name and those of a built-in type."""
    return len(set(tokens.words[first:stop]) - _OF_NUMBERS) <= 1
