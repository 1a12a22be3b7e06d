"""The limit on how deep a crossing type may nest. Comparing and describing types recurses through them."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from omppd.abi.types import AGGREGATES, Types
from omppd.support.diagnostics import Location, reject

LIMIT = 1024


def check_nesting(types: Types, crossings: Sequence[tuple[Sequence[int], Location]]) -> None:
    """Each crossing has its types and its place. Structs, unions and arrays count, and a pointer starts again."""
    parts = {index: _parts(types, index) for index in types.reachable([at for roots, _ in crossings for at in roots])}
    depths: dict[int, int] = {}
    for index in TopologicalSorter(parts).static_order():
        depths[index] = max(map(depths.__getitem__, parts[index]), default=-1) + (types[index].kind != "typedef")
        if depths[index] > LIMIT:
            place = next(place for roots, place in crossings if index in types.reachable(roots))
            text = f"a type that crosses here nests deeper than the limit of {LIMIT} levels"
            raise reject("unsupported", text, place, "give the kernel a flatter type, or a pointer to the inner part")


def _parts(types: Types, index: int) -> list[int]:
    type_ = types[index]
    if type_.kind in AGGREGATES:
        return [member.type for member in type_.members]
    return [type_.target] if type_.kind in ("typedef", "array") else []
