"""A unit with kernels in which nothing can differ, for a compiler whose native object serves no device.

Its passes come straight from the source. They are neither lowered nor checked.
"""

from omppd.command.dependency_files import prerequisites, write_rules
from omppd.compile.job import Job
from omppd.compile.objects import Built, make_object
from omppd.compile.plain_kernels import own_trait_files
from omppd.support.errors import ToolFailed
from omppd.support.text import encode, read_text


def can_compile_uniformly(job: Job) -> bool:
    """Given that the survey has found nothing that differs."""
    session, unit = job.session, job.unit
    has_headers = any(target.headers(unit.flags) for target in session.targets)
    wants_code = job.outputs.stage in ("object", "assembly") and not job.command.saves_temporaries
    return job.build.checks_every_pass and wants_code and not has_headers and not unit.preprocessed


def plan_uniform(job: Job) -> None:
    source, session = job.unit.source, job.session
    session.plan(f"{source}: the compiler's own passes", "it has no variant and no target's macro")
    for target in session.targets:
        session.plan(f"{source}: pass for {target.label}", "from the same source, with lasting names for its kernels")


def compile_uniformly(job: Job) -> bool:
    """False if the unit needs omppd's texts after all."""
    session, build, outputs = job.session, job.build, job.outputs
    listing = job.runner.temporary("files.d")
    rule_flags = ["-MMD" if job.command.has("-MMD") else "-MD", "-MF", listing] if outputs.rules else []
    passes = build.uniform_passes(session.targets, rule_flags)
    if not passes:
        return False
    if passes.host.status:
        raise ToolFailed(passes.host.messages, passes.host.status)
    session.say(passes.host.messages)
    if passes.has_device_code:
        host = Built(session.host, passes.host, None)
        devices = [Built(target, passes.devices[build.kind_of(target)], None) for target in session.targets]
        targets_given = session.given_specs is not None
        content = make_object(session, job.unit, build, host, devices, outputs.stage, targets_given, generic=True)
    else:
        content = build.seal(passes.host, None, outputs.stage)
    job.deliver(outputs.main, content)
    if outputs.rules:
        files, trait_files = prerequisites(read_text(listing)), own_trait_files(job)
        job.deliver(outputs.rules, encode(write_rules(job.command, outputs.rule_target, files, trait_files)))
    return True
