"""The rules that need the compiler's layouts. The build's own check runs, and stops short of an object."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from omppd.errors import Refusal
from omppd.lint.analysis.type_changes import types_can_differ
from omppd.lint.report import Finding
from omppd.lint.subject import Subject
from omppd.passes.agreement import Agreement
from omppd.passes.front import PassText
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled, UnitBuild


def layout_findings(subject: Subject) -> Iterator[Finding]:
    """A pass that does not compile joins the subject's failures."""
    bench = subject.bench
    suspects = [device.text.target for host, device in subject.pairs if types_can_differ(host, device)]
    if not suspects:
        return
    agreement = Agreement(bench.runner.map(bench.whole_text, [bench.targets[0], *suspects]))
    by_text: dict[str, list[PassText]] = {}
    for device in agreement.devices:
        if not agreement.agrees(device):
            by_text.setdefault(agreement.pruned(device.lowered).text, []).append(device)
    for devices in by_text.values():
        try:
            yield from _compare(subject, agreement.host, devices)
        except Refusal as refusal:
            subject.failures |= {device.target.label: refusal.render() for device in devices}


class _WithPrunedHost:
    """A build that spares the host pass its host code too, since no object is wanted."""

    def __init__(self, build: UnitBuild, agreement: Agreement) -> None:
        self._build = build
        self._agreement = agreement

    def __getattr__(self, name: str) -> Any:
        return getattr(self._build, name)

    def host(self, text: str, checked: bool, differs: bool, silenced: Sequence[str]) -> Compiled:
        whole = self._agreement.host.lowered
        pruned = self._agreement.pruned(whole if text == whole.text else Parsed(text, whole.dialect))
        compiled = self._build.host(pruned.text, checked, differs, silenced)
        return self._build.host(text, checked, differs, silenced) if compiled.status else compiled


def _compare(subject: Subject, host: PassText, devices: Sequence[PassText]) -> Iterator[Finding]:
    """The devices have one text, so the first speaks for all."""
    from omppd.driver.checked_passes import CheckedPasses

    bench = subject.bench
    assert bench.session
    agreement = Agreement([host, devices[0]])
    build = cast(UnitBuild, _WithPrunedHost(bench.build([devices[0].target]), agreement))
    checked = CheckedPasses(bench.session, build, agreement, bench.sources, True).findings()
    labels = tuple(device.target.label for device in devices)
    yield from (Finding(diagnostic, labels) for diagnostic in checked.diagnostics)
    for label, compiled in checked.compiled.items():
        if compiled.status and not checked.diagnostics:
            subject.failures |= dict.fromkeys([HOST] if label == HOST else labels, compiled.messages)
