"""Functions in the interface of a C++20 module."""

from omppd.syntax.tokens import Tokens
from omppd.variants.overloads import Overload


def is_in_interface(tokens: Tokens, overload: Overload) -> bool:
    """Whether importers may call it, which they cannot do with a `static` function."""
    if not tokens.cxx or any("static" in item.specifiers for item in overload.bases):
        return False
    return any(tokens.words[at - 1] == "export" for at in tokens.places("module") if at < overload.items[0].first)
