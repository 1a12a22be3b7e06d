"""Which device passes have the same device code as the host's, and so need no compile or check of their own."""

from collections.abc import Sequence
from functools import cache

from omppd.kernels.pruned import Pruned
from omppd.passes.front import PassText
from omppd.syntax.unit import Parsed
from omppd.text import without_markers


class Agreement:
    def __init__(self, texts: Sequence[PassText]) -> None:
        self.host, *self.devices = texts
        self.pruned = cache(self._pruned)
        self._has_host_code = cache(self._compare)

    def _pruned(
        self, lowered: Parsed, called: frozenset[str] = frozenset(), probed: frozenset[str] = frozenset()
    ) -> Pruned:
        return Pruned(lowered, self.host.lowered, called, probed)

    def _compare(self, lowered: Parsed) -> bool:
        host, device = self.pruned(self.host.lowered), self.pruned(lowered)
        return without_markers(host.text) == without_markers(device.text) and host.hidden_code == device.hidden_code

    def agrees(self, device: PassText) -> bool:
        return device.lowered.text == self.host.lowered.text or self._has_host_code(device.lowered)
