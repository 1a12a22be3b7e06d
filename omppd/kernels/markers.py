"""The symbols that omppd adds to a device's pass. Markers stand in for bodies that it lacks; nothing defines them."""

from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.support.text import digest

INITIALIZER = "omppd_initialize_"  # with a variable's name: the function that constructs it on a device
INITIALIZERS_SECTION = "omppd_initializers"
FIRST_VALUES_SECTION = "omppd_first_values"
HOSTS_CALL = "__omppd_hosts_call_"  # with a function's name: devices start with a value that it gave the host
GPU_NUMBER = "omppd_gpu_number"  # the function that asks a device for its `gpu_number`
STRUCT_POINTERS_SECTION = "omppd_struct_pointers"
# GCC mangles the name where a template declares it.
_MARKER = lazy_pattern(r"omppd_cut_(\w*?)_[0-9a-f]{8}_body")


class StubMarker(NamedTuple):
    name: str
    function: str


def stub_marker(function: str, identity: bytes, ending: str = "") -> str:
    """`identity` is a digest that tells the function from others of its name. `ending` tells a kind of marker."""
    name = function if function.isascii() and function.isidentifier() else "operator"
    return f"omppd_cut_{name}{ending}_{identity[:4].hex()}_body"


def gpu_number(label: str) -> int:
    """It tells one GPU's pass from the others. The host and the embedded device have 0."""
    return 1 + int.from_bytes(digest(label)[:3], "little")


def marker_in(symbol: str) -> StubMarker | None:
    found = _MARKER.search(symbol)
    return StubMarker(found[0], found[1].partition("__omppd_")[0]) if found else None
