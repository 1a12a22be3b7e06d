"""The C files of runtime/, compiled with the wrapped compiler and kept in the cache.

common/   what both processes need
host/     the core of the library that a program loads, with gcc/ or clang/
device/   the device's program
linked/   objects for the user's own links
"""

import os
from collections.abc import Callable, Sequence
from functools import cache as once

from omppd.command.arguments import Flags
from omppd.command.properties import Property
from omppd.support import cache
from omppd.support.text import c_string, digest, read_bytes
from omppd.toolchains.assembly import in_c, included_bytes
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.interface import LinkTarget, LinkUnit

FOLDER = os.path.join(os.path.dirname(__file__), "runtime")
_GCC_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "gcc", "runtime")
# A wrapper such as c99 may add a strict standard, and -fasm brings back GNU's keywords.
_FLAGS = ("-O2", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE=", "-fasm", "-w")
# A C++ or Fortran driver adds libraries of its own. Before glibc 2.34, these two were not part of the C library.
_LIBRARIES = ("-s", "-Wl,--as-needed", "-lpthread", "-ldl")
_CHOOSES_SANITIZER = Property(
    "-fsanitize=* -fno-sanitize=* -shared-libsan -shared-libasan -static-libsan -static-libasan"
)
# Under these, the device is a thread of the program.
_IN_ONE_PROCESS = {"thread", "memory"}


def _files(*folders: str) -> list[str]:
    return [os.path.join(folder, name) for folder in folders for name in sorted(os.listdir(folder))]


def _sources(*parts: str) -> list[str]:
    return [path for path in _files(*(os.path.join(FOLDER, part) for part in parts)) if path.endswith(".c")]


@once
def stamp(compiler: CompilerBase) -> str:
    """Changes whenever the compiler or any of omppd's C does."""
    files = [*compiler.description.programs, __file__, *_files(_GCC_FOLDER, *_files(FOLDER))]
    return digest([cache.stamp(path) for path in files]).hex()


def _built(compiler: CompilerBase, name: str, key: object, inputs: Callable[[], Sequence[str]]) -> str:
    def build() -> bytes:
        output = compiler.runner.temporary(name)
        compiler.runner.check([compiler.driver, *compiler.description.flags, *inputs(), "-o", output])
        return read_bytes(output)

    whole_key = ("embedded", name, key, compiler.driver, compiler.description.flags, stamp(compiler))
    return compiler.runner.write(name, cache.remember(whole_key, build))


def _compiled(compiler: CompilerBase, name: str, sources: Sequence[str], flags: Sequence[str]) -> str:
    # g++ applies -x to the next file alone.
    words = [word for source in sources for word in ("-x", "c", source)]
    return _built(compiler, name, tuple(flags), lambda: [*_FLAGS, *words, "-x", "none", *flags])


def linked_object(compiler: CompilerBase, name: str, *flags: str) -> str:
    return _compiled(compiler, f"omppd-{name}.o", [os.path.join(FOLDER, "linked", f"{name}.c")], ["-c", *flags])


def empty_plugin(compiler: CompilerBase, soname: str) -> str:
    flags = ["-shared", f"-Wl,-soname,{soname}", *_LIBRARIES]
    return _compiled(compiler, "no-devices.so", [os.path.join(FOLDER, "linked", "no_devices.c")], flags)


def host_library(compiler: CompilerBase, part: str, *flags: str) -> str:
    return _compiled(compiler, f"{part}.so", _sources("common", "host", part), ["-shared", *flags, *_LIBRARIES])


def sanitizers(flags: Flags) -> set[str]:
    """The compiler's own that a command asks for."""
    names: set[str] = set()
    for flag in flags.only(_CHOOSES_SANITIZER):
        option, _, listed = flag.partition("=")
        if option == "-fsanitize":
            names.update(listed.split(","))
        elif option == "-fno-sanitize":
            names = set() if listed == "all" else names - set(listed.split(","))
    return names


def device_program(compiler: CompilerBase, link_flags: Flags) -> str:
    """It has the run time of the link's sanitizers, which images need, but is not itself instrumented."""
    names = sanitizers(link_flags)
    flags = list(link_flags.only(_CHOOSES_SANITIZER)) if names and names.isdisjoint(_IN_ONE_PROCESS) else []

    def compiled(source: str) -> str:
        name = os.path.relpath(source, FOLDER).replace(os.sep, "-")
        return _compiled(compiler, f"{name}.o", [source], ["-c", "-fPIE"])

    def inputs() -> list[str]:
        code = compiler.runner.map(compiled, _sources("common", "device"))
        return [*code, "-pie", *flags, *_LIBRARIES, "-Wl,--no-as-needed" if flags else "-Wl,--as-needed"]

    return _built(compiler, "omppd-device", tuple(flags), inputs)


def hooks(compiler: CompilerBase, link_flags: Flags, in_image: bool = False) -> list[str]:
    """The object that serves code compiled with --omppd-sanitize, unless ThreadSanitizer's own routines are wanted."""
    if "thread" in sanitizers(link_flags) or "-ltsan" in link_flags:
        return []
    flags = ["-mcx16"] if compiler.machine == "x86_64" else []
    return [linked_object(compiler, "hooks", *flags, *(["-DIN_IMAGE", "-falign-functions=64"] if in_image else []))]


def has_unified_memory(units: Sequence[LinkUnit], target: LinkTarget) -> bool:
    """Whether the target's trait file says so."""
    return any(found.unified_memory for unit in units if (found := unit.pass_for(target)))


def module_text(
    library: str,
    program: str,
    link_flags: Flags,
    assumes_alignment: bool,
    unified: Sequence[bool],
    clauses: str = "",
    aligns_variables: bool = False,
    aligns_accesses: bool = False,
) -> tuple[str, str]:
    """C that holds the two files, and then the initializer of the `struct omppd_module` that refers to them."""
    names = {"omppd_library": library, "omppd_program": program}
    definitions = "".join(
        in_c(included_bytes(name, path))
        + f'extern __attribute__((visibility("hidden"))) const char {name}[], {name}_end[];\n'
        for name, path in names.items()
    )
    fields = [f"{{{name}, {name}_end}}" for name in names]
    fields += [
        str(int(bool(each))) for each in (sanitizers(link_flags), assumes_alignment, aligns_variables, aligns_accesses)
    ]
    fields += [f"{sum(is_unified << index for index, is_unified in enumerate(unified))}ul", c_string(clauses)]
    return definitions, f"{{{', '.join(fields)}}}"
