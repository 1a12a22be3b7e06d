"""The files that compiling one source writes, named as the compiler would name them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from omppd.driver.command import Argument, Command
from omppd.process import Runner
from omppd.text import write_file
from omppd.toolchains.interface import SideFiles

_SUFFIXES = {"object": ".o", "assembly": ".s"}


def _stem(path: str) -> str:
    return os.path.splitext(path)[0]


class Outputs:
    def __init__(self, command: Command, source: Argument, runner: Runner) -> None:
        named = command.output if command.output not in (os.devnull, "-") else None
        name = os.path.basename(source.value)
        stem, suffix = os.path.splitext(name)
        self.stage = "object" if command.stage == "link" else command.stage
        if command.stage == "link":
            self.main = runner.temporary(stem + ".o")
            program = (named or "a").removesuffix(".exe")
            is_namesake = len(command.sources) == 1 and os.path.basename(program) == stem
            self.side_files = SideFiles(program.removesuffix(stem) if is_namesake else program + "-", stem, suffix)
        else:
            default = stem + _SUFFIXES[self.stage] if self.stage in _SUFFIXES else "-"
            self.main = os.devnull if self.stage == "syntax" else command.output or default
            folder, base = os.path.split(named or name)
            self.side_files = SideFiles(os.path.join(folder, ""), _stem(base), suffix)
        # `-Wp,-MD,FILE` carries its file, and GCC then names the target after the source.
        carried = [value for option in ("-MD", "-MMD") for value in command.values(option) if value]
        explicit = next(reversed(carried + command.values("-MF")), None)
        self.rules: str | None = None
        if command.stage == "rules":
            self.rules = explicit or self.main
        elif command.has("-MD", "-MMD"):
            prefix = self.side_files.prefix if command.stage == "link" else ""
            self.rules = explicit or (_stem(command.output) if command.output else prefix + stem) + ".d"
        names_output = command.output and command.stage not in ("rules", "text") and not carried
        self.rule_target = command.output if names_output and command.output else stem + ".o"


def is_ordinary(path: str) -> bool:
    """Whether it may be replaced or removed, unlike /dev/null or a pipe."""
    return (
        path != "-"
        and not path.startswith(("/dev/fd/", "/dev/std", "/proc/"))
        and (os.path.isfile(path) or not os.path.exists(path))
    )


def discard(*paths: str | None) -> None:
    for path in paths:
        if path and is_ordinary(path):
            with suppress(OSError):
                os.unlink(path)


@contextmanager
def discarded_on_failure(*paths: str | None) -> Iterator[None]:
    try:
        yield
    except BaseException:
        discard(*paths)
        raise


def deliver(path: str, content: bytes) -> None:
    """Write a file whole or not at all."""
    if path == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
        return
    partial = os.path.join(os.path.dirname(path), f".omppd-{os.urandom(6).hex()}") if is_ordinary(path) else path
    try:
        with discarded_on_failure(partial):
            write_file(partial, content)
            if partial != path:
                os.replace(partial, path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, path) from None
