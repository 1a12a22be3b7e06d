"""The compiler's own work on a source, which is all that most units need. Cheap to import."""

from __future__ import annotations

import os

from omppd.command import options
from omppd.command.dependency_files import escaped, prerequisites
from omppd.command.outputs import is_ordinary
from omppd.compile.job import Job
from omppd.compile.profile import Profile
from omppd.process import Completed
from omppd.support import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

# With these the compiler shows or records its arguments, so a flag that asks for a list of headers would be seen.
_SHOW_ARGUMENTS = ("-v", "--verbose", "-MJ", "-fverbose-asm", "-grecord-command-line", "-frecord-command-line")
_ASK_FOR_RULES = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")
_NOT_FOR_A_COMPILE = (options.INPUT, options.LANGUAGE, options.OUTPUT, options.LINK)


def _listed(path: str) -> list[str] | None:
    if not os.path.exists(path) or not os.path.getsize(path):
        return None
    with open(path, "rb") as rules:
        return prerequisites(os.fsdecode(rules.read()))


class NativeCompile:
    def __init__(self, job: Job, profile: Profile) -> None:
        self._job = job
        self._profile = profile

    def command(self, extra: Sequence[str] = ()) -> list[str]:
        """The user's command for this source alone, with its words in their order."""
        job, command = self._job, self._job.command
        is_for_link = command.stage == "link"
        left_out = _NOT_FOR_A_COMPILE if is_for_link else (options.INPUT, options.LANGUAGE)
        # The compiler says itself, and once, that the linker's inputs are unused.
        inputs = [argument for argument in command.arguments if argument.role == options.INPUT]
        is_first = not is_for_link and job.source is command.sources[0]
        words = [argument.value for argument in inputs if is_first and not argument.language]
        for argument in command.arguments:
            if argument is job.source:
                words += self._source_words()
            elif argument.role == options.OFFLOAD:
                words += [word for word in argument.words if word in self._profile.offload_flags]
            elif argument.role not in left_out:
                words += argument.words
        added = [word for word in self._profile.offload_flags if word not in words]
        outputs = self._output_words_for_link() if is_for_link else []
        return [*job.compiler, *words, *added, *outputs, *command.colour_flags(), *extra]

    def _source_words(self) -> list[str]:
        source, is_spooled = self._job.source, self._job.spool is not None
        name = "-" if is_spooled and source.value != "/dev/stdin" else source.value
        needs_language = source.is_language_given or name != source.value
        return ["-x", source.language, name] if needs_language else [name]

    def _output_words_for_link(self) -> list[str]:
        """The object is a temporary one, but the files beside it are named after the program."""
        job, outputs = self._job, self._job.outputs
        words = ["-c", "-o", outputs.main, *job.session.toolchain.naming_flags(job.side_files, job.unit)]
        if outputs.rules:
            words += ["-MF", outputs.rules]
            words += [] if job.command.has("-MT", "-MQ") else ["-MT", escaped(outputs.rule_target)]
        return words

    def run(self, extra: Sequence[str] = ()) -> Completed:
        return self._job.runner.run(self.command(extra), stdin=self._job.spool)

    def run_and_list_files(self, may_list_itself: bool) -> tuple[Completed, list[str] | None]:
        """The compile lists its own headers where it can; else a preprocessor does so beside it."""
        command, runner, rules = self._job.command, self._job.runner, self._job.outputs.rules
        is_asked = command.words(options.DEPENDENCY) or any(name in os.environ for name in _ASK_FOR_RULES)
        if may_list_itself and not rules and not is_asked and not command.has(*_SHOW_ARGUMENTS):
            listing = runner.temporary("files.d")
            completed = self.run(["-MD", "-MF", listing])
            files = _listed(listing)
        elif may_list_itself and rules and is_ordinary(rules) and not command.has("-MMD", "-MM", "-MG"):
            earlier = cache.stamp(rules)
            completed = self.run()
            files = _listed(rules) if cache.stamp(rules) != earlier else None
        else:
            return self._run_beside_scan()
        # A fatal error leaves no list. It may be a missing header in a region that the host does not keep.
        return completed, self.scan() if files is None and completed.status >= 0 else files

    def _run_beside_scan(self) -> tuple[Completed, list[str] | None]:
        steps: list[Callable[[], Any]] = [self.run, self.scan]
        completed, files = self._job.runner.map(lambda step: step(), steps)
        return completed, files

    def scan(self, flags: Sequence[str] = ()) -> list[str] | None:
        """The files that the plain compiler reads, with those that it would read if they existed. None if unknown."""
        job = self._job
        listing = job.runner.temporary("files.d")
        preprocessor_flags = [word for word in job.command.words(options.PREPROCESS) if word != "-H"]
        command = [
            job.compiler[-1],
            *self._profile.scan_flags,
            *preprocessor_flags,
            *flags,
            "-w",
            "-M",
            "-MG",
            "-MF",
            listing,
        ]
        completed = job.runner.run([*command, *self._source_words()], stdin=job.spool)
        if completed.status < 0:
            job.report(completed)
        return _listed(listing)
