"""One source to compile, with what its steps share. Cheap to import: what is dear is made when it is first used."""

from __future__ import annotations

import os
import stat

from omppd.command.arguments import Argument, Command
from omppd.command.outputs import Outputs, write_whole
from omppd.process import Completed, Runner
from omppd.support.console import Transcript
from omppd.support.errors import Refusal, ToolFailed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from omppd.session import Session
    from omppd.toolchains.interface import SideFiles, UnitBuild
    from omppd.unit.source import Unit


def is_piped(source: Argument) -> bool:
    """Whether it can be read only once."""
    if source.value in ("-", "/dev/stdin"):
        return True
    try:
        return stat.S_ISFIFO(os.stat(source.value).st_mode)
    except OSError:
        return False


class Job:
    def __init__(self, command: Command, compiler: list[str], runner: Runner, source: Argument) -> None:
        self.command = command
        self.compiler = compiler
        self.runner = runner
        self.source = source
        self.outputs = Outputs(command, source, runner)
        self.transcript = Transcript()
        self.piped: bytes | None = None
        self.spool: str | None = None  # a file that holds what was piped in
        self._session: Session | None = None
        self._build: UnitBuild | None = None

    def keep_piped(self, text: bytes) -> None:
        self.piped, self.spool = text, self.runner.write("stdin", text)

    def start_over(self) -> None:
        self.transcript.said = self.transcript.printed = ""
        self._build = None

    def deliver(self, path: str, content: bytes) -> None:
        if path in ("-", "/dev/stdout"):
            self.transcript.print(content.decode("utf-8", "surrogateescape"))
        else:
            write_whole(path, content)

    @property
    def session(self) -> Session:
        if not self._session:
            from omppd.session import Session

            self._session = Session(self.command, self.compiler, self.runner, self.transcript)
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
            session = self.session
            self._build = session.toolchain.unit_build(self.unit, session.targets, self.side_files, self.spool)
        return self._build

    def report(self, completed: Completed) -> None:
        """Pass on the compiler's own output and status."""
        self.transcript.print(completed.stdout)
        if completed.status:
            raise ToolFailed(completed.stderr, completed.status)
        self.transcript.say(completed.stderr)


def read_pipe(source: Argument) -> bytes:
    try:
        with open(0, "rb", closefd=False) if source.value in ("-", "/dev/stdin") else open(source.value, "rb") as pipe:
            return pipe.read()
    except OSError as error:
        raise Refusal(f"cannot read {source.value}: {error.strerror}") from None
