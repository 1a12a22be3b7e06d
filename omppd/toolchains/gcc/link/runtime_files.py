"""omppd's C run time, compiled with the wrapped compiler and kept in the cache."""

import os
from collections.abc import Sequence

from omppd.support import cache
from omppd.support.text import read_bytes, write_file
from omppd.toolchains.common import CompilerBase

FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "runtime")
HEADER = '#include "tables.h"\n'
_FLAGS = ("-O2", "-fPIC", "-fvisibility=hidden", "-I", FOLDER, "-x", "c")


def compile_generated(gcc: CompilerBase, name: str, text: str) -> str:
    source = gcc.runner.write(f"{name}.c", HEADER + text)
    gcc.runner.check([gcc.driver, *gcc.description.flags, *_FLAGS, "-O0", source, "-c", "-o", f"{source}.o"])
    return f"{source}.o"


def prebuilt(gcc: CompilerBase, name: str, flags: Sequence[str] = ("-c",)) -> str:
    """The path of a copy of runtime/NAME.c, compiled."""
    path = gcc.runner.temporary(f"omppd-{name}.o")

    def build() -> bytes:
        gcc.runner.check(
            [
                gcc.driver,
                *gcc.description.flags,
                *_FLAGS,
                os.path.join(FOLDER, f"{name}.c"),
                "-x",
                "none",
                *flags,
                "-o",
                path,
            ]
        )
        return read_bytes(path)

    inputs = [*gcc.description.programs, *(os.path.join(FOLDER, file) for file in sorted(os.listdir(FOLDER)))]
    content = cache.remember(
        ("runtime", name, tuple(flags), gcc.driver, gcc.description.flags, *map(cache.stamp, inputs)), build
    )
    write_file(path, content)
    return path


def plugin(gcc: CompilerBase, slot: str) -> str:
    """libgomp opens its plugins by name, and a library that is loaded under that name satisfies it."""
    # A C++ or Fortran driver would add its own libraries.
    libraries = ("-nodefaultlibs", "-Wl,--as-needed", "-lpthread", "-ldl", "-lc", "-lgcc")
    return prebuilt(
        gcc, "plugin", ("-shared", "-s", f"-DSLOT_{slot}", f"-Wl,-soname,libgomp-plugin-{slot}.so.1", *libraries)
    )
