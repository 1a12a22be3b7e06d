"""What a device's pass must be able to compile, as far as names can tell. The build asks the compiler instead."""

from omppd.kernels.cutting import Cut, cut_edits, has_plain_body
from omppd.kernels.hints import likely_on_device
from omppd.kernels.launchers import find_launchers
from omppd.syntax.unit import Parsed


def likely_device_code(unit: Parsed) -> Parsed:
    """The text with only its kernels, their variables, and what these seem to use."""
    launchers, likely = find_launchers(unit), likely_on_device(unit)
    kept = {*likely, *launchers}
    kept |= {item.owner for item in kept if item.owner}
    cuts = {item: Cut.DROP for item in unit.all_items if item not in kept}
    cuts |= {item: Cut.SLICE for item in launchers if item not in likely and has_plain_body(unit.tokens, item)}
    # Every token is passed as one that the compiler rejects, so that each slice keeps as little as it can.
    return unit.edited(cut_edits(unit, cuts, range(unit.tokens.count)))
