"""Where a text uses a name that nothing around it declares."""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.support.diagnostics import Location
from omppd.syntax.bodies.scopes import may_be_own_name
from omppd.syntax.declarators import TAGS
from omppd.syntax.lexer import words
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

_BEFORE_OTHER_NAMES = (".", "->", "goto")
# Their arguments may name what is no variable, or a variant that this target never calls.
_CLAUSES_WITH_OTHER_NAMES = ("match", "when", "default", "otherwise", "schedule", "reduction", "depend", "proc_bind")


class UndeclaredUse(NamedTuple):
    name: str
    location: Location
    is_in_function: bool


def undeclared_uses(unit: Parsed, names: set[str]) -> Iterator[UndeclaredUse]:
    """The first in each declaration. `names` are not declared at file scope."""
    tokens = unit.tokens
    members = {name for item in unit.all_items if item.owner for name in item.declares}
    mentions: dict[tuple[Item, str], list[int]] = {}
    for index, name in _mentions(tokens, names):
        if item := unit.item_at(index):
            mentions.setdefault((item, name), []).append(index)
    for (item, name), places in mentions.items():
        may_be_member = name in members and (item.owner or item.is_qualified or tokens.words[places[0] - 1] == "::")
        if may_be_member or may_be_own_name(tokens, item, name):
            continue
        if uses := [index for index in places if _needs_definition(tokens, index)]:
            yield UndeclaredUse(name, tokens.location(uses[0]), 0 <= item.body < uses[0])


def _mentions(tokens: Tokens, names: set[str]) -> Iterator[tuple[int, str]]:
    for index, word in enumerate(tokens.words):
        if word in names and tokens.words[index - 1] not in _BEFORE_OTHER_NAMES:
            yield index, word
        elif word[:1] == "#" and (directive := tokens.directive(index)):
            arguments = (
                each.argument or "" for each in directive.clauses if each.name not in _CLAUSES_WITH_OTHER_NAMES
            )
            inside = words(" ".join(arguments))
            for before, name in zip(["", *inside], inside, strict=False):
                if name in names and before not in _BEFORE_OTHER_NAMES:
                    yield index, name


def _needs_definition(tokens: Tokens, index: int) -> bool:
    """A pointer to a struct needs none."""
    return tokens.words[index - 1] not in TAGS or tokens.words[index + 1] not in ("*", "&", ";")
