"""One run's children and temporary files. Whatever ends the run, none of either is left."""

import _signal
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from omppd import environment
from omppd.errors import Interrupted, Refusal, ToolFailed
from omppd.process.slots import Slots
from omppd.process.tree import kill_trees
from omppd.text import decode, write_file

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ENDING_SIGNALS = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP)
# Half of what Linux allows in one environment string, where a compiler driver repeats its arguments.
_LONGEST_COMMAND = 1 << 16


class Completed(NamedTuple):
    status: int
    stdout: str
    stderr: str


def _remove_tree(folder: str) -> None:
    # shutil.rmtree would do, but importing it costs a fifth of a small compile.
    for parent, folders, files in os.walk(folder, topdown=False):
        for name in files + folders:
            path = os.path.join(parent, name)
            with suppress(FileNotFoundError):
                (os.rmdir if name in folders and not os.path.islink(path) else os.unlink)(path)
    os.rmdir(folder)


class Runner:
    def __init__(self) -> None:
        self._slots = Slots()
        self._children: set[int] = set()
        self._lock = threading.RLock()
        self._stopped_by = 0
        self._names = itertools.count()
        self._handlers: dict[int, object] = {}
        root = next(folder for folder in (os.environ.get("TMPDIR"), "/tmp") if folder and os.path.isdir(folder))
        self.scratch = os.path.join(os.path.realpath(root), f"omppd-{os.urandom(6).hex()}")
        self._environment = {**environment.for_children(), "TMPDIR": self.scratch}

    def __enter__(self) -> "Runner":
        for number in _ENDING_SIGNALS:
            if _signal.getsignal(number) != _signal.SIG_IGN:
                self._handlers[number] = _signal.signal(number, self._stop)
        os.mkdir(self.scratch, 0o700)
        return self

    def __exit__(self, *_: object) -> None:
        _remove_tree(self.scratch)
        for number, handler in self._handlers.items():
            _signal.signal(number, handler)
        self.check_stopped()

    def _stop(self, number: int, _frame: object) -> None:
        """Work in progress sees the request when it next starts or awaits a child, so clean-up is never cut short."""
        with self._lock:
            self._stopped_by = number
            kill_trees(set(self._children))

    def check_stopped(self) -> None:
        if self._stopped_by:
            raise Interrupted(self._stopped_by)

    def temporary(self, name: str) -> str:
        """A path that nothing else uses. Its last part is `name`, which tools may record in their output."""
        folder = os.path.join(self.scratch, str(next(self._names)))
        os.mkdir(folder)
        return os.path.join(folder, name)

    def write(self, name: str, content: str | bytes | memoryview) -> str:
        path = self.temporary(name)
        write_file(path, content)
        return path

    def run(
        self, command: Sequence[str], extra_environment: Mapping[str, str] | None = None, stdin: str | None = None
    ) -> Completed:
        """Run `command`, reading the file `stdin` if one is given, and collect what it prints."""
        outputs = [os.memfd_create("stdout"), os.memfd_create("stderr")]
        actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_DUP2, outputs[0], 1), (os.POSIX_SPAWN_DUP2, outputs[1], 2)]
        if stdin:
            actions.append((os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0))
        with open(outputs[0], "rb") as stdout, open(outputs[1], "rb") as stderr:
            with self._slots.one(self.check_stopped):
                pid = self._spawn(self._shortened(command), {**self._environment, **(extra_environment or {})}, actions)
                # The child stays a zombie until it is off the list, so that its id is never killed after reuse.
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
                with self._lock:
                    self._children.discard(pid)
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            self.check_stopped()
            stdout.seek(0)
            stderr.seek(0)
            return Completed(status, decode(stdout.read()), decode(stderr.read()))

    def check(self, command: Sequence[str], extra_environment: Mapping[str, str] | None = None) -> Completed:
        """Like `run`, for a step that is not expected to fail."""
        completed = self.run(command, extra_environment)
        if completed.status:
            ending = f"omppd: error: '{os.path.basename(command[0])}' failed\n"
            raise ToolFailed(completed.stderr.replace(self.scratch, "<temporary>") + ending, completed.status)
        return completed

    def _shortened(self, command: Sequence[str]) -> Sequence[str]:
        if sum(map(len, command)) + len(command) < _LONGEST_COMMAND:
            return command
        start = 2 if os.path.basename(command[0]) in environment.LAUNCHERS else 1
        quoted = ('"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"\n' for word in command[start:])
        return [*command[:start], "@" + self.write("arguments", "".join(quoted))]

    def _spawn(self, command: Sequence[str], variables: dict[str, str], actions: list[tuple[object, ...]]) -> int:
        # Unlike subprocess, posix_spawn hands on the jobserver's descriptors.
        with self._lock:
            self.check_stopped()
            try:
                pid = os.posix_spawnp(
                    command[0], list(command), variables, file_actions=actions, setsigdef=environment.IGNORED_BY_PYTHON
                )
            except OSError as error:
                raise Refusal(f"cannot run '{command[0]}': {error.strerror}") from None
            self._children.add(pid)
            if self._stopped_by:
                kill_trees({pid})
            return pid

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """Do `work` on the items side by side, starting them in order. The first item's failure is the one raised."""
        pending = list(enumerate(items))[::-1]
        results: dict[int, _Result] = {}
        failures: dict[int, BaseException] = {}

        def drain() -> None:
            with suppress(IndexError):
                while True:
                    index, item = pending.pop()
                    try:
                        results[index] = work(item)
                    except BaseException as failure:
                        failures[index] = failure

        workers = [threading.Thread(target=drain) for _ in range(min(len(pending), self._slots.processors + 1) - 1)]
        for worker in workers:
            worker.start()
        drain()
        for worker in workers:
            worker.join()
        if failures:
            raise failures[min(failures)]
        return [results[index] for index in sorted(results)]
