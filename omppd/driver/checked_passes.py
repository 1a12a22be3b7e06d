"""Compiling a unit's passes side by side, repairing what can be repaired, and refusing what disagrees."""

from collections.abc import Callable, Sequence
from functools import partial

from omppd.abi.facts import Construct, Facts
from omppd.abi.unit_check import UnitCheck
from omppd.diagnostics import Diagnostic, Rejected
from omppd.driver.compiler_messages import failure_of, spurious_warnings
from omppd.driver.located_facts import host_facts, located, unchecked
from omppd.driver.objects import Built, make_object
from omppd.driver.repairs import REPAIR_STAGES, plan_repairs, repaired
from omppd.driver.session import Session
from omppd.lower.prune import unpruned
from omppd.lower.syntax.unit import Parsed
from omppd.passes.agreement import Agreement
from omppd.passes.causes import Causes
from omppd.passes.front import PassText
from omppd.passes.messages import merge_messages
from omppd.passes.unit import Unit
from omppd.regions.source import Sources
from omppd.toolchains.interface import Compiled, UnitBuild

_Job = Callable[[], Compiled]
_TYPES = "host types"


class _Attempt:
    """One compile of each pass, from one set of texts."""

    def __init__(self, lowered: dict[str, Parsed], compiled: dict[str, Compiled]) -> None:
        self.lowered = lowered
        self.compiled = compiled
        self.facts: dict[str, Facts] = {}
        self.checks: dict[str, UnitCheck] = {}
        self.untyped: list[Construct] = []  # the host's kernels that the compile for its types lacks

    @property
    def failed(self) -> bool:
        return any(compiled.status for compiled in self.compiled.values())


