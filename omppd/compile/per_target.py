"""A unit whose text may differ by target: preprocess it for each, then write what the command asks for."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from omppd.command.properties import SAVES_TEMPORARIES
from omppd.compile.job import Job
from omppd.compile.listings import Listings, macro_records
from omppd.compile.native import NativeCompile
from omppd.compile.plain_kernels import complete, plan_native
from omppd.compile.texts import Texts
from omppd.support.errors import ToolFailed
from omppd.support.text import encode
from omppd.survey.sources import Survey
from omppd.toolchains.interface import SharedCodeBuild
from omppd.unit.messages import merge_messages

if TYPE_CHECKING:
    from omppd.build.setup import Setup


def compile_texts(job: Job, native: NativeCompile, survey: Survey, texts: Texts, may_be_native: bool) -> bool:
    """Returns whether the user's own command did the work after all."""
    reason = _why_native_suffices(job, texts, survey) if may_be_native else ""
    if reason and _natively(job, native, survey, texts, reason):
        return True
    build(job, texts)
    return False


def _why_native_suffices(job: Job, texts: Texts, survey: Survey) -> str:
    """Empty if the compiler's own compile would not be right."""
    if texts.host.is_rewritten or texts.bundle.warnings or not texts.are_equal:
        return ""
    if not texts.has_device_code:
        return "it has no device code and no variants"
    # The compiler's own -E would not record that the text is right for these targets alone.
    if job.outputs.stage == "text" and survey.may_differ:
        return ""
    return "its text is the same for every target" if isinstance(job.build, SharedCodeBuild) else ""


def _natively(job: Job, native: NativeCompile, survey: Survey, texts: Texts, reason: str) -> bool:
    extra = ["-D__OMPPD__=1"] if survey.may_differ and not job.unit.preprocessed else []
    if texts.has_device_code and isinstance(job.build, SharedCodeBuild):
        extra += job.build.flags_for_kernels
    if job.command.only_plans:
        plan_native(job, lambda: native.run(extra), reason, texts.has_device_code)
        return True
    completed = native.run(extra)
    if (texts.has_device_code or survey.may_differ) and not complete(job, completed, survey):
        return False
    job.report(completed)
    return True


def build(job: Job, texts: Texts, adapted: Callable[["Setup"], "Setup"] = lambda setup: setup) -> None:
    outputs, listings = job.outputs, Listings(job, texts)
    is_compiled = outputs.stage not in ("text", "rules", "interface")
    if job.command.only_plans and is_compiled:
        from omppd.build.settle import plan_first_round

        plan_first_round(adapted(setup_of(job, texts)))
        return
    if job.command.only_plans:
        job.runner.log.comment(f"{job.unit.source}: omppd preprocesses it for each target, and joins the results")
        return
    if not job.unit.preprocessed:
        for each in texts.bundle.texts:
            job.build.check_text(each.lowered, lambda file: texts.sources.get(file).text)
    job.say(merge_messages({text.target.label: text.elided.messages for text in texts.bundle.texts}))
    # ccache and distcc show the messages of only one of their two steps, so both -E and the compile give the warnings.
    job.say(*job.session.allowances.enforce(texts.bundle.warnings))
    if is_compiled:
        _compile(job, texts, listings, adapted(setup_of(job, texts)))
    elif outputs.stage == "text":
        job.deliver(outputs.main, encode(listings.text()))
    listings.write_rules()


def setup_of(job: Job, texts: Texts) -> "Setup":
    from omppd.build.setup import Setup

    compiled = texts.bundle.texts if texts.has_device_code else [texts.host]
    setup = Setup(job.unit, compiled, texts.sources, job.session.toolchain, job.build, job.runner)
    return setup._replace(takes_shortcuts=job.command.takes_shortcuts, host_ending=macro_records(job.unit, texts.host))


def _compile(job: Job, texts: Texts, listings: Listings, setup: "Setup") -> None:
    from omppd.build.messages import with_users_lines
    from omppd.compile.checked_object import checked_object
    from omppd.compile.objects import Provenance

    if job.unit.flags.only(SAVES_TEMPORARIES) and not job.unit.preprocessed:
        listings.save_texts()
    provenance = Provenance(texts.bundle.source, texts.bundle.targets_given, texts.bundle.generic)
    try:
        content = checked_object(job, setup, provenance, texts.has_device_code)
    except ToolFailed as failure:
        raise ToolFailed(with_users_lines(failure.text, texts.sources), failure.status, failure.explanation) from None
    if job.outputs.stage != "syntax":
        job.deliver(job.outputs.main, content)
