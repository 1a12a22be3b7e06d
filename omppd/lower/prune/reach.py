"""How much of each declaration a device pass needs."""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum

from omppd.lower.prune.roots import declared_for_device
from omppd.lower.prune.slicing import Slice
from omppd.lower.sites import Site, declare_for_device
from omppd.lower.syntax.declarators import declarators
from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.unit import Parsed
from omppd.text import Edit

_DEDUCED_FROM_BODY = {"constexpr", "consteval", "auto", "decltype"}
# The language itself calls these, in range `for` and structured bindings.
_CALLED_IMPLICITLY = ("begin", "end", "get")
_STREAMS = {"ostream", "istream", "basic_ostream", "basic_istream"}


class Need(IntEnum):
    NONE = 0
    VISIBLE = 1  # a standard template might look it up
    DECLARED = 2  # host code that stays mentions it
    DEVICE = 3


class Reach:
    def __init__(self, unit: Parsed, sites: list[Site], host_names: frozenset[str]) -> None:
        self._unit = unit
        self._tokens = unit.tokens
        self._sites = sites
        self._host_names = host_names
        self._declared = declared_for_device(unit)
        self._by_name: dict[str, list[Item]] = defaultdict(list)
        self._name_needs: dict[str, Need] = {}
        self._needs: dict[Item, Need] = defaultdict(lambda: Need.NONE)
        self._pending: list[tuple[Item, Need]] = []
        self._slices: dict[Item, Slice] = {}
        self._index()
        self._launching = self._find_launching()
        self._add_roots()
        self._settle()
        self._stripped_heads = {item for item in self._slices if self._can_strip_head(item)}
        for item, sliced in self._slices.items():
            heads = self._used_parameters(item, sliced) if item in self._stripped_heads else [(item.first, item.body)]
            for first, last in heads:
                self._need_names(self._tokens.mentions(first, last) - {item.name}, Need.DECLARED)
            if item not in self._stripped_heads:
                self._need_names([item.name], Need.DECLARED)
        self._settle()

    def _index(self) -> None:
        for item in self._unit.all_items:
            for name in item.declares:
                self._by_name[name].append(item)
        for item in self._unit.items:
            if self._tokens.cxx and item.name.startswith("operator") and not item.name.isidentifier():
                # Nothing names an operator, so it goes with the classes that it takes.
                head = self._tokens.mentions(item.head, item.body if item.body >= 0 else item.last)
                for name in () if head & _STREAMS else head & self._by_name.keys() - {item.name}:
                    self._by_name[name].append(item)

    def _find_launching(self) -> dict[Item, list[int]]:
        """Each item that has a site or instantiates a template that has one, with the tokens that do so."""
        launching: dict[Item, list[int]] = defaultdict(list)
        for site in self._sites:
            if item := self._unit.item_at(site.token):
                launching[item].append(site.token)
        pending = [item for item in launching if self._needs_callers(item)]
        places: dict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(self._tokens.words) if pending else ():
            places[word].append(index)
        while pending:
            callee = pending.pop()
            names = callee.declares if callee.name.isidentifier() or not callee.owner else callee.owner.declares
            for index in (index for name in names for index in places.pop(name, ())):
                caller = self._unit.item_at(index)
                if caller and index != caller.name_at:
                    pending += [caller] * (caller not in launching and self._needs_callers(caller))
                    launching[caller].append(index)
        return {item: sorted(found) for item, found in launching.items()}

    def _needs_callers(self, item: Item) -> bool:
        has_auto_parameter = item.is_function and "auto" in self._tokens.mentions(item.parameters, item.body)
        return self._tokens.cxx and (item.is_template or item.body < 0 or has_auto_parameter)

    def _add_roots(self) -> None:
        tokens = self._tokens
        self._need_names(self._declared.names, Need.DEVICE)
        self._need_names(_CALLED_IMPLICITLY if tokens.cxx else (), Need.DEVICE)
        for item in self._unit.items:
            if not item.declares or tokens.words[item.head] == "template" != tokens.words[item.head + 1]:
                self._pending.append((item, Need.DECLARED))
            elif tokens.cxx and not item.declares.isdisjoint(tokens.standard_words):
                self._pending.append((item, Need.VISIBLE))
        for item in self._declared.items:
            is_exported = "static" not in item.specifiers and not (tokens.cxx and (item.is_inline or item.is_template))
            if (item.body >= 0 and is_exported) or self._variables(item):
                self._pending.append((item, Need.DEVICE))
            elif item.is_function and item.body < 0 and is_exported:
                self._pending += [(other, Need.DEVICE) for other in self._by_name[item.name] if other.body >= 0]
        for item, essential in self._launching.items():
            if self._can_slice(item):
                sliced = self._slices[item] = Slice(tokens, item.body, essential)
                self._need_names(sliced.needed, Need.DECLARED)
                self._need_names(sliced.on_device, Need.DEVICE)
            else:
                self._pending.append((item, Need.DEVICE))

    def _can_slice(self, item: Item) -> bool:
        """The linker may pick any unit's copy of a C++ inline function, so none is cut."""
        if item.body < 0 or item.last != self._tokens.partner[item.body]:
            return False
        return not (
            self._tokens.cxx and (item.is_inline or self._needs_callers(item) or item.specifiers & _DEDUCED_FROM_BODY)
        )

    def _need_names(self, names: Iterable[str], need: Need) -> None:
        for name in names:
            if name in self._by_name and self._name_needs.get(name, Need.NONE) < need:
                self._name_needs[name] = need
                self._pending += [(item, need) for item in self._by_name[name]]

    def _settle(self) -> None:
        while self._pending:
            item, need = self._pending.pop()
            if item.owner and not self._needs[item.owner]:
                # Another class's member may be the one that is meant.
                self._pending += [(item.owner, Need.DECLARED)] * (item in self._launching)
                if item not in self._launching:
                    continue
            if self._needs[item] < need:
                self._needs[item] = need
                self._follow(item, max(need, Need.DECLARED))

    def _follow(self, item: Item, need: Need) -> None:
        tokens = self._tokens
        if item.members:
            self._need_names(tokens.mentions(item.first, item.members[0].first - 1), need)
            self._need_names(tokens.mentions(item.members[-1].last + 1, item.last), need)
            self._pending += [(member, self._member_need(member, need)) for member in item.members]
        elif item in self._slices:
            return
        elif item.body < 0:
            self._need_names(tokens.mentions(item.first, item.last) - (item.declares if item.owner else set()), need)
        else:
            self._need_names(tokens.mentions(item.first, item.body) - {item.name}, Need.DECLARED)
            self._need_names([item.name] * (not item.owner), min(need, Need.DECLARED, self._needs[item]))
            if self._keeps_body(item):
                self._need_names(tokens.mentions(item.parameters, item.last), need)

    def _member_need(self, member: Item, need: Need) -> Need:
        head = self._tokens.mentions(member.head, member.body if member.body >= 0 else member.last)
        if not member.is_function or member.name in member.scope or head & {"virtual", "override", "final"}:
            self._need_names([member.name] * member.is_function, need)
            return need
        if not member.name.isidentifier() and not head & _STREAMS:
            return Need.DEVICE
        return max(Need.VISIBLE, self._name_needs.get(member.name, Need.NONE))

    def _keeps_body(self, item: Item) -> bool:
        need = self._needs[item]
        if need is Need.DEVICE or not self._tokens.cxx:
            return need is Need.DEVICE
        is_local = item.is_inline or "static" in item.specifiers or "" in item.scope
        has_member_initializers = ":" in self._tokens.words[self._tokens.partner[item.parameters] : item.body]
        return bool(item.is_template or item.specifiers & _DEDUCED_FROM_BODY or has_member_initializers) or (
            need is Need.DECLARED and is_local
        )

    def _can_strip_head(self, item: Item) -> bool:
        """Nothing calls a sliced C function, so its return type and unused parameters need not exist."""
        is_old_style = self._tokens.words[item.body - 1] == ";"
        is_known = item.name == "main" or item.name in self._name_needs or item.name in self._tokens.standard_words
        return not (self._tokens.cxx or is_old_style or is_known or item.first != item.head)

    def _used_parameters(self, item: Item, sliced: Slice) -> list[tuple[int, int]]:
        used, needed = [], set(sliced.needed)
        for parameter in reversed(
            declarators(self._tokens, item.parameters + 1, self._tokens.partner[item.parameters])
        ):
            if self._tokens.words[parameter.name] in needed:
                needed |= self._tokens.mentions(parameter.first, parameter.last)
                used.append((parameter.first, parameter.last))
        return used[::-1]

    def _variables(self, item: Item) -> list[str]:
        if (
            item.body >= 0
            or item.owner
            or item.is_template
            or item.specifiers & {"typedef", "using"}
            or item.name_at < 0
        ):
            return []
        parts = declarators(self._tokens, item.start, item.last)
        return [self._tokens.words[part.name] for part in parts if part.parameters < 0]

    def _is_kept(self, item: Item) -> bool:
        return bool(self._needs[item]) or item in self._slices

    def edits(self) -> list[Edit]:
        tokens, edits = self._tokens, []
        in_kernels = {word for site in self._sites for word in tokens.mentions(site.token, site.last)}
        for item in self._unit.all_items:
            if item.owner and not self._is_kept(item.owner):
                continue
            if item in self._launching and not self._needs_callers(item):
                edits.append(tokens.before(item.start, "__attribute__((used))"))
            if item in self._slices:
                edits += self._sliced(item)
            elif not self._is_kept(item):
                edits.append(tokens.blank(item.first, item.last))
            elif item.body >= 0 and not self._keeps_body(item):
                edits.append(self._without_body(item))
            elif self._needs[item] is Need.DEVICE:
                edits += self._device_copies(item, in_kernels)
        return edits

    def _sliced(self, item: Item) -> list[Edit]:
        tokens, sliced = self._tokens, self._slices[item]
        edits = [*sliced.edits, tokens.before(item.last, "__builtin_trap();")]
        if item in self._stripped_heads:
            parameters = ", ".join(tokens.spelling(*used) for used in self._used_parameters(item, sliced)) or "void"
            edits.append(tokens.blank(item.start, item.body - 1, f"static void {item.name}({parameters})"))
        return edits

    def _without_body(self, item: Item) -> Edit:
        tokens = self._tokens
        if item.is_qualified:
            return tokens.blank(item.first, item.last)
        is_old_style = tokens.words[item.body - 1] == ";"
        is_local = not tokens.cxx and ("static" in item.specifiers or item.is_inline or is_old_style)
        first = item.body - (tokens.words[item.body - 1] == "try")
        return tokens.blank(first, item.last, "{ __builtin_trap(); }" if is_local else ";")

    def _device_copies(self, item: Item, in_kernels: set[str]) -> list[Edit]:
        """No kernel can map a variable that the host lacks, or one that only a called function reads."""
        if (
            item in self._declared.items
            or item.is_qualified
            or item.specifiers & {"_Thread_local", "thread_local", "__thread"}
        ):
            return []
        is_table = bool(item.specifiers & {"const", "constexpr"}) and "{" in self._tokens.words[item.start : item.last]
        names = [
            name
            for name in self._variables(item)
            if name not in self._declared.names
            and (name not in self._host_names or (is_table and name not in in_kernels))
        ]
        return [self._tokens.behind(item.last, declare_for_device(names, self._tokens.models))] if names else []

    def device_items(self) -> list[Item]:
        return [item for item in self._unit.items if self._needs[item] is Need.DEVICE]

    def left_out(self) -> frozenset[str]:
        functions = (item for item in self._unit.all_items if item.body >= 0 and item not in self._slices)
        return frozenset(item.name for item in functions if not self._is_kept(item) or not self._keeps_body(item))
