"""The symbols that stand in for bodies which a device's pass lacks. Nothing defines them."""

import re

_MARKER = re.compile(r"omppd_cut_(\w*)_[0-9a-f]{8}")


def stub_marker(function: str, identity: bytes) -> str:
    """`identity` is a digest that tells the function from others of its name."""
    return (
        f"omppd_cut_{function if function.isascii() and function.isidentifier() else 'operator'}_{identity[:4].hex()}"
    )


def stubbed_function(symbol: str) -> str | None:
    """The name of the function that a marker stands for; None for any other symbol."""
    found = _MARKER.fullmatch(symbol)
    return found[1] if found else None
