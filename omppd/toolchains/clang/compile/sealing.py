"""Turning the host pass's object into omppd's."""

from omppd import manifest as manifests
from omppd.kernels.markers import GPU_NUMBER, gpu_number
from omppd.manifest import Manifest
from omppd.process.reruns import Rerun
from omppd.support.diagnostics import unsupported
from omppd.support.errors import ToolFailed
from omppd.support.text import encode, read_bytes, read_text
from omppd.toolchains.assembly import manifest_section
from omppd.toolchains.clang.compile.compiled import HostPass
from omppd.toolchains.clang.compile.edits.fit_to_host import with_shape, with_teams_by_gpu
from omppd.toolchains.clang.compile.kernels import launched_shapes
from omppd.toolchains.clang.images import SECTION, as_device_code
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.interface import unit_symbol


def seal(clang: CompilerBase, source: str, host: HostPass, manifest: Manifest | None, stage: str) -> bytes:
    ir = _with_gpu_launches(host.ir, manifest) if manifest else host.ir
    path = host.path
    if stage == "assembly" or ir != host.ir:
        clang.runner.log.again(f"{source} was compiled", Rerun.ASSEMBLY_WANTED if ir == host.ir else Rerun.TEAMS_DIFFER)
        path = clang.runner.temporary("host")
        completed = host.pipeline.from_ir(ir, path, as_assembly=stage == "assembly")
        if completed.status:
            raise ToolFailed(completed.stderr, completed.status)
    if not manifest:
        return read_bytes(path)
    if stage == "assembly":
        symbol = unit_symbol(manifest.id)
        return encode(
            f"{read_text(path)}.globl {symbol}\n.set {symbol}, 0\n{manifest_section(manifests.encode(manifest))}"
        )
    return with_manifest(clang, path, [manifest], _code_for_plain_links(manifest))


def _code_for_plain_links(manifest: Manifest) -> bytes:
    """Where passes agree, Clang can link the object by itself."""
    parts = dict.fromkeys(found.code for found in manifest.passes)
    return b"".join(map(manifest.part, parts)) if all(found.agrees for found in manifest.passes) else b""


def with_manifest(clang: CompilerBase, path: str, records: list[Manifest], device_code: bytes = b"") -> bytes:
    """The last record is new to the object."""
    sections = {manifests.SECTION: b"".join(map(manifests.encode, records))}
    if device_code:
        sections[SECTION] = device_code
    flags = [f"--add-symbol={unit_symbol(records[-1].id)}=0,global"]
    for name, content in sections.items():
        action = "update" if len(records) > 1 else "add"
        flags += [
            f"--{action}-section={name}={clang.runner.write('section', content)}",
            f"--set-section-flags={name}=readonly,exclude",
        ]
    output = clang.runner.temporary("sealed.o")
    clang.runner.check([clang.tool("objcopy"), *flags, path, output])
    return as_device_code(read_bytes(output)) if device_code else read_bytes(output)


def _with_gpu_launches(ir: str, manifest: Manifest) -> str:
    """The host's launch says how many teams and threads a GPU starts. The embedded device starts its own."""
    gpus = [found for found in manifest.passes if not found.embedded]
    for index, kernel in enumerate(manifest.kernels):
        asked = {found.target: placed for found in gpus for placed in found.kernels if placed.host_index == index}
        if all(placed.teams is None and placed.threads is None for placed in asked.values()):
            continue
        own = launched_shapes(ir)[kernel.symbol].threads
        threads = _most_threads([own if placed.threads is None else placed.threads for placed in asked.values()])
        teams = {placed.teams for placed in asked.values()}
        if len(teams) == 1:
            ir = with_shape(ir, kernel.symbol, teams.pop(), threads)
        elif GPU_NUMBER in ir:
            by_gpu = {gpu_number(label): placed.teams for label, placed in asked.items() if placed.teams is not None}
            ir = with_teams_by_gpu(with_shape(ir, kernel.symbol, None, threads), kernel.symbol, by_gpu)
        else:
            text = f"the kernel {kernel.symbol} has another number of teams on one GPU than on another"
            raise unsupported(text, "write each GPU's number in the 'num_teams' clause itself", manifest.source)
    return ir


def _most_threads(limits: list[int | None]) -> int | None:
    """An image records its kernel's own constant limit, to which the run time lowers the launch's."""
    known = [limit for limit in limits if limit is not None]
    return max(known) if len(known) == len(limits) else None
