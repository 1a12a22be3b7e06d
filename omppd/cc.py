"""The wrapper's entry. It imports almost nothing until it knows that there is work."""

import os
import sys

from omppd import environment
from omppd.driver.command import Command
from omppd.errors import reported


def main(arguments: list[str], compiler: list[str]) -> int:
    """Run `compiler` with `arguments`, as omppd does."""
    return reported(lambda: _run(Command(arguments), compiler))


def _run(command: Command, compiler: list[str]) -> int:
    compiler = command.own_values("compiler")[-1:] or compiler
    compiler = [*compiler[:-1], environment.find_compiler(compiler[-1])]
    reason = "omppd is already at work on this command" if environment.NESTED in os.environ else _why_idle(command)
    if reason and not command.asks_omppd:
        return environment.become(compiler + command.passed_through)

    from omppd.driver.run import run

    return run(command, compiler, reason)


def wrap(arguments: list[str]) -> int:
    """`omppd wrap [--omppd-FLAG…] COMPILER ARGS`."""
    start = next((index for index, word in enumerate(arguments) if not word.startswith("--omppd-")), None)
    if start is None:
        print("omppd: error: 'omppd wrap' needs a compiler, as in: omppd wrap gcc -fopenmp app.c", file=sys.stderr)
        return 2
    stop = start + 1
    while (
        os.path.basename(arguments[stop - 1]) in environment.LAUNCHERS
        and "".join(arguments[stop : stop + 1])[:1] not in "-@"
    ):
        stop += 1
    return main(arguments[:start] + arguments[stop:], arguments[start:stop])


def _why_idle(command: Command) -> str:
    """Why the command is the compiler's own, or nothing if there may be work."""
    if command.is_query:
        return "it builds nothing"
    if command.models and any(source.is_c_or_cxx for source in command.sources):
        return ""
    if command.stage != "link":
        return "it has no C or C++ source" if command.models else "it has neither -fopenmp nor -fopenacc"
    if command.models and command.sources:
        return ""

    from omppd.driver.link_inputs import may_hold_device_code

    return "" if may_hold_device_code(command) else "no input holds device code"
