"""The declarations of a text by name, and by a key that is the same in every pass."""

from collections import Counter, defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.variants.families import GENERATED_SUFFIX


class ItemKey(NamedTuple):
    name: str
    file: str
    line: int
    turn: int  # among those of this name on this line


def users_name(item: Item) -> str:
    """Its name as the user wrote it. A pass in which a variant applies has renamed the base."""
    name = item.name or min(item.declares, default="")
    return GENERATED_SUFFIX.sub("", name) if "omppd" in name else name


class Index:
    def __init__(self, unit: Parsed) -> None:
        self._unit = unit
        self._keys: dict[str, dict[Item, ItemKey]] = {}

    @cached_property
    def by_name(self) -> dict[str, list[Item]]:
        """Each item under every name that it declares."""
        items = defaultdict(list)
        for item in self._unit.all_items:
            for name in item.declares:
                items[name].append(item)
        return dict(items)

    @cached_property
    def _namesakes(self) -> dict[str, list[Item]]:
        items = defaultdict(list)
        for item in self._unit.all_items:
            items[users_name(item)].append(item)
        return dict(items)

    def _keys_of(self, name: str) -> dict[Item, ItemKey]:
        if name not in self._keys:
            keys = {}
            turns: Counter[tuple[str, int]] = Counter()
            for item in self._namesakes.get(name, ()):
                file, line, _ = self._unit.tokens.location(item.last)
                keys[item] = ItemKey(name, file, line, turns[file, line])
                turns[file, line] += 1
            self._keys[name] = keys
        return self._keys[name]

    def key(self, item: Item) -> ItemKey:
        return self._keys_of(users_name(item))[item]

    def find(self, key: ItemKey) -> Item | None:
        return next((item for item, own in self._keys_of(key.name).items() if own == key), None)


@lru_cache(maxsize=32)
def index_of(unit: Parsed) -> Index:
    return Index(unit)


def counterpart(item: Item, unit: Parsed, other: Parsed) -> Item | None:
    """The same declaration of the source, in another pass's text."""
    return index_of(other).find(index_of(unit).key(item))
