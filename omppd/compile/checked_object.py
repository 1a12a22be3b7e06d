"""The object of a unit whose passes are compiled and compared; or the refusal of what disagrees."""

from omppd.abi.flow.link.across_units import flow_of
from omppd.abi.flow.link.record import Flow
from omppd.build.messages import failure_of, with_users_lines
from omppd.build.rounds import Round
from omppd.build.settle import settle
from omppd.build.setup import Setup
from omppd.compile.job import Job
from omppd.compile.objects import BuiltPass, Provenance, make_object
from omppd.support.diagnostics import Allowances
from omppd.targets.target import HOST, Target
from omppd.unit.messages import merge_messages


def checked_round(job: Job, setup: Setup) -> Round:
    allowances = job.session.allowances
    outcome = settle(setup, stops=lambda diagnostics: bool(allowances.remaining(diagnostics)))
    told = outcome.told(setup)
    if outcome.unrepaired.failed:
        raise failure_of(told, setup.texts, outcome.constants_not_passed())
    try:
        allowances.enforce(outcome.disagreements(setup))
        allowances.enforce(outcome.after_repair())
        if setup.imported_constants:
            from omppd.compile.cxx_modules.interfaces import passed_constants

            allowances.enforce(list(passed_constants(setup, outcome.final)))
    finally:
        messages = merge_messages({label: compiled.messages for label, compiled in told.items()})
        job.say(with_users_lines(messages, setup.sources))
    return outcome.final


def checked_object(job: Job, setup: Setup, provenance: Provenance, has_device_code: bool) -> bytes:
    final, allowances = checked_round(job, setup), job.session.allowances
    if not has_device_code:
        return setup.build.seal(final.compiled[HOST], None, job.outputs.stage)
    devices = [_built(text.target, final, allowances) for text in setup.devices]
    provenance = provenance._replace(texts=[text.lowered.text for text in setup.devices])
    return make_object(job, provenance, final.compiled[HOST], final.facts.get(HOST), devices)


def _built(target: Target, round_: Round, allowances: Allowances) -> BuiltPass:
    label = target.label
    agrees, flow = label not in round_.plan.differing, _flow(allowances, round_, label)
    return BuiltPass(target, round_.compiled.get(label), round_.facts.get(label), agrees, flow)


def _flow(allowances: Allowances, round_: Round, label: str) -> Flow | None:
    """What the link needs of a checked pass, to follow memory from unit to unit."""
    check, facts = round_.checks.get(label), round_.facts.get(label)
    if not check or not facts:
        return None
    # A link may not get the compile's --omppd-allow, so an allowed hazard is not recorded at all.
    hazards = [hazard for hazard in check.hazards() if allowances.remaining([hazard.diagnostic])]
    return flow_of(facts, check.shared, hazards, check.casts.pools())
