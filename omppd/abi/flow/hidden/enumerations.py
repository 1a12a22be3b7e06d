"""An integer from the host that device code converts to an enumeration whose values differ.

enum colour colour = code;          the compiler shows the variable's type
if ((enum colour)code == GREEN)     it shows only that `code` is compared, and the source has the cast
"""

from collections.abc import Iterable, Iterator

from omppd.abi.comparison import first_differing_enumerator
from omppd.abi.flow.mentions import Side, Spellings
from omppd.abi.flow.pairing import Mismatch
from omppd.abi.flow.uses import Use
from omppd.abi.namesakes import namesakes
from omppd.abi.types import VOID


def wrong_conversions(host: Side, device: Side, spellings: Spellings, uses: Iterable[Use]) -> Iterator[Mismatch]:
    """One that differs in size alone is converted like any integer."""
    host_types, types = host.shapes.types, device.shapes.types
    for use in uses:
        if use.type == VOID:
            pairs = [(each.host, each.device) for each in spellings.of_conversions(use.place)]
        else:
            named = (each for each in types.aliases(use.type) if each.name)
            pairs = [(mine, use.type) for each in named for mine in namesakes(each, host_types, host.named)]
        for mine, theirs in pairs:
            left, right = host_types.definition(mine), types.definition(theirs)
            if left.kind == right.kind == "enum" and first_differing_enumerator(left, right) is not None:
                yield Mismatch(mine, theirs, use._replace(is_conversion=True))
                break
