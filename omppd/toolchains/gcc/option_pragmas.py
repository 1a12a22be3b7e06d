"""`#pragma GCC target` and `#pragma GCC optimize` change macros such as `__AVX2__`, but not in an older `gcc -E`."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from omppd.command.properties import MACHINE, OPTIMISATION
from omppd.support.diagnostics import Location, reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import LineMap, is_inside
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc import quirks
from omppd.unit.source import Unit

_PRAGMA = lazy_pattern(r"#pragma\s+GCC\s+(target|optimize|push_options|pop_options|reset_options)\b(.*)")
_WORD = lazy_pattern(r"\b__\w+")


def check_macros(
    gcc: CompilerBase, unit: Unit, text: str, own_folders: Sequence[str], read: Callable[[str], str]
) -> None:
    """Refuses a preprocessed text if a line under such a pragma names a macro that the pragma changes."""
    lines, given = LineMap(text), list(unit.flags.only(MACHINE, OPTIMISATION))

    unseen = [name for name, releases in quirks.UNSEEN_PRAGMAS.items() if gcc.has(releases)]

    def macros(flags: Sequence[str]) -> set[str]:
        return set(gcc.ask(*given, *flags, "-E", "-dM", "-x", "c", os.devnull).stdout.splitlines())

    for start, stop, flags in _stretches(lines, own_folders, len(text), unseen):
        with_pragma = macros(flags)
        changed = {line.split()[1] for line in macros(()) ^ with_pragma} if with_pragma else set()
        # The C library asks about optimisation only to choose between equivalent definitions.
        with_system = any(flag.startswith("-m") for flag in flags)
        first, last = lines.at(start), lines.at(stop)
        last_line = last.line if last.file == first.file and stop < len(text) else None
        texts = ["\n".join(read(first.file).split("\n")[first.line : last_line])]
        entered = (marker for offset, marker in lines.markers if start < offset <= stop)
        files = {marker.file for marker in entered if with_system or not marker.system} - {first.file}
        texts += [read(file) for file in files if not is_inside(file, own_folders)]
        if named := sorted(changed.intersection(_WORD.findall("\n".join(texts)))):
            problem = f"this pragma changes {named[0]}, which the preprocessor of {gcc.version} does not see"
            way_out = f"compile the source with {' '.join(flags)} instead, or use a newer GCC"
            raise reject("unsupported", problem, Location(first.file, first.line), way_out)


def _stretches(
    lines: LineMap, own_folders: Sequence[str], end: int, unseen: Sequence[str]
) -> Iterator[tuple[int, int, list[str]]]:
    """From each of the user's pragmas to the next, with the flags that say the same as those in force."""
    saved: list[list[str]] = []
    start, flags = 0, list[str]()
    for offset, line in lines.directives:
        pragma = _PRAGMA.match(line)
        if not pragma or is_inside(lines.at(offset).file, own_folders):
            continue
        if flags:
            yield start, offset, flags
        start, (name, operands) = offset, pragma.groups()
        if name == "push_options":
            saved.append(flags)
        elif name == "pop_options":
            flags = saved.pop() if saved else flags
        elif name == "reset_options":
            flags = []
        elif name in unseen:
            flags = [*flags, *(_as_flag(name, word) for word in re.findall(r'[^\s"(),]+', operands))]
    if flags:
        yield start, end, flags


def _as_flag(pragma: str, word: str) -> str:
    if pragma == "target":
        return f"-m{word}"
    if word.startswith(("-", "O")):
        return "-" + word.removeprefix("-")
    return f"-O{word}" if word.isdigit() or word == "s" else f"-f{word}"
