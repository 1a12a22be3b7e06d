"""Which device passes have the host's text, and so need no compile or check of their own."""

from omppd.support.text import without_markers
from omppd.unit.passes import PassText


def same_code(one: str, other: str) -> bool:
    """Line markers and empty lines aside."""
    return one == other or without_markers(one) == without_markers(other)


def agrees(host: PassText, device: PassText) -> bool:
    """The whole texts count: any function may reach a device, through this unit or through another at the link."""
    return same_code(host.lowered.text, device.lowered.text)
