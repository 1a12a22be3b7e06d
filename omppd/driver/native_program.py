"""A compile-and-link with no device code and no variants, which the compiler does whole, under its own file names."""

from omppd.command.outputs import discard, discarded_on_failure
from omppd.compile.job import Job
from omppd.compile.routes import Compile, SourceChanged
from omppd.support.console import Console
from omppd.support.errors import ToolFailed
from omppd.survey.link_inputs import may_hold_device_code


def build_natively(jobs: list[Job]) -> bool:
    """False if a source or an input may need omppd."""
    command, runner = jobs[0].command, jobs[0].runner
    if command.only_plans or not all(job.source.is_c_or_cxx and job.piped is None for job in jobs):
        return False
    compiles = [Compile(job) for job in jobs]

    def may_need_omppd() -> bool:
        return any(each.survey.may_differ or each.may_have_device_code() for each in compiles)

    if compiles[0].profile.has_embedded_target or may_need_omppd() or may_hold_device_code(command):
        return False
    runner.map(Compile.scan, compiles)
    if may_need_omppd():
        return False
    output = command.output or "a.out"
    try:
        with discarded_on_failure(output):
            completed = runner.run([*jobs[0].compiler, *command.passed_through, *command.colour_flags()])
            for each in compiles:
                each.check_unchanged()
    except SourceChanged:
        return False
    Console().print(completed.stdout)
    if completed.status:
        discard(output)
        raise ToolFailed(completed.stderr, completed.status)
    Console().say(completed.stderr)
    return True
