"""What a call of a function gets at one place."""

from collections.abc import Sequence
from typing import NamedTuple

from omppd.openmp.scoring import Ranked, tried
from omppd.variants.families import Variant
from omppd.variants.overloads import Overload
from omppd.variants.setting import Setting


class Choice(NamedTuple):
    variant: Variant | None  # None for the base
    test: str = ""  # an expression that must hold at run time


# In the order tried. The last has no test.
Chain = tuple[Choice, ...]
BASE: Chain = (Choice(None),)


def rank_variants(setting: Setting, variants: Sequence[Variant], index: int) -> list[Ranked]:
    """For a call at this token."""
    return setting.rank_at(index, [variant.settled_selector(setting) for variant in variants])


def chain_at(setting: Setting, overload: Overload, index: int) -> Chain:
    choices = []
    for ranked in tried(rank_variants(setting, overload.variants, index)):
        test = setting.condition_at(index, ranked)
        if test is not None:
            choices.append(Choice(overload.variants[ranked.position], test))
        if test == "":
            return tuple(choices)
    return (*choices, *BASE)


def reaches_base(chain: Chain) -> bool:
    return chain[-1].variant is None
