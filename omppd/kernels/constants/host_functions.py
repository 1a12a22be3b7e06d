"""The functions whose constants a kernel may use, and which of their parts run on the host.

    void step() {
      const int pitch = WIDTH;                          the host computes this,
      timed([&] {
        const int rows = WIDTH;                         and this,
        launch([=] { const int own = WIDTH; … });       but not this
      });
    }

Nothing in the text tells those two lambdas apart. So each body is taken for the host's, and gets a marker along with
the host's values. If the compiler reports that device code needs the marker, the next round leaves that body as it was.
"""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from omppd.kernels.constants.declarations import Local, locals_of, nested_bodies
from omppd.kernels.index import index_of, users_name
from omppd.kernels.launchers import find_launchers
from omppd.kernels.markers import stub_marker
from omppd.kernels.sites import find_sites, is_in_kernel
from omppd.support.diagnostics import Place
from omppd.support.text import digest
from omppd.syntax.bodies.lambdas import code_start
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_MARKER_ENDING = "__omppd_constants"


class Closures(NamedTuple):
    """What the compiler has reported of lambdas and local classes."""

    places: frozenset[Place] = frozenset()  # a line in each function that makes one which a kernel receives
    run_by_device: frozenset[str] = frozenset()  # the markers of the bodies that turned out to be device code

    def with_needed(self, markers: Collection[str]) -> "Closures":
        own = (marker for marker in markers if _MARKER_ENDING in marker)
        return self._replace(run_by_device=self.run_by_device.union(own))


@lru_cache(maxsize=16)
def host_functions(unit: Parsed, places: frozenset[Place]) -> list[Item]:
    """Those that hold a directive, and those that may make a lambda or an object for a kernel."""
    holders = [item for site in find_sites(unit) if (item := unit.item_at(site.token))]
    # A library has many templates that launch, and a unit uses few. So those wait for the compiler's report.
    callers = [item for item in find_launchers(unit) if not item.is_template and not item.members]
    found = [*holders, *callers, *functions_at(unit, places)]
    return list(dict.fromkeys([*found, *_factories(unit, found)]))


@lru_cache(maxsize=16)
def functions_at(unit: Parsed, places: frozenset[Place]) -> list[Item]:
    holders = {unit.item_at(index) for place in places for index in unit.tokens.on_line(*place)}
    return sorted((item for item in holders if item and item.body >= 0), key=lambda item: item.first)


def _factories(unit: Parsed, users: list[Item]) -> list[Item]:
    """What these name that is declared `auto`, and so on. Only that can return a lambda, and a compiler that folds the
    lambda's call into a kernel reports nothing of it.
    """
    by_name, pending = index_of(unit).by_name, list(users)
    seen: set[str] = set()
    found: list[Item] = []
    while pending and unit.tokens.cxx:
        user = pending.pop()
        names = unit.tokens.mentions(user.start, user.last) - seen
        seen |= names
        deduced = [item for name in sorted(names) for item in by_name.get(name, ()) if "auto" in item.specifiers]
        found += deduced
        pending += deduced
    return found


class HostFunction:
    def __init__(self, unit: Parsed, item: Item) -> None:
        self._unit = unit
        self._item = item
        tokens = unit.tokens
        self.locals = locals_of(unit, item)
        self._nested = sorted(nested_bodies(tokens, code_start(tokens, item), item.last))
        self._sites = [site for site in find_sites(unit) if item.first <= site.token <= item.last]

    def body_at(self, token: int) -> int | None:
        """The `{` of the function, lambda or member function that holds a token. None in a kernel, and for a
        member of a local class.
        """
        tokens = self._unit.tokens
        if is_in_kernel(self._unit, token):
            return None
        starts = {opening: start for start, (opening, _) in self._nested}
        inner, opening = None, tokens.enclosing[token]
        while opening >= self._item.start and opening != self._item.body and opening not in starts:
            inner, opening = opening, tokens.enclosing[opening]
        if opening < self._item.start:
            return None
        is_class = opening in starts and tokens.words[starts[opening]] != "["
        return inner if is_class else opening

    def holds_directive(self, body: int) -> bool:
        """Then it surely runs on the host."""
        return any(body < site.token < self._unit.tokens.partner[body] for site in self._sites)

    def marker_of(self, body: int) -> str:
        tokens, item = self._unit.tokens, self._item
        place = tokens.location(body)[:2]
        turn = sum(tokens.words[at] == "{" and tokens.location(at)[:2] == place for at in range(item.start, body))
        return stub_marker(users_name(item), digest(index_of(self._unit).key(item), place, turn), _MARKER_ENDING)

    def names_for_devices(self) -> set[str]:
        """Those that its kernels, lambdas and classes use, directly or through the types of its locals."""
        tokens = self._unit.tokens
        stretches = [(site.token, site.last if site.directive.is_kernel else site.token) for site in self._sites]
        stretches += [(start, end) for start, (_, end) in self._nested]
        names = {name for stretch in stretches for name in tokens.mentions(*stretch)}
        for local in reversed(self.locals):
            if not names.isdisjoint(local.names):
                names |= tokens.mentions(*(local.whole if local.may_be_constant else local.head))
        return names

    def is_used_beyond(self, body: int, local: Local) -> bool:
        """Whether a kernel, lambda or class inside its body may use it, be it through other locals."""
        end = self._unit.tokens.partner[body]
        return self.holds_directive(body) or any(local.head[0] < start < end for start, _ in self._nested)
