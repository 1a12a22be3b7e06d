"""The GPUs that GCC can build for. A trait file leads to its row by one of its `triples`."""

from typing import NamedTuple

from omppd.targets.isas import features_of, processor_of
from omppd.targets.target import Target
from omppd.toolchains.interface import LinkTarget


class Gpu(NamedTuple):
    triple: str
    isa_option: str
    plugin: str  # libgomp's name for it
    device_type: int  # libgomp's number for it
    assembly: str  # the language from which link/image_tables.py reads an image's tables
    has_libraries_per_isa: bool  # whether code links only with libraries that were built for its own ISA

    def isa_flags(self, isa: str) -> list[str]:
        """`gfx90a:xnack+` gives `-march=gfx90a -mxnack=on`."""
        flags = [self.isa_option + processor_of(isa)]
        for feature in features_of(isa):
            name, state = feature[:-1].replace("sramecc", "sram-ecc"), "on" if feature.endswith("+") else "off"
            flags.append(f"-m{name}={state}")
        return flags


NVPTX = Gpu("nvptx-none", "-misa=", "nvptx", device_type=5, assembly="ptx", has_libraries_per_isa=False)
AMDGCN = Gpu("amdgcn-amdhsa", "-march=", "gcn", device_type=8, assembly="gcn", has_libraries_per_isa=True)
GPUS = (NVPTX, AMDGCN)


def gpu_of(target: Target | LinkTarget) -> Gpu | None:
    return next((gpu for gpu in GPUS if gpu.triple in target.triples), None)
