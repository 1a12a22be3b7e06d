"""Which regions of a trace one target keeps, and what that elides in each inclusion."""

from collections import defaultdict
from typing import NamedTuple

from omppd.openmp.clause import SelectorReader
from omppd.openmp.directive import Directive, parse_directive
from omppd.openmp.matching import Context, keeps_region
from omppd.openmp.model import Selector
from omppd.regions.blanking import END_OF_FILE, Span
from omppd.regions.trace import Inclusion, Leave, Pragma, Trace
from omppd.support.diagnostics import Location, Rejected, reject

NESTING_LIMIT = 256


class TracedRegion(NamedTuple):
    """A region, by its two pragmas in the preprocessor's output."""

    begin: Pragma
    end: Pragma
    selector: Selector  # with those of the enclosing regions
    kept: bool
    headers: tuple[str, ...]  # the files entered inside


class _Open(NamedTuple):
    begin: Pragma
    selector: Selector | None  # None inside an elided region, where nothing is read
    kept: bool
    inclusions_before: int


def judge_regions(trace: Trace, context: Context, reader: SelectorReader) -> "Verdicts":
    verdicts = Verdicts(context, reader)
    verdicts.follow(trace)
    return verdicts


class Verdicts:
    def __init__(self, context: Context, reader: SelectorReader) -> None:
        self._context = context
        self._reader = reader
        self._kept: dict[Selector, bool] = {}  # in this context
        self._open: list[_Open] = []
        self._elided: Pragma | None = None
        # For each header entered inside an elided region: how many regions were open, and whether it ended one.
        self._entered_elided: dict[Inclusion, tuple[int, bool]] = {}
        self.inclusions: list[Inclusion] = []
        self.regions: list[TracedRegion] = []
        self.spans: dict[Inclusion, list[Span]] = defaultdict(list)
        self.gone: set[Inclusion] = set()  # headers that only an elided region includes
        # Elided headers that must still be read, since each holds one end of a region whose other end is elsewhere.
        self.unbalanced: set[Inclusion] = set()
        self.begin_lines: dict[Inclusion, set[int]] = defaultdict(set)
        self.errors: list[Rejected] = []

    def follow(self, trace: Trace) -> None:
        for event in trace.events:
            if isinstance(event, Inclusion):
                self._enter(event)
            elif isinstance(event, Leave):
                self._leave(event.inclusion)
            elif directive := parse_directive(event.text):
                self._obey(directive, event)
        self.regions.sort(key=lambda region: region.begin.start)

    @property
    def unclosed(self) -> Location | None:
        return self._open[-1].begin.location if self._open else None

    def elide_through(self, inclusion: Inclusion, line: int) -> None:
        """The preprocessor gave up at this line. If an elided region was open, blank that much of it."""
        if self._elided:
            self._add_spans(self._elided, inclusion, line + 1)

    def _enter(self, inclusion: Inclusion) -> None:
        self.inclusions.append(inclusion)
        if self._elided:
            self._entered_elided[inclusion] = (len(self._open), False)

    def _leave(self, inclusion: Inclusion) -> None:
        state = self._entered_elided.pop(inclusion, None)
        if state == (len(self._open), False):
            self.gone.add(inclusion)
        elif state:
            self.unbalanced.add(inclusion)
        if state:
            self.spans[inclusion].append(Span(0, END_OF_FILE))

    def _obey(self, directive: Directive, pragma: Pragma) -> None:
        if directive.name == "begin declare variant":
            self._begin(directive, pragma)
        elif directive.name == "end declare variant":
            if not self._elided and (directive.clauses or directive.argument is not None or directive.unparsed):
                self.errors.append(reject("bad-selector", "'end declare variant' takes no clause", pragma.location))
            self._end(pragma)
        elif not self._elided:
            self._context, self._kept = self._context.after(directive), {}

    def _begin(self, directive: Directive, pragma: Pragma) -> None:
        if len(self._open) == NESTING_LIMIT:
            text = f"regions nest deeper than the limit of {NESTING_LIMIT}"
            raise reject("unsupported", text, pragma.location, "is an 'end declare variant' missing?")
        self.begin_lines[pragma.inclusion].add(pragma.location.line)
        selector, kept = None, False
        if not self._elided:
            try:
                selector = self._reader.read_region(directive, pragma.location, self._outer())
                if selector not in self._kept:
                    self._kept[selector] = keeps_region(selector, self._context)
                kept = self._kept[selector]
            except Rejected as error:
                # It may stem from a macro that is yet to be elided, so it counts only in the last round.
                self.errors.append(error)
                selector, kept = self._outer() or Selector(), True
            self._elided = None if kept else pragma
        self._open.append(_Open(pragma, selector, kept, len(self.inclusions)))

    def _outer(self) -> Selector | None:
        return self._open[-1].selector if self._open else None

    def _end(self, pragma: Pragma) -> None:
        if not self._open:
            text = "'end declare variant' has no 'begin declare variant'"
            self.errors.append(reject("unbalanced-region", text, pragma.location, "remove it, or add the begin"))
            return
        begin, selector, kept, inclusions_before = self._open.pop()
        for inclusion, (depth, _) in self._entered_elided.items():
            if depth > len(self._open):
                self._entered_elided[inclusion] = (depth, True)
        if selector is not None:
            headers = tuple(inclusion.file for inclusion in self.inclusions[inclusions_before:])
            self.regions.append(TracedRegion(begin, pragma, selector, kept, headers))
        if begin is self._elided:
            self._add_spans(begin, pragma.inclusion, pragma.location.line)
            self._elided = None
            self._entered_elided.clear()

    def _add_spans(self, begin: Pragma, end: Inclusion, end_line: int) -> None:
        after, before = _lines_through(begin.inclusion, begin.location.line), _lines_through(end, end_line)
        common = next(inclusion for inclusion in after if inclusion in before)
        self.spans[common].append(Span(after[common], before[common]))
        for inclusion in after.keys() - before.keys():
            self.spans[inclusion].append(Span(after[inclusion], END_OF_FILE))
        for inclusion in before.keys() - after.keys():
            self.spans[inclusion].append(Span(0, before[inclusion]))


def _lines_through(inclusion: Inclusion, line: int) -> dict[Inclusion, int]:
    """The line being read in an inclusion and in each of its includers, innermost first."""
    lines = {inclusion: line}
    while inclusion.parent:
        lines[inclusion.parent] = inclusion.line_in_parent
        inclusion = inclusion.parent
    return lines
