"""A compile-and-link with no device code and no variants. The compiler does all of it, in the user's own command."""

from omppd.command.outputs import discard, discarded_on_failure
from omppd.compile.job import Job
from omppd.compile.routes import Attempt, SourceChanged, start_attempt
from omppd.support.errors import ToolFailed, write_to
from omppd.survey.link_inputs import may_hold_device_code


def build_natively(jobs: list[Job]) -> bool:
    """False if a source or an input may need omppd."""
    command, runner = jobs[0].command, jobs[0].runner
    if not all(job.source.is_c_or_cxx and job.piped is None for job in jobs):
        return False
    attempts = [start_attempt(job) for job in jobs]
    if attempts[0].profile.has_embedded_target or _may_need_omppd(attempts) or may_hold_device_code(command):
        return False
    runner.map(Attempt.complete_survey, attempts)
    if _may_need_omppd(attempts):
        return False
    words, output = [*jobs[0].compiler, *command.passed_through, *command.colour_flags()], command.output or "a.out"
    if command.only_plans:
        runner.log.step("one native compile and link: there is no device code", lambda: runner.produce(words))
        return True
    try:
        with discarded_on_failure(output):
            completed = runner.produce(words, is_users_own=True)
            for attempt in attempts:
                attempt.check_unchanged()
    except SourceChanged:
        from omppd.process.reruns import Rerun

        runner.log.again(f"{output} was built", Rerun.SOURCE_CHANGED)
        return False
    write_to(1, completed.stdout)
    if completed.status:
        discard(output)
        raise ToolFailed(completed.stderr, completed.status)
    write_to(2, completed.stderr)
    return True


def _may_need_omppd(attempts: list[Attempt]) -> bool:
    return any(
        attempt.survey.may_differ or attempt.may_use_modules or attempt.may_have_device_code() for attempt in attempts
    )
