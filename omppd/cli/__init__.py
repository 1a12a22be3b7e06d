"""The `omppd` command. Each subcommand is a module, imported only when it is asked for."""

import gc
import os
import sys
from importlib import import_module
from signal import SIGINT, SIGPIPE
from typing import NoReturn

import click

from omppd import __version__
from omppd.support.errors import Interrupted, reported

_COMMANDS = (
    "cmake-toolchain",
    "completion",
    "explain",
    "inspect",
    "lint",
    "makefile",
    "preprocess",
    "rule",
    "targets",
    "wrap",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def invoke(self, ctx: click.Context) -> object:
        """click would answer Ctrl-C and a closed pipe with the status 1, which for lint means findings."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise Interrupted(SIGINT) from None
        except BrokenPipeError:
            raise Interrupted(SIGPIPE) from None

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"omppd.cli.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="omppd", message="%(prog)s %(version)s")
def omppd() -> None:
    """Compile OpenMP offload code once per target.

    To build, use omppdcc and omppdc++ in place of cc and c++:

    \b
        omppdcc -fopenmp --omppd-targets=nvptx:sm_80,amdgcn:gfx906 app.c

    'omppd wrap --help' lists their flags.
    """


def _with_output(arguments: list[str]) -> int:
    try:
        status: int = omppd.main(arguments, prog_name="omppd")
    except SystemExit as ending:
        status = int(ending.code or 0)
    sys.stdout.flush()
    return status


def run(arguments: list[str]) -> NoReturn:
    # The outline of a large library is many objects and little garbage.
    gc.set_threshold(2_000_000, 1, 1)
    # A path or a source line may be in any encoding, and the reports that name one say UTF-8.
    sys.stdout, sys.stderr = (
        open(descriptor, "w", buffering=1, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
    # Python's own exit would try again to write what could not be written, and complain.
    os._exit(reported(lambda: _with_output(arguments), refusal_status=2 if arguments[:1] == ["lint"] else 1))
