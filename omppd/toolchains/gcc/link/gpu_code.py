"""The code that each unit gives a GPU, and its division into images."""

from collections.abc import Sequence
from functools import cached_property

from omppd.binary.elf import Elf, with_only
from omppd.manifest import NO_PART, Manifest, PassRecord
from omppd.support.diagnostics import unsupported
from omppd.support.errors import Refusal
from omppd.toolchains.gcc.sections import (
    OPTIONS,
    device_sections,
    external_definitions,
    module_ids,
    unit_modules,
)
from omppd.toolchains.interface import LinkRequest, LinkTarget, LinkUnit

MODEL_FLAGS = {"omp": "-fopenmp", "acc": "-fopenacc"}


class GpuCode:
    """One unit's share of an image."""

    def __init__(self, unit: LinkUnit, target: LinkTarget) -> None:
        self.unit = unit
        self.own_pass = _own_pass(unit, target)
        self.record: PassRecord | Manifest = self.own_pass or unit.manifest
        self._elf = Elf(unit.manifest.part(self.own_pass.code), unit.name) if self.own_pass else unit.elf
        modules = module_ids(self._elf) if self.own_pass else unit_modules(unit.elf, unit.manifest.id)
        self.is_empty = not modules
        if self.is_empty and (self.record.kernels or self.record.variables or self.record.defines):
            raise Refusal(f"{unit.name} has lost its device code", "was it stripped? build it again")
        self._sections = device_sections(self._elf, modules)

    @property
    def recorded_options(self) -> bytes:
        return self._sections[OPTIONS]

    def object_for(self, model: str) -> bytes:
        """Each compile records its flags, and `mkoffload` refuses to see both -fopenmp and -fopenacc."""
        other = next(flag for name, flag in MODEL_FLAGS.items() if name != model)
        options = self.recorded_options.replace(f"'{other}'".encode(), f"'-fno-{other[2:]}'".encode())
        return with_only(self._elf, self._sections | {OPTIONS: options})

    @cached_property
    def definitions(self) -> set[str]:
        return external_definitions(Elf(with_only(self._elf, self._sections), self.unit.name))


def _own_pass(unit: LinkUnit, target: LinkTarget) -> PassRecord | None:
    """None if the host pass's code is to be used. For a GPU that the unit has no pass for, another's twin is better."""
    twins = (found for found in unit.manifest.passes if found.agrees and not found.embedded)
    found = unit.pass_for(target) or next(twins, None)
    return found if found and found.code != NO_PART else None


def codes_by_model(request: LinkRequest, target: LinkTarget) -> dict[str, list[GpuCode]]:
    """OpenMP and OpenACC need different code from a GPU's compiler, so each gets an image.

    In each list, the units that use the host pass's code come first. Only a device's own pass marks the start of its
    variables, and they are taken to reach as far as the next mark.
    """
    codes = [GpuCode(unit, target) for unit in request.units if unit.serves(target)]
    # A unit is empty here if all of its device code stands in other targets' regions.
    codes = sorted((code for code in codes if not code.is_empty), key=lambda code: code.own_pass is not None)
    models = [model for model in MODEL_FLAGS if any(model in code.unit.manifest.models for code in codes)]
    if len(models) > 1:
        return _divided(codes, target)
    if not codes:
        return {}
    if models:
        return {models[0]: codes}
    is_openacc_alone = request.flags.has("-fopenacc") and not request.flags.has("-fopenmp")
    return {"acc" if is_openacc_alone else "omp": codes}


def _divided(codes: Sequence[GpuCode], target: LinkTarget) -> dict[str, list[GpuCode]]:
    definers = {symbol: code for code in reversed(codes) for symbol in code.definitions}
    for_openacc = _with_needs([code for code in codes if "acc" in code.unit.manifest.models], definers)
    for_openmp = _with_needs(
        [code for code in codes if code not in for_openacc or "omp" in code.unit.manifest.models], definers
    )
    for code in codes:
        if code in for_openmp and code in for_openacc and code.unit.manifest.models:
            raise unsupported(
                f"OpenMP kernels and OpenACC kernels both need {code.unit.name}, which holds kernels, and GCC cannot"
                f" put the two kinds in one image for {target.label}",
                "keep each kind of kernel in units of its own, and what both call in a unit with no kernel",
            )
    return {
        "omp": [code for code in codes if code in for_openmp],
        "acc": [code for code in codes if code in for_openacc],
    }


def _with_needs(roots: list[GpuCode], definers: dict[str, GpuCode]) -> set[GpuCode]:
    reached, pending = set(roots), list(roots)
    while pending:
        needed = {definers[symbol] for symbol in pending.pop().record.needs if symbol in definers} - reached
        reached |= needed
        pending += needed
    return reached
