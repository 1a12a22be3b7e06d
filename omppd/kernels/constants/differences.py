"""Whether a name can stand for another constant or type in a device's pass than in the host's.

The answer is no only if both passes declare the name with the same tokens, and likewise every name among those tokens.
Every declaration of a name counts, whatever its scope, so the answer errs towards yes.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

from omppd.kernels.index import index_of
from omppd.syntax.declarators import TAGS, list_entries, tag_body
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

Spelling = tuple[str, ...]
# Stands for all the operators outside classes, which expressions call with no name.
_OPERATORS = "operator"
_EVALUATED = {"constexpr", "consteval", "auto"}
# Most declarations stand in headers that all passes share, and are spelled out once for all of them.
_spellings: WeakKeyDictionary[Item, dict[tuple[str, bool], Spelling]] = WeakKeyDictionary()


class _Declarations:
    def __init__(self, unit: Parsed, with_bodies: bool) -> None:
        self._unit = unit
        self._with_bodies = with_bodies
        self._words = unit.tokens.words
        self._by_name = index_of(unit).by_name

    @cached_property
    def imports(self) -> list[Spelling]:
        """Its `using` lines that declare no name of their own."""
        items = (item for item in self._unit.all_items if self._words[item.start] == "using" and not item.declares)
        return list(map(self._spelled, items))

    @cached_property
    def _imports_by_name(self) -> dict[str, list[Spelling]]:
        imports = defaultdict(list)
        for spelling in self.imports:
            imports[spelling[-2]].append(spelling)
        return imports

    def of(self, name: str) -> list[Spelling]:
        if name == _OPERATORS:
            items = [item for item in self._unit.items if item.is_operator and "constexpr" in item.specifiers]
        else:
            items = self._by_name.get(name, [])
        return [*(self._declaration(item, name) for item in items), *self._imports_by_name.get(name, ())]

    def _declaration(self, item: Item, name: str) -> Spelling:
        spellings = _spellings.setdefault(item.moved_from or item, {})
        key = (name, self._with_bodies)
        if key not in spellings:
            spellings[key] = self._enumerator(item, name) or self._spelled(item)
        return spellings[key]

    def _enumerator(self, item: Item, name: str) -> Spelling:
        """`enum { B = 1, C` for the `C` of `enum { A = W, B = 1, C, D = W };`. Nothing if `name` is no enumerator."""
        tokens = self._unit.tokens
        tag = tokens.past(item.start, "typedef")
        body = tag_body(tokens, tag, item.last)[1] if self._words[tag] == "enum" else -1
        if body < 0:
            return ()
        since = body + 1
        for first, equals, stop in list_entries(tokens, since, tokens.partner[body]):
            since = first if equals < stop else since
            if self._words[first] == name:
                underlying = self._words[tag:body] if ":" in self._words[tag:body] else ["enum"]
                return (*item.scope, *underlying, "{", *self._words[since:stop])
        return ()

    def _spelled(self, item: Item) -> Spelling:
        return (*item.scope, *self._essential_words(item))

    def _essential_words(self, item: Item) -> list[str]:
        """Without the bodies that only run, and so give no constant and no type."""
        if item.body >= 0 and not self._with_bodies and item.specifiers.isdisjoint(_EVALUATED):
            return self._words[item.head : item.body]
        words, position = [], item.head
        for member in item.members:
            words += [*self._words[position : member.first], *self._essential_words(member)]
            position = member.last + 1
        return words + self._words[position : item.last + 1]


class Differences:
    def __init__(self, host: Parsed, device: Parsed, with_bodies: bool) -> None:
        self._host = _Declarations(host, with_bodies)
        self._device = _Declarations(device, with_bodies)
        self._same: set[str] = set()
        self._different: set[str] = set()

    def may_differ(self, words: Iterable[str]) -> bool:
        """Whether any of these tokens may."""
        return any(map(self._name_may_differ, names_among(words)))

    @cached_property
    def _opens_other_namespaces(self) -> bool:
        host, device = (
            {spelling for spelling in declarations.imports if "namespace" in spelling}
            for declarations in (self._host, self._device)
        )
        return host != device

    def _name_may_differ(self, root: str) -> bool:
        seen, pending = {root}, [root]
        while pending:
            name = pending.pop()
            if name in self._same:
                continue
            spellings = self._host.of(name)
            is_changed = spellings != self._device.of(name) or (bool(spellings) and self._opens_other_namespaces)
            if is_changed or name in self._different:
                self._different.add(root)
                return True
            mentioned = names_among(set[str]().union(*spellings) - seen) - seen
            seen |= mentioned
            pending += mentioned
        self._same |= seen
        return False


def names_among(words: Iterable[str]) -> set[str]:
    names = set()
    for word in set(words):
        is_own_literal = word[:1].isdigit() and "_" in word
        if word in TAGS or is_own_literal:
            names.add(_OPERATORS)
        elif word.isidentifier():
            names.add(word)
    return names


@lru_cache(maxsize=16)
def differences(host: Parsed, device: Parsed, with_bodies: bool = False) -> Differences:
    """A function's body counts for a constant that may hold its address."""
    return Differences(host, device, with_bodies)
