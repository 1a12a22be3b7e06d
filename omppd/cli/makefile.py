import hashlib
import os
import re
import sys
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import click

from omppd.support import cache

_SCRIPT = """\
#!{python}
import sys

from omppd.entry import main

sys.argv[0] = {program!a}
main({arguments!a} + sys.argv[1:])
"""


def _stand_in(flags: list[str], compiler: str) -> str:
    """A script that does what `omppd wrap FLAGS COMPILER` does. Empty if there can be none whose path is one word."""
    if "/" in compiler:
        compiler = os.path.abspath(compiler)
    program, arguments = os.path.abspath(sys.argv[0]), ["wrap", *flags, compiler]
    text = os.fsencode(_SCRIPT.format(python=sys.executable, program=program, arguments=arguments))
    folder = os.path.abspath(f"{cache.home()}/omppd-make/{hashlib.sha256(text).hexdigest()[:16]}")
    # The make fragment reads the plain compiler back from this path.
    path = f"{folder}/omppd-wraps/{compiler}"
    if not re.fullmatch(r"[\w/.+@-]+", path + sys.executable):
        return ""
    # It is written once, since ccache would take a new date for a new compiler.
    if not os.path.exists(path):
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            partial = Path(f"{path}.{os.urandom(6).hex()}")
            partial.write_bytes(text)
            partial.chmod(0o755)
            partial.replace(path)
    return path if os.access(path, os.X_OK) else ""


@click.command("makefile")
@click.option("--stand-in", is_flag=True, hidden=True)
@click.argument("wrapped", nargs=-1, metavar="")
def command(stand_in: bool, wrapped: tuple[str, ...]) -> None:
    """Print the path of the make fragment.

    In a Makefile, behind any line that sets CC or CXX:

    \b
        include $(shell omppd makefile)

    Then run make OMPPD_TARGETS=LIST.
    """
    if stand_in != bool(wrapped):
        raise click.UsageError("This command takes no arguments.")
    if stand_in:
        click.echo(_stand_in(list(wrapped[:-1]), wrapped[-1]))
        return
    # make splits an `include` line at spaces.
    click.echo(str(files("omppd") / "hooks" / "omppd.mk").replace(" ", "\\ "))
