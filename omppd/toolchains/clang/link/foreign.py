"""Offload objects that Clang made by itself. A link uses a copy that has been given a manifest."""

import re
from collections.abc import Sequence

from omppd.abi.facts import TableEntry
from omppd.binary.elf import Elf
from omppd.manifest import Manifest, Parts, bare_pass, foreign_manifest
from omppd.targets.target import Spec
from omppd.toolchains.clang.architectures import architecture_named
from omppd.toolchains.clang.compile.sealing import with_manifest
from omppd.toolchains.clang.images import SECTION, Image, read_images
from omppd.toolchains.common import CompilerBase


def kernels_in(elf: Elf) -> list[str]:
    found = (re.fullmatch(r"\.(__omp_offloading_.*)\.region_id", symbol.name) for symbol in elf.symbols)
    return [match[1] for match in found if match]


def _label(image: Image) -> str:
    gpu = architecture_named(image.triple)
    return str(Spec(gpu.name, image.processor)) if gpu else "cpu"


def adopt(clang: CompilerBase, elf: Elf, known: Sequence[Manifest]) -> str | None:
    section = elf.find(SECTION)
    # The device's run time is a library of Clang's own, which its linker takes by itself.
    if not section or "libomptarget" in elf.name:
        return None
    own = {manifest.part(found.code) for manifest in known for found in manifest.passes}
    images = [image for image in read_images(elf.contents(section).tobytes(), elf.name) if image.content not in own]
    if not images:
        return None
    parts, passes = Parts(), []
    for label, image in {_label(image): image for image in images}.items():
        code = parts.add(b"".join(other.content for other in images if _label(other) == label))
        embedded = label == "cpu"
        passes.append(bare_pass(label, embedded, [] if embedded else [image.triple], image.processor, code))
    claimed = {entry.symbol for manifest in known for entry in manifest.kernels}
    manifest = foreign_manifest(elf.name, elf.data, "clang", "Clang")._replace(
        models=["omp"],
        targets_given=True,
        kernels=[TableEntry(name) for name in kernels_in(elf) if name not in claimed],
        passes=passes,
        parts=parts,
    )
    original = clang.runner.write("original.o", elf.data)
    return clang.runner.write("adopted.o", with_manifest(clang, original, [*known, manifest]))
