"""One source of a command: where its outputs go, and what is said about it. Cheap to import."""

from __future__ import annotations

from omppd.command.arguments import Argument, Command
from omppd.command.outputs import Outputs, write_whole
from omppd.process import Completed, Runner
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.limits import SOURCE_SIZE, check_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from enum import Enum

    from omppd.session import Session
    from omppd.support.diagnostics import Diagnostic
    from omppd.toolchains.interface import SideFiles, UnitBuild
    from omppd.unit.source import Unit


class Job:
    """Most units need no toolchain, so `session` and `build` are made when they are first used."""

    def __init__(self, command: Command, compiler: list[str], runner: Runner, source: Argument) -> None:
        self.command = command
        self.compiler = compiler
        self.runner = runner
        self.source = source
        self.piped: bytes | None = None
        self.spool: str | None = None  # a file that holds what was piped in
        # Standard output and standard error are held back until the sources before this one have been reported.
        self.printed = ""
        self.messages: list[str | Diagnostic | Refusal] = []  # a string is a tool's own text
        self._session: Session | None = None
        self._build: UnitBuild | None = None
        self.outputs = Outputs(command, source, runner, lambda: self.session.toolchain.driver_takes_md)

    def keep_piped(self, text: bytes) -> None:
        self.piped, self.spool = text, self.runner.write("stdin", text)

    def start_over(self) -> None:
        self.printed, self.messages, self._build = "", [], None

    def start_over_without_fast_math(self) -> None:
        targets = [target._replace(fast_math_includes=()) for target in self.session.targets]
        self._session = self.session._replace(targets=targets)
        self.start_over()

    def say(self, *messages: str | Diagnostic | Refusal) -> None:
        self.messages += messages

    def report(self, completed: Completed) -> None:
        """Pass on the compiler's own output and status."""
        self.printed += completed.stdout
        if completed.status:
            raise ToolFailed(completed.stderr, completed.status)
        self.say(completed.stderr)

    def log_rerun(self, reason: Enum) -> None:
        self.runner.log.again(f"{self.source.value} was compiled", reason)

    def deliver(self, path: str, content: bytes) -> None:
        if path in ("-", "/dev/stdout"):
            self.printed += content.decode("utf-8", "surrogateescape")
        else:
            write_whole(path, content)

    @property
    def session(self) -> Session:
        if not self._session:
            from omppd.session import open_session

            self._session = open_session(self.command, self.compiler, self.runner)
        return self._session

    @property
    def unit(self) -> Unit:
        return self.session.unit(self.source)

    @property
    def side_files(self) -> SideFiles:
        from omppd.toolchains.interface import SideFiles

        return SideFiles(self.outputs.side_prefix, self.outputs.side_stem, self.outputs.source_suffix)

    @property
    def build(self) -> UnitBuild:
        if not self._build:
            self._build = self.session.toolchain.unit_build(self.unit, self.side_files, self.spool)
        return self._build


def read_pipe(source: Argument) -> bytes:
    try:
        with open(0, "rb", closefd=False) if source.value in ("-", "/dev/stdin") else open(source.value, "rb") as pipe:
            text = pipe.read(SOURCE_SIZE + 1)
    except OSError as error:
        raise Refusal(f"cannot read {source.value}: {error.strerror}") from None
    check_size(source.value, len(text))
    return text
