"""All the sources of a command, compiled side by side and reported in order. Cheap to import."""

import os

from omppd.command.outputs import discard
from omppd.compile.job import Job
from omppd.compile.routes import Compile, SourceChanged
from omppd.process import Runner
from omppd.support.console import Console
from omppd.support.errors import Refusal, ToolFailed

ATTEMPT_LIMIT = 3


def compile_all(jobs: list[Job], runner: Runner) -> None:
    """As with the compiler, one source's failure does not stop the rest, and their messages come in order."""
    statuses = []
    for batch in [jobs] if _are_independent(jobs) else [[job] for job in jobs]:
        statuses += runner.map(_compile, batch)
        for job in batch:
            Console().print(job.transcript.printed)
            Console().say(job.transcript.said)
    if any(statuses):
        raise ToolFailed("", next(filter(None, statuses)))


def _are_independent(jobs: list[Job]) -> bool:
    """Sources may share an output or its name, and a Fortran source needs the modules of those before it."""
    written = [path for job in jobs for path in (job.outputs.main, job.outputs.rules) if path not in (None, os.devnull)]
    stems = {job.outputs.side_stem for job in jobs}
    is_distinct = len(set(written)) == len(written) and len(stems) == len(jobs) and "-" not in written
    return is_distinct and all(job.source.is_c_or_cxx for job in jobs)


def _compile(job: Job) -> int:
    status, transcript = 0, job.transcript
    for _ in range(ATTEMPT_LIMIT):
        job.start_over()
        failure = _attempt(job)
        if not isinstance(failure, SourceChanged):
            break
        discard(job.outputs.main)
    if failure:
        transcript.say(failure.render())
        status = failure.status
    if job.command.has_structured_diagnostics:
        from omppd.compile.structured_messages import as_one_document

        transcript.said = as_one_document(transcript.said, job.command)
    return status


def _attempt(job: Job) -> Refusal | None:
    try:
        compile_ = Compile(job)
        try:
            compile_.run()
        except Refusal:
            # A half-saved file explains any failure.
            compile_.check_unchanged()
            raise
        compile_.check_unchanged()
    except Refusal as refusal:
        return refusal
    return None
