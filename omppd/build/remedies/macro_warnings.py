"""Warnings that the compiler withholds inside macros, and gives only because omppd's texts have them expanded.

#define SAME(a, b) ((a) == (b))
SAME(x, x)                            no warning, but `((x) == (x))` draws one
"""

from functools import cached_property

from omppd.build.messages import error_lines, warnings_in
from omppd.build.setup import Setup
from omppd.process.reruns import Rerun
from omppd.support.diagnostics import Location
from omppd.unit.causes import words_at


def _names(messages: str) -> set[str]:
    return {name for _, _, name in warnings_in(messages)}


class MacroWarnings:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def spurious(self, messages: str) -> list[str]:
        """The names of those in the messages of the host's pass that the source as written does not draw at all."""
        suspects = {name for file, line, name in warnings_in(messages) if self._may_have_macro(file, line)}
        known = suspects.intersection(self._setup.build.macro_sensitive_warnings)
        if not suspects or self._as_written is None:
            return sorted(known)
        absent = suspects - _names(self._as_written)
        # After an error, such as a variant that seems to define its base again, compilers leave out some warnings.
        if absent - known and all(line.endswith("]") for line in error_lines(self._as_written)):
            # One from the optimiser is absent too, since the source was only parsed.
            known |= self._from_parsing
        return sorted(absent & known)

    def _may_have_macro(self, file: str, line: int) -> bool:
        elided, words = self._setup.host.elided, words_at(self._setup.sources, Location(file, line), line)
        # Text from `omppdcc -E` lists no files and lacks most macros. On a distcc worker the source is unknown too.
        return not elided.files or not words or not elided.macros.keys().isdisjoint(words)

    @cached_property
    def _as_written(self) -> str | None:
        """What the compiler says of the source, with its regions elided. None if only its text is at hand."""
        setup, locate = self._setup, self._setup.host.elided.locate
        if not locate:
            return None
        setup.runner.log.again(f"{setup.unit.source} was compiled", Rerun.WARNING_IN_A_MACRO)
        return setup.compiler.preprocess(setup.unit, setup.host.target, locate, parses=True).stderr

    @cached_property
    def _from_parsing(self) -> set[str]:
        """The warnings that the same text draws once its macros are expanded."""
        setup = self._setup
        expanded = setup.unit._replace(
            source=setup.runner.write("expanded", setup.host.lowered.text), preprocessor_flags=()
        )
        return _names(setup.compiler.preprocess(expanded, setup.host.target, str, parses=True).stderr)
