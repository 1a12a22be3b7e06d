"""What lowering chose at each call and each metadirective, and among what. `omppd explain` prints these."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from omppd.openmp.model import Selector
from omppd.openmp.scoring import Ranked
from omppd.support.diagnostics import Location

METADIRECTIVE = "metadirective"


class Option(NamedTuple):
    """A variant or a `when` clause. With no selector, the base or the `otherwise` clause."""

    selector: Selector | None
    text: str  # the directive that a clause gives, or the function that a plain `declare variant` names
    location: Location | None = None


class Export(NamedTuple):
    """A function with variants, as the importers of its C++20 module get it."""

    name: str
    file: str  # of its first variant
    line: int
    is_public: bool  # else only the module's own units can name it
    is_member: bool
    has_implicit_calls: bool
    has_wrong_address: bool
    # "elsewhere": those whose traits are not the file's, as under a `target` attribute
    wrong_calls: Literal["none", "elsewhere", "all"]


class Decision(NamedTuple):
    name: str  # a function's, or METADIRECTIVE
    identity: object  # tells it from others of that name, and is the same in every pass
    place: Location | None  # None for a function that the unit does not call
    constructs: tuple[str, ...]
    options: Sequence[Option]
    fallback: Option
    ranked: Sequence[Ranked]  # the options that can match
    winner: Option  # where the run decides, the one that is left when every condition fails
    export: Export | None = None  # in a C++20 module
