"""Options that several commands share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from omppd.session import Session

compiler = click.option("--compiler", metavar="PROGRAM", help="The compiler to ask. Default: cc, or c++ for C++.")
selectors = click.option(
    "--selectors", metavar="DIR", multiple=True, help="A folder of your own trait files, searched first."
)
flags = click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[-- FLAGS]")


@contextmanager
def session_for(
    file: str | None, targets: str, program: str | None, folders: Sequence[str], user_flags: Sequence[str]
) -> Iterator["Session"]:
    """A session as for a compile of `file`."""
    from omppd.command.arguments import Command
    from omppd.process import Runner
    from omppd.session import open_session
    from omppd.support.environment import find_compiler
    from omppd.support.errors import Refusal

    own = [f"--omppd-selectors={folder}" for folder in folders]
    source = [f"./{file}" if file.startswith(("-", "@")) else file] if file else []
    command = Command(["-fopenmp", *own, *user_flags, f"--omppd-targets={targets}", *source])
    if file and not any(found.value == source[0] and found.is_c_or_cxx for found in command.sources):
        raise Refusal(f"cannot tell whether {file} is C or C++", "say so with '-- -x c' or '-- -x c++'")
    is_cxx = any(found.language.startswith("c++") for found in command.sources)
    name = program or next(reversed(command.own_values("compiler")), "c++" if is_cxx else "cc")
    with Runner() as runner:
        yield open_session(command, [find_compiler(name)], runner)
