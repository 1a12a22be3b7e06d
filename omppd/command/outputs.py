"""The files that compiling one source writes, named as the compiler would name them. Cheap to import."""

import os

from omppd.command import options
from omppd.command.arguments import Argument, Command
from omppd.command.properties import SAVES_TEMPORARIES
from omppd.process import Runner, ending
from omppd.support.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_SUFFIXES = {"object": ".o", "assembly": ".s", "interface": ".pcm"}


def _without_suffix(path: str) -> str:
    return os.path.splitext(path)[0]


class Outputs:
    """Coverage notes, split DWARF and their like are named `side_prefix + side_stem` and a suffix of their own."""

    def __init__(
        self, command: Command, source: Argument, runner: Runner, driver_takes_md: "Callable[[], bool]"
    ) -> None:
        """`driver_takes_md` needs the toolchain, and so is asked only where its answer matters."""
        stem, self.source_suffix = os.path.splitext(os.path.basename(source.value))
        named = command.output if command.output not in (os.devnull, "-") else None
        self.stage = "object" if command.stage == "link" else command.stage
        if command.stage == "link":
            program = (named or "a").removesuffix(".exe")
            program = "a" if program == "a.out" else program
            # `cc k.c -o prog` writes prog-k.gcno, but `cc k.c -o k` writes k.gcno.
            is_namesake = len(command.sources) == 1 and os.path.basename(program) == stem
            self.side_prefix = program.removesuffix(stem) if is_namesake else program + "-"
            self.side_stem = stem
            is_kept = command.flags(options.COMPILE).only(SAVES_TEMPORARIES)
            self.main = f"{self.side_prefix}{stem}.o" if is_kept else runner.temporary(stem + ".o")
        else:
            folder, base = os.path.split(named or stem + self.source_suffix)
            self.side_prefix, self.side_stem = os.path.join(folder, ""), _without_suffix(base)
            default = stem + _SUFFIXES[self.stage] if self.stage in _SUFFIXES else "-"
            if source.is_header and self.stage == "object":
                default = source.value + ".gch"
            self.main = os.devnull if self.stage == "syntax" else command.output or default
        self._command, self._stem, self._driver_takes_md = command, stem, driver_takes_md
        self._for_driver = [each.value.split(",") for each in command.arguments if each.is_md_for_driver]
        self.rules = self._rules_file()

    def _rules_file(self) -> str | None:
        command = self._command
        carried = [each.value for each in command.handed_on_rules if each.option in ("-MD", "-MMD", "-MF")]
        if any(len(words) != 2 for words in self._for_driver) and self._driver_takes_md():
            carried = [words[1] for words in self._for_driver if len(words) == 2]
        explicit = next(reversed(command.values("-MF") + carried), None)
        if not command.has("-MD", "-MMD"):
            return (explicit or self.main) if command.stage == "rules" else None
        if command.output:
            return explicit or _without_suffix(command.output) + ".d"
        return explicit or (self.side_prefix if command.stage == "link" else "") + self._stem + ".d"

    @property
    def _is_asked_of_driver(self) -> bool:
        is_direct = self._command.flags(options.DEPENDENCY).has("-MD", "-MMD")
        return is_direct or (bool(self._for_driver) and self._driver_takes_md())

    @property
    def rule_target(self) -> str:
        """The preprocessor by itself names it after the source."""
        command = self._command
        is_named_by_output = command.stage not in ("rules", "text") and (
            self._is_asked_of_driver or not command.has("-MD", "-MMD")
        )
        return (command.output if is_named_by_output else None) or self._stem + ".o"

    @property
    def default_target(self) -> str:
        """Empty if the command's own targets replace it. A driver that names one does not see what is handed on."""
        command = self._command
        if command.flags(options.DEPENDENCY).has("-MT", "-MQ"):
            return ""
        if not command.has("-MT", "-MQ"):
            return self.rule_target
        if self._driver_takes_md():
            is_named_by_driver = self._is_asked_of_driver or command.stage == "rules"
        else:
            is_named_by_driver = self._is_asked_of_driver and bool(command.output) and command.stage != "text"
        return self.rule_target if is_named_by_driver else ""


def is_ordinary(path: str) -> bool:
    """Whether it may be replaced or removed, unlike /dev/null or a pipe."""
    if path == "-" or path.startswith(("/dev/fd/", "/dev/std", "/proc/")):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


def discard(*paths: str | None) -> None:
    for path in paths:
        if path and is_ordinary(path):
            try:
                os.unlink(path)
            except OSError:
                continue


class discarded_on_failure:
    def __init__(self, *paths: str | None) -> None:
        self._paths = paths

    def _discard(self) -> None:
        discard(*self._paths)

    def __enter__(self) -> None:
        with ending.undisturbed:
            ending.clean_ups.append(self._discard)

    def __exit__(self, failure_kind: type | None, *_: object) -> None:
        with ending.undisturbed:
            if failure_kind:
                self._discard()
            ending.clean_ups.remove(self._discard)


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)


def write_whole(path: str, content: bytes) -> None:
    """If it fails, no partly written file is left."""
    try:
        if not is_ordinary(path):
            _write(path, content)
            return
        partial = os.path.join(os.path.dirname(path), f".omppd-{os.urandom(6).hex()}")
        with ending.undisturbed, discarded_on_failure(partial):
            _write(partial, content)
            os.replace(partial, path)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from None
