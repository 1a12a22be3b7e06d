"""The text of each of a unit's passes: made from its source, or read from what `omppdcc -E` made of that."""

import os
from collections.abc import Sequence

from omppd.compile.job import Job
from omppd.compile.native import NativeCompile
from omppd.kernels.sites import has_device_code
from omppd.regions.source import Sources
from omppd.support.diagnostics import NOWHERE, Diagnostic, reject
from omppd.support.text import decode, read_text, without_markers, write_file
from omppd.survey.sources import Survey
from omppd.unit.bundle import Bundle, read_bundle
from omppd.unit.front import Front, PassText
from omppd.unit.launch_clauses import host_evaluated
from omppd.unit.source import PIPE, Unit


class Texts:
    def __init__(self, job: Job, native: NativeCompile, survey: Survey) -> None:
        self._job = job
        self._survey = survey
        self._piped = None if job.piped is None else decode(job.piped)
        self.sources = Sources({} if self._piped is None else {PIPE: self._piped})
        self.shows_host_alone = job.outputs.stage == "text" and job.command.has("-P", "-dM")
        # Under -MG: the path of each empty file that stands in for a missing header, and that header's name.
        self.stand_ins: dict[str, str] = {}
        unit = self._with_stand_ins(native) if job.outputs.stage == "rules" and job.command.has("-MG") else job.unit
        self.bundle = self._stored(unit) or self._preprocessed(unit)
        self.host = self.bundle.texts[0]
        self.has_device_code = any(has_device_code(text.lowered) for text in self.bundle.texts)

    @property
    def are_equal(self) -> bool:
        """Line markers aside, of which each macro on the command line adds one."""
        host, *devices = self.bundle.texts
        code = without_markers(host.lowered.text)
        return all(
            text.elided.files == host.elided.files and without_markers(text.lowered.text) == code for text in devices
        )

    def host_with(self, flags: Sequence[str]) -> PassText:
        """The host's text once more, with flags that shape a listing."""
        unit = self._job.unit
        front = self._front(unit._replace(flags=unit.flags.plus(*flags)))
        return front.texts([self._job.session.host], self._survey.files)[0]

    def _front(self, unit: Unit) -> Front:
        session = self._job.session
        return Front(unit, self.sources, session.toolchain, session.catalog.vocabulary, session.runner)

    def _preprocessed(self, unit: Unit) -> Bundle:
        session = self._job.session
        targets = [session.host] if self.shows_host_alone else [session.host, *session.targets]
        texts = self._front(unit).texts(targets, self._survey.files)
        # A header that only a device pass reads may change in mid-compile too.
        self._survey.look_at(file for text in texts for file in text.elided.files if file not in self.stand_ins)
        generic = not self._survey.may_differ and not any(target.includes for target in targets)
        return Bundle(unit.source, texts, session.given_specs is not None, generic, self._warnings(texts))

    def _warnings(self, texts: Sequence[PassText]) -> list[Diagnostic]:
        host = texts[0]
        warnings = [warning for text in texts for warning in text.warnings]
        for text in texts[1:]:
            if text.lowered is not host.lowered:
                warnings += host_evaluated(self.sources, host, text)
        # Several targets may each give a finding at one place; the first tells it.
        distinct: dict[object, Diagnostic] = {}
        for warning in warnings:
            distinct.setdefault((warning.rule, warning.location, warning.text), warning)
        return list(distinct.values())

    def _stored(self, unit: Unit) -> Bundle | None:
        if not unit.preprocessed:
            return None
        session = self._job.session
        text = read_text(unit.source) if self._piped is None else self._piped
        bundle = read_bundle(text, unit.source, self._front(unit).dialect)
        if not bundle or session.given_specs is None:
            return bundle
        by_label = {text.target.label: text for text in bundle.texts}
        for target in session.targets:
            if target.label not in by_label:
                problem = f"{unit.source} was not preprocessed for {target.label}"
                raise reject("missing-pass", problem, NOWHERE, "give both steps the same --omppd-targets")
        return bundle._replace(texts=[bundle.texts[0], *(by_label[target.label] for target in session.targets)])

    def _with_stand_ins(self, native: NativeCompile) -> Unit:
        """A preprocessor that prints text cannot go on past a missing header, so each gets an empty file."""
        session, unit = self._job.session, self._job.unit
        names: set[str] = set()
        for target in (session.host, *session.targets):
            defines = [f"-D{name}={value}" for name, value in (("__OMPPD__", "1"), *target.defines)]
            names.update(path for path in native.scan(defines) or () if not os.path.exists(path))
        depth = max((name.count("../") for name in names), default=0)
        folder = session.runner.temporary("missing") + "/up" * depth
        os.makedirs(folder)
        for name in names:
            if not os.path.isabs(name):
                path = os.path.join(folder, name)
                os.makedirs(os.path.dirname(os.path.normpath(path)), exist_ok=True)
                write_file(os.path.normpath(path), "")
                self.stand_ins |= {path: name, os.path.normpath(path): name}
        return unit._replace(preprocessor_flags=(*unit.preprocessor_flags, ("-idirafter", folder)))
