"""A unit's passes, compiled and compared: repairing what can be repaired, and refusing what disagrees."""

from collections.abc import Mapping
from typing import NamedTuple

from omppd.abi.facts import Facts
from omppd.diagnostics import Diagnostic, Rejected
from omppd.driver.attempts import HOST_TYPES, Attempt, Attempts
from omppd.driver.compiler_messages import failure_of
from omppd.driver.located_facts import unchecked
from omppd.driver.objects import Built, make_object
from omppd.driver.pass_roles import assign_roles, reasons
from omppd.driver.repairs import REPAIR_STAGES, repaired_texts
from omppd.driver.session import Session
from omppd.passes.agreement import Agreement
from omppd.passes.messages import merge_messages
from omppd.passes.unit import Unit
from omppd.regions.source import Sources
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled, UnitBuild


class Findings(NamedTuple):
    """What compiling and comparing the passes shows. The mappings are by the label of the pass."""

    diagnostics: list[Diagnostic]  # allowed ones too
    facts: Mapping[str, Facts]  # before any repair; empty if a pass failed or none had to be compared
    compiled: Mapping[str, Compiled]  # for `status` and `messages`


class CheckedPasses:
    def __init__(
        self, session: Session, build: UnitBuild, agreement: Agreement, sources: Sources, has_device_code: bool
    ) -> None:
        self._session = session
        self._build = build
        self._agreement = agreement
        self._has_device_code = has_device_code
        self._texts = [agreement.host, *agreement.devices]
        self._roles = assign_roles(agreement, build)
        self._attempts = Attempts(session.runner, build, agreement, sources)

    def plan(self, source: str) -> None:
        host = "from its own text" if self._has_device_code else "alone, since the unit has no device code"
        for label, reason in [(HOST, host), *reasons(self._roles, self._agreement, self._build)]:
            self._session.plan(f"{source}: pass for {label}", reason)
        if self._roles.checked:
            self._session.plan(f"{source}: check", "layouts, kernels and argument records of the passes that differ")

    def findings(self) -> Findings:
        """All that a build would refuse, without making an object."""
        try:
            attempt = self._attempts.settled(self._roles)
            found = self._signature_mismatches(attempt) if attempt.failed else _disagreements(attempt)
            found += self._with_equal_records(attempt)[1]
        except Rejected as rejected:
            return Findings(list(rejected.diagnostics), {}, {})
        return Findings(list(dict.fromkeys(found)), attempt.facts, self._told(attempt))

    def compile(self, unit: Unit, stage: str, targets_given: bool, generic: bool) -> bytes:
        attempt = self._attempts.settled(self._roles)
        told = self._told(attempt)
        if attempt.failed:
            raise failure_of(told, self._texts)
        try:
            self._session.allowances.enforce(_disagreements(attempt))
            attempt, unrepaired = self._with_equal_records(attempt)
            self._session.allowances.enforce(unrepaired)
        finally:
            self._session.say(merge_messages({label: compiled.messages for label, compiled in told.items()}))
        if not self._has_device_code:
            return self._build.seal(attempt.compiled[HOST], None, stage)
        host, *devices = self._built(attempt)
        return make_object(self._session, unit, self._build, host, devices, stage, targets_given, generic)

    def _built(self, attempt: Attempt) -> list[Built]:
        built = []
        for text in self._texts:
            label, differs = text.target.label, self._roles.differs and text in self._roles.checked
            built.append(Built(text.target, attempt.compiled.get(label), attempt.facts.get(label), not differs))
        return built

    def _told(self, attempt: Attempt) -> dict[str, Compiled]:
        """The passes whose messages users see. The host's types are compiled from a text that it has judged."""
        labels = [text.target.label for text in self._texts]
        told = {label: attempt.compiled.get(label, attempt.compiled[HOST]) for label in labels}
        if attempt.failed and not any(compiled.status for compiled in told.values()):
            told[HOST] = attempt.compiled[HOST_TYPES]
        return told

    def _signature_mismatches(self, attempt: Attempt) -> list[Diagnostic]:
        told = self._told(attempt)
        return [
            check.diagnostic()
            for text in self._texts
            for check in text.checks
            if check.tag in told[text.target.label].messages
        ]

    def _with_equal_records(self, original: Attempt) -> tuple[Attempt, list[Diagnostic]]:
        """The attempt in which kernels take the same arguments everywhere, and what stands in the way of one."""
        if not original.records_differ:
            return original, []
        if self._roles.checked != self._agreement.devices:
            # A repair changes the host's record, so the targets that agreed with it need the repair too.
            self._roles = self._roles._replace(checked=self._agreement.devices, twins=[])
            original = self._attempts.settled(self._roles)
        attempt, obstacle = original, ""
        for stage in REPAIR_STAGES:
            candidate = self._attempts.settled(self._roles, repaired_texts(original, stage))
            if candidate.failed:
                obstacle = _first_error(self._told(candidate))
                break
            attempt = candidate
            if not attempt.records_differ:
                break
        # Variables that cross only now are checked like the rest.
        found = _disagreements(attempt) if attempt is not original else []
        for check in attempt.checks.values():
            found += [check.capture_mismatch(*kernels, obstacle) for kernels in check.differing_records()]
        return attempt, found


def _disagreements(attempt: Attempt) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for check in attempt.checks.values():
        found += [*check.missing_kernels(), *check.layouts(), *check.routines()]
    return found or list(map(unchecked, attempt.untyped))


def _first_error(told: Mapping[str, Compiled]) -> str:
    for label, compiled in told.items():
        for line in compiled.messages.splitlines() if compiled.status else ():
            if error := line.partition("error")[2].lstrip(": "):
                return f"the pass for {label} cannot take them all: {error}"
    return ""
