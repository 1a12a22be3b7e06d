"""All the sources of a command, compiled side by side and reported in order. Cheap to import."""

import os

from omppd.command.outputs import discard, discarded_on_failure
from omppd.compile.job import Job
from omppd.compile.routes import SourceChanged, start_attempt
from omppd.process import Runner
from omppd.support.errors import Refusal, ToolFailed, write_to

ATTEMPT_LIMIT = 3


def compile_all(jobs: list[Job], runner: Runner) -> None:
    """As with the compiler, one source's failure does not stop the rest, and their messages come in order."""
    batches = [jobs] if _are_independent(jobs) and not runner.log.is_planning else [[job] for job in jobs]
    statuses = []
    for batch in batches:
        statuses += runner.map(_compile, batch)
        for job in batch:
            write_to(1, job.printed)
            write_to(2, _messages(job))
    if any(statuses):
        raise ToolFailed("", next(filter(None, statuses)))


def _are_independent(jobs: list[Job]) -> bool:
    """Two sources may write the same file, and a source may need the modules of those before it."""
    written = [path for job in jobs for path in (job.outputs.main, job.outputs.rules) if path not in (None, os.devnull)]
    stems = {job.outputs.side_stem for job in jobs}
    is_distinct = len(set(written)) == len(written) and len(stems) == len(jobs) and "-" not in written
    return is_distinct and all(job.source.is_c_or_cxx and not job.command.uses_modules for job in jobs)


def _compile(job: Job) -> int:
    for number in range(ATTEMPT_LIMIT):
        if number:
            from omppd.process.reruns import Rerun

            job.log_rerun(Rerun.SOURCE_CHANGED)
            job.start_over()
        with discarded_on_failure(None if job.command.only_plans else job.outputs.main):
            failure = _attempt(job)
        if not isinstance(failure, SourceChanged):
            break
        if not job.command.only_plans:
            discard(job.outputs.main)
    if not failure:
        return 0
    job.say(failure)
    return failure.status


def _attempt(job: Job) -> Refusal | None:
    try:
        attempt = start_attempt(job)
        try:
            attempt.run()
        except Refusal:
            # If a file was half saved, the error is not the user's.
            attempt.check_unchanged()
            raise
        attempt.check_unchanged()
    except Refusal as refusal:
        return refusal
    return None


def _messages(job: Job) -> str:
    if job.command.has_structured_diagnostics:
        from omppd.compile.structured_messages import as_one_document

        return as_one_document(job.messages, job.command)
    return "".join(message if isinstance(message, str) else message.render() for message in job.messages)