class CheckedPasses:
    def __init__(
        self, session: Session, build: UnitBuild, agreement: Agreement, sources: Sources, has_device_code: bool
    ) -> None:
        self._session = session
        self._build = build
        self._agreement = agreement
        self._sources = sources
        self._has_device_code = has_device_code
        self._host = agreement.host
        self._differing = [text for text in agreement.devices if not agreement.agrees(text) or build.checks_every_pass]
        self._differs = not all(map(agreement.agrees, agreement.devices))
        self._twins = [
            text for text in agreement.devices if text not in self._differing and build.why_twin(text.target)
        ]
        self._done: dict[object, Compiled] = {}
        self._silenced: tuple[str, ...] = ()

    def plan(self, source: str) -> None:
        plan = self._session.plan
        plan(
            f"{source}: pass for host",
            "from its own text" if self._has_device_code else "alone, since the unit has no device code",
        )
        first_with: dict[object, str] = {}
        for text in self._agreement.devices:
            label = text.target.label
            if text in self._differing:
                key = (self._build.kind_of(text.target), self._agreement.pruned(text.lowered).text)
                shared = first_with.setdefault(key, label)
                why = (
                    "its device code differs from the host's"
                    if self._differs
                    else "this compiler makes each target's code itself"
                )
                reason = why if shared == label else f"shared with {shared}"
            else:
                reason = self._build.why_twin(text.target) or "shared with host, whose device code is the same"
            plan(f"{source}: pass for {label}", reason)
        if self._differing:
            plan(f"{source}: check", "layouts, kernels and argument records of the passes that differ")

    def compile(self, unit: Unit, stage: str, targets_given: bool, generic: bool) -> bytes:
        attempt = self._settled({text.target.label: text.lowered for text in (self._host, *self._differing)})
        if attempt.failed:
            raise failure_of(self._told(attempt), [self._host, *self._agreement.devices])
        messages = merge_messages({label: compiled.messages for label, compiled in self._told(attempt).items()})
        findings = [
            found
            for check in attempt.checks.values()
            for found in (*check.missing_kernels(), *check.layouts(), *check.routines())
        ]
        findings += [] if findings else map(unchecked, attempt.untyped)
        try:
            self._session.allowances.enforce(findings)
            attempt, mismatches = self._with_equal_records(attempt)
            self._session.allowances.enforce(mismatches)
        finally:
            self._session.say(messages)
        passes = [
            Built(
                text.target,
                attempt.compiled.get(label := text.target.label),
                attempt.facts.get(label),
                self._agrees(text),
            )
            for text in self._agreement.devices
        ]
        if not self._has_device_code:
            return self._build.seal(attempt.compiled["host"], None, stage)
        host = Built(self._host.target, attempt.compiled["host"], attempt.facts.get("host"))
        return make_object(self._session, unit, self._build, host, passes, stage, targets_given, generic)

    def _agrees(self, text: PassText) -> bool:
        return text not in self._differing or not self._differs

    def _told(self, attempt: _Attempt) -> dict[str, Compiled]:
        """The passes whose messages users see. The host's types are compiled from a text that it has judged."""
        labels = ["host", *(text.target.label for text in self._agreement.devices)]
        told = {label: attempt.compiled.get(label, attempt.compiled["host"]) for label in labels}
        if attempt.failed and not any(compiled.status for compiled in told.values()):
            told["host"] = attempt.compiled[_TYPES]
        return told

    def _settled(self, lowered: dict[str, Parsed]) -> _Attempt:
        """Pruning goes by name and can cut too much; it must never be what fails a build."""
        attempt = self._attempt(lowered, whole=False)
        if rewrite := self._build.workaround("".join(compiled.messages for compiled in attempt.compiled.values())):
            lowered = {label: rewrite(unit) for label, unit in lowered.items()}
            attempt = self._attempt(lowered, whole=False)
        if silenced := spurious_warnings(
            attempt.compiled["host"].messages, self._build.macro_sensitive_warnings, self._host, self._sources
        ):
            self._silenced = (*self._silenced, *silenced)
            attempt = self._attempt(lowered, whole=False)
        if attempt.compiled["host"].status or not self._may_have_cut_too_much(attempt):
            return attempt
        whole = self._attempt(lowered, whole=True)
        return attempt if whole.failed or (self._lacks_kernels(whole) and not attempt.failed) else whole

    def _lacks_kernels(self, attempt: _Attempt) -> bool:
        return bool(attempt.untyped) or any(check.missing_kernels() for check in attempt.checks.values())

    def _may_have_cut_too_much(self, attempt: _Attempt) -> bool:
        if attempt.failed or self._lacks_kernels(attempt):
            return all(compiled.status >= 0 for compiled in attempt.compiled.values())
        for label, facts in attempt.facts.items():
            needs = " ".join(symbol for symbol in facts.needs if symbol.startswith("_Z")) if label != "host" else ""
            if needs and any(
                f"{len(name)}{name}" in needs for name in self._agreement.pruned(attempt.lowered[label]).left_out
            ):
                return True
        return False

    def _attempt(self, lowered: dict[str, Parsed], whole: bool) -> _Attempt:
        build, host_text = self._build, lowered["host"].text
        cut = unpruned if whole else self._agreement.pruned
        # Equal keys share one compile, within an attempt and between attempts.
        jobs: dict[str, tuple[object, _Job]] = {
            "host": (
                ("host", host_text, self._silenced),
                partial(build.host, host_text, bool(self._differing), self._differs, self._silenced),
            )
        }
        if self._differing:
            types_text = cut(lowered["host"]).text
            jobs[_TYPES] = ((_TYPES, types_text), partial(build.host_types, types_text))
            for text in self._differing:
                label, device_text = text.target.label, cut(lowered[text.target.label]).text
                key = ("device", build.kind_of(text.target), device_text)
                jobs[label] = (key, partial(build.device, text.target, device_text))
        for text in self._twins:
            jobs[text.target.label] = (
                ("twin", build.kind_of(text.target), host_text),
                partial(build.twin, text.target, host_text),
            )
        pending = {key: job for key, job in jobs.values() if key not in self._done}
        self._done |= zip(pending, self._session.runner.map(lambda job: job(), pending.values()), strict=True)
        attempt = _Attempt(lowered, {label: self._done[key] for label, (key, _) in jobs.items()})
        if self._differing and not attempt.failed:
            self._check(attempt)
        return attempt

    def _check(self, attempt: _Attempt) -> None:
        host, attempt.untyped = host_facts(attempt.compiled["host"], attempt.compiled[_TYPES], attempt.lowered["host"])
        attempt.facts["host"] = host
        variables = [entry.symbol for entry in host.variable_table]
        for text in self._differing:
            label = text.target.label
            attempt.facts[label] = located(attempt.compiled[label].facts(variables), attempt.lowered[label])
            attempt.checks[label] = UnitCheck(
                host, attempt.facts[label], label, Causes(self._sources, self._host, text)
            )

    def _with_equal_records(self, original: _Attempt) -> tuple[_Attempt, Sequence[Diagnostic]]:
        attempt, reason = original, ""
        for stage in REPAIR_STAGES:
            if not any(check.differing_records() for check in attempt.checks.values()):
                break
            # A repair changes the host's record, so the targets that agreed with it need the repair too.
            agreeing: list[PassText] = [text for text in self._agreement.devices if text not in self._differing]
            if agreeing:
                self._differing, self._twins = self._differing + agreeing, []
                original = self._settled({text.target.label: text.lowered for text in (self._host, *self._differing)})
            repairs = plan_repairs(original.checks, original.lowered, stage)
            candidate = self._settled(
                {label: repaired(unit, repairs[label]) for label, unit in original.lowered.items()}
            )
            if candidate.failed:
                failed = next(label for label, compiled in self._told(candidate).items() if compiled.status)
                errors = [line for line in self._told(candidate)[failed].messages.splitlines() if "error" in line]
                reason = (
                    f"the pass for {failed} cannot take them all: {errors[0].partition('error')[2].lstrip(': ')}"
                    if errors
                    else ""
                )
                break
            attempt = candidate
            # Variables that now cross are checked like the rest.
            if layouts := self._session.allowances.remaining(
                found for check in attempt.checks.values() for found in check.layouts()
            ):
                raise Rejected(*layouts)
        return attempt, [
            check.capture_mismatch(*pair, reason)
            for check in attempt.checks.values()
            for pair in check.differing_records()
        ]
