"""What cannot compile in a device pass, because it uses a name that only the host's pass declares."""

from omppd.kernels.names import Local, Lookup, Names
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, STARTS_EXPRESSION, TAGS, WITH_OPERAND
from omppd.syntax.outline import Item
from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed

_KEYWORDS = frozenset(
    "alignof _Alignof __alignof__ auto break catch const_cast continue default defined dynamic_cast false final for if "
    "namespace nullptr __null operator override private protected public reinterpret_cast requires static_assert "
    "_Static_assert static_cast switch template this true try typeid using while __func__ __PRETTY_FUNCTION__".split()
).union(BUILTIN_TYPES, SPECIFIERS, STARTS_EXPRESSION, TAGS, WITH_OPERAND)


_NO_TYPES = (STARTS_EXPRESSION | SPECIFIERS | {"using"}) - {"typename"}


def _declared_names(unit: Parsed) -> set[str]:
    return {name for item in unit.all_items for name in (*item.declares, *item.scope)}


class Absent:
    def __init__(self, unit: Parsed, host: Parsed, names: Names) -> None:
        self._unit = unit
        self._names = names
        own = _declared_names(unit) | unit.tokens.standard_words
        self.host_names = frozenset(name for item in host.items for name in item.declares)
        # Of a standard header, omppd knows only which words it holds.
        standard = host.tokens.standard_words - own - _KEYWORDS
        self._absent = set(self.host_names - _declared_names(unit) - _KEYWORDS) if unit is not host else set()
        if standard:
            self._absent |= standard - self._perhaps_declared()
        self._absent &= unit.tokens.mentions(0, unit.tokens.count) if self._absent else set()
        self._absent -= {name for name in self._absent if name.startswith("__builtin")}
        self._locals: dict[Local, bool] = {}
        self.items = self._find_items()

    def _perhaps_declared(self) -> set[str]:
        """Words that stand where a declarator could, or in an attribute."""
        tokens, found = self._unit.tokens, set()
        for index, (before, word) in enumerate(zip(["", *tokens.words], tokens.words, strict=False)):
            if before in ("*", "&", "&&", ">", "...") or (is_identifier(before) and before not in _NO_TYPES):
                found.add(word)
            elif word == "__attribute__" and tokens.words[index + 1] == "(":
                found |= tokens.mentions(index, tokens.partner[index + 1])
        return found

    def _find_items(self) -> set[Item]:
        """Those that cannot even be declared. Their own names are then absent too."""
        found: set[Item] = set()
        while self._absent and (
            more := [item for item in self._unit.all_items if item not in found and self._is_absent(item)]
        ):
            found.update(more)
            remaining = {
                name for item in self._unit.all_items if not found & {item, item.owner} for name in item.declares
            }
            self._absent |= {name for item in more if not item.owner for name in item.declares} - remaining
            self._locals.clear()
        return found

    def _is_absent(self, item: Item) -> bool:
        tokens = self._unit.tokens
        if item.members:
            # No member that takes room may go by itself.
            essential = [member for member in item.members if self._shapes_class(member)]
            outside = [(item.head, item.members[0].first - 1), (item.members[-1].last + 1, item.last)]
            return any(self.is_used(item, *part) for part in outside) or any(map(self._is_absent, essential))
        if directive := tokens.directive(item.head):
            return directive.name in ("declare reduction", "threadprivate") and self.is_used(item, item.head, item.last)
        return self.is_used(item, item.head, item.last if item.body < 0 else tokens.partner[item.parameters])

    def _shapes_class(self, member: Item) -> bool:
        if member.is_function:
            return "virtual" in member.specifiers
        return member.name_at >= 0 and not member.specifiers & {"static", "typedef", "friend"}

    def is_used(self, item: Item, first: int, last: int) -> bool:
        """Whether this part of an item uses an absent name, or a local that cannot be declared without one."""
        return bool(self._absent) and any(
            self._fails(item, lookup) for lookup in self._names.lookups(item, first, last)
        )

    def _fails(self, item: Item, lookup: Lookup) -> bool:
        words = self._unit.tokens.words
        if not lookup.local:
            is_certain = lookup.name in self.host_names or words[lookup.token][:1] != "#"
            return lookup.name in self._absent and is_certain and words[lookup.token - 1] != "->"
        if lookup.local not in self._locals:
            self._locals[lookup.local] = False
            first, last = lookup.local.specifiers
            is_deduced = not {"auto", "__auto_type"}.isdisjoint(words[first : last + 1])
            self._locals[lookup.local] = self.is_used(item, first, lookup.local.declarator.last if is_deduced else last)
        return self._locals[lookup.local]
