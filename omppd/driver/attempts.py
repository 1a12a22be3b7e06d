"""Compiling a unit's passes side by side, and again where omppd's own changes to their texts were in the way."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial

from omppd.abi.facts import Construct, Facts
from omppd.abi.unit_check import UnitCheck
from omppd.driver.compiler_messages import spurious_warnings
from omppd.driver.located_facts import device_facts, host_facts, located
from omppd.driver.pass_roles import Roles
from omppd.kernels.pruned import Pruned, unpruned
from omppd.passes.agreement import Agreement
from omppd.passes.causes import Causes
from omppd.process import Runner
from omppd.regions.source import Sources
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled, UnitBuild

# The label of the cheap compile of the host's text that gives its types.
HOST_TYPES = "host types"
# Jobs with equal keys share one compile, within an attempt and between attempts.
_Job = tuple[Hashable, Callable[[], Compiled]]
_NO_NAMES: frozenset[str] = frozenset()


class Attempt:
    """One compile of each pass, from one set of texts. Everything is by the label of the pass."""

    def __init__(self, lowered: Mapping[str, Parsed], compiled: dict[str, Compiled]) -> None:
        self.lowered = lowered
        self.compiled = compiled
        self.facts: dict[str, Facts] = {}
        self.checks: dict[str, UnitCheck] = {}
        self.untyped: list[Construct] = []  # the host's kernels that the compile for its types lacks
        self.keeps_records = True  # whether that compile has the real one's argument records

    @property
    def failed(self) -> bool:
        return any(compiled.status for compiled in self.compiled.values())

    @property
    def lacks_kernels(self) -> bool:
        return bool(self.untyped) or any(check.missing_kernels() for check in self.checks.values())

    @property
    def is_faithful(self) -> bool:
        """Whether nothing shows that pruning has changed a kernel."""
        return not self.failed and not self.lacks_kernels and self.keeps_records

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
        host = self._agreement.host
        lowered = lowered or {text.target.label: text.lowered for text in (host, *roles.checked)}
        attempt = self._attempt(roles, lowered, _NO_NAMES)
        if rewrite := self._build.workaround("".join(compiled.messages for compiled in attempt.compiled.values())):
            lowered = {label: rewrite(unit) for label, unit in lowered.items()}
            attempt = self._attempt(roles, lowered, _NO_NAMES)
        candidates = self._build.macro_sensitive_warnings
        if spurious := spurious_warnings(attempt.compiled[HOST].messages, candidates, host, self._sources):
            self._silenced = (*self._silenced, *spurious)
            attempt = self._attempt(roles, lowered, _NO_NAMES)
        attempt = self._with_called_functions(roles, attempt)
        was_killed = any(compiled.status < 0 for compiled in attempt.compiled.values())
        if attempt.is_faithful or attempt.compiled[HOST].status or was_killed:
            return attempt
        # Pruning goes by name and can cut too much; it must never be what fails a build.
        whole = self._attempt(roles, lowered, None)
        return attempt if whole.failed or (whole.lacks_kernels and not attempt.failed) else whole

    def _with_called_functions(self, roles: Roles, attempt: Attempt) -> Attempt:
        """C++ calls functions without naming them. The symbols that device code needs show which must come back."""
        called = _NO_NAMES
        while True:
            certain: set[str] = set()
            guessed: set[str] = set()
            for label in attempt.checks:
                pruned, needs = self._pruned(attempt.lowered[label], called), attempt.facts[label].needs
                certain |= pruned.stubs_among(needs) - called
                guessed |= pruned.left_out_among(needs) - called
            if not certain | guessed:
                return attempt
            called |= certain or guessed
            fuller = self._attempt(roles, attempt.lowered, called)
            if fuller.failed:
                # A guess may have hit an overload that only the host can compile.
                return fuller if certain else attempt
            attempt = fuller

    def _pruned(self, lowered: Parsed, called: frozenset[str]) -> Pruned:
        return self._agreement.pruned(lowered, called) if called else self._agreement.pruned(lowered)

    def _texts(self, lowered: Mapping[str, Parsed], called: frozenset[str] | None) -> dict[str, str]:
        """Of the devices, and of the host for its types. They are whole if `called` is None."""
        if called is None:
            return {label: unpruned(unit) for label, unit in lowered.items()}
        pruned = {label: self._pruned(unit, called) for label, unit in lowered.items()}
        on_devices = frozenset(name for found in pruned.values() for name in found.device_names)
        # The link may need the host's view of what only a device's code uses.
        on_host = {name for item in lowered[HOST].items for name in item.declares}
        if unprobed := (on_devices & on_host) - pruned[HOST].device_names:
            pruned[HOST] = self._agreement.pruned(lowered[HOST], called, unprobed)
        return {label: found.text for label, found in pruned.items()}

    def _attempt(self, roles: Roles, lowered: Mapping[str, Parsed], called: frozenset[str] | None) -> Attempt:
        jobs = self._jobs(roles, lowered[HOST].text, self._texts(lowered, called) if roles.checked else {})
        pending = {key: job for key, job in jobs.values() if key not in self._done}
        self._done |= zip(pending, self._runner.map(lambda job: job(), pending.values()), strict=True)
        attempt = Attempt(lowered, {label: self._done[key] for label, (key, _) in jobs.items()})
        if roles.checked and not attempt.failed:
            self._check(roles, attempt)
        return attempt

    def _jobs(self, roles: Roles, host_text: str, texts: Mapping[str, str]) -> dict[str, _Job]:
        build = self._build
        compile_host = partial(build.host, host_text, bool(roles.checked), roles.differs, self._silenced)
        jobs: dict[str, _Job] = {HOST: ((HOST, host_text, self._silenced), compile_host)}
        if roles.checked:
            jobs[HOST_TYPES] = ((HOST_TYPES, texts[HOST]), partial(build.host_types, texts[HOST]))
        for target in (checked.target for checked in roles.checked):
            text = texts[target.label]
            jobs[target.label] = (("device", build.kind_of(target), text), partial(build.device, target, text))
        for target in (twin.target for twin in roles.twins):
            jobs[target.label] = (("twin", build.kind_of(target), host_text), partial(build.twin, target, host_text))
        return jobs

    def _check(self, roles: Roles, attempt: Attempt) -> None:
        compiled, lowered = attempt.compiled, attempt.lowered
        real = located(compiled[HOST].facts([]), lowered[HOST])
        labels = [text.target.label for text in roles.checked]
        devices = {label: device_facts(compiled[label], lowered[label], real, lowered[HOST]) for label in labels}
        host, attempt.untyped, attempt.keeps_records = host_facts(
            real, compiled[HOST_TYPES], lowered[HOST], devices.values()
        )
        attempt.facts = {HOST: host, **devices}
        for label, text in zip(labels, roles.checked, strict=True):
            causes = Causes(self._sources, self._agreement.host, text)
            attempt.checks[label] = UnitCheck(host, devices[label], label, causes)
