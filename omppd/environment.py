"""What children inherit, and how the wrapped compiler is found. Cheap to import: every call comes through here."""

import _signal
import os

from omppd.errors import Refusal

# Set for every child, so that a compiler which leads back to omppd gets the real compiler instead.
NESTED = "OMPPD_NESTED"
# Python ignores these, and an ignored signal is inherited.
IGNORED_BY_PYTHON = (_signal.SIGPIPE, _signal.SIGXFSZ)
LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_WRAPPERS = ("omppdcc", "omppdc++")


def for_children() -> dict[str, str]:
    environment = {**os.environ, NESTED: "1"}
    # In the C locale Python exports LC_CTYPE=C.UTF-8, which would change the compiler's quotation marks.
    if environment.get("LC_CTYPE") == "C.UTF-8" and os.path.exists("/proc/self/environ"):
        del environment["LC_CTYPE"]
        with open("/proc/self/environ", "rb") as inherited:
            for entry in inherited.read().split(b"\0"):
                if entry.startswith(b"LC_CTYPE="):
                    environment["LC_CTYPE"] = os.fsdecode(entry.partition(b"=")[2])
    return environment


def find_on_path(name: str) -> list[str]:
    """Every executable that `name` could mean, best first."""
    paths = [name] if "/" in name else [os.path.join(folder or ".", name) for folder in os.get_exec_path()]
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)]


def find_compiler(name: str) -> str:
    """How to call the compiler `name` without calling omppd: by that name where it is safe, else by its path."""
    avoided = _WRAPPERS + LAUNCHERS if NESTED in os.environ else _WRAPPERS
    for rank, path in enumerate(find_on_path(name)):
        if os.path.basename(os.path.realpath(path)) not in avoided:
            return path if rank else name
    if os.path.basename(name) in _WRAPPERS:
        return find_compiler(os.path.basename(name).removeprefix("omppd"))
    raise Refusal(
        f"cannot find the compiler '{name}'",
        "install it (on Debian and Ubuntu: apt install gcc g++), or name another with --omppd-compiler=PROGRAM",
    )


def become(command: list[str]) -> int:
    """Replace this process by `command`."""
    for number in IGNORED_BY_PYTHON:
        _signal.signal(number, _signal.SIG_DFL)
    paths = find_on_path(command[0])
    if not paths:
        raise Refusal(f"cannot find the program '{command[0]}'")
    os.execve(paths[0], command, for_children())
