"""One run's children and temporary files. Whatever ends the run, none of either is left.

Every OpenMP compile comes through here, and `subprocess`, `threading`, `tempfile` and `shutil` together take longer to
import than a small compile takes to run.
"""

from __future__ import annotations

import _signal
import _thread
import os

from omppd.process import ending
from omppd.process.log import Log, Planned
from omppd.process.slots import Slots
from omppd.support import environment
from omppd.support.errors import Refusal, ToolFailed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any, TypeVar

    _Item = TypeVar("_Item")
    _Result = TypeVar("_Result")

# Half of what Linux allows in one environment string, where a compiler driver repeats its arguments.
_LONGEST_COMMAND = 1 << 16
_HARMLESS_IN_A_PATH = dict.fromkeys(b"/._-+@~ ")
_ANY_BYTES = ("utf-8", "surrogateescape")
# omppd reads the tools' messages, so they must not be translated. This leaves the locale's quotation marks.
_UNTRANSLATED = {"LANGUAGE": "C"}
# With one of these in its environment, GCC adds to a dependency file. Only the user's own command may.
RULE_VARIABLES = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")


class Completed:
    __slots__ = ("status", "stderr", "stdout")

    def __init__(self, status: int, stdout: str, stderr: str) -> None:
        self.status = status  # negative for the signal that killed it
        self.stdout = stdout
        self.stderr = stderr

    def _replace(self, **changes: Any) -> Completed:
        return Completed(**{name: getattr(self, name) for name in self.__slots__} | changes)


