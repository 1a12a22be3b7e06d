"""The compiler's own work on a source, which is all that most units need."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from omppd.driver import options
from omppd.driver.command import Argument
from omppd.driver.outputs import Outputs, is_ordinary
from omppd.driver.rules import escaped, prerequisites
from omppd.driver.session import Session
from omppd.passes.unit import Unit
from omppd.process import Completed
from omppd.text import read_text


class Native(NamedTuple):
    completed: Completed
    files: list[str]  # that it read


class NativeCompile:
    def __init__(self, session: Session, source: Argument, unit: Unit, outputs: Outputs, spool: str | None) -> None:
        """`spool` holds what was piped in."""
        self._session = session
        self._source = source
        self._unit = unit
        self._outputs = outputs
        self._spool = spool

    def _source_words(self) -> list[str]:
        is_forced = self._session.command.has("-x") and self._source.language != "other"
        return ["-x", self._source.language] * is_forced + ["-" if self._spool else self._source.value]

    def command(self, extra: Sequence[str] = ()) -> list[str]:
        session, command, outputs = self._session, self._session.command, self._outputs
        roles = [options.COMPILE, options.PREPROCESS, options.LISTING, options.DEPENDENCY]
        offload = session.toolchain.offload_flags_for_host(command.words(options.OFFLOAD))
        if command.stage != "link":
            words = command.words(*roles, options.STAGE, options.OUTPUT, options.LINK)
            # The compiler says itself that these are unused.
            unused = [
                argument.value
                for argument in command.arguments
                if argument.role == options.INPUT and not argument.language
            ]
            return [*session.compiler, *unused, *words, *offload, *session.colour, *extra, *self._source_words()]
        words = [
            *command.words(*roles),
            *offload,
            "-c",
            "-o",
            outputs.main,
            *session.toolchain.naming_flags(outputs.side_files, self._unit),
        ]
        if outputs.rules:
            words += ["-MF", outputs.rules] + ["-MT", escaped(outputs.rule_target)] * (not command.has("-MT", "-MQ"))
        return [*session.compiler, *words, *session.colour, *extra, *self._source_words()]

    def run(self, extra: Sequence[str] = ()) -> Completed:
        return self._session.runner.run(self.command(extra), stdin=self._spool)

    def run_and_list_files(self) -> Native:
        """The compile lists its own headers where it can; else a preprocessor does so beside it."""
        command, runner, rules = self._session.command, self._session.runner, self._outputs.rules
        listing = runner.temporary("files.d")
        if not command.words(options.DEPENDENCY) and not rules:
            completed = self.run(["-MD", "-MF", listing])
        elif rules and is_ordinary(rules) and command.has("-MD") and not command.has("-MMD", "-MM"):
            completed, listing = self.run(), rules
        else:
            completed = runner.map(lambda job: job(), [self.run, lambda: self._list_files(listing)])[0]
        if completed.status > 0 or not os.path.exists(listing):
            # The error may be a missing header in a region that the host does not keep.
            listing = runner.temporary("files.d")
            self._list_files(listing)
        return Native(completed, prerequisites(read_text(listing)) if os.path.exists(listing) else [])

    def _list_files(self, listing: str) -> Completed:
        flags = [
            *self._session.toolchain.flags_without_side_files(self._unit.flags),
            *self._session.command.words(options.PREPROCESS),
        ]
        scan = [self._session.compiler[-1], *flags, "-w", "-M", "-MG", "-MF", listing, *self._source_words()]
        return self._session.runner.run(scan, stdin=self._spool)
