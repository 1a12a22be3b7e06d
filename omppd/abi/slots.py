"""Whether two passes hand a kernel the same things. A slot is known by its variable, and by its member or offset."""

import re
from collections.abc import Iterator

from omppd.abi.comparison import laid_out
from omppd.abi.facts import Construct, Slot
from omppd.abi.types import Types


def records_agree(types: tuple[Types, Types], host: Construct, device: Construct) -> bool:
    if host.record != device.record or len(host.slots) != len(device.slots):
        return False
    for mine, theirs in zip(host.slots, device.slots, strict=True):
        if (mine.variable, mine.is_outer, mine.passing) != (theirs.variable, theirs.is_outer, theirs.passing):
            return False
        if mine.member != theirs.member:
            # A member may have another name in each pass.
            offsets = _offsets(types[0], host, mine)
            if offsets is None or offsets != _offsets(types[1], device, theirs):
                return False
    return True


def _offsets(types: Types, construct: Construct, slot: Slot) -> list[int] | None:
    """Of each member on the way to what is mapped."""
    index, offsets = construct.types.get(slot.variable), []
    for name in re.findall(r"[^-.>]+", slot.member):
        if index is None:
            return None
        while types.definition(index).kind in ("pointer", "array"):
            index = types.definition(index).target
        member = next((each for each in laid_out(types, types.definition(index)) if each.name == name), None)
        if not member:
            return None
        index = member.type
        offsets.append(member.offset)
    return offsets


def slot_partners(host: Construct, device: Construct) -> Iterator[tuple[Slot, Slot]]:
    """Each of the host's slots with the device's that moves the same thing in the same way, where there is one."""
    theirs: dict[tuple[str, str], list[Slot]] = {}
    for slot in (*device.slots, *device.by_mappers):
        theirs.setdefault((slot.expression, slot.passing), []).append(slot)
    for slot in (*host.slots, *host.by_mappers):
        if partners := theirs.get((slot.expression, slot.passing)):
            yield slot, partners.pop(0)


def unmapped_sections(host: Construct, device: Construct) -> list[Slot]:
    """What the device's mappers map, and neither the host's mappers nor its clauses do."""
    mapped = {slot.expression.replace("->", ".") for slot in (*host.slots, *host.by_mappers)}
    return [slot for slot in device.by_mappers if slot.clause and slot.expression.replace("->", ".") not in mapped]
