"""omppd's C run time, compiled with the wrapped compiler and kept in the cache."""

import os
from collections.abc import Sequence

from omppd.support import cache
from omppd.support.text import read_bytes, write_file
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.embedded import run_time_files

FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "runtime")
HEADER = '#include "tables.h"\n'
_PATH_ROOM = 1024  # OMPPD_PATH_ROOM of tables.h
_FLAGS = ("-O2", "-fPIC", "-fvisibility=hidden", "-w", "-I", FOLDER, "-x", "c")


def compile_generated(gcc: CompilerBase, name: str, text: str) -> str:
    source = gcc.runner.write(f"{name}.c", HEADER + text)
    gcc.runner.check([gcc.driver, *gcc.description.flags, *_FLAGS, "-O0", source, "-c", "-o", f"{source}.o"])
    return f"{source}.o"


def prebuilt(gcc: CompilerBase, name: str, flags: Sequence[str] = ("-c",), dependency: str = "") -> str:
    """The path of a copy of runtime/NAME.c, compiled. A shared object can name a `dependency` that does not exist."""
    path = gcc.runner.temporary(f"omppd-{name}.o")
    compiler = [gcc.driver, *gcc.description.flags, *_FLAGS]

    def build() -> bytes:
        stubs = [f"{path}.so"] if dependency else []
        for stub in stubs:
            gcc.runner.check([*compiler, os.devnull, "-shared", "-nostdlib", f"-Wl,-soname,{dependency}", "-o", stub])
        source = os.path.join(FOLDER, f"{name}.c")
        gcc.runner.check([*compiler, source, "-x", "none", "-Wl,--no-as-needed", *stubs, *flags, "-o", path])
        return read_bytes(path)

    content = cache.remember(
        ("runtime", name, tuple(flags), gcc.driver, gcc.description.flags, run_time_files.stamp(gcc)), build
    )
    write_file(path, content)
    return path


def _plugin_flags(slot: str) -> tuple[str, ...]:
    """libgomp opens its plugins by name, and a library that is loaded under that name satisfies it."""
    # A C++ or Fortran driver would add its own libraries.
    libraries = ("-nodefaultlibs", "-Wl,--as-needed", "-lpthread", "-ldl", "-lc", "-lgcc")
    return ("-shared", "-s", f"-DSLOT_{slot}", f"-Wl,-soname,libgomp-plugin-{slot}.so.1", *libraries)


def gate(gcc: CompilerBase, slot: str) -> str:
    """runtime/gpus.c puts the real plugin's path in place of the dependency."""
    return prebuilt(gcc, "gate", _plugin_flags(slot), "#" * _PATH_ROOM)