def _remove_tree(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _remove_tree(entry.path)
        else:
            os.unlink(entry.path)
    os.rmdir(folder)


def _temporary_root() -> str:
    """The folder in which GCC would put its temporary files, or the next if the tools would misread its name."""
    folders = [*map(os.environ.get, ("TMPDIR", "TMP", "TEMP")), "/tmp", "/var/tmp"]
    usable = [os.path.realpath(each) for each in folders if each and os.path.isdir(each) and os.access(each, os.W_OK)]
    plain = [folder for folder in usable if folder.isascii() and folder.translate(_HARMLESS_IN_A_PATH).isalnum()]
    return next(iter(plain + usable), None) or os.path.realpath(".")


class Runner:
    def __init__(self, log: Log | None = None) -> None:
        self.log = log or Log()
        self._slots = Slots()
        self._names = iter(range(1 << 62))
        self._handlers: dict[int, object] = {}
        self.scratch = os.path.join(_temporary_root(), f"omppd-{os.urandom(6).hex()}")
        self._environment = {**environment.for_children(), "TMPDIR": self.scratch}
        self._for_users_own = {name: self._environment.pop(name) for name in RULE_VARIABLES if name in os.environ}
        self._for_users_own["LANGUAGE"] = os.environ.get("LANGUAGE", "")
        self._identities: dict[str, tuple[object, ...]] = {}

    def __enter__(self) -> Runner:
        with ending.undisturbed:
            self._handlers = ending.catch_signals()
            # If omppd inherited an ignored SIGCHLD, it could not get the status of its children.
            self._handlers[_signal.SIGCHLD] = _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
            os.mkdir(self.scratch, 0o700)
            ending.clean_ups.append(self._abandon)
        return self

    def __exit__(self, failure_kind: type | None, *_: object) -> None:
        try:
            if not failure_kind and any(os.path.basename(self.scratch) in line for line in self.log.commands):
                self.log.comment(f"These commands need the folder {self.scratch}. Remove it when you are done.")
            else:
                _remove_tree(self.scratch)
        finally:
            ending.clean_ups.remove(self._abandon)
            self._slots.close()
            for number, handler in self._handlers.items():
                _signal.signal(number, handler)

    def _abandon(self) -> None:
        """Other threads may still be writing files, but not in a folder that has lost its name."""
        self._slots.give_back_all()
        if os.path.isdir(self.scratch):
            os.rename(self.scratch, f"{self.scratch}-ended")
            _remove_tree(f"{self.scratch}-ended")

    def compiler_key(self, name: str) -> tuple[object, ...]:
        """Changes when the name comes to mean another compiler.

        A wrapper such as mpicc may choose one by any variable or file, so it is asked each time what it would run.
        """
        if name not in self._identities:
            key = environment.program_key(name)
            if environment.may_be_wrapper(name):
                plan = self.run([name, "-###", "-E", "-x", "c", os.devnull])
                key += (plan.status, plan.stderr.replace(os.getcwd(), ""))
            self._identities[name] = key
        return self._identities[name]

    def temporary(self, name: str) -> str:
        """A path that nothing else uses. Its last part is `name`, which tools may record in their output."""
        folder = os.path.join(self.scratch, str(next(self._names)))
        os.mkdir(folder)
        return os.path.join(folder, name)

    def write(self, name: str, content: str | bytes | memoryview) -> str:
        path = self.temporary(name)
        try:
            with open(path, "wb") as file:
                file.write(content.encode(*_ANY_BYTES) if isinstance(content, str) else content)
        except OSError as error:
            raise Refusal(f"cannot write in {os.path.dirname(self.scratch)}: {error.strerror}") from None
        return path

    def run(
        self, command: Sequence[str], extra_environment: Mapping[str, str] | None = None, stdin: str | None = None
    ) -> Completed:
        """Run `command`, reading the file `stdin` if one is given, and collect what it prints."""
        variables = {**self._environment, **_UNTRANSLATED, **(extra_environment or {})}
        with open(os.memfd_create("stdout"), "rb") as stdout, open(os.memfd_create("stderr"), "rb") as stderr:
            actions: list[tuple[object, ...]] = [
                (os.POSIX_SPAWN_DUP2, stdout.fileno(), 1),
                (os.POSIX_SPAWN_DUP2, stderr.fileno(), 2),
            ]
            if stdin:
                actions.append((os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0))
            slot = self._slots.take()
            try:
                status = self._await(self._spawn(self._shortened(command), variables, actions))
            finally:
                self._slots.give_back(slot)
            if status < 0:
                from omppd.process.tree import kill_trees, writing_to

                # A linker that outlives its driver would write the output after omppd has removed it.
                kill_trees(writing_to(stderr.fileno()))
            stdout.seek(0)
            stderr.seek(0)
            completed = Completed(status, stdout.read().decode(*_ANY_BYTES), stderr.read().decode(*_ANY_BYTES))
        if status < 0:
            completed.stderr += f"omppd: error: '{os.path.basename(command[0])}' was ended by signal {-status}\n"
        return completed

    def produce(self, command: Sequence[str], stdin: str | None = None, is_users_own: bool = False) -> Completed:
        """Like `run`, for the command that does a step's real work. A plan prints it instead.

        The user's own command speaks the user's language.
        """
        if self.log.is_planning:
            self.log.command(self._shortened(command), stdin=stdin)
            raise Planned
        return self.run(command, self._for_users_own if is_users_own else None, stdin)

    def check(self, command: Sequence[str], extra_environment: Mapping[str, str] | None = None) -> Completed:
        """Like `run`, for a step that is not expected to fail."""
        completed = self.run(command, extra_environment)
        if completed.status:
            explanation = Refusal(f"'{os.path.basename(command[0])}' failed") if completed.status > 0 else None
            raise ToolFailed(completed.stderr.replace(self.scratch, "<temporary>"), completed.status, explanation)
        return completed

    def _shortened(self, command: Sequence[str]) -> Sequence[str]:
        if sum(map(len, command)) + len(command) < _LONGEST_COMMAND:
            return command
        start = environment.compiler_position(command) + 1
        return [*command[:start], self.response_file(command[start:])]

    def response_file(self, words: Sequence[str]) -> str:
        """One word that stands for these."""
        quoted = ('"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"\n' for word in words)
        return "@" + self.write("arguments", "".join(quoted))

    def _spawn(self, command: Sequence[str], variables: dict[str, str], actions: list[tuple[object, ...]]) -> int:
        # Unlike subprocess, posix_spawn hands on the jobserver's descriptors.
        with ending.undisturbed:
            try:
                pid = os.posix_spawnp(
                    command[0],
                    list(command),
                    variables,
                    file_actions=actions,
                    setsigmask=(),
                    setsigdef=environment.IGNORED_BY_PYTHON,
                )
            except OSError as error:
                raise Refusal(f"cannot run '{command[0]}': {error.strerror}") from None
            ending.children.add(pid)
            return pid

    def _await(self, pid: int) -> int:
        # The child stays a zombie until it is off the list, so that its id is never killed after reuse.
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        with ending.undisturbed:
            ending.children.discard(pid)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def both(self, first: Callable[[], _Item], second: Callable[[], _Result]) -> tuple[_Item, _Result]:
        """Do two different things side by side."""
        steps: list[Callable[[], Any]] = [first, second]
        one, other = self.map(lambda step: step(), steps)
        return one, other

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """Do `work` on the items side by side, starting them in order. The earliest item's failure is raised."""
        numbered = list(enumerate(items))
        pending = iter(numbered)
        results: dict[int, _Result] = {}
        failures: dict[int, BaseException] = {}

        def drain() -> None:
            for index, item in pending:
                try:
                    results[index] = work(item)
                except BaseException as failure:
                    failures[index] = failure

        def help_out(at_work: _thread.LockType) -> None:
            ending.leave_signals_to_main_thread()
            drain()
            at_work.release()

        workers = [_thread.allocate_lock() for _ in range(min(len(numbered) - 1, self._slots.processors))]
        for at_work in workers:
            at_work.acquire()
            _thread.start_new_thread(help_out, (at_work,))
        drain()
        for at_work in workers:
            at_work.acquire()
        if failures:
            raise failures[min(failures)]
        return [results[index] for index, _ in numbered]
