"""What children inherit, and how the wrapped compiler is found. Cheap to import: every call comes through here."""

import _signal
import os
import sys

from omppd.support.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn

# How many calls of omppd stand above this process. A compiler that leads back to omppd gets the real compiler instead.
NESTED = "OMPPD_NESTED"
# Python ignores these, and an ignored signal is inherited.
IGNORED_BY_PYTHON = (_signal.SIGPIPE, _signal.SIGXFSZ)
LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
WRAPPERS = ("omppdcc", "omppdc++")
# Programs that take options of their own, and then run the rest of their command.
PREFIXES = ("env", "nice", "ionice", "time", "timeout", "taskset", "stdbuf", "nohup", "flock")
_DRIVERS = ("gcc", "g++", "gfortran", "clang", "clang++")
COMPILERS = (*_DRIVERS, "cc", "c++", "mpicc", "mpiCC", "mpicxx", "mpic++", "f95", "mpif77", "mpif90", "mpifort")
# In the path of each script that stands in for a compiler under the make fragment.
STAND_IN_MARK = "/omppd-stand-in"
# They change which programs and standard headers a compiler uses.
_VARIABLES = ("PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH", "CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG")
# Enough for the deepest types that omppd accepts.
_PYTHON_FRAMES = 8000


def settle() -> None:
    """Make this process independent of how it was started."""
    # Paths are found in sources and in tools' output, so they must be decoded as those are.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # A file of omppd's would take the number of a closed stream. What stands in for it cannot be written or inherited.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(descriptor)
    sys.setrecursionlimit(_PYTHON_FRAMES)
    # What omppd starts must find the real compilers, and not what the make fragment has put before them.
    for name in ("PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"):
        if name in os.environ:
            os.environ[name] = ":".join(folders := without_stand_ins(os.environ[name]))
            if not folders:
                del os.environ[name]


def without_stand_ins(search_path: str) -> list[str]:
    folders = search_path.split(":")
    return [each for each in folders if STAND_IN_MARK not in each and not each.endswith("/omppd/hooks/bypassed")]


def nesting() -> int:
    depth = os.environ.get(NESTED, "")
    return int(depth) if depth.isdecimal() else 0


def is_below_distcc() -> bool:
    """distcc refuses to run below itself."""
    return "_DISTCC_SAFEGUARD" in os.environ


def as_inherited() -> dict[str, str]:
    environment = dict(os.environ)
    # In the C locale Python exports LC_CTYPE=C.UTF-8, which would change the compiler's quotation marks.
    if environment.get("LC_CTYPE") == "C.UTF-8" and os.path.exists("/proc/self/environ"):
        del environment["LC_CTYPE"]
        with open("/proc/self/environ", "rb") as inherited:
            for entry in inherited.read().split(b"\0"):
                if entry.startswith(b"LC_CTYPE="):
                    environment["LC_CTYPE"] = os.fsdecode(entry.partition(b"=")[2])
    return environment


def for_children() -> dict[str, str]:
    return {**as_inherited(), NESTED: str(nesting() + 1)}


def is_assignment(word: str) -> bool:
    return "=" in word and word.partition("=")[0].isidentifier()


def plain_name(path: str) -> str:
    """`gcc` for /usr/bin/x86_64-linux-gnu-gcc-12."""
    return os.path.basename(path).rstrip("0123456789.-").rpartition("-")[2]


def prefix_length(command: "Sequence[str]") -> int:
    """How many words stand before the compiler and its known launchers: 2 in `env LANG=C ccache gcc -c a.c`."""
    first, *rest = command
    if os.path.basename(first) == "cmake" and rest[:1] == ["-E"] and rest[1:] and (length := prefix_length(rest[1:])):
        return 2 + length
    takes_options = is_assignment(first) or os.path.basename(first) in PREFIXES
    if not takes_options and plain_name(first) in COMPILERS + LAUNCHERS:
        return 0
    # An unknown launcher may have long options, as in `scorep --user gcc`. But `nvcc --compiler-bindir g++` is none.
    options = next((at for at, word in enumerate(rest) if word[:2] != "--" or word == "--compiler-bindir"), 0)
    for position, word in enumerate(rest if takes_options else rest[: options + 1], 1):
        is_known = plain_name(word) in COMPILERS + LAUNCHERS
        if not is_assignment(word) and word[:1] != "-" and (is_known or (takes_options and find_on_path(word))):
            return position
    return 0


def compiler_position(command: "Sequence[str]") -> int:
    """The index of the compiler: 1 in `ccache gcc -c a.c`, but 0 in `distcc -c a.c`, which names none."""
    position = 0
    while (
        position + 1 < len(command)
        and os.path.basename(command[position]) in LAUNCHERS
        and not command[position + 1].startswith(("-", "@"))
    ):
        position += 1
    return position


def find_on_path(name: str) -> list[str]:
    """Every executable that `name` could mean, best first."""
    folders = os.environ.get("PATH", os.defpath).split(":")
    paths = [name] if "/" in name else [f"{folder or '.'}/{name}" for folder in folders]
    return [path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)]


def _real_name(path: str) -> str:
    return os.path.basename(os.path.realpath(path) if os.path.islink(path) else path)


def find_compiler(name: str, past_launchers: bool = False) -> str:
    """How to call the compiler `name` without calling omppd: by that name where it is safe, else by its path.

    ccache and distcc may stand on PATH under the compiler's name.
    """
    past_launchers = past_launchers or nesting() > 0 or is_below_distcc()
    avoided = WRAPPERS + LAUNCHERS if past_launchers else WRAPPERS
    paths = find_on_path(name)
    candidates = [path for path in paths if _real_name(path) not in avoided]
    # A candidate may be a script that calls omppd again. So each deeper call of omppd skips one more candidate.
    if remaining := candidates[max(nesting() - 1, 0) :]:
        return name if remaining[0] == paths[0] else remaining[0]
    if candidates:
        raise Refusal(f"the compiler '{name}' leads back to omppd", "name the real one with --omppd-compiler=PROGRAM")
    base = os.path.basename(name)
    if base in WRAPPERS + LAUNCHERS or (paths and base != name):
        return find_compiler("cc" if base in LAUNCHERS else base.removeprefix("omppd"), past_launchers)
    raise Refusal(
        f"cannot find the compiler '{name}'",
        "install it (on Debian and Ubuntu: apt install gcc g++), or name another with --omppd-compiler=PROGRAM",
    )


def may_be_wrapper(name: str) -> bool:
    """False for a compiler's own driver, and for a launcher that stands on PATH for the next one there."""
    for path in find_on_path(name)[:1]:
        if plain_name(_real_name(path)) in _DRIVERS + LAUNCHERS and os.access(path, os.R_OK):
            with open(path, "rb", buffering=0) as program:
                return program.read(4) != b"\x7fELF"
    return True


def program_key(name: str) -> tuple[object, ...]:
    """Changes when the name comes to mean another program."""
    statuses = [os.stat(path) for path in find_on_path(name)]
    programs = [(status.st_ino, status.st_size, status.st_mtime_ns) for status in statuses]
    return (name, programs, *map(os.environ.get, _VARIABLES))


def become(command: list[str], variables: dict[str, str]) -> "NoReturn":
    """Replace this process by `command`."""
    for number in IGNORED_BY_PYTHON:
        _signal.signal(number, _signal.SIG_DFL)
    paths = find_on_path(command[0])
    if not paths:
        raise Refusal(f"cannot find the program '{command[0]}'")
    os.execve(paths[0], command, variables)
