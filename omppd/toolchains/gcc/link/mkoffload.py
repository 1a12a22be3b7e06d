"""Running GCC's own `lto-wrapper` and `mkoffload`, which turn device code into an object that holds an image."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd.support.environment import find_on_path
from omppd.support.patterns import lazy_pattern
from omppd.support.text import c_string, read_bytes, write_file
from omppd.toolchains.assembly import in_c, included_bytes
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.architectures import Gpu

_NOISE = lazy_pattern(
    r"\[Leaving .*|compilation terminated\.|(?:\w+ )?(?:mkoffload|lto-wrapper|collect2): .*returned \d+ exit status"
    r"|lto1: note: disable pass .*|lto1: warning: visibility attribute not supported .*"
)
_BYTE_ARRAY = lazy_pattern(r"static unsigned char gcn_code\[\] = \{(?:[\s\d,]*|\n#embed .*\n)\};")
# The image registers itself through omppd's run time, and before any constructor of the program can launch a kernel.
_REDIRECTIONS = (
    "-DGOMP_offload_register_ver=omppd_register_gpu",
    "-DGOMP_offload_unregister_ver=omppd_unregister_gpu",
    "-Dconstructor=constructor(101)",
    "-Ddestructor=destructor(101)",
)
# Messages are cached with the image, so they give an input's number, and not a name that may change.
INPUT = lazy_pattern(r"<device code (\d+)>")


class MkoffloadRun(NamedTuple):
    status: int
    messages: str
    folder: str  # of the files that it left
    stem: str  # of those files, if it succeeded


def run_mkoffload(
    gcc: CompilerBase, gpu: Gpu, gpu_driver: str, objects: Sequence[bytes], flags: Sequence[str]
) -> MkoffloadRun:
    """Stops at the C text that holds the image, which `compile_image` compiles."""
    listing = gcc.runner.temporary("objects")
    folder = os.path.dirname(listing)
    paths = [f"{folder}/{number}.o" for number in range(len(objects))]
    for path, content in zip(paths, objects, strict=True):
        write_file(path, content)
    write_file(listing, "".join(f"{line}\n" for line in [len(paths), *paths]))
    # `mkoffload` ends by compiling that C text with $COLLECT_GCC, so it is given one that does nothing.
    idle_compiler = f"{folder}/true"
    os.symlink(os.path.abspath(find_on_path("true")[0]), idle_compiler)
    all_flags = [*flags, "-save-temps", "-dumpdir", f"{folder}/image."]
    environment = {
        "COLLECT_GCC": idle_compiler,
        "COMPILER_PATH": f"{gcc.description.variables['COMPILER_PATH']}:{os.path.dirname(gpu_driver)}",
        "COLLECT_GCC_OPTIONS": " ".join("'" + flag.replace("'", "'\\''") + "'" for flag in all_flags),
        "OFFLOAD_TARGET_NAMES": gpu.triple,
    }
    command = [gcc.tool("lto-wrapper"), f"-foffload-objects={listing}"]
    gcc.runner.log.command(command, environment)
    completed = gcc.runner.run(command, environment)
    lines = (line for line in completed.stderr.splitlines(keepends=True) if not _NOISE.fullmatch(line.strip()))
    messages = re.sub(rf"{re.escape(folder)}/(\d+)\.o", r"<device code \1>", "".join(lines))
    messages = re.sub(rf"{re.escape(folder)}/[\w.-]*", f"<image for {gpu.triple}>", messages)
    return MkoffloadRun(completed.status, messages, folder, completed.stdout.partition("\n")[0].removesuffix(".o"))


def _as_bytes(path: str) -> str:
    declaration = f'extern unsigned char gcn_code[{os.path.getsize(path)}] __attribute__((visibility("hidden")));'
    return in_c(included_bytes("gcn_code", path)) + declaration


def compile_image(gcc: CompilerBase, stem: str, descriptor: str, text: str) -> bytes:
    """The object passes the symbol `descriptor` to omppd's run time in place of a host table. `text` is its C."""
    # Compiling an AMD image as a list of numbers takes ten times as long as building it.
    text = _BYTE_ARRAY.sub(lambda _: _as_bytes(f"{stem}.mkoffload.hsaco"), text)
    source = gcc.runner.write("omppd-image.c", f"#line 1 {c_string('omppd-image.c')}\n{text}")
    flags = [*_REDIRECTIONS, f"-D__OFFLOAD_TABLE__={descriptor}", "-fPIC", "-w"]
    gcc.runner.check([gcc.driver, *gcc.description.flags, *flags, "-c", "-x", "c", source, "-o", f"{source}.o"])
    return read_bytes(f"{source}.o")
