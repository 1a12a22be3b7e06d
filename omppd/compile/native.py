"""The compiler's own work on a source, which is all that most units need. Cheap to import."""

from __future__ import annotations

import os

from omppd.command import options
from omppd.command.dependency_files import escaped, prerequisites
from omppd.command.outputs import is_ordinary
from omppd.command.properties import PER_SOURCE, SHOWS_ARGUMENTS, SIDE_OUTPUT
from omppd.compile.job import Job
from omppd.compile.profile import Profile
from omppd.process import Completed
from omppd.process.runner import RULE_VARIABLES
from omppd.support import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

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

    def _command(self, extra: Sequence[str]) -> list[str]:
        """The user's command for this source alone, with its words in their order."""
        job, command = self._job, self._job.command
        is_for_link = command.stage == "link"
        left_out = _NOT_FOR_A_COMPILE if is_for_link else (options.INPUT, options.LANGUAGE)
        words = []
        if not is_for_link and job.source is command.sources[0]:
            # The first source's command gets the linker's inputs, so that the compiler warns once that they are unused.
            words += [found.value for found in command.flags(options.INPUT).arguments if not found.language]
        for argument in command.arguments:
            if argument is job.source:
                words += self._source_words()
            elif argument.role == options.OFFLOAD:
                words += [word for word in argument.words if word in self._profile.offload_flags]
            elif argument.role not in left_out:
                words += argument.words
        added = [word for word in self._profile.offload_flags if word not in words]
        if command.sanitizes:
            added += job.session.sanitizing_flags()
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
            if outputs.default_target:
                words += ["-MT", escaped(outputs.default_target)]
        return words

    def run(self, extra: Sequence[str] = ()) -> Completed:
        return self._job.runner.produce(self._command(extra), self._job.spool, is_users_own=True)

    def run_and_list_files(self, may_list_itself: bool) -> tuple[Completed, list[str] | None]:
        """The compile, and the files that it read. It lists them itself where the user would not notice."""
        job, rules = self._job, self._job.outputs.rules
        has_rule_flags = job.command.flags(options.DEPENDENCY) or job.command.handed_on_rules
        wants_rules = rules or has_rule_flags or os.environ.keys() & RULE_VARIABLES
        if may_list_itself and not wants_rules and not job.command.flags(options.COMPILE).only(SHOWS_ARGUMENTS):
            listing = job.runner.temporary("files.d")
            completed = self.run(["-MD", "-MF", listing])
            files = _listed(listing)
        elif may_list_itself and rules and is_ordinary(rules) and not job.command.has("-MMD", "-MM", "-MG"):
            # The user's own dependency file names every header.
            earlier = cache.stamp(rules)
            completed = self.run()
            files = _listed(rules) if cache.stamp(rules) != earlier else None
        else:
            return job.runner.both(self.run, self.scan)
        if files is None and completed.status >= 0:
            from omppd.process.reruns import Rerun

            # The fatal error may be a missing header in a region that the host does not keep.
            job.runner.log.again(f"{job.source.value} was preprocessed", Rerun.FILES_NOT_LISTED)
            files = self.scan()
        return completed, files

    def scan(self, flags: Sequence[str] = ()) -> list[str] | None:
        """The files that the plain compiler reads, with those that it would read if they existed. None if unknown."""
        job = self._job
        listing = job.runner.temporary("files.d")
        command = [job.compiler[-1], *job.command.flags(options.COMPILE).without(PER_SOURCE, SIDE_OUTPUT)]
        command += [word for word in job.command.preprocessor_words() if word != "-H"]
        command += [*flags, "-w", "-M", "-MG", "-MF", listing, *self._source_words()]
        completed = job.runner.run(command, stdin=job.spool)
        if completed.status < 0:
            job.report(completed)
        return _listed(listing)
