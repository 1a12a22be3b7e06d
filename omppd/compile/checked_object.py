"""The object of a unit whose passes are compiled and compared; or the refusal of what disagrees."""

from omppd.abi.flow.across_units import flow_of
from omppd.abi.flow.record import Flow
from omppd.build.messages import failure_of
from omppd.build.plan import Planner
from omppd.build.rounds import Round
from omppd.build.settle import first_round, settle
from omppd.build.setup import Setup
from omppd.compile.objects import Built, make_object
from omppd.compile.texts import Texts
from omppd.session import Session
from omppd.support.errors import ToolFailed
from omppd.targets.target import HOST
from omppd.unit.messages import merge_messages


def show_plan(session: Session, setup: Setup, has_device_code: bool) -> None:
    source = setup.unit.source
    host = "from its own text" if has_device_code else "alone, since the unit has no device code"
    for label, reason in [(HOST, host), *first_round(setup)]:
        session.plan(f"{source}: pass for {label}", reason)
    if Planner(setup).checked:
        session.plan(f"{source}: check", "layouts, kernels and argument records of the passes that differ")


def checked_object(session: Session, setup: Setup, texts: Texts, stage: str) -> bytes:
    allowances, source = session.allowances, texts.bundle.source
    outcome = settle(setup, stops=lambda diagnostics: bool(allowances.remaining(diagnostics)))
    if session.command.has("-v", "--verbose"):
        session.say("".join(f"omppd: {source} was compiled again: {reason.value}\n" for reason in outcome.retries))
    told = outcome.told(setup)
    if outcome.unrepaired.failed:
        failure = failure_of(told, setup.texts)
        causes = "".join(diagnostic.render() for diagnostic in outcome.constants_not_passed())
        raise ToolFailed(failure.text + causes, failure.status)
    try:
        allowances.enforce(outcome.disagreements(setup))
        allowances.enforce(outcome.after_repair())
    finally:
        session.say(merge_messages({label: compiled.messages for label, compiled in told.items()}))
    final = outcome.final
    if not texts.has_device_code:
        return setup.build.seal(final.compiled[HOST], None, stage)
    built = []
    for target in (text.target for text in setup.texts):
        agrees = target.label not in final.plan.differing
        built.append(
            Built(
                target,
                final.compiled.get(target.label),
                final.facts.get(target.label),
                agrees,
                _flow(session, final, target.label),
            )
        )
    unit, bundle = setup.unit._replace(source=source), texts.bundle
    return make_object(session, unit, setup.build, built[0], built[1:], stage, bundle.targets_given, bundle.generic)


def _flow(session: Session, round_: Round, label: str) -> Flow | None:
    """What the link needs of a checked pass, to follow memory from unit to unit."""
    check, facts = round_.checks.get(label), round_.facts.get(label)
    if not check or not facts:
        return None
    # Build systems drop flags at the link, so what the compile accepts is not asked again.
    hazards = [hazard for hazard in check.hazards() if session.allowances.remaining([hazard.diagnostic])]
    return flow_of(facts, check.shared, hazards)
