"""What a signal does: it ends omppd at once, whatever its threads are computing, and leaves nothing behind.

The handler never returns, so no `finally` runs. What must be undone is therefore listed here. Cheap to import.
"""

from __future__ import annotations

import _signal
import _thread
import os

from omppd.support.errors import end_by_signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SIGNALS = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGQUIT)

children: set[int] = set()
# They run once the children are dead, the latest first.
clean_ups: list[Callable[[], None]] = []


class _Undisturbed:
    """A short step, in any thread, that a signal waits for. None starts after a signal."""

    def __init__(self) -> None:
        self._lock = _thread.RLock()
        self._depth = 0
        self._signal = 0

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._signal and not self._depth:
            self._depth = 1
            _end(self._signal)
        self._lock.release()

    def on_signal(self, number: int, _frame: object) -> None:
        with self:
            self._signal = self._signal or number


undisturbed = _Undisturbed()


def _end(number: int) -> None:
    try:
        from omppd.process.tree import kill_trees

        kill_trees(set(children))
        for clean_up in clean_ups[::-1]:
            clean_up()
    finally:
        os._exit(end_by_signal(number))


def leave_signals_to_main_thread() -> None:
    """Only that thread runs handlers, and it would sleep on if another took the signal."""
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _SIGNALS)


def catch_signals() -> dict[int, Any]:
    """Returns the earlier handlers. A signal that is ignored, as under `nohup`, stays so."""
    caught = [number for number in _SIGNALS if _signal.getsignal(number) != _signal.SIG_IGN]
    return {number: _signal.signal(number, undisturbed.on_signal) for number in caught}
