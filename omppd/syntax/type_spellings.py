"""Where a list of words spells a type. The words may come from a statement, a source line or a macro's definition.

Nothing here knows which names are types, so `a * b` counts as a pointer to `a`.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from omppd.support.patterns import lazy_pattern
from omppd.syntax.declarators import BUILTIN_TYPES, TYPE_OPERATORS
from omppd.syntax.lexer import tokens_of
from omppd.syntax.tokens import is_identifier

Words = tuple[str, ...]
_ALL_BOUNDS = lazy_pattern(r"\[ ([^]]*)\]")
_INNER_BOUNDS = lazy_pattern(r"(?<=\] )\[ ([^]]*)\]")
_BOUNDS_OF_ROWS = lazy_pattern(r"(?:[\w>] \( [*&] (?:\w+ )*\)|\[ \]) ((?:\[ [^]]*\] ?)+)")
_QUALIFIERS = ("const", "volatile", "restrict", "__restrict", "__restrict__")
_OPENERS = {")": "(", ">": "<"}
_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "dynamic_cast")


def words_of(text: str) -> Words:
    """Without strings and characters."""
    return tuple(token[0] for token in tokens_of(text) if token.lastgroup not in ("string", "character"))


def names_in(words: Sequence[str]) -> list[str]:
    """The identifiers, with keywords that belong together as one: `unsigned long`."""
    found: list[str] = []
    for is_builtin, run in groupby(words, BUILTIN_TYPES.__contains__):
        names = list(filter(is_identifier, run))
        found += [" ".join(names)] if is_builtin else names
    return list(dict.fromkeys(found))


def pointer_types(words: Words) -> Iterator[tuple[Words, str]]:
    """What each pointer or reference points to, and the name that is cast to it, if any.

    `(const box<real> *)pool` gives `box<real>` and `pool`. `real *p` gives `real` and nothing.
    """
    for position, word in enumerate(words):
        if word in ("*", "&") and (start := _start_of_type(words, position)) < position:
            yield words[start:position], _cast_operand(words, position + 1)


def template_arguments(words: Words) -> Iterator[tuple[str, Words, bool]]:
    """Each template's name and arguments, and whether a member of the instance is named behind them."""
    for position, word in enumerate(words):
        if word == ">" and (opening := _opening(words, position)) > 0:
            name = words[opening - 1]
            if is_identifier(name) and name not in (*_CASTS, "template"):
                yield name, words[opening + 1 : position], words[position + 1 : position + 2] == ("::",)


def row_bounds(words: Words) -> Words:
    """The words of the bounds in `float (*rows)[WIDTH]`, `float rows[][WIDTH]` and `typedef float row[WIDTH]`."""
    bounds = _ALL_BOUNDS if "typedef" in words or "using" in words else _BOUNDS_OF_ROWS
    return words_of(" ".join(bounds.findall(" ".join(words))))


def inner_bounds(words: Words) -> Words:
    """`WIDTH` for `float rows[2][WIDTH]`."""
    return words_of(" ".join(_INNER_BOUNDS.findall(" ".join(words))))


def arguments_of(macro: str, words: Words) -> Iterator[list[Words]]:
    """Those of each use of a macro."""
    for position in range(len(words) - 1):
        if words[position : position + 2] == (macro, "("):
            yield list(_split_arguments(words[position + 2 :]))


def _split_arguments(words: Words) -> Iterator[Words]:
    depth = start = 0
    for position, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if depth < 0 or (word == "," and not depth):
            yield words[start:position]
            start = position + 1
        if depth < 0:
            return


def is_one_name(words: Words) -> bool:
    """Such as `real`, `unsigned long` or `n::real`, and no expression."""
    return all(is_identifier(word) or word == "::" for word in words)


def has_type_operator(words: Words) -> bool:
    return not TYPE_OPERATORS.isdisjoint(words)


def _opening(words: Words, closing: int) -> int:
    """The `(` or `<` that a bracket closes, or -1."""
    depth = 0
    for position in range(closing, -1, -1):
        depth += (words[position] == words[closing]) - (words[position] == _OPENERS[words[closing]])
        if not depth:
            return position
        if words[position] in (";", "{", "}"):
            break
    return -1


def _start_of_type(words: Words, stop: int) -> int:
    """Of the type that ends before this word. It is that word if there is none."""
    position = stop - 1
    # In `real (*rows)[4]` a parenthesis stands between.
    if words[position:stop] == ("(",) and stop > 1 and words[stop + 1 : stop + 4].count(")") and "[" in words[stop:]:
        position -= 1
    while position >= 0 and words[position] in _QUALIFIERS:
        position -= 1
    start = stop
    while position >= 0:
        if words[position] in _OPENERS:
            position = _opening(words, position) - 1
        if position < 0 or not is_identifier(words[position]):
            break
        start = position
        if start > 0 and words[start] in BUILTIN_TYPES and words[start - 1] in BUILTIN_TYPES:
            position = start - 1
        elif words[start - 1 : start] == ("::",):
            position = start - 2
        else:
            break
    return start


def _cast_operand(words: Words, position: int) -> str:
    rest = [word for word in words[position : position + 12] if word not in ("*", "&", *_QUALIFIERS)]
    if rest[:1] != [")"] and rest[:2] != [">", "("]:
        return ""
    operand = next((word for word in rest[1:] if word != "("), "")
    return operand if is_identifier(operand) else ""
