"""Arguments that have one name in two passes and are yet two variables, because one pass hides the first.

    int tile = 3;
    {
    #ifdef __nvptx__
      int tile = 7;
    #endif
    #pragma omp target

Nothing can name both in the kernel, so there is no repair. Two declarations of which each pass has just one, as under
`#if` and `#else`, are one variable.
"""

from omppd.abi.facts import Construct, Facts
from omppd.abi.pairing import pair
from omppd.support.diagnostics import Place
from omppd.syntax.unit import Parsed


def with_hidden_variables(device: Facts, device_unit: Parsed, host: Facts, host_unit: Parsed) -> Facts:
    """Marks the device's slots for such variables, so that they differ from the host's."""
    marked = {}
    for mine, theirs in zip(host.constructs, pair(host.constructs, device.constructs), strict=True):
        if theirs and (hidden := _hidden(mine, host_unit, theirs, device_unit)):
            slots = [
                slot._replace(passing="hidden", clause=hidden[slot.variable]) if slot.variable in hidden else slot
                for slot in theirs.slots
            ]
            marked[theirs.symbol] = theirs._replace(slots=tuple(slots))
    return device._replace(constructs=[marked.get(each.symbol, each) for each in device.constructs])


def _hidden(host: Construct, host_unit: Parsed, device: Construct, device_unit: Parsed) -> dict[str, str]:
    """What to tell the user of each."""
    found = {}
    outer = {slot.variable for slot in (*host.slots, *device.slots) if slot.is_outer}
    for name in host.declarations.keys() & device.declarations.keys() - outer:
        mine, theirs = host.declarations[name], device.declarations[name]
        if mine == theirs:
            continue
        # Outside functions, one variable may be declared twice.
        is_local = _in_function(host_unit, name, mine) or _in_function(device_unit, name, theirs)
        if is_local and (_tokens(host_unit, name, theirs) or _tokens(device_unit, name, mine)):
            found[name] = f"the '{name}' of line {theirs[1]} (the host has that of line {mine[1]})"
    return found


def _tokens(unit: Parsed, name: str, place: Place) -> list[int]:
    return [index for index in unit.tokens.on_line(*place) if unit.tokens.words[index] == name]


def _in_function(unit: Parsed, name: str, place: Place) -> bool:
    return any(item and item.body >= 0 for item in map(unit.item_at, _tokens(unit, name, place)))
