"""The text of each of a unit's passes: made from its source, or read from what `omppdcc -E` made of that."""

import os
from collections.abc import Sequence

from omppd.compile.job import Job
from omppd.compile.native import NativeCompile
from omppd.kernels.sites import has_device_code
from omppd.regions.source import Sources
from omppd.support.text import decode, without_markers, write_file
from omppd.survey.sources import Survey
from omppd.unit.bundle import Bundle, read_bundle
from omppd.unit.passes import Configuration, PassText, open_passes
from omppd.unit.source import PIPE, Unit


class Texts:
    def __init__(self, job: Job, native: NativeCompile, survey: Survey) -> None:
        self._job = job
        self._survey = survey
        self.sources = Sources({} if job.piped is None else {PIPE: decode(job.piped)})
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
        passes = open_passes(self._configuration(unit._replace(flags=unit.flags.plus(*flags)))._replace(devices=()))
        passes.raise_failure()
        return passes.texts[0]

    def _configuration(self, unit: Unit) -> Configuration:
        session = self._job.session
        devices = [] if self.shows_host_alone else session.targets
        return Configuration(
            unit, devices, session.toolchain, session.catalog, session.runner, self.sources, self._survey
        )

    def _preprocessed(self, unit: Unit) -> Bundle:
        passes = open_passes(self._configuration(unit))
        passes.raise_failure()
        texts, is_given = passes.texts, self._job.session.given_specs is not None
        # A header that only a device pass reads may change in mid-compile too.
        self._survey.look_at(file for text in texts for file in text.elided.files if file not in self.stand_ins)
        generic = not self._survey.may_differ and not any(text.target.includes for text in texts)
        return Bundle(unit.source, texts, is_given, generic, passes.distinct_warnings)

    def _stored(self, unit: Unit) -> Bundle | None:
        session, bundle = self._job.session, read_bundle(self._configuration(unit))
        if bundle and session.given_specs is not None:
            return bundle.for_devices(session.targets, unit.source)
        return bundle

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
