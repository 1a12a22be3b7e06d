"""The GPUs that Clang can build for. A trait file leads to its row by one of its `triples`."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from omppd.targets.target import Target
from omppd.toolchains.interface import LinkTarget


class Architecture(NamedTuple):
    name: str  # of its trait file
    triple: str
    builtins: str  # a pattern for the functions that only its own compile declares, without their leading `__`
    header: str  # Clang's header of its intrinsics
    linker_sign: str  # what a message of its linker holds
    address_space: str = ""  # of a global variable, as IR writes it
    parameter_suffix: str = ""  # that IR adds to the name of a kernel's pointer parameter
    processors: Mapping[str, str] = MappingProxyType({})  # Clang's names for those that the trait file calls otherwise


ARCHITECTURES = (
    Architecture(
        name="nvptx",
        triple="nvptx64-nvidia-cuda",
        builtins=r"(?:nvvm|nv)_\w+|builtin_(?:nvptx|ptx)_\w+",
        header="nvptxintrin.h",
        linker_sign="nvlink",
    ),
    Architecture(
        name="amdgcn",
        triple="amdgcn-amd-amdhsa",
        builtins=r"(?:ocml|ockl)_\w+|builtin_(?:amdgcn|r600)_\w+",
        header="amdgpuintrin.h",
        linker_sign="ld.lld: error",
        address_space="addrspace(1)",
        processors={"fiji": "gfx803"},
    ),
    Architecture(
        name="spirv64",
        triple="spirv64-intel",
        builtins=r"(?:builtin_)?spirv_\w+",
        header="spirvintrin.h",
        linker_sign="spirv-link",
        address_space="addrspace(1)",
        parameter_suffix=".coerce",
    ),
)


def architecture_of(target: Target | LinkTarget) -> Architecture | None:
    """None for the embedded device too, which runs the host's instructions."""
    return None if target.embedded else next((row for row in ARCHITECTURES if row.triple in target.triples), None)


def architecture_named(triple: str) -> Architecture | None:
    return next((row for row in ARCHITECTURES if row.triple == triple), None)


def architecture_of_ir(ir: str) -> Architecture | None:
    found = re.search(r'\ntarget triple = "(.*)"', ir)
    return architecture_named(found[1]) if found else None
