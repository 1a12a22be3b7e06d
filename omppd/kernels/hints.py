"""Which declarations device code seems to use, going by names.

This is a guess, and no program's meaning rests on it. It chooses the bodies that the first compile of a pass keeps; a
body that it misses shows as a marker among the symbols that the device code needs.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from functools import lru_cache

from omppd.kernels.index import index_of
from omppd.kernels.launchers import find_launchers
from omppd.kernels.roots import exported_to_devices
from omppd.kernels.sites import find_sites, without_host_clauses
from omppd.openmp.directive import Directive
from omppd.support.diagnostics import Place
from omppd.support.text import IDENTIFIER
from omppd.syntax.bodies.lambdas import code_start, lambdas_in
from omppd.syntax.bodies.locals import declares_locally
from omppd.syntax.heads import qualifier_start
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

# The language itself calls these, in range `for` and structured bindings.
_CALLED_IMPLICITLY = ("begin", "end", "get")
_BEFORE_MEMBERS = (".", "->", "::", "template")
_STREAMS = {"ostream", "istream", "basic_ostream", "basic_istream"}


@lru_cache(maxsize=32)
def device_stretches(unit: Parsed) -> list[tuple[int, int]]:
    """The first and last token of each kernel, and of each lambda that a launcher may hand to one."""
    stretches = [(site.token + 1, site.last) for site in find_sites(unit) if site.directive.is_kernel]
    for item in find_launchers(unit):
        stretches += lambdas_in(unit.tokens, code_start(unit.tokens, item), item.last)
    return stretches


@lru_cache(maxsize=32)
def likely_on_device(unit: Parsed, also: frozenset[Item] = frozenset()) -> frozenset[Item]:
    """What kernels, `declare target` and the items of `also` mention, and so on."""
    walk = _Walk(unit)
    walk.add([*also, *exported_to_devices(unit)])
    # A reduction's combiner, or a variant, runs where the directive is used.
    for item in unit.items:
        if directive := unit.tokens.directive(item.head):
            walk.follow_clauses(None, directive)
    for first, last in device_stretches(unit):
        walk.follow(unit.item_at(first), first, last)
    for site in find_sites(unit):
        walk.follow_clauses(unit.item_at(site.token), without_host_clauses(site.directive))
    return walk.finish()


def host_code_at(unit: Parsed, places: Set[Place]) -> dict[Item, set[Place]]:
    """The functions that have some of these lines outside what seems to be device code, each with those lines."""
    tokens = unit.tokens

    def covered(first: int, last: int) -> set[Place]:
        start, end = tokens.location(first), tokens.location(last)
        return {(file, line) for file, line in places if file == start.file and start.line <= line <= end.line}

    if not places:
        return {}
    in_kernels = {place for stretch in device_stretches(unit) for place in covered(*stretch)}
    on_device = likely_on_device(unit) - find_launchers(unit).keys()
    functions = (item for item in unit.all_items if item.body >= 0 and item not in on_device)
    return {item: lines for item in functions if (lines := covered(item.body, item.last) - in_kernels)}


class _Walk:
    def __init__(self, unit: Parsed) -> None:
        self._unit = unit
        self._tokens = unit.tokens
        self._unreached = {name: list(items) for name, items in index_of(unit).by_name.items()}
        self._reached: set[Item] = set()
        self._pending: list[Item] = []
        self._add_unnamed_calls()

    def _add_unnamed_calls(self) -> None:
        """What C++ calls with no name in the text goes with the classes that it is about."""
        types = self._unit.class_names | self._unit.alias_names
        by_type = defaultdict(list)
        for item in self._unit.all_items:
            if not (self._tokens.cxx and item.is_function):
                continue
            head = self._tokens.words[item.head : item.head_stop]
            is_unnamed = not item.name.isidentifier() or item.name in _CALLED_IMPLICITLY
            if (is_unnamed or "virtual" in head or "override" in head) and _STREAMS.isdisjoint(head):
                about = item.owner.declares if item.owner else types.intersection(head)
                for name in about:
                    by_type[name].append(item)
                if not about:
                    self.add([item])
        for name, items in by_type.items():
            self._unreached[name] += items

    def add(self, items: Iterable[Item]) -> None:
        new = set(items) - self._reached
        self._reached |= new
        self._pending += new

    def follow_clauses(self, holder: Item | None, directive: Directive) -> None:
        arguments = [directive.argument, *(clause.argument for clause in directive.clauses)]
        self._follow_names(holder, set(re.findall(IDENTIFIER, " ".join(filter(None, arguments)))))

    def follow(self, holder: Item | None, first: int, last: int) -> None:
        names = self._tokens.mentions(first, last)
        # An `alias` attribute names a function in a string.
        self._follow_names(holder, names | {word[1:-1] for word in names if word[:1] == '"'})

    def _follow_names(self, holder: Item | None, names: set[str]) -> None:
        for name in names & self._unreached.keys():
            items = self._unreached.pop(name)
            if holder and (others := self._not_meant(holder, name, items)):
                self._unreached[name] = others
                items = list(set(items).difference(others))
            self.add(items)

    def _not_meant(self, holder: Item, name: str, items: list[Item]) -> list[Item]:
        """No free function, if the name is a local's or a member's here. No member, if it stands alone."""
        tokens = self._tokens
        before = {tokens.words[index - 1] for index in tokens.places_in(name, holder.first, holder.last)}
        others = list(filter(_is_plain_function, items))
        if others and not (before and before <= {".", "->"}) and not declares_locally(tokens, holder, name):
            others = []
        is_outside_classes = holder.is_function and not (holder.owner or holder.is_qualified)
        if is_outside_classes and before and before.isdisjoint(_BEFORE_MEMBERS) and not _has_class(tokens, holder):
            others += _ordinary_members(tokens, [item for item in items if item.name == name])
        return others

    def finish(self) -> frozenset[Item]:
        while self._pending:
            item = self._pending.pop()
            if item.members:
                self.follow(None, item.first, item.members[0].first - 1)
                self.follow(None, item.members[-1].last + 1, item.last)
                self.add(member for member in item.members if not member.is_function)
            else:
                self.follow(item if item.body >= 0 else None, item.first, item.last)
        return frozenset(self._reached)


def _is_plain_function(item: Item) -> bool:
    return item.is_function and not (item.owner or item.is_qualified or item.is_template)


def _has_class(tokens: Tokens, function: Item) -> bool:
    """A local class may call what it inherits by a name that stands alone."""
    return any(tokens.places_in(tag, function.body, function.last) for tag in ("struct", "class"))


def _ordinary_members(tokens: Tokens, namesakes: list[Item]) -> list[Item]:
    """With their definitions outside their classes. No constructor, and no friend."""
    inside = [
        item
        for item in namesakes
        if item.owner and item.name not in item.owner.declares and "friend" not in item.specifiers
    ]
    classes = {item.scope[-1] for item in inside}
    return inside + [
        item
        for item in namesakes
        if not item.owner and not classes.isdisjoint(tokens.words[qualifier_start(tokens, item.name_at) : item.name_at])
    ]
