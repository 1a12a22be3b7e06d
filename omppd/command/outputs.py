"""The files that compiling one source writes, named as the compiler would name them. Cheap to import."""

import os

from omppd.command import options
from omppd.command.arguments import Argument, Command
from omppd.command.properties import SAVES_TEMPORARIES
from omppd.process import Runner, ending
from omppd.support.errors import Refusal

_SUFFIXES = {"object": ".o", "assembly": ".s", "interface": ".pcm"}


def _without_suffix(path: str) -> str:
    return os.path.splitext(path)[0]


class Outputs:
    """Coverage notes, split DWARF and their like are named `side_prefix + side_stem` and a suffix of their own."""

    def __init__(self, command: Command, source: Argument, runner: Runner) -> None:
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
        # `-Wp,-MD,FILE` carries its file, and GCC then names the target after the source.
        carried = [value for value in command.values("-MD") + command.values("-MMD") if value]
        self.rules = self._rules_file(command, stem, carried)
        is_named_by_output = command.stage not in ("rules", "text") and not carried
        self.rule_target = (command.output if is_named_by_output else None) or stem + ".o"

    def _rules_file(self, command: Command, stem: str, carried: list[str]) -> str | None:
        explicit = next(reversed(command.values("-MF") + carried), None)
        if not command.has("-MD", "-MMD"):
            return (explicit or self.main) if command.stage == "rules" else None
        if command.output:
            return explicit or _without_suffix(command.output) + ".d"
        return explicit or (self.side_prefix if command.stage == "link" else "") + stem + ".d"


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
