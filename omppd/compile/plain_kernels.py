"""What a native compile's outputs gain when the unit has kernels that are the same for every target."""

import os
from collections.abc import Sequence

from omppd.command.dependency_files import prerequisites, write_rules
from omppd.command.outputs import is_ordinary
from omppd.compile.job import Job
from omppd.process import Completed
from omppd.support.text import encode, read_text
from omppd.survey.sources import Survey
from omppd.targets.catalog import SHIPPED
from omppd.unit.bundle_markers import dependency_markers


def complete(job: Job, completed: Completed, survey: Survey) -> bool:
    """Add the manifest, and the reliance on trait files. False if the unit needs its passes after all."""
    outputs = job.outputs
    if completed.status:
        return job.build.workaround(completed.stderr) is None
    if outputs.stage == "assembly":
        is_kept = outputs.main != "-" and is_ordinary(outputs.main)
        return "offload" not in (read_text(outputs.main) if is_kept else completed.stdout)
    if outputs.stage == "object" and is_ordinary(outputs.main) and os.path.exists(outputs.main):
        if job.build.holds_device_code(outputs.main):
            from omppd.compile.objects import uniform_object

            if job.build.may_lack_initializers(outputs.main):
                return False
            generic = not survey.may_differ
            job.deliver(outputs.main, uniform_object(job.session, job.unit, job.build, outputs.main, generic))
        elif not survey.may_differ:
            return True
    trait_files = [target.trait_file for target in job.session.targets] if survey.may_differ else own_trait_files(job)
    if trait_files:
        _add_to_rules(job, completed, trait_files)
        _add_to_text(job, completed, trait_files)
    return True


def own_trait_files(job: Job) -> list[str]:
    """The user's. The shipped ones give nothing to a unit that names none of their macros."""
    return [target.trait_file for target in job.session.targets if not target.trait_file.startswith(SHIPPED)]


def plan_native(job: Job, command: Sequence[str], reason: str, has_device_code: bool) -> None:
    session, source = job.session, job.unit.source
    session.plan(f"{source}: one native compile", reason, command)
    for target in session.targets if has_device_code and job.outputs.stage == "object" else ():
        if why := job.build.why_twin(target):
            session.plan(f"{source}: pass for {target.label}", why)


def _add_to_rules(job: Job, completed: Completed, trait_files: Sequence[str]) -> None:
    def extended(rules: str) -> str:
        return write_rules(job.command, job.outputs.rule_target, prerequisites(rules), trait_files)

    path = job.outputs.rules
    if path == "-" and job.outputs.stage == "rules":
        completed.stdout = extended(completed.stdout)
    elif path and is_ordinary(path) and os.path.exists(path):
        job.deliver(path, encode(extended(read_text(path))))


def _add_to_text(job: Job, completed: Completed, trait_files: Sequence[str]) -> None:
    if job.outputs.stage != "text" or job.command.has("-P", "-dM"):
        return
    markers, path = dependency_markers(job.unit.source, trait_files), job.outputs.main
    if path in ("-", "/dev/stdout"):
        completed.stdout += markers
    elif is_ordinary(path):
        job.deliver(path, encode(read_text(path) + markers))
