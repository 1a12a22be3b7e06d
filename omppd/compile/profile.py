"""All that a native compile needs to know of the compiler and the targets, remembered in one cache entry.

With it, a unit that has no device code and no variants needs no toolchain and no trait file. Cheap to import.
"""

from __future__ import annotations

from omppd.command import options
from omppd.command.properties import MAY_BE_FOR_DEVICES, PER_SOURCE
from omppd.compile.job import Job
from omppd.support import cache


class Profile:
    def __init__(
        self,
        macros: list[str],
        standard_folders: list[str],
        own_folders: list[str],
        offload_flags: list[str],
        kernels_need_passes: bool,
        has_embedded_target: bool,
        release_warning: str,
        has_begin_declare_target: bool,
    ) -> None:
        self.macros = macros  # that some pass defines and the plain compiler does not
        self.standard_folders = standard_folders
        self.own_folders = own_folders  # of the headers that come with the compiler
        self.offload_flags = offload_flags  # that a native compile gets in place of the user's
        self.kernels_need_passes = kernels_need_passes  # even if they are the same for every target
        self.has_embedded_target = has_embedded_target
        self.release_warning = release_warning
        self.has_begin_declare_target = has_begin_declare_target


def load_profile(job: Job) -> Profile:
    command, source = job.command, job.source
    key = (
        "profile",
        job.runner.compiler_key(job.compiler[-1]),
        cache.stamp(__file__),
        (source.language, source.is_language_given),
        list(command.flags(options.COMPILE).without(PER_SOURCE)),
        command.words(options.OFFLOAD),
        list(command.flags(options.PREPROCESS).only(MAY_BE_FOR_DEVICES)),
        [word for word in command.own_words if word != "--omppd-plan"],
    )
    return Profile(**cache.remember_until_changed(key, lambda: (vars(_ask(job)), job.session.configuration_files())))


def _ask(job: Job) -> Profile:
    from omppd.toolchains.interface import SharedCodeBuild

    session, toolchain, build = job.session, job.session.toolchain, job.build
    has_headers = any(target.headers(job.unit.flags) for target in session.targets)
    native_code_serves = isinstance(build, SharedCodeBuild) and not build.flags_for_kernels
    # With no device, the compiler alone would have said the same of the other flags.
    flags = job.command.flags(options.OFFLOAD, *((options.COMPILE, options.PREPROCESS) if session.targets else ()))
    return Profile(
        macros=sorted({*session.catalog.vocabulary.macros, *toolchain.gpu_macros, "__OMPPD__"}),
        standard_folders=list(toolchain.standard_folders(job.unit.cxx)),
        own_folders=list(toolchain.own_folders()),
        offload_flags=toolchain.native_offload_flags(flags),
        kernels_need_passes=has_headers or not native_code_serves,
        has_embedded_target=any(target.embedded for target in session.targets),
        release_warning=toolchain.release_warning,
        has_begin_declare_target=toolchain.has_begin_declare_target,
    )
