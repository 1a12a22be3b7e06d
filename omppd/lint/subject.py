"""Every pass of one unit: what rules are given."""

from collections.abc import Sequence
from functools import cached_property

from omppd.kernels.sites import has_device_code
from omppd.lint.report import Finding
from omppd.lint.view import View
from omppd.lint.workbench import Workbench
from omppd.openmp.matching import keeps_region
from omppd.regions.elide import Elided
from omppd.support.diagnostics import Diagnostic, Rejected
from omppd.support.errors import ToolFailed
from omppd.targets.target import Target
from omppd.unit.messages import merge_messages

_Outcome = Elided | Rejected | ToolFailed


class Subject:
    """A pass that fails is left out, so that the rest are still checked."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.views: list[View] = []
        self.findings: list[Finding] = []  # the front half's own
        self.failures: dict[str, str] = {}  # the compiler's messages, by the label of the pass
        self._outcomes: dict[str, _Outcome] = {}
        # The host and one device go side by side. Most further devices can then share a text.
        for wave in (bench.targets[:2], bench.targets[2:]):
            outcomes = bench.runner.map(self._elide, wave)
            self._outcomes |= {target.label: outcome for target, outcome in zip(wave, outcomes, strict=True)}
        for target in bench.targets:
            self._lower(target, self._outcomes[target.label])

    @property
    def host(self) -> View | None:
        return next((view for view in self.views if view.text.target.is_host), None)

    @property
    def pairs(self) -> list[tuple[View, View]]:
        """The host's pass with each device's."""
        host = self.host
        return [(host, view) for view in self.views if view is not host] if host else []

    @property
    def failure_messages(self) -> str:
        """Each once. One that only some passes give names them."""
        return merge_messages({target.label: self.failures.get(target.label, "") for target in self.bench.targets})

    @cached_property
    def has_device_code(self) -> bool:
        return any(has_device_code(view.text.lowered) for view in self.views)

    def _elide(self, target: Target) -> _Outcome:
        for other in self.bench.targets:
            known = self._outcomes.get(other.label)
            if isinstance(known, Elided) and self._serves(known, other, target):
                return known
        try:
            return self.bench.front.elide(target, self.bench.survey.files)
        except (Rejected, ToolFailed) as failure:
            return failure

    def _serves(self, elided: Elided, made_for: Target, target: Target) -> bool:
        """Whether preprocessing for `target` must give the same text."""
        if made_for.includes != target.includes:
            return False
        context = self.bench.front.context(target)
        for region in elided.regions:
            depends_on_place = any(
                t.name not in ("vendor", "extension") for t in region.selector.in_set("implementation")
            )
            if depends_on_place or keeps_region(region.selector, context) != region.kept:
                return False
        macros = {name.partition("(")[0] for name, _ in set(made_for.defines) ^ set(target.defines)}
        return not self.bench.mentions(elided.files, macros)

    def _lower(self, target: Target, outcome: _Outcome) -> None:
        front = self.bench.front
        if isinstance(outcome, Elided):
            try:
                text = front.lower(target, outcome)
            except Rejected as rejected:
                self._record(target, [*outcome.warnings, *rejected.diagnostics])
            else:
                self._record(target, text.warnings)
                self.views.append(View(text, front.setting(target, outcome)))
        elif isinstance(outcome, Rejected):
            self._record(target, outcome.diagnostics)
        else:
            self.failures[target.label] = outcome.text

    def _record(self, target: Target, diagnostics: Sequence[Diagnostic]) -> None:
        self.findings += [Finding(diagnostic, (target.label,)) for diagnostic in diagnostics]
