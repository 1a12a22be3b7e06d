"""How much of each declaration a device pass needs."""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum

from omppd.kernels.absent import Absent
from omppd.kernels.launchers import find_launchers, needs_callers
from omppd.kernels.names import MEMBER, Names
from omppd.kernels.roots import declared_for_device
from omppd.kernels.sites import Site
from omppd.kernels.slicing import Slice
from omppd.syntax.declarators import declarators
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_DEDUCED_FROM_BODY = {"constexpr", "consteval", "auto", "decltype"}
# The language itself calls these, in range `for` and structured bindings.
_CALLED_IMPLICITLY = ("begin", "end", "get")
_STREAMS = {"ostream", "istream", "basic_ostream", "basic_istream"}


class Need(IntEnum):
    NONE = 0
    VISIBLE = 1  # a standard template might look it up
    DECLARED = 2  # host code that stays mentions it
    LIKELY = 3  # device code may call it, so it stays whole if it can compile
    DEVICE = 4


def variables_of(unit: Parsed, item: Item) -> list[str]:
    is_type = bool(item.specifiers & {"typedef", "using"}) or item.name_at < 0
    if item.body >= 0 or item.owner or item.is_template or is_type:
        return []
    parts = declarators(unit.tokens, item.start, item.last)
    return [unit.tokens.words[part.name] for part in parts if part.parameters < 0]


