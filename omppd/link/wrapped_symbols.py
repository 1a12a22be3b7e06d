"""Keeping the user's `-Wl,--wrap=malloc` from omppd's own run time, as it is kept from the compiler's libraries."""

from collections.abc import Sequence
from itertools import pairwise

from omppd.binary.elf import Elf
from omppd.session import Session
from omppd.survey.link_inputs import linker_words


def past_users_wrappers(session: Session, additions: Sequence[str]) -> list[str]:
    """A link's additions, in whose objects each call of a wrapped symbol names the real one."""
    words = [word for argument in session.command.arguments for word in linker_words(argument)]
    wrapped = {name for option, name in pairwise(words) if option in ("--wrap", "-wrap")}
    wrapped |= {word.partition("=")[2] for word in words if word.startswith(("--wrap=", "-wrap="))}
    if not wrapped or session.command.only_plans:
        return list(additions)
    scratch = session.runner.scratch
    return [_with_real_calls(session, word, wrapped) if word.startswith(scratch) else word for word in additions]


def _with_real_calls(session: Session, path: str, wrapped: set[str]) -> str:
    called = wrapped & {symbol.name for symbol in Elf.open(path).symbols if not symbol.section}
    if not called:
        return path
    renames = (f"--redefine-sym={name}=__real_{name}" for name in sorted(called))
    copy = session.runner.temporary("own.o")
    session.runner.check([session.toolchain.tool("objcopy"), *renames, path, copy])
    return copy
