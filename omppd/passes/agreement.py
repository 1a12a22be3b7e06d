"""Which device passes have the same device code as the host's, and so need no compile or check of their own."""

from collections.abc import Sequence
from functools import cache, cached_property

from omppd.lower.prune import Pruned, declared_names, prune
from omppd.lower.syntax.unit import Parsed
from omppd.passes.front import PassText
from omppd.text import without_markers


class Agreement:
    def __init__(self, texts: Sequence[PassText]) -> None:
        self.host, *self.devices = texts
        self.pruned = cache(self._pruned)
        self._essence = cache(lambda lowered: without_markers(self.pruned(lowered).text))

    @cached_property
    def _host_names(self) -> frozenset[str]:
        return declared_names(self.host.lowered)

    def _pruned(self, lowered: Parsed) -> Pruned:
        return prune(lowered, self._host_names)

    def agrees(self, device: PassText) -> bool:
        host = self.host.lowered
        return device.lowered.text == host.text or self._essence(device.lowered) == self._essence(host)
