"""The text of each of a unit's passes: made from its source, or read from what `omppdcc -E` made of that."""

import os
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from omppd.command.properties import SHAPES_MESSAGES
from omppd.compile.job import Job
from omppd.compile.native import NativeCompile
from omppd.kernels.sites import has_device_code
from omppd.regions.source import Sources
from omppd.support.diagnostics import Rejected
from omppd.support.text import decode, encode, write_file
from omppd.survey.signs import spells_device_directive
from omppd.survey.sources import Survey
from omppd.syntax.unit import Parsed
from omppd.targets.target import Target
from omppd.unit.agreement import agrees
from omppd.unit.bundle import Bundle, read_bundle
from omppd.unit.passes import Configuration, Passes, PassText, open_passes
from omppd.unit.source import PIPE

# They are wrong in any unit, whichever pass finds them.
_MISTAKES = ("unbalanced-region", "bad-selector")


class Texts(NamedTuple):
    configuration: Configuration
    bundle: Bundle
    has_device_code: bool
    # Under -MG: the path of each empty file that stands in for a missing header, and that header's name.
    stand_ins: dict[str, str]

    @property
    def host(self) -> PassText:
        return self.bundle.texts[0]

    @property
    def sources(self) -> Sources:
        return self.configuration.sources

    @property
    def are_equal(self) -> bool:
        """Line markers do not count, since each macro on the command line adds one."""
        host, *devices = self.bundle.texts
        return all(text.elided.files == host.elided.files and agrees(host, text) for text in devices)

    def host_with(self, flags: Sequence[str]) -> PassText:
        """The host's text once more, with flags that shape a listing."""
        unit = self.configuration.unit
        passes = open_passes(self.configuration._replace(unit=unit._replace(flags=unit.flags.plus(*flags)), devices=()))
        passes.raise_failure()
        return passes.texts[0]


def shows_host_alone(job: Job) -> bool:
    return job.outputs.stage == "text" and job.command.has("-P", "-dM")


def open_texts(job: Job, native: NativeCompile, survey: Survey) -> Texts:
    session, unit = job.session, job.unit
    stand_ins: dict[str, str] = {}
    if job.outputs.stage == "rules" and job.command.has("-MG"):
        folder, stand_ins = _stand_ins_for_missing_headers(job, native)
        unit = unit._replace(preprocessor_flags=(*unit.preprocessor_flags, ("-idirafter", folder)))
    sources = Sources({} if job.piped is None else {PIPE: decode(job.piped)})
    devices = [] if shows_host_alone(job) else session.targets
    configuration = Configuration(unit, devices, session.toolchain, session.catalog, session.runner, sources, survey)
    bundle = read_bundle(configuration)
    if not bundle:
        bundle = _from_source(job, native, configuration, stand_ins)
    elif session.given_specs is not None:
        bundle = bundle.for_devices(session.targets, unit.source)
    return Texts(configuration, bundle, any(has_device_code(text.lowered) for text in bundle.texts), stand_ins)


def _from_source(job: Job, native: NativeCompile, configuration: Configuration, stand_ins: dict[str, str]) -> Bundle:
    passes, survey = open_passes(configuration), configuration.survey
    if passes.host and passes.failures and not _needs_devices(job, native, passes):
        passes = _with_hosts_text(passes, passes.host)
    passes.raise_failure()
    # A header that only a device pass reads may change in mid-compile too.
    survey.look_at(file for text in passes.texts for file in text.elided.files if file not in stand_ins)
    generic = not survey.may_differ and not any(target.includes for target in configuration.targets)
    are_targets_given = job.session.given_specs is not None
    return Bundle(configuration.unit.source, passes.texts, are_targets_given, generic, passes.distinct_warnings)


def _needs_devices(job: Job, native: NativeCompile, passes: Passes) -> bool:
    assert passes.host
    configuration, files = passes.configuration, passes.host.elided.files
    rejections = (failure for failure in passes.failures.values() if isinstance(failure, Rejected))
    if passes.has_device_code or any(each.diagnostics[0].rule in _MISTAKES for each in rejections):
        return True
    system = {configuration.sources.real_path(file) for file, is_system in files.items() if is_system}
    users = set(map(configuration.sources.real_path, [*files, *configuration.survey.files])) - system
    if not any(spells_device_directive(encode(configuration.sources.get(file).text)) for file in users):
        return False
    failed = [device for device in configuration.devices if device.label in passes.failures]
    return job.piped is not None or _may_keep_device_code(job, native, configuration, failed)


def _may_keep_device_code(job: Job, native: NativeCompile, configuration: Configuration, failed: list[Target]) -> bool:
    """A preprocessor reads on past any error but a missing header, and so shows which `#if`s these targets take."""
    folder, _ = _stand_ins_for_missing_headers(job, native)
    unit = configuration.unit
    unit = unit._replace(preprocessor_flags=(*unit.preprocessor_flags, ("-idirafter", folder)))
    unit = unit._replace(flags=unit.flags.without(SHAPES_MESSAGES))
    for device in failed:
        completed = configuration.preprocessor.preprocess(unit, device, str)
        if "fatal error" in completed.stderr or not completed.stdout:
            return True
        if has_device_code(Parsed(completed.stdout, configuration.dialect)):
            return True
    return False


def _with_hosts_text(passes: Passes, host: PassText) -> Passes:
    """A unit with no device code needs nothing from a device's pass."""
    texts = [host]
    for device in passes.configuration.devices:
        texts.append(copy(host))
        texts[-1].target = device
    return passes._replace(texts=texts, failures={}, warnings={host.label: passes.warnings[host.label]})


def _stand_ins_for_missing_headers(job: Job, native: NativeCompile) -> tuple[str, dict[str, str]]:
    """A preprocessor that prints text stops at a missing header. So each gets an empty file, in the folder returned."""
    session = job.session
    names: set[str] = set()
    for target in (session.host, *session.targets):
        defines = [f"-D{name}={value}" for name, value in (("__OMPPD__", "1"), *target.defines)]
        names.update(path for path in native.scan(defines) or () if not os.path.exists(path))
    # The folder lies deep enough that a name such as ../../a.h stays inside omppd's own.
    depth = max((name.count("../") for name in names), default=0)
    folder = session.runner.temporary("missing") + "/up" * depth
    os.makedirs(folder)
    stand_ins: dict[str, str] = {}
    for name in names:
        if not os.path.isabs(name):
            path = os.path.join(folder, name)
            os.makedirs(os.path.dirname(os.path.normpath(path)), exist_ok=True)
            write_file(os.path.normpath(path), "")
            stand_ins |= {path: name, os.path.normpath(path): name}
    return folder, stand_ins
