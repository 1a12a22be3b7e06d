"""`-r --omppd-finish`: a partial link that holds its images, so that the plain compiler can link it."""

from collections.abc import Sequence

from omppd import manifest
from omppd.binary.elf import Elf, with_kept_data
from omppd.session import Session
from omppd.support.text import digest
from omppd.toolchains.interface import LinkUnit


def partial_words(session: Session, additions: Sequence[str]) -> list[str]:
    """The libraries among a link's additions are left to the program's link."""
    return [word for word in additions if word.startswith((session.runner.scratch, "-Wl,--wrap="))]


def finished(session: Session, joined: str, additions: Sequence[str], units: Sequence[LinkUnit]) -> bytes:
    """The object `joined`, with nothing that a later link could take for device code or share with another such."""
    runner, toolchain = session.runner, session.toolchain
    added = [Elf.open(word) for word in additions if word.startswith(runner.scratch)]
    private = [symbol.name for elf in added for symbol in elf.symbols if symbol.section and not symbol.local]
    private += [f"omppd_*_{unit.manifest.id}" for unit in units]
    tag = digest([unit.manifest.id for unit in units]).hex()[:16]
    before = Elf.open(joined)
    flags = [f"--remove-section={manifest.SECTION}", *toolchain.linker.finishing_edits(before, tag)]
    flags += ["--wildcard", *(f"--localize-symbol={name}" for name in private)]
    output = runner.temporary("finished.o")
    runner.check([toolchain.tool("objcopy"), *flags, joined, output])
    # A renamed section keeps its type, by which Clang's link finds device code, and lld may drop a table.
    after = Elf.open(output)
    return with_kept_data(after, after.indexes.keys() - before.indexes.keys())