class Reach:
    def __init__(
        self, unit: Parsed, sites: list[Site], host: Parsed, called: Iterable[str], named: Iterable[str]
    ) -> None:
        """Besides what its text shows, device code calls the functions `called`; and `named` must be declared."""
        self._unit = unit
        self._tokens = unit.tokens
        self.names = Names(unit.tokens)
        self.absent = Absent(unit, host, self.names)
        self.declared = declared_for_device(unit)
        self.launchers = find_launchers(unit, sites)
        self.needs: dict[Item, Need] = defaultdict(lambda: Need.NONE)
        self.slices: dict[Item, Slice] = {}
        self.by_name: dict[str, list[Item]] = defaultdict(list)
        self._name_needs: dict[str, Need] = {}
        self._pending: list[tuple[Item, Need]] = []
        self._called = set(called)
        self._index()
        self._add_roots()
        self._add_launchers({site.token for site in sites if site.directive.is_kernel})
        self._pending += [(item, Need.DEVICE) for name in self._called for item in self.by_name[name]]
        self._need_names(named, Need.DECLARED)
        self._settle()
        self.stripped_heads = {item for item in self.slices if self._can_strip_head(item)}
        for item in list(self.slices):
            self._need_head(item)
        self._settle()

    def _index(self) -> None:
        for item in self._unit.all_items:
            for name in item.declares:
                self.by_name[name].append(item)
                if item.owner or item.is_qualified:
                    self.by_name[MEMBER + name].append(item)
        # Nothing names an operator, so it goes with the types that it takes. Those of streams are the host's.
        types = {name for item in self._unit.items if not item.is_function for name in item.declares}
        for item in filter(self._is_likely_operator, self._unit.items):
            taken = self._head(item) & types
            for name in taken:
                self.by_name[name].append(item)
            if not taken:
                self._pending.append((item, Need.LIKELY))

    def _is_likely_operator(self, item: Item) -> bool:
        return item.is_function and not item.name.isidentifier() and self._head(item).isdisjoint(_STREAMS)

    def _head(self, item: Item) -> set[str]:
        return self._tokens.mentions(item.head, item.body if item.body >= 0 else item.last)

    def _add_roots(self) -> None:
        tokens = self._tokens
        self._need_names(self.declared.names, Need.DEVICE)
        self._need_names(_CALLED_IMPLICITLY if tokens.cxx else (), Need.LIKELY)
        for item in self._unit.items:
            is_explicit_instance = tokens.words[item.head] == "template" and tokens.words[item.head + 1] != "<"
            if tokens.directive(item.head):
                # A reduction's combiner, or a variant, runs where the directive is used.
                self._pending.append((item, Need.LIKELY))
            elif not item.declares or is_explicit_instance:
                self._pending.append((item, Need.DECLARED))
            elif tokens.cxx and not item.declares.isdisjoint(tokens.standard_words):
                self._pending.append((item, Need.VISIBLE))
        for item in self.declared.items:
            is_exported = "static" not in item.specifiers and not (tokens.cxx and (item.is_inline or item.is_template))
            if (item.body >= 0 and is_exported) or variables_of(self._unit, item):
                self._pending.append((item, Need.DEVICE))
            elif item.is_function and item.body < 0 and is_exported:
                self._pending += [(other, Need.DEVICE) for other in self.by_name[item.name] if other.body >= 0]

    def _add_launchers(self, kernels: set[int]) -> None:
        for item, essential in self.launchers.items():
            has_kernel = not kernels.isdisjoint(essential)
            if not self._can_slice(item, has_kernel):
                self._pending.append((item, Need.DEVICE if has_kernel else Need.LIKELY))
                continue
            sliced = self.slices[item] = Slice(self._tokens, item, essential, self.absent)
            if item.owner:
                self._pending.append((item.owner, Need.DECLARED))
            self._follow_slice(item, sliced)

    def _follow_slice(self, item: Item, sliced: Slice) -> None:
        for first, last in sliced.on_host:
            self._need_for_host(item, first, last)
        for token, words, is_kernel in sliced.clauses:
            names = {name for name in self.names.outer(item, token, token) if name.removeprefix(MEMBER) in words}
            self._need_names(names, Need.DEVICE if is_kernel else Need.DECLARED)
        for ranges, need in ((sliced.lambdas, Need.LIKELY), (sliced.on_device, Need.DEVICE)):
            for first, last in ranges:
                self._need_names(self.names.outer(item, first, last), need)

    def _can_slice(self, item: Item, has_kernel: bool) -> bool:
        if item.body < 0 or item.last != self._tokens.partner[item.body]:
            return False
        if not self._tokens.cxx:
            return True
        # The linker may give another unit's device code this copy of an inline function; but none calls a kernel's.
        is_shared = item.is_inline or needs_callers(self._unit, item)
        return not item.specifiers & _DEDUCED_FROM_BODY and (not is_shared or has_kernel or self.cannot_compile(item))

    def cannot_compile(self, item: Item) -> bool:
        return self.absent.is_used(item, item.parameters, item.last)

    def _need_for_host(self, item: Item, first: int, last: int) -> None:
        """A function that host code names without calling may be handed to a kernel."""
        for token, name, local in self.names.lookups(item, first, last):
            if local:
                continue
            self._need_names([name], Need.DECLARED)
            for other in self.by_name.get(name, ()) if self._tokens.words[token + 1] != "(" else ():
                if other.is_function and not (other.owner or other.is_qualified or other in self.launchers):
                    self._pending.append((other, Need.LIKELY))

    def _need_names(self, names: Iterable[str], need: Need) -> None:
        for name in names:
            if name in self.by_name and self._name_needs.get(name, Need.NONE) < need:
                self._name_needs[name] = need
                items = self.by_name[name]
                # Which overload is meant, a name does not say.
                is_ambiguous = self._tokens.cxx and len(items) > 1 + any(item.body < 0 for item in items)
                is_guess = is_ambiguous or name.startswith(MEMBER)
                for item in items:
                    self._pending.append((item, min(need, Need.LIKELY) if is_guess and item.is_function else need))

    def _settle(self) -> None:
        while self._pending:
            item, need = self._pending.pop()
            if need is Need.DECLARED and self._is_likely_operator(item):
                need = Need.LIKELY
            if item in self.absent.items and item not in self.launchers and (need < Need.DEVICE or item.owner):
                continue
            if item.owner and not self.needs[item.owner]:
                # Another class's member may be the one that is meant.
                if item not in self.launchers:
                    continue
                self._pending.append((item.owner, Need.DECLARED))
            if self.needs[item] < need:
                self.needs[item] = need
                self._follow(item, max(need, Need.DECLARED))

    def _follow(self, item: Item, need: Need) -> None:
        if item.members:
            self._follow_range(item, item.first, item.members[0].first - 1, need)
            self._follow_range(item, item.members[-1].last + 1, item.last, need)
            self._pending += [(member, self._member_need(member, need)) for member in item.members]
        elif item.body < 0:
            self._follow_declaration(item, need)
        elif item not in self.slices or self._is_called_on_device(item):
            self.slices.pop(item, None)
            # Its pragmas name its variants.
            self._follow_range(item, item.first, item.head - 1, need)
            self._need_names(self.names.outer(item, item.head, item.body) - {item.name}, Need.DECLARED)
            self._need_names([] if item.owner else [item.name], min(Need.DECLARED, self.needs[item]))
            if self.keeps_body(item):
                self._follow_range(item, item.parameters, item.last, need)

    def _follow_declaration(self, item: Item, need: Need) -> None:
        own = item.declares if item.owner else set()
        self._need_names(self.names.outer(item, item.first, item.last) - own, need)
        if not item.is_function and item.specifiers & {"const", "constexpr"}:
            self._need_for_host(item, item.first, item.last)

    def _follow_range(self, item: Item, first: int, last: int, need: Need) -> None:
        self._need_names(self.names.outer(item, first, last), need)

    def _is_called_on_device(self, sliced: Item) -> bool:
        return sliced.name in self._called or (self.needs[sliced] >= Need.LIKELY and not self.cannot_compile(sliced))

    def _member_need(self, member: Item, need: Need) -> Need:
        head = self._head(member)
        if not member.is_function:
            return need
        if member.name in self._called:
            return Need.DEVICE
        if member.name in member.scope or head & {"virtual", "override", "final"}:
            self._need_names([member.name], min(need, Need.LIKELY))
            return min(need, Need.LIKELY)
        if self._is_likely_operator(member):
            return Need.LIKELY
        named = max(self._name_needs.get(name, Need.VISIBLE) for name in (member.name, MEMBER + member.name))
        return min(named, Need.LIKELY)

    def keeps_body(self, item: Item) -> bool:
        need, cxx = self.needs[item], self._tokens.cxx
        if need is Need.DEVICE or (cxx and item.specifiers & _DEDUCED_FROM_BODY):
            return True
        is_local = item.is_inline or "static" in item.specifiers or "" in item.scope
        is_wanted = need is Need.LIKELY or (cxx and (item.is_template or (need is Need.DECLARED and is_local)))
        return is_wanted and not self.cannot_compile(item)

    def _can_strip_head(self, item: Item) -> bool:
        """Nothing calls a sliced function, so its return type and unused parameters need not exist."""
        if self._tokens.cxx:
            return item in self.absent.items and not (item.owner or item.is_qualified or item.is_template)
        is_old_style = self._tokens.words[item.body - 1] == ";"
        is_known = item.name == "main" or item.name in self._name_needs or item.name in self._tokens.standard_words
        return not is_old_style and item.first == item.head and (not is_known or item in self.absent.items)

    def _need_head(self, item: Item) -> None:
        is_stripped = item in self.stripped_heads
        for first, last in self.slices[item].used_parameters() if is_stripped else [(item.first, item.body)]:
            self._need_names(self.names.outer(item, first, last) - {item.name}, Need.DECLARED)
        if not is_stripped:
            self._need_names([item.name], Need.DECLARED)

    def is_kept(self, item: Item) -> bool:
        return bool(self.needs[item]) or item in self.slices
