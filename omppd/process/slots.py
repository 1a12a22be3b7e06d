"""How many children may run at once: what make's jobserver grants, else one a processor."""

import os
import select
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def _advertised_jobserver() -> str | None:
    words = os.environ.get("MAKEFLAGS", "").split()
    found = [word.partition("=")[2] for word in words if word.startswith(("--jobserver-auth=", "--jobserver-fds="))]
    return found[-1] if found else None


def _open_jobserver(address: str) -> int | None:
    # Reopening gives a description of our own, which can be non-blocking without disturbing make's.
    path = address[5:] if address.startswith("fifo:") else f"/proc/self/fd/{address.partition(',')[0]}"
    with suppress(OSError):
        # make 4.3 advertises descriptors that it has closed, unless the recipe is marked `+`.
        if stat.S_ISFIFO(os.stat(path).st_mode):
            return os.open(path, os.O_RDWR | os.O_NONBLOCK)
    return None


class Slots:
    def __init__(self) -> None:
        address = _advertised_jobserver()
        self._jobserver = _open_jobserver(address) if address else None
        self.processors = len(os.sched_getaffinity(0))
        self._own = threading.Semaphore(1 if address else self.processors)

    @contextmanager
    def one(self, check_stopped: Callable[[], None]) -> Iterator[None]:
        token = self._acquire(check_stopped)
        try:
            yield
        finally:
            if token and self._jobserver is not None:
                os.write(self._jobserver, token)
            else:
                self._own.release()

    def _acquire(self, check_stopped: Callable[[], None]) -> bytes:
        """A jobserver token, or no bytes for a slot of our own."""
        while not self._own.acquire(blocking=self._jobserver is None):
            assert self._jobserver is not None
            check_stopped()
            with suppress(BlockingIOError):
                return os.read(self._jobserver, 1)
            select.select([self._jobserver], [], [], 0.01)
        return b""
