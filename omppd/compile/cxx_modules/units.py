"""A source that is a C++20 module unit or imports one; and Clang's compile of an interface file to an object."""

import os

from omppd.command import options
from omppd.command.arguments import Argument
from omppd.command.outputs import discarded_on_failure
from omppd.compile.cxx_modules.interfaces import Imports, append_record, record_in
from omppd.compile.job import Job
from omppd.compile.listings import Listings
from omppd.compile.native import NativeCompile
from omppd.compile.per_target import build, compile_texts
from omppd.compile.texts import Texts
from omppd.process import Completed
from omppd.survey.sources import Survey


def compile_module_unit(job: Job, native: NativeCompile, survey: Survey, texts: Texts, new_survey: Survey) -> bool:
    """Returns whether the user's own command did the work."""
    imports = Imports(job.session, texts.configuration, texts.bundle.texts)
    if job.outputs.stage in ("text", "rules"):
        # The interfaces that it imports need not exist yet.
        return compile_texts(job, native, survey, texts, may_be_native=True)
    imports.check_header_units(new_survey)
    imports.check_variants([texts.host])
    has_device_code = texts.has_device_code or imports.have_device_code
    bundle = texts.bundle._replace(generic=not survey.may_differ and imports.are_generic)
    texts = texts._replace(bundle=bundle, has_device_code=has_device_code)
    modules, name = job.session.toolchain.modules(job.command), imports.own.provided
    devices_need_text = bool(job.session.targets) and not modules.serves_every_target
    is_recorded = name and (has_device_code or not bundle.generic or devices_need_text)
    path = modules.written_file(name, job.outputs.main) if is_recorded else None
    with discarded_on_failure(None if job.command.only_plans else path):
        is_native = _compile(job, native, survey, texts, imports)
        if path and not job.command.only_plans:
            if not is_native:
                job.report(modules.write_for_host(job.unit, texts.host.lowered.text, path))
            if os.path.isfile(path):
                append_record(path, Listings(job, texts).record())
    return is_native


def _compile(job: Job, native: NativeCompile, survey: Survey, texts: Texts, imports: Imports) -> bool:
    if job.command.has("-fmodule-only") and imports.own.provided and not job.command.only_plans:
        # GCC then writes the interface, and no object.
        compiled = job.build.host(texts.host.lowered.text, False, False, ())
        job.report(Completed(compiled.status, "", compiled.messages))
        Listings(job, texts).write_rules()
        return True
    if not texts.has_device_code:
        return compile_texts(job, native, survey, texts, may_be_native=True)
    build(job, texts, imports.for_passes)
    return False


def job_for_interface_file(job: Job) -> Job | None:
    """One that compiles the texts which the file records. None if it records none."""
    record = record_in(job.source.value)
    if record is None:
        return None
    path = job.runner.write("interface.ii", record)
    inner = Job(job.command, job.compiler, job.runner, Argument([path], options.INPUT, "", path, "c++-cpp-output"))
    inner.outputs, inner.messages = job.outputs, job.messages
    return inner
