"""A unit with kernels in which nothing can differ, under a compiler that needs a compile for each device.

Its passes come straight from the source. They are neither lowered nor checked.
"""

from omppd.command.dependency_files import prerequisites, write_rules
from omppd.command.properties import SAVES_TEMPORARIES
from omppd.compile.job import Job
from omppd.compile.member_maps import has_doubtful_constant, has_doubtful_template
from omppd.compile.objects import uniform_object
from omppd.support.errors import ToolFailed
from omppd.support.text import encode, read_text
from omppd.survey.sources import Survey
from omppd.toolchains.interface import PerDeviceBuild


def uniform_build(job: Job) -> PerDeviceBuild | None:
    """None if the compiler or the command rules this route out."""
    unit = job.unit
    has_headers = any(target.headers(unit.flags) for target in job.session.targets)
    wants_code = job.outputs.stage in ("object", "assembly") and not unit.flags.only(SAVES_TEMPORARIES)
    if has_headers or unit.preprocessed or not wants_code:
        return None
    return job.build if isinstance(job.build, PerDeviceBuild) else None


def compile_uniformly(job: Job, build: PerDeviceBuild, survey: Survey) -> bool:
    """False if the unit needs omppd's texts after all."""
    outputs, targets = job.outputs, job.session.targets
    if job.command.only_plans:
        heading = f"{job.unit.source}: the compiler's own passes: it has no variant and no target's macro"
        job.runner.log.step(heading, lambda: build.passes_of_source(targets, []))
        job.runner.log.comment(f"{job.unit.source}: omppd then renames the kernels, and makes one object")
        return True
    listing = job.runner.temporary("files.d")
    rule_flags = ["-MMD" if job.command.has("-MMD") else "-MD", "-MF", listing] if outputs.rules else []
    passes = build.passes_of_source(targets, rule_flags)
    if not passes or has_doubtful_constant(job, passes) or has_doubtful_template(job, passes, survey):
        return False
    if passes.host.status:
        raise ToolFailed(passes.host.messages, passes.host.status)
    job.say(passes.host.messages)
    job.deliver(outputs.main, uniform_object(job, passes, generic=True))
    if outputs.rules:
        files = [*prerequisites(read_text(listing)), *job.session.own_trait_files()]
        job.deliver(outputs.rules, encode(write_rules(job.command, outputs.default_target, files)))
    return True
