"""What a native compile's outputs gain when the unit has kernels that are the same for every target."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from omppd.command.dependency_files import with_prerequisites
from omppd.command.outputs import is_ordinary
from omppd.compile.job import Job
from omppd.compile.member_maps import (
    has_cloned_kernel,
    has_doubtful_assertion,
    has_doubtful_constant,
    has_doubtful_initializer,
    has_doubtful_member,
    has_doubtful_reduction,
    has_doubtful_section,
    has_doubtful_update,
)
from omppd.process import Completed
from omppd.process.reruns import Rerun
from omppd.support.text import encode, read_text
from omppd.survey.sources import Survey
from omppd.toolchains.interface import SharedCodeBuild
from omppd.unit.bundle_markers import dependency_markers

_DOUBTS = (
    (has_doubtful_update, Rerun.WHOLE_UPDATE),
    (has_doubtful_member, Rerun.VARIABLE_TEMPLATE),
    (has_doubtful_assertion, Rerun.CONSTANT_MAPPED),
)


def complete(job: Job, completed: Completed, survey: Survey) -> bool:
    """Add the manifest, and name the trait files as dependencies. False if the unit needs its passes after all."""
    outputs, build = job.outputs, job.build
    if completed.status and build.workaround(completed.stderr):
        job.log_rerun(Rerun.NATIVE_CRASH)
        return False
    # Such a clause can also crash the compiler.
    is_valid = not completed.status or "internal compiler error" in completed.stderr
    if is_valid and outputs.stage in ("object", "assembly") and has_doubtful_section(job, survey):
        job.log_rerun(Rerun.POINTER_MEMBER)
        return False
    if completed.status:
        return True
    for has_doubt, reason in _DOUBTS if outputs.stage in ("object", "assembly") else ():
        if has_doubt(job, survey):
            job.log_rerun(reason)
            return False
    if outputs.stage == "assembly":
        is_in_file = outputs.main != "-" and is_ordinary(outputs.main)
        has_kernels = "offload" in (read_text(outputs.main) if is_in_file else completed.stdout)
        if has_kernels:
            job.log_rerun(Rerun.NATIVE_ASSEMBLY)
        return not has_kernels
    if outputs.stage == "object" and is_ordinary(outputs.main) and os.path.exists(outputs.main):
        if isinstance(build, SharedCodeBuild) and build.holds_device_code(outputs.main):
            from omppd.compile.objects import uniform_object

            if has_cloned_kernel(job):
                return False
            passes = build.passes_of_native(outputs.main, job.session.targets)
            if not passes or has_doubtful_constant(job, passes) or has_doubtful_initializer(job, passes):
                return False
            if has_doubtful_reduction(job, survey):
                return False
            job.deliver(outputs.main, uniform_object(job, passes, generic=not survey.may_differ))
        elif not survey.may_differ:
            return True
    if trait_files := job.session.own_trait_files():
        _add_to_rules(job, completed, trait_files)
        _add_to_text(job, completed, trait_files)
    return True


def plan_native(job: Job, compile_natively: Callable[[], object], reason: str, has_device_code: bool) -> None:
    log, source, build = job.runner.log, job.unit.source, job.build
    log.step(f"{source}: one native compile: {reason}", compile_natively)
    if not has_device_code or job.outputs.stage != "object" or not isinstance(build, SharedCodeBuild):
        return
    for target in job.session.targets:
        if why := build.why_twin(target):
            log.step(f"{source}: pass for {target.label}: {why}", partial(build.twin, target, None))
    log.comment(f"{source}: omppd then adds a manifest to the object")


def _add_to_rules(job: Job, completed: Completed, trait_files: Sequence[str]) -> None:
    def extended(rules: str) -> str:
        return with_prerequisites(job.command, rules, trait_files)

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
