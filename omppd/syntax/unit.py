"""One text with its tokens and outline."""

from bisect import bisect_right
from functools import cached_property

from omppd.support.text import Edit, apply_edits
from omppd.syntax.bodies.statements import Constructs
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, TAGS, tag_body
from omppd.syntax.outline import Item, outline, with_members
from omppd.syntax.tokens import Dialect, Tokens


class Parsed:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self.text = text
        self.dialect = dialect
        self._constructs: dict[Item, Constructs] = {}

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.text, self.dialect)

    @cached_property
    def items(self) -> list[Item]:
        return outline(self.tokens)

    @cached_property
    def all_items(self) -> list[Item]:
        """Class members too."""
        return list(with_members(self.items))

    @cached_property
    def _firsts(self) -> list[int]:
        return [item.first for item in self.all_items]

    @cached_property
    def class_names(self) -> frozenset[str]:
        """Of the classes and enumerations that it declares outside functions."""
        tokens = self.tokens
        tagged = (item for item in self.all_items if tokens.words[item.start] in TAGS and item.name_at < 0)
        names = (tag_body(tokens, item.start, item.last)[0] for item in tagged)
        return frozenset(tokens.words[name] for name in names if name >= 0)

    @cached_property
    def _aliases(self) -> list[Item]:
        return [item for item in self.all_items if item.specifiers & {"typedef", "using"}]

    @cached_property
    def alias_names(self) -> frozenset[str]:
        """Those that `typedef` and `using` declare outside functions."""
        return frozenset(name for item in self._aliases for name in item.declares)

    @cached_property
    def scope_names(self) -> frozenset[str]:
        """Of the namespaces and classes that hold a declaration."""
        return frozenset(name for item in self.all_items for name in item.scope)

    @cached_property
    def template_names(self) -> frozenset[str]:
        templates = (item for item in self.all_items if self.tokens.words[item.head] == "template")
        return frozenset(name for item in templates for name in (*item.declares, item.name))

    @cached_property
    def scalar_names(self) -> frozenset[str]:
        """The aliases that are made of keywords such as `float` alone, wherever they are declared."""
        is_scalar: dict[str, bool] = {}
        for item in self._aliases:
            for name in item.declares:
                others = set(self.tokens.words[item.start : item.last]) - {"using", "=", name}
                is_plain = all(word in BUILTIN_TYPES | SPECIFIERS or is_scalar.get(word) for word in others)
                is_scalar[name] = is_plain and is_scalar.get(name, True)
        return frozenset(name for name in is_scalar if is_scalar[name]) - self.class_names

    def edited(self, edits: list[Edit]) -> "Parsed":
        return Parsed(apply_edits(self.text, edits), self.dialect) if edits else self

    def item_at(self, index: int) -> Item | None:
        """The innermost item that holds a token."""
        position = bisect_right(self._firsts, index) - 1
        item = self.all_items[position] if position >= 0 else None
        while item and item.last < index:
            item = item.owner
        return item

    def constructs_at(self, index: int) -> tuple[str, ...]:
        item = self.item_at(index)
        if not item or not self.tokens.pragmas_in(item.first, item.last):
            return ()
        if item not in self._constructs:
            self._constructs[item] = Constructs(self.tokens, item.first, item.last)
        return self._constructs[item].at(index)
