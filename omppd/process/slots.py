"""How many children may run at once: what make's jobserver grants, else one a processor."""

import os
import stat

from omppd.process import ending


def _advertised_jobserver() -> str | None:
    # Behind ` -- ` stand the variables of make's command line.
    words = os.environ.get("MAKEFLAGS", "").partition(" -- ")[0].split()
    found = [word.partition("=")[2] for word in words if word.startswith(("--jobserver-auth=", "--jobserver-fds="))]
    return found[-1] if found else None


def _open_jobserver(address: str) -> int | None:
    if address.startswith("fifo:"):
        ends = [address.removeprefix("fifo:")]
    else:
        ends = [f"/proc/self/fd/{descriptor}" for descriptor in address.split(",")]
    try:
        # make 4.3 advertises descriptors that it has closed, unless the recipe is marked `+`.
        first, last = os.stat(ends[0]), os.stat(ends[-1])
        if not stat.S_ISFIFO(first.st_mode) or not os.path.samestat(first, last):
            return None
        # Reopening gives a description of our own, which can be non-blocking without disturbing make's.
        return os.open(ends[0], os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        return None


class Slots:
    """A free slot is a byte in a pipe, as in make's jobserver.

    omppd's own pipe holds the slots that it need not ask for: one under make, else one for each processor.
    """

    def __init__(self) -> None:
        address = _advertised_jobserver()
        self._jobserver = _open_jobserver(address) if address else None
        self.processors = len(os.sched_getaffinity(0))
        self._own, self._own_return = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        os.write(self._own_return, b"+" * (1 if address else self.processors))
        self._taken: list[tuple[int, bytes]] = []
        self._returns = {self._own: self._own_return}
        if self._jobserver is not None:
            self._returns[self._jobserver] = self._jobserver

    def take(self) -> tuple[int, bytes]:
        """Wait for a slot. The result is what `give_back` needs."""
        while True:
            for pipe, back in self._returns.items():
                try:
                    with ending.undisturbed:
                        self._taken.append((back, os.read(pipe, 1)))
                        return self._taken[-1]
                except BlockingIOError:
                    continue
            import select

            poll = select.poll()
            for pipe in self._returns:
                poll.register(pipe, select.POLLIN)
            poll.poll()

    def give_back(self, slot: tuple[int, bytes]) -> None:
        with ending.undisturbed:
            self._taken.remove(slot)
            os.write(*slot)

    def give_back_all(self) -> None:
        while self._taken:
            self.give_back(self._taken[0])

    def close(self) -> None:
        for descriptor in {*self._returns, self._own_return}:
            os.close(descriptor)
