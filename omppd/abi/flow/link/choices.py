"""Whether the functions that host and device have chosen read untyped memory alike. See hidden/choices.py.

The host's function is judged by the device's code for it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from omppd.abi.demangling import demangled
from omppd.abi.flow.link.record import ChosenReaders
from omppd.abi.flow.operations import Kind, Operation, Path
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Use
from omppd.abi.types import INTEGER, UNKNOWN

# What a function does with memory that it is given; None if its code is not at hand.
UsesIn = Callable[[str], Sequence[Use] | None]


def reading(shapes: Shapes, index: int, is_exact: bool) -> str:
    """Equal for types that give memory one meaning, whichever unit has them. Empty for one that gives it none.

    Unless it is exact, memory may be gone through in words or vectors of any size.
    """
    index = shapes.types.alternatives(shapes.element(index))[0]
    type_ = shapes.types.definition(index)
    if type_.kind in ("void", "opaque", "pointer") or shapes.is_some_scalar(index):
        return ""
    if not is_exact and shapes.is_all_integers(index):
        return ""
    if not shapes.is_aggregate(index):
        return f"{8 * type_.size}-bit {type_.kind}" if type_.size != UNKNOWN else ""
    if not is_exact and shapes.sole_scalar(index):
        return reading(shapes, type_.members[0].type, is_exact)
    members = (f"{reading(shapes, each.type, True) or 'member'} at {each.offset // 8}" for each in type_.members)
    return f"{type_.size}-byte {type_.kind} {{{', '.join(members)}}}"


def signs(shapes: Shapes, used_as: Iterable[int], result: str = "") -> set[str]:
    """The readings with a sign that the uses of integers show. One that is only returned is read as `result`."""
    found = {reading(shapes, each, is_exact=True) for each in used_as}
    return {result if INTEGER in each else each for each in found} - {""}


def _other_signs(
    choice: ChosenReaders, operation: Operation, shapes: Shapes, hosts: Sequence[Use], uses: Sequence[Use]
) -> Iterator[tuple[Path, str]]:
    """For a compiler whose loads have no signs."""
    used = signs(shapes, [operation.part] if operation.kind in (Kind.CALL, Kind.LOAD) else [])
    if choice.callee:
        result = min(used, default="")
        loads = [(use.path, sign) for use in uses if use.is_cast for sign in signs(shapes, [use.used_as], result)]
    else:
        loads = [((), sign) for sign in used]
    mine = signs(shapes, (use.used_as for use in hosts if use.is_cast), choice.hosts_result) | {*choice.hosts_signs}
    theirs = {sign for _, sign in loads}
    for path, device in loads:
        host = device.replace("unsigned", "signed") if "unsigned" in device else device.replace("signed", "unsigned")
        if device not in mine and host in mine - theirs:
            yield path, f"the device uses it as {device}, and the host as {host}"


def misreadings(
    choice: ChosenReaders, operation: Operation, shapes: Shapes, uses_in: UsesIn
) -> Iterator[tuple[Path, str]]:
    """Each way from the device's operation, if it is a call, to one that may misread; and why."""

    def read(index: int) -> str:
        return reading(shapes, index, choice.is_one_line)

    hosts = [use for callee in choice.hosts_callees for use in uses_in(callee) or ()]
    unseen = [callee for callee in choice.hosts_callees if uses_in(callee) is None]
    uses = uses_in(choice.callee) if choice.callee else []
    if uses is None:
        if choice.is_one_line and choice.takes_untyped:
            yield (), f"omppd cannot see the device code of '{demangled(choice.callee)}'"
        return
    if choice.is_one_line:
        yield from _other_signs(choice, operation, shapes, hosts, uses)
    # A load from `bytes[i]` is a cast of `void *`, and a copy of bytes is none.
    casts = [(use.path, use.place, read(use.type)) for use in uses if use.is_cast and shapes.kind(use.type) != "array"]
    for path, place, device in casts if choice.callee else [((), None, read(operation.type))]:
        # Instances of one template are compared line by line.
        mine = {read(use.type) for use in hosts if use.place == place}
        theirs = {read(use.type) for use in uses if use.place == place}
        if not mine:
            mine = {*choice.hosts_readings, *(read(use.type) for use in hosts)}
            theirs = {*choice.readings, *(read(use.type) for use in uses)}
        if not device or device in mine:
            continue
        start = f"the device uses it as {device}" + (f" at {place[0]}:{place[1]}" if place else "")
        if device in (choice.picked, re.sub(r"(?:un)?signed", INTEGER, choice.picked)):
            yield path, f"{start}, as '{choice.argument}' is there"
        elif unseen:
            yield path, f"{start}; omppd cannot see what '{demangled(unseen[0])}' does, which has no device code"
        elif others := sorted(mine - theirs - {""}):
            yield path, f"{start}, and the host as {others[0]}"
