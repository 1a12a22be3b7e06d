"""Which construct of another pass stands for each of the host's."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from omppd.abi.facts import Construct

_KEYS: tuple[Callable[[Construct], Hashable], ...] = (
    lambda construct: (construct.key, construct.parent),
    # One statement, under a directive that `#if` spells differently for each target.
    lambda construct: (construct.statement_key, construct.parent),
    # One template, whose arguments differ by target.
    lambda construct: construct.key,
)


def pair(host: Sequence[Construct], other: Sequence[Construct]) -> list[Construct | None]:
    """A looser key counts only where it leaves no choice."""
    partners: dict[int, int] = {}
    for key in _KEYS:
        taken = set(partners.values())
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (constructs, used) in enumerate(((host, partners), (other, taken))):
            for position, construct in enumerate(constructs):
                if position not in used:
                    groups[bool(construct.symbol), key(construct)][side].append(position)
        partners |= {mine[0]: theirs[0] for mine, theirs in groups.values() if len(mine) == len(theirs) == 1}
    return [other[partners[position]] if position in partners else None for position in range(len(host))]
