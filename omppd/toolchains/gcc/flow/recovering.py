"""The device code of a unit that compiled once, which left no dump. The GPU's compiler prints it from the object."""

import os

from omppd.abi.flow.operations import Code
from omppd.abi.types import Types
from omppd.process import Runner
from omppd.support.text import read_text
from omppd.toolchains.gcc.architectures import gpu_of
from omppd.toolchains.gcc.compile.dump import with_places_on_one_line
from omppd.toolchains.gcc.flow.reader import read_untyped_code
from omppd.toolchains.gcc.link.gpu_code import MODEL_FLAGS, GpuCode
from omppd.toolchains.gcc.offload import GccOffloading
from omppd.toolchains.interface import LinkTarget, LinkUnit

# The first pass over each function, once it has been read.
_DUMP = "-fdump-tree-fixup_cfg3-lineno-uid-asmname"


def recovered_code(
    runner: Runner, compilers: GccOffloading, unit: LinkUnit, target: LinkTarget
) -> tuple[Code, Types] | None:
    gpu = gpu_of(target)
    if not gpu or target.embedded or unit.is_shared or not (driver := compilers.driver(gpu)):
        return None
    model = "acc" if list(unit.manifest.models) == ["acc"] else "omp"
    path = runner.write("code.o", GpuCode(unit, target).object_for(model))
    flags = [MODEL_FLAGS[model], "-foffload-abi=lp64", "-flinker-output=dyn", "-O0", "-fcf-protection=none"]
    completed = runner.run([driver, "-xlto", path, *flags, f"{_DUMP}={path}.dump", "-S", "-o", f"{path}.s"])
    if completed.status or not os.path.exists(f"{path}.dump"):
        return None
    return read_untyped_code(with_places_on_one_line(read_text(f"{path}.dump")), is_cxx=False)
