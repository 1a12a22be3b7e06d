"""Compiling a unit's passes side by side, and again where omppd's own changes to their texts were in the way."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial

from omppd.abi.facts import Construct, Facts
from omppd.abi.unit_check import UnitCheck
from omppd.driver.compiler_messages import spurious_warnings
from omppd.driver.located_facts import host_facts, located
from omppd.driver.pass_roles import Roles
from omppd.lower.prune import Pruned, unpruned
from omppd.lower.syntax.unit import Parsed
from omppd.passes.agreement import Agreement
from omppd.passes.causes import Causes
from omppd.process import Runner
from omppd.regions.source import Sources
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled, UnitBuild

# The label of the cheap compile of the host's text that gives its types.
HOST_TYPES = "host types"
# Jobs with equal keys share one compile, within an attempt and between attempts.
_Job = tuple[Hashable, Callable[[], Compiled]]


class Attempt:
    """One compile of each pass, from one set of texts. Everything is by the label of the pass."""

    def __init__(self, lowered: Mapping[str, Parsed], compiled: dict[str, Compiled]) -> None:
        self.lowered = lowered
        self.compiled = compiled
        self.facts: dict[str, Facts] = {}
        self.checks: dict[str, UnitCheck] = {}
        self.untyped: list[Construct] = []  # the host's kernels that the compile for its types lacks

    @property
    def failed(self) -> bool:
        return any(compiled.status for compiled in self.compiled.values())

    @property
    def lacks_kernels(self) -> bool:
        return bool(self.untyped) or any(check.missing_kernels() for check in self.checks.values())

    @property
    def records_differ(self) -> bool:
        return any(check.differing_records() for check in self.checks.values())


class Attempts:
    def __init__(self, runner: Runner, build: UnitBuild, agreement: Agreement, sources: Sources) -> None:
        self._runner = runner
        self._build = build
        self._agreement = agreement
        self._sources = sources
        self._done: dict[Hashable, Compiled] = {}
        self._silenced: tuple[str, ...] = ()

    def settled(self, roles: Roles, lowered: Mapping[str, Parsed] | None = None) -> Attempt:
        """Compile these texts, or else the passes' own."""
        host, pruned = self._agreement.host, self._agreement.pruned
        lowered = lowered or {text.target.label: text.lowered for text in (host, *roles.checked)}
        attempt = self._attempt(roles, lowered, pruned)
        if rewrite := self._build.workaround("".join(compiled.messages for compiled in attempt.compiled.values())):
            lowered = {label: rewrite(unit) for label, unit in lowered.items()}
            attempt = self._attempt(roles, lowered, pruned)
        candidates = self._build.macro_sensitive_warnings
        if spurious := spurious_warnings(attempt.compiled[HOST].messages, candidates, host, self._sources):
            self._silenced = (*self._silenced, *spurious)
            attempt = self._attempt(roles, lowered, pruned)
        if attempt.compiled[HOST].status or not self._may_have_cut_too_much(attempt):
            return attempt
        # Pruning goes by name and can cut too much; it must never be what fails a build.
        whole = self._attempt(roles, lowered, unpruned)
        return attempt if whole.failed or (whole.lacks_kernels and not attempt.failed) else whole

    def _may_have_cut_too_much(self, attempt: Attempt) -> bool:
        if attempt.failed or attempt.lacks_kernels:
            was_killed = any(compiled.status < 0 for compiled in attempt.compiled.values())
            return not was_killed
        return any(self._needs_what_was_cut(attempt, label) for label in attempt.checks)

    def _needs_what_was_cut(self, attempt: Attempt, label: str) -> bool:
        """C++ calls functions without naming them. A mangled name holds each name behind its length."""
        needs = " ".join(symbol for symbol in attempt.facts[label].needs if symbol.startswith("_Z"))
        left_out = self._agreement.pruned(attempt.lowered[label]).left_out
        return any(f"{len(name)}{name}" in needs for name in left_out)

    def _attempt(self, roles: Roles, lowered: Mapping[str, Parsed], cut: Callable[[Parsed], Pruned]) -> Attempt:
        jobs = self._jobs(roles, lowered, cut)
        pending = {key: job for key, job in jobs.values() if key not in self._done}
        self._done |= zip(pending, self._runner.map(lambda job: job(), pending.values()), strict=True)
        attempt = Attempt(lowered, {label: self._done[key] for label, (key, _) in jobs.items()})
        if roles.checked and not attempt.failed:
            self._check(roles, attempt)
        return attempt

    def _jobs(self, roles: Roles, lowered: Mapping[str, Parsed], cut: Callable[[Parsed], Pruned]) -> dict[str, _Job]:
        build, host_text = self._build, lowered[HOST].text
        compile_host = partial(build.host, host_text, bool(roles.checked), roles.differs, self._silenced)
        jobs: dict[str, _Job] = {HOST: ((HOST, host_text, self._silenced), compile_host)}
        if roles.checked:
            text = cut(lowered[HOST]).text
            jobs[HOST_TYPES] = ((HOST_TYPES, text), partial(build.host_types, text))
        for target in (checked.target for checked in roles.checked):
            text = cut(lowered[target.label]).text
            jobs[target.label] = (("device", build.kind_of(target), text), partial(build.device, target, text))
        for target in (twin.target for twin in roles.twins):
            jobs[target.label] = (("twin", build.kind_of(target), host_text), partial(build.twin, target, host_text))
        return jobs

    def _check(self, roles: Roles, attempt: Attempt) -> None:
        compiled, lowered = attempt.compiled, attempt.lowered
        host, attempt.untyped = host_facts(compiled[HOST], compiled[HOST_TYPES], lowered[HOST])
        attempt.facts[HOST] = host
        variables = [entry.symbol for entry in host.variable_table]
        for text in roles.checked:
            label = text.target.label
            device = attempt.facts[label] = located(compiled[label].facts(variables), lowered[label])
            attempt.checks[label] = UnitCheck(host, device, label, Causes(self._sources, self._agreement.host, text))
