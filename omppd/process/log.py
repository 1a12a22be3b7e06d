"""What the user is told about the tools that omppd runs: reruns under `-v`, and commands under `--omppd-plan`.

A plan is a shell script:

    # a.c: pass for host: from its own text
        cc -fopenmp -x cpp-output /tmp/omppd-5f2c/3/pass.i -c -o /tmp/omppd-5f2c/2/pass.o
"""

from __future__ import annotations

from omppd.support.errors import write_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from enum import Enum


class Planned(Exception):
    """A command has been printed and not run, so the work that needs its output cannot go on."""


class Log:
    def __init__(self, is_verbose: bool = False, is_planning: bool = False) -> None:
        self.is_verbose = is_verbose
        self.is_planning = is_planning
        self.commands: list[str] = []  # that the plan has printed

    def again(self, what: str, reason: Enum) -> None:
        """`what` is such as "a.c was compiled"."""
        if self.is_verbose:
            write_to(2, f"omppd: {reason.name}: {what} again: {reason.value}\n")

    def comment(self, text: str) -> None:
        if self.is_planning:
            write_to(1, _as_comment(text))

    def command(
        self, words: Sequence[str], variables: Mapping[str, str] | None = None, stdin: str | None = None
    ) -> None:
        if not self.is_planning:
            return
        import shlex

        pieces = [f"{name}={shlex.quote(value)}" for name, value in (variables or {}).items()]
        pieces.append(shlex.join(words))
        if stdin:
            pieces.append(f"<{shlex.quote(stdin)}")
        self.commands.append(" ".join(pieces))
        write_to(1, f"    {' '.join(pieces)}\n")

    def step(self, heading: str, work: Callable[[], object]) -> None:
        """Plan one step, by doing its work as far as the first `Runner.produce`."""
        self.comment(heading)
        try:
            work()
        except Planned:
            return


def _as_comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in text.split("\n"))
