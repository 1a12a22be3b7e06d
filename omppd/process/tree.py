"""Stopping a child with all that it started. A compiler driver that is killed leaves its compiler running."""

import _signal
import os
from contextlib import suppress


def _parents() -> dict[int, int]:
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as status:
            parents[int(name)] = int(status.read().rpartition(b")")[2].split()[1])
    return parents


def kill_trees(roots: set[int]) -> None:
    # Freeze each generation first, so that none can start a child unseen.
    doomed: set[int] = set()
    generation = roots
    while generation:
        _send(generation, _signal.SIGSTOP)
        doomed |= generation
        generation = {pid for pid, parent in _parents().items() if parent in doomed} - doomed
    # A catchable signal lets a linker or launcher remove its half-written output.
    _send(doomed, _signal.SIGTERM)
    _send(doomed, _signal.SIGCONT)


def _send(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
