"""Lambdas. Their mangled names hold their turn in the function, and so do the names of templates that take them."""

from functools import lru_cache

from omppd.syntax.declarators import is_attribute
from omppd.syntax.outline import Item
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
    if not one.tokens.cxx:
        return False
    mine, theirs = _turns(one), _turns(other)
    return any(theirs.get(place, turns) != turns for place, turns in mine.items())


@lru_cache(maxsize=16)
def _turns(unit: Parsed) -> dict[tuple[str, str, int], list[int]]:
    """By function, file and line: how many lambdas of that function come before each that stands there."""
    found: dict[tuple[str, str, int], list[int]] = {}
    for item in unit.all_items:
        if item.body >= 0 and "[" in unit.tokens.words[item.body : item.last]:
            for turn, (first, _) in enumerate(lambdas_in(unit.tokens, item.body, item.last)):
                found.setdefault((item.name, *unit.tokens.location(first)[:2]), []).append(turn)
    return found


def code_start(tokens: Tokens, item: Item) -> int:
    """Where its statements may begin: at its body, or at a lambda in a default argument or a member's initializer."""
    if item.body < 0:
        return item.start
    has_brackets = tokens.cxx and item.parameters >= 0 and "[" in tokens.words[item.parameters : item.body]
    early = lambdas_in(tokens, item.parameters, item.body) if has_brackets else []
    return early[0][0] if early else item.body
