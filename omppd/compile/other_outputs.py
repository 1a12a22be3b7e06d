"""What Clang can write in place of a whole object: one side's code, IR, or the findings of its analyser."""

from omppd.command import options
from omppd.compile.checked_object import checked_round
from omppd.compile.job import Job
from omppd.compile.listings import Listings
from omppd.compile.native import NativeCompile
from omppd.compile.objects import host_kernel_names
from omppd.compile.per_target import setup_of
from omppd.compile.texts import Texts, open_texts
from omppd.support.diagnostics import unsupported
from omppd.support.errors import Refusal
from omppd.support.text import encode, without_markers
from omppd.survey.sources import Survey
from omppd.targets.target import HOST
from omppd.toolchains.interface import PerDeviceBuild


def write_other_output(job: Job, native: NativeCompile, survey: Survey, may_differ: bool) -> None:
    build, command, targets = job.build, job.command, job.session.targets
    if not isinstance(build, PerDeviceBuild):
        _natively(job, native, command.words(options.OFFLOAD))
        return
    if command.side == "device" and not targets:
        raise Refusal("--offload-device-only needs a device", "name one with --omppd-targets or --offload-arch")
    if not may_differ and not any(target.includes for target in targets):
        _natively(job, native, build.offload_flags(targets, command.side))
        return
    texts = open_texts(job, native, survey)
    job.say(*job.session.allowances.enforce(texts.bundle.warnings))
    if command.stage == "text":
        shown = texts.bundle.texts[1:] if command.side == "device" else [texts.host]
        text = "".join(each.lowered.text for each in shown)
        job.deliver(job.outputs.main, encode(without_markers(text) if command.has("-P") else text))
    elif command.side == "device":
        _for_devices(job, build, texts)
    else:
        _for_host(job, build, texts)
    if not command.only_plans:
        Listings(job, texts).write_rules()


def _natively(job: Job, native: NativeCompile, offload_flags: list[str]) -> None:
    if job.command.only_plans:
        heading = f"{job.source.value}: one native compile: it has no variant and no target's macro"
        job.runner.log.step(heading, lambda: native.run(offload_flags))
    else:
        job.report(native.run(offload_flags))


def _ending(job: Job) -> list[str]:
    return job.command.words(options.STAGE, options.OUTPUT)


def _for_host(job: Job, build: PerDeviceBuild, texts: Texts) -> None:
    targets = job.session.targets
    if texts.has_device_code and targets and not job.command.side and job.command.stage != "analysis":
        text = f"{job.unit.source} differs by target, and omppd can put its passes only in an object or in assembly"
        raise unsupported(text, "with -emit-llvm, add --offload-host-only or --offload-device-only")

    def write() -> None:
        job.report(build.host_output(targets, texts.host.lowered.text, _ending(job)))

    if job.command.only_plans:
        job.runner.log.step(f"{job.unit.source}: the host's pass alone", write)
    else:
        write()


def _for_devices(job: Job, build: PerDeviceBuild, texts: Texts) -> None:
    """Each output is the code that an object would hold, so the passes are checked as usual."""
    build, paths = build.for_device_outputs(job.session.targets, _ending(job))
    setup = setup_of(job, texts._replace(has_device_code=True))._replace(build=build)
    if job.unit.has_modules:
        from omppd.compile.cxx_modules.interfaces import Imports

        setup = Imports(job.session, texts.configuration, setup.texts).for_passes(setup)
    if job.command.only_plans:
        from omppd.build.settle import plan_first_round

        plan_first_round(setup)
        return
    final = checked_round(job, setup)
    names = {final.compiled[label]: host_kernel_names(final.facts[HOST], final.facts[label]) for label in paths}
    codes = build.contents(final.compiled[HOST], names).devices
    for label, path in paths.items():
        job.say(codes[final.compiled[label]].messages)
        job.deliver(path, codes[final.compiled[label]].content)
