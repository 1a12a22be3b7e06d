"""Lambdas. Their mangled names hold their turn in the function, and so do the names of templates that take them."""

from omppd.syntax.declarators import is_attribute
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed


def lambdas_in(tokens: Tokens, first: int, last: int) -> list[tuple[int, int]]:
    """The first and last token of each lambda that no other holds."""
    found, index = [], first
    while tokens.cxx and index <= last:
        if tokens.words[index] == "[" and _starts_lambda(tokens, index):
            body = next((at for at in tokens.level(index, last + 1) if tokens.words[at] in ("{", ";")), last)
            if tokens.words[body] == "{":
                found.append((index, tokens.partner[body]))
                index = tokens.partner[body]
        index += 1
    return found


def _starts_lambda(tokens: Tokens, bracket: int) -> bool:
    words = tokens.words
    before, following = words[bracket - 1], words[tokens.after(bracket)]
    if is_attribute(tokens, bracket) or following not in ("(", "{", "<", "->", "mutable", "noexcept", "constexpr"):
        return False
    if before == ")":
        return words[bracket + 1] in ("]", "=", "&", "this")
    return before == "return" or not (before == "]" or is_identifier(before))


def lambda_turns_differ(one: Parsed, other: Parsed) -> bool:
    """Whether a lambda that both texts have comes at different turns in its function."""
    turns: list[dict[tuple[str, str, int], list[int]]] = [{}, {}]
    for unit, found in zip((one, other), turns, strict=True):
        for item in unit.all_items if unit.tokens.cxx else ():
            for turn, (first, _) in enumerate(lambdas_in(unit.tokens, item.body, item.last) if item.body >= 0 else ()):
                found.setdefault((item.name, *unit.tokens.location(first)[:2]), []).append(turn)
    return any(turns[1].get(place, mine) != mine for place, mine in turns[0].items())
