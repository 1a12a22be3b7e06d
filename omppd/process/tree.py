"""Stopping a child with all that it started. A compiler driver that is killed leaves its compiler running."""

import _signal
import os
import time
from contextlib import suppress

_GRACE_SECONDS = 2


def _state_and_parent(pid: int) -> tuple[bytes, int]:
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            state, parent = status.read().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return b"X", 0
    return state, int(parent)


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _children(parents: set[int]) -> set[int]:
    return {pid for pid in _all_pids() if _state_and_parent(pid)[1] in parents}


def writing_to(descriptor: int) -> set[int]:
    """The processes whose standard error is this private file: a child's descendants, even once it has died."""
    private, found = os.fstat(descriptor), set()
    for pid in _all_pids():
        with suppress(OSError):
            if os.path.samestat(os.stat(f"/proc/{pid}/fd/2"), private):
                found.add(pid)
    return found - {os.getpid()}


def kill_trees(roots: set[int]) -> None:
    """Returns when none of them can write a file any more."""
    # Freeze each generation first, so that none can start a child unseen.
    doomed: set[int] = set()
    generation = roots
    while generation:
        _send(generation, _signal.SIGSTOP)
        doomed |= generation
        generation = _children(doomed) - doomed
    # A catchable signal lets a linker or launcher remove its half-written output.
    _send(doomed, _signal.SIGTERM)
    _send(doomed, _signal.SIGCONT)
    deadline = time.monotonic() + _GRACE_SECONDS
    while doomed and time.monotonic() < deadline:
        time.sleep(0.005)
        doomed = {pid for pid in doomed if _state_and_parent(pid)[0] not in (b"Z", b"X")}
    _send(doomed, _signal.SIGKILL)


def _send(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
