"""Whether a variable may be `const` with no such word in its declaration.

In `T n = WIDTH;`, `T` may be a template's parameter for `const int`, or an alias of an alias of that.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise

from omppd.kernels.constants.generic_names import type_parameters
from omppd.kernels.index import index_of
from omppd.syntax.declarators import TYPE_OPERATORS
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_SIGNS = frozenset({"const", "__const", "&", *TYPE_OPERATORS})


def may_hide_const(unit: Parsed, function: Item, type_words: Sequence[str]) -> bool:
    """It errs towards yes, since every alias of a name counts, whatever its scope."""
    parameters = _parameters(unit, function)
    return _is_computed(type_words, parameters) or any(_may_be_const_alias(unit, word) for word in type_words)


def _is_computed(words: Sequence[str], parameters: Collection[str]) -> bool:
    """Whether only the compiler knows the type, as with `T`, `T::type`, `of<int>::type` and `std::add_const_t<int>`."""
    depth = 0
    for word, behind in pairwise([*words, ""]):
        depth += {"<": 1, ">": -1}.get(word, 0)
        is_trait = (word, behind) == (">", "::") or (word.endswith("_t") and behind == "<")
        if not depth and (word in parameters or is_trait):
            return True
    return False


@lru_cache(maxsize=256)
def _parameters(unit: Parsed, item: Item) -> frozenset[str]:
    return frozenset(type_parameters(unit.tokens, item) if unit.tokens.cxx else ())


@lru_cache(maxsize=1024)
def _may_be_const_alias(unit: Parsed, name: str) -> bool:
    seen, pending = {name}, [name]
    while pending:
        for item in index_of(unit).by_name.get(pending.pop(), ()):
            words = unit.tokens.words[item.start : item.last]
            if item.members or not ("typedef" in item.specifiers or words[:1] == ["using"]):
                continue
            if not _SIGNS.isdisjoint(words) or _is_computed(words, _parameters(unit, item)):
                return True
            pending += set(words) - seen
            seen.update(words)
    return False
