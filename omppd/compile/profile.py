"""All that a native compile needs to know of the compiler and the targets, remembered in one cache entry.

With it, a unit that has no device code and no variants needs no toolchain and no trait file. Cheap to import.
"""

from __future__ import annotations

from omppd.command import options
from omppd.command.arguments import Command
from omppd.support import cache, environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from omppd.compile.job import Job

# They tell nothing of the compiler or the targets, and many builds give each source its own.
_PER_SOURCE = ("-W", "-frandom-seed=", "-MJ", "-dumpbase", "-dumpdir", "--serialize-diagnostics", "-aux-info")


class Profile:
    macros: list[str]  # that some pass defines and the plain compiler does not
    standard_folders: list[str]
    own_folders: list[str]
    offload_flags: list[str]  # those of the user's that a native compile keeps
    scan_flags: list[str]  # with which a preprocessor writes no side file
    device_code_needs_passes: bool
    has_embedded_target: bool

    def __init__(self, job: Job) -> None:
        command, source = job.command, job.source
        key = (
            "profile",
            environment.compiler_key(job.compiler[-1]),
            cache.stamp(__file__),
            (source.language, source.is_language_given),
            _shared_flags(command),
            command.words(options.OFFLOAD),
            [word for word in command.own_words if not word.startswith("--omppd-plan")],
        )
        vars(self).update(cache.remember_until_changed(key, lambda: _ask(job)))


def _shared_flags(command: Command) -> list[str]:
    compiling = (argument for argument in command.arguments if argument.role == options.COMPILE)
    return [word for argument in compiling if not argument.option.startswith(_PER_SOURCE) for word in argument.words]


def _ask(job: Job) -> tuple[dict[str, Any], list[str]]:
    session, toolchain = job.session, job.session.toolchain
    has_headers = any(target.headers(job.unit.flags) for target in session.targets)
    facts = {
        "macros": sorted({*session.catalog.vocabulary.macros, "__OMPPD__"}),
        "standard_folders": list(toolchain.standard_folders(job.unit.cxx)),
        "own_folders": list(toolchain.own_folders()),
        "offload_flags": toolchain.offload_flags_for_host(job.command.words(options.OFFLOAD)),
        "scan_flags": toolchain.flags_without_side_files(_shared_flags(job.command)),
        "device_code_needs_passes": has_headers or not job.build.native_serves_devices,
        "has_embedded_target": any(target.embedded for target in session.targets),
    }
    return facts, session.configuration_files()
