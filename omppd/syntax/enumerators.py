"""The enumerators of a declaration, with their values."""

from collections.abc import Iterator

from omppd.openmp.expression import constant_value
from omppd.syntax.declarators import list_entries, tag_body
from omppd.syntax.tokens import Tokens


def enumerators(tokens: Tokens, first: int, stop: int) -> Iterator[tuple[int, str]]:
    """The token of each name, and its value: "0", "N" and "N + 1" for `enum { A, B = N, C };`."""
    keyword = next((index for index in tokens.level(first, stop) if tokens.words[index] == "enum"), None)
    body = -1 if keyword is None else tag_body(tokens, keyword, stop)[1]
    if body < 0:
        return
    base, distance = "0", -1
    for start, equals, end in list_entries(tokens, body + 1, tokens.partner[body]):
        name = next((index for index in range(start, end) if tokens.words[index][:1] != "#"), None)
        if name is None:
            continue
        distance += 1
        if equals < end:
            base, distance = tokens.joined(range(equals + 1, end)).strip(), 0
        number = constant_value(base)
        if number is not None:
            yield name, str(number + distance)
        else:
            yield name, f"{base} + {distance}" if distance else base
