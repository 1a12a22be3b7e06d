"""What a link gains for the embedded device, besides its image."""

import os
from functools import partial

from omppd.support.text import read_text
from omppd.toolchains.clang import quirks
from omppd.toolchains.clang.compile.edits.embedded_pass import ANY_ALIGNMENT
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.embedded import run_time_files
from omppd.toolchains.interface import LinkRequest, LinkTarget


def embedded_parts(clang: CompilerBase, request: LinkRequest, target: LinkTarget) -> tuple[str, list[str]]:
    """C text, and objects."""
    if not clang.has(quirks.CHECKED_DEVICE):
        return "", []
    convention = ["-DARGUMENTS_IN_AN_ARRAY"] if clang.has(quirks.ARGUMENTS_IN_AN_ARRAY) else []
    builds = [
        partial(run_time_files.host_library, clang, "clang", *convention),
        partial(run_time_files.device_program, clang, request.flags),
        partial(run_time_files.linked_object, clang, "attach_clang"),
    ]
    library, program, attaching = clang.runner.map(lambda build: build(), builds)
    codes = (unit.manifest.part(found.code) for unit in request.units if (found := unit.pass_for(target)))
    definitions, module = run_time_files.module_text(
        library,
        program,
        request.flags,
        assumes_alignment=any(ANY_ALIGNMENT.encode() not in code for code in codes),
        unified=[run_time_files.has_unified_memory(request.units, target)],
    )
    text = (
        read_text(os.path.join(run_time_files.FOLDER, "common", "module.h")).replace("#pragma once", "") + definitions
    )
    text += f'__attribute__((visibility("hidden"))) const struct omppd_module omppd_module = {module};\n'
    return text, [attaching, *run_time_files.hooks(clang, request.flags)]
