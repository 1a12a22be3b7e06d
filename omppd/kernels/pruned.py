"""A pass's text without the code that no device reaches.

That code may use what only the host's regions declare, and skipping it saves most of a C++ pass. Reach goes by name,
so it errs towards keeping.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from omppd.kernels.cutting import Cutting, stub_marker
from omppd.kernels.probes import (
    EXTERN_PROBE,
    PROBE,
    directive_probes,
    extern_probes,
    probe_name,
    stated_alignments,
)
from omppd.kernels.reach import Need, Reach
from omppd.kernels.sites import find_sites
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.text import apply_edits

__all__ = ["EXTERN_PROBE", "PROBE", "Pruned", "probe_name", "unpruned"]


def unpruned(unit: Parsed) -> str:
    return apply_edits(unit.text, [*stated_alignments(unit.tokens), *directive_probes(unit.tokens, find_sites(unit))])


class Pruned:
    def __init__(self, unit: Parsed, host: Parsed, called: Iterable[str] = (), probed: Iterable[str] = ()) -> None:
        """Device code calls the functions `called` without naming them. The types of `probed` names are wanted."""
        sites, wanted = find_sites(unit), set(probed)
        self._unit = unit
        self._reach = reach = Reach(unit, sites, host, called, wanted)
        self._cutting = Cutting(unit, sites, reach)
        on_device = [item for item in unit.items if reach.needs[item] >= Need.LIKELY]
        self.device_names = frozenset(name for item in on_device if item.body < 0 for name in item.declares)
        wanted |= self.device_names
        with_probes = [item for item in unit.items if reach.needs[item] and not item.declares.isdisjoint(wanted)]
        edits = [*stated_alignments(unit.tokens), *directive_probes(unit.tokens, sites)]
        self.text = apply_edits(unit.text, [*edits, *extern_probes(unit, with_probes), *self._cutting.edits])

    def stubs_among(self, needs: Sequence[str]) -> set[str]:
        """The functions that device code calls although they lost their bodies, given the symbols that it needs."""
        symbols = set(needs)
        return {name for name in self._cutting.stubs if stub_marker(name) in symbols}

    def left_out_among(self, needs: Sequence[str]) -> set[str]:
        """Likewise those that it may call. A mangled symbol holds each name behind its length."""
        mangled = " ".join(symbol for symbol in needs if symbol.startswith("_Z"))
        return {name for name in self._cutting.left_out if name in needs or f"{len(name)}{name}" in mangled}

    @cached_property
    def hidden_code(self) -> list[str]:
        """The functions that C++ can call without naming them, and all that they mention, whether cut or not."""
        tokens, reach = self._unit.tokens, self._reach
        pending = [item for item in self._unit.all_items if tokens.cxx and self._may_be_called_unnamed(item)]
        found = set(pending)
        while pending:
            item = pending.pop()
            mentioned = {
                other
                for name in reach.names.outer(item, item.first, item.last)
                for other in reach.by_name.get(name, ())
            }
            pending += mentioned - found
            found |= mentioned
        return [word for item in self._unit.all_items if item in found for word in tokens.words[item.first : item.last]]

    def _may_be_called_unnamed(self, item: Item) -> bool:
        reach = self._reach
        if item.body < 0 or not reach.is_kept(item) or reach.needs[item] >= Need.LIKELY:
            return False
        launches = item in reach.slices and any(clause.is_kernel for clause in reach.slices[item].clauses)
        return not launches and bool(item.owner or item.is_qualified or item.name in self._unit.tokens.standard_words)
