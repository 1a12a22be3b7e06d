"""Whether a name, where it stands in a function, is the file-scope one."""

from omppd.lower.syntax.declarators import Declarator, declarators, starts_declaration
from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.statements import statement_end
from omppd.lower.syntax.tokens import CLOSERS, Tokens, is_identifier


def local_declarator(tokens: Tokens, item: Item, index: int) -> tuple[Declarator, int] | None:
    """If this token of a function declares a name: its declarator, and the last token of its scope."""
    words = tokens.words
    if index < item.body or item.body < 0:
        parameters = (
            declarators(tokens, item.parameters + 1, tokens.partner[item.parameters]) if item.is_function else []
        )
        return next(((found._replace(parameters=-1), item.last) for found in parameters if found.name == index), None)
    if not (is_identifier(words[index - 1]) or words[index - 1] in ("*", "&", "&&", ",", ">", "}")):
        return None
    inside = index
    while words[inside - 1] == "*":
        inside -= 1
    first = _statement_start(tokens, inside - 1 if words[inside - 1] == "(" else index)
    if not starts_declaration(tokens, first):
        return None
    opening = _enclosing_bracket(tokens, first)
    stop = next(
        found
        for found in tokens.level(first, tokens.count + 1)
        if words[found] in (";", *CLOSERS) or found >= item.last
    )
    declarator = next((found for found in declarators(tokens, first, stop) if found.name == index), None)
    if not declarator:
        return None
    if words[opening] == "{":
        is_member = not tokens.cxx and not {"struct", "union"}.isdisjoint(words[opening - 2 : opening])
        return declarator, index if is_member else tokens.partner[opening]
    is_header = words[opening - 1] in ("for", "if", "while", "switch", "catch", "]")
    if not is_header:
        return None if declarator.parameters >= 0 else (declarator, index)
    if declarator.parameters >= 0 and words[index - 1] in ("*", "&", "&&"):
        return None
    return declarator, statement_end(tokens, tokens.after(opening))


def _statement_start(tokens: Tokens, index: int) -> int:
    words = tokens.words
    while index > 0 and words[index - 1] not in (";", "{", "}", "(", "[") and words[index - 1][:1] != "#":
        index = tokens.partner.get(index - 1, index - 1) if words[index - 1] in CLOSERS else index - 1
    return index


def _enclosing_bracket(tokens: Tokens, index: int) -> int:
    while index > 0 and tokens.words[index - 1] not in ("{", "(", "["):
        index = tokens.partner.get(index - 1, index - 1) if tokens.words[index - 1] in CLOSERS else index - 1
    return index - 1
