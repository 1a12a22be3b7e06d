"""The rules that need the compiler's layouts. The build's own check runs, and stops short of an object."""

from collections.abc import Iterator

from omppd.errors import Refusal
from omppd.lint.analysis.type_changes import types_can_differ
from omppd.lint.report import Finding
from omppd.lint.subject import Subject
from omppd.lint.view import View
from omppd.passes.agreement import Agreement
from omppd.targets.target import HOST


def layout_findings(subject: Subject, broken: set[str]) -> Iterator[Finding]:
    """Passes whose labels are in `broken` are left out. A pass that does not compile joins the subject's failures."""
    agreement = subject.agreement
    by_text: dict[str, list[View]] = {}
    for host, device in subject.pairs:
        if (
            broken.isdisjoint((HOST, device.label))
            and types_can_differ(host, device)
            and not agreement.agrees(device.text)
        ):
            by_text.setdefault(agreement.pruned(device.text.lowered).text, []).append(device)
    for devices in by_text.values():
        try:
            yield from _compare(subject, devices)
        except Refusal as refusal:
            subject.failures |= {device.label: refusal.render() for device in devices}


def _compare(subject: Subject, devices: list[View]) -> Iterator[Finding]:
    """The devices have one text, so the first speaks for all."""
    from omppd.driver.checked_passes import CheckedPasses

    bench, text = subject.bench, devices[0].text
    assert bench.session
    agreement = Agreement([subject.agreement.host, text])
    checked = CheckedPasses(bench.session, bench.build([text.target]), agreement, bench.sources, True).findings()
    labels = tuple(device.label for device in devices)
    yield from (Finding(diagnostic, labels) for diagnostic in checked.diagnostics)
    for label, compiled in checked.compiled.items():
        if compiled.status and not checked.diagnostics:
            subject.failures |= dict.fromkeys([HOST] if label == HOST else labels, compiled.messages)
