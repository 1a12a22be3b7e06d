"""A rule: the words that users read, and the check."""

import textwrap
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from omppd.lint.report import Finding
    from omppd.unit.passes import Passes


class Rule(NamedTuple):
    name: str
    severity: str
    in_a_build: str
    finds: str
    why: str
    example: str  # draws the finding; the tests see to that
    remedy: str
    # None for a rule that the build's own code applies, while it opens a unit, checks its layouts or links.
    check: "Callable[[Passes], Iterable[Finding]] | None" = None
    needs_compiler: bool = False
    only_if_portable: bool = False
    points_at_name: bool = True  # else at the whole line
    example_language: str = "c"

    @property
    def example_text(self) -> str:
        return textwrap.dedent(self.example).strip() + "\n"
