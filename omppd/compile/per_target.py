"""A unit whose text may differ by target: preprocess it for each, then write what the command asks for."""

from omppd.compile.job import Job
from omppd.compile.listings import Listings, with_macro_records
from omppd.compile.native import NativeCompile
from omppd.compile.plain_kernels import complete, plan_native
from omppd.compile.texts import Texts
from omppd.support.errors import ToolFailed
from omppd.support.text import encode
from omppd.survey.sources import Survey
from omppd.unit.messages import merge_messages


def compile_passes(job: Job, native: NativeCompile, survey: Survey, may_be_native: bool) -> bool:
    """Returns whether the user's own command did the work after all."""
    texts = Texts(job, native, survey)
    reason = _why_native_suffices(job, texts, survey) if may_be_native else ""
    if reason and _natively(job, native, survey, texts, reason):
        return True
    _build(job, texts)
    return False


def _why_native_suffices(job: Job, texts: Texts, survey: Survey) -> str:
    """Or nothing, if the compiler could not do it by itself."""
    if texts.host.is_rewritten or texts.bundle.warnings or not texts.are_equal:
        return ""
    if not texts.has_device_code:
        return "it has no device code and no variants"
    # Plain text would not say that it holds for these targets alone.
    if job.outputs.stage == "text" and survey.may_differ:
        return ""
    is_served = job.build.native_serves_devices or job.build.host_flags_for_device_code
    return "its text is the same for every target" if is_served else ""


def _natively(job: Job, native: NativeCompile, survey: Survey, texts: Texts, reason: str) -> bool:
    extra = ["-D__OMPPD__=1"] if survey.may_differ and not job.unit.preprocessed else []
    extra += job.build.host_flags_for_device_code if texts.has_device_code else []
    if job.command.only_plans:
        plan_native(job, native.command(extra), reason, texts.has_device_code)
        return True
    completed = native.run(extra)
    if (texts.has_device_code or survey.may_differ) and not complete(job, completed, survey):
        return False
    job.report(completed)
    return True


def _build(job: Job, texts: Texts) -> None:
    session, outputs, listings = job.session, job.outputs, Listings(job, texts)
    if not session.only_plans:
        session.say(merge_messages({text.target.label: text.elided.messages for text in texts.bundle.texts}))
        # ccache and distcc show the messages of one of their two steps, so both give these.
        session.say(session.allowances.enforce(texts.bundle.warnings))
    if session.only_plans or outputs.stage not in ("text", "rules"):
        _compile(job, texts, listings)
    elif outputs.stage == "text":
        job.deliver(outputs.main, encode(listings.text()))
    if outputs.rules and not job.unit.preprocessed and not session.only_plans:
        job.deliver(outputs.rules, encode(listings.rules()))


def _compile(job: Job, texts: Texts, listings: Listings) -> None:
    from omppd.build.messages import with_users_lines
    from omppd.build.setup import Setup
    from omppd.compile.checked_object import checked_object, show_plan

    session, bundle = job.session, texts.bundle
    build = with_macro_records(job.build, job.unit, texts.host)
    compiled = bundle.texts if texts.has_device_code else [texts.host]
    setup = Setup(job.unit, compiled, texts.sources, session.toolchain, build, session.runner)
    setup = setup._replace(takes_shortcuts=job.command.takes_shortcuts)
    if session.only_plans:
        show_plan(session, setup, texts.has_device_code)
        return
    if job.command.saves_temporaries and not job.unit.preprocessed:
        listings.save_texts()
    try:
        content = checked_object(session, setup, texts, job.outputs.stage)
    except ToolFailed as failure:
        raise ToolFailed(with_users_lines(failure.text, texts.sources), failure.status) from None
    finally:
        job.transcript.said = with_users_lines(job.transcript.said, texts.sources)
    if job.outputs.stage != "syntax":
        job.deliver(job.outputs.main, content)
