"""What a call of a function gets at one place."""

from typing import NamedTuple

from omppd.openmp.scoring import tried
from omppd.variants.families import Variant
from omppd.variants.overloads import Overload
from omppd.variants.setting import Setting


class Choice(NamedTuple):
    variant: Variant | None  # None for the base
    test: str = ""  # an expression that must hold at run time


# In the order tried. The last has no test.
Chain = tuple[Choice, ...]
BASE: Chain = (Choice(None),)


def chain_at(setting: Setting, overload: Overload, index: int) -> Chain:
    choices = []
    for ranked in tried(setting.rank_at(index, [variant.selector for variant in overload.variants])):
        test = setting.condition_at(index, ranked)
        if test is not None:
            choices.append(Choice(overload.variants[ranked.position], test))
        if test == "":
            return tuple(choices)
    return (*choices, *BASE)


def reaches_base(chain: Chain) -> bool:
    return chain[-1].variant is None
