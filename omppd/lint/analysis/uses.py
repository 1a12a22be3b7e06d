"""Where a text uses a name that nothing around it declares."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.support.diagnostics import Location
from omppd.support.text import IDENTIFIER
from omppd.syntax.declarators import SPECIFIERS, STARTS_EXPRESSION, TAGS
from omppd.syntax.outline import Item
from omppd.syntax.scopes import local_declarator
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

_DECLARES_NOTHING_BEHIND_IT = STARTS_EXPRESSION | SPECIFIERS | TAGS | {"public", "private", "protected"}
# Their arguments may name what is no variable, or a variant that this target never calls.
_CLAUSES_WITH_OTHER_NAMES = ("match", "when", "default", "otherwise", "schedule", "reduction", "depend", "proc_bind")


class Use(NamedTuple):
    name: str
    location: Location
    is_in_function: bool


def undeclared_uses(unit: Parsed, names: set[str]) -> Iterator[Use]:
    """`names` are not declared at file scope. One that an item declares for itself is safe in all of that item."""
    tokens = unit.tokens
    members = {name for item in unit.all_items if item.owner for name in item.declares}
    mentions: dict[tuple[Item, str], list[int]] = {}
    for index, word in enumerate(tokens.words):
        for name in _in_clauses(tokens, index) & names if word[:1] == "#" else {word} & names:
            if (item := unit.item_at(index)) and tokens.words[index - 1] not in (".", "->", "goto"):
                mentions.setdefault((item, name), []).append(index)
    for (item, name), places in mentions.items():
        may_be_member = name in members and (item.owner or item.is_qualified or tokens.words[places[0] - 1] == "::")
        if (
            may_be_member
            or _is_template_parameter(tokens, item, name)
            or any(_declares(tokens, item, i) for i in places)
        ):
            continue
        for index in [index for index in places if _needs_definition(tokens, index)][:1]:
            yield Use(name, tokens.location(index), 0 <= item.body < index)


def _in_clauses(tokens: Tokens, index: int) -> set[str]:
    directive = tokens.directive(index)
    clauses = (
        [clause for clause in directive.clauses if clause.name not in _CLAUSES_WITH_OTHER_NAMES] if directive else []
    )
    return {name for clause in clauses for name in re.findall(rf"(?<![\w.>]){IDENTIFIER}", clause.argument or "")}


def _is_template_parameter(tokens: Tokens, item: Item | None, name: str) -> bool:
    while item:
        heads = range(item.head, item.start)
        if any(tokens.words[index] == name and is_identifier(tokens.words[index - 1]) for index in heads):
            return True
        item = item.owner
    return False


def _declares(tokens: Tokens, item: Item, index: int) -> bool:
    before, word, behind = tokens.words[index - 1 : index + 2] if index else ("", *tokens.words[:2])
    if word[:1] == "#":
        return False
    is_label = behind == ":" and before in (";", "{", "}")
    has_body = before in TAGS and behind in ("{", ":")
    follows_a_type = is_identifier(before) and before not in _DECLARES_NOTHING_BEHIND_IT and not is_identifier(behind)
    is_capture = tokens.cxx and behind == "=" and before in ("[", ",", "&")
    if is_label or is_capture or has_body or follows_a_type or _is_listed_in_a_body(tokens, index):
        return True
    return index > item.start and local_declarator(tokens, item, index) is not None


def _is_listed_in_a_body(tokens: Tokens, index: int) -> bool:
    """As an enumerator, or as a member such as the `y` of `int x, *y;`."""
    words, opening = tokens.words, tokens.enclosing[index]
    if words[opening] == "(" and words[opening + 1] == "*":
        opening = tokens.enclosing[opening]
    is_entry = words[index - 1] in ("{", ",", "*") and words[index + 1] in ("=", ",", ";", "}", "[", ")", ":")
    return is_entry and words[opening] == "{" and not TAGS.isdisjoint(words[max(opening - 2, 0) : opening])


def _needs_definition(tokens: Tokens, index: int) -> bool:
    """A pointer to a struct needs none."""
    return tokens.words[index - 1] not in TAGS or tokens.words[index + 1] not in ("*", "&", ";")
