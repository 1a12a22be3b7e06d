"""--omppd-sanitize. Host and device are compiled as for ThreadSanitizer, and linked with omppd's own routines."""

from omppd.command.arguments import Flags
from omppd.support.errors import Refusal
from omppd.toolchains.clang.quirks import CHECKED_DEVICE
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.embedded import run_time_files
from omppd.toolchains.interface import Toolchain

# With link-time optimisation the link would do the instrumenting.
_FOR_ANY = ("-fsanitize=thread", "-U__SANITIZE_THREAD__", "-fno-lto")
# The program's own reads must be seen, all and only: none that an optimiser has added, widened or left out.
_BY_FAMILY = {
    "gcc": "-Wno-tsan -fno-tree-loop-im -fno-hoist-adjacent-loads -fno-tree-cselim -fno-tree-sra -fno-ipa-sra",
    "clang": "-mllvm -tsan-instrument-read-before-write -mllvm -enable-load-pre=false"
    " -fno-vectorize -fno-slp-vectorize -Wno-pass-failed",
}
# GCC would put code in the place of these calls after it has instrumented the rest.
_CALLED = ["memset", "memcpy", "memmove", "mempcpy", "bzero", "bcopy", "strcpy", "stpcpy", "strncpy", "strcat"]
_INCOMPATIBLE = {"address", "thread", "memory", "leak", "hwaddress"}


def compile_flags(toolchain: Toolchain, own_flags: Flags) -> list[str]:
    if clashing := run_time_files.sanitizers(own_flags) & _INCOMPATIBLE:
        raise Refusal(f"--omppd-sanitize cannot be combined with -fsanitize={min(clashing)}", "build once with each")
    assert isinstance(toolchain, CompilerBase)
    if toolchain.family == "clang" and not toolchain.has(CHECKED_DEVICE):
        raise Refusal(f"--omppd-sanitize needs Clang {CHECKED_DEVICE.first} or later, or GCC", "leave it out")
    flags = [*_FOR_ANY, *_BY_FAMILY[toolchain.family].split()]
    if toolchain.family == "gcc":
        flags += [f"-fno-builtin-{name}" for name in _CALLED]
        flags += ["-mstringop-strategy=libcall"] if toolchain.machine == "x86_64" else []
    return flags


def link_words(toolchain: Toolchain, flags: Flags) -> list[str]:
    """For a link that gets no embedded device, though its objects may be instrumented."""
    assert isinstance(toolchain, CompilerBase)
    return ["-x", "none", *run_time_files.hooks(toolchain, flags)]
