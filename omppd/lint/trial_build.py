"""The build's own compiles and checks, for the passes that the build might refuse. They stop short of an object."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from omppd.build.plan import Request
from omppd.build.settle import settle
from omppd.build.setup import Setup
from omppd.lint.partners import shared_names
from omppd.lint.report import Finding
from omppd.project.configuring import Configured
from omppd.support.diagnostics import Diagnostic, Rejected
from omppd.support.errors import Refusal, ToolFailed
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled
from omppd.unit.passes import PassText, open_passes


class Trial(NamedTuple):
    findings: list[Finding]
    failures: dict[str, ToolFailed]  # by the label of the pass
    names: set[str]  # of the symbols that its device code may share with other units

    def add(self, labels: Sequence[str], diagnostics: Iterable[Diagnostic]) -> None:
        self.findings.extend(Finding(diagnostic, tuple(labels)) for diagnostic in dict.fromkeys(diagnostics))

    def fail(self, labels: Sequence[str], refusal: Refusal) -> None:
        if isinstance(refusal, Rejected) and all(diagnostic.rule for diagnostic in refusal.diagnostics):
            self.add(labels, refusal.diagnostics)
        else:
            self.failures.update(dict.fromkeys(labels, ToolFailed(refusal.render(), refusal.status)))


def trial_build(unit: Configured, doubtful: Sequence[PassText]) -> Trial:
    devices = [text.target for text in doubtful if not text.target.is_host]
    passes, trial = open_passes(unit.configuration._replace(devices=devices)), Trial([], {}, set())
    for label, failure in passes.failures.items():
        trial.fail([label], failure)
    if not passes.host or not passes.has_device_code:
        wanted = {text.label for text in doubtful}
        for text in passes.texts:
            if text.label in wanted:
                _check_syntax(unit, None if text is passes.host else passes.host, text, trial)
        return trial
    by_text: dict[str, list[PassText]] = {}
    for _, device in passes.pairs:
        by_text.setdefault(device.lowered.text, []).append(device)
    done: dict[Request, Compiled] = {}
    for alike in by_text.values():
        _compare(unit, [passes.host, alike[0]], [device.label for device in alike], trial, done)
    if not by_text:
        _check_syntax(unit, None, passes.host, trial)
    return trial


def _setup(unit: Configured, texts: Sequence[PassText]) -> Setup:
    setup = unit.trial_setup(texts)
    if unit.session and setup.unit.has_modules:
        from omppd.compile.cxx_modules.interfaces import Imports

        return Imports(unit.session, unit.configuration, texts).for_passes(setup)
    return setup


def _check_syntax(unit: Configured, host: PassText | None, text: PassText, trial: Trial) -> None:
    """For a pass with no layouts to compare. Lowering has left assertions in its text for the compiler to judge."""
    completed = _setup(unit, [host, text] if host else [text]).examiner(text.label)(text.lowered.text)
    trial.add([text.label], text.signature_mismatches(completed.stderr))
    # With no device code the build compiles the host's pass alone, so a device's may have errors.
    if completed.status and text.target.is_host:
        trial.fail([HOST], ToolFailed(completed.stderr, completed.status))


def _compare(
    unit: Configured, texts: Sequence[PassText], labels: Sequence[str], trial: Trial, done: dict[Request, Compiled]
) -> None:
    """`texts` are the host's and one device's. `labels` are of all the devices that have that text."""
    try:
        setup = _setup(unit, texts)
        # Equal texts may import different modules.
        outcome = settle(setup, stops=lambda _: False, done=None if setup.unit.has_modules else done)
        if not outcome.unrepaired.failed:
            trial.add(labels, outcome.disagreements(setup) + outcome.after_repair())
            if facts := outcome.final.facts.get(texts[1].label):
                trial.names.update(shared_names(texts[1].lowered, facts))
            return
    except Refusal as refusal:
        trial.fail(labels, refusal)
        return
    trial.add(labels, outcome.constants_not_passed())
    for text, compiled in zip(texts, outcome.told(setup).values(), strict=True):
        concerned = [HOST] if text.target.is_host else labels
        trial.add(concerned, text.signature_mismatches(compiled.messages))
        if compiled.status:
            trial.fail(concerned, ToolFailed(compiled.messages, compiled.status))
