"""The rules that need the compiler's layouts. The build's own check runs, and stops short of an object."""

from collections.abc import Iterator, Sequence

from omppd.lint.analysis.type_changes import types_can_differ
from omppd.lint.report import Finding
from omppd.lint.subject import Subject
from omppd.support.diagnostics import Rejected
from omppd.support.errors import Refusal
from omppd.targets.target import HOST
from omppd.unit.agreement import agrees
from omppd.unit.front import PassText


def layout_findings(subject: Subject) -> Iterator[Finding]:
    """A pass that does not compile joins the subject's failures."""
    bench = subject.bench
    suspects = [device.text.target for host, device in subject.pairs if types_can_differ(host, device)]
    if not suspects:
        return
    host, *devices = bench.runner.map(bench.whole_text, [bench.targets[0], *suspects])
    by_text: dict[str, list[PassText]] = {}
    for device in devices:
        if not agrees(host, device):
            by_text.setdefault(device.lowered.text, []).append(device)
    for alike in by_text.values():
        labels = tuple(device.target.label for device in alike)
        try:
            yield from _compare(subject, host, alike[0], labels)
        except Rejected as rejected:
            yield from (Finding(diagnostic, labels) for diagnostic in rejected.diagnostics)
        except Refusal as refusal:
            subject.failures |= dict.fromkeys(labels, refusal.render())


def _compare(subject: Subject, host: PassText, device: PassText, labels: Sequence[str]) -> Iterator[Finding]:
    """The device speaks for all of `labels`, which have its text."""
    from omppd.build.settle import settle
    from omppd.build.setup import Setup

    bench = subject.bench
    assert bench.session
    build = bench.build([device.target])
    setup = Setup(bench.unit, [host, device], bench.sources, bench.session.toolchain, build, bench.runner, False)
    outcome = settle(setup, stops=lambda _: False)
    if outcome.unrepaired.failed:
        diagnostics = outcome.explained_failures(setup)
    else:
        diagnostics = outcome.disagreements(setup) + outcome.after_repair()
    yield from (Finding(diagnostic, tuple(labels)) for diagnostic in dict.fromkeys(diagnostics))
    for label, compiled in outcome.told(setup).items():
        if compiled.status and not diagnostics:
            subject.failures |= dict.fromkeys([HOST] if label == HOST else labels, compiled.messages)
