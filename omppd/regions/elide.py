"""One target's preprocessed text, with the regions that it cannot match gone.

The text alone does not say which regions are live. So guess, preprocess, read from the output what should have been
blanked, and repeat until that is what was blanked. Each round settles at least the first disagreement.

    the source                             what the host's preprocessor reads
    #pragma omp begin declare variant …    #pragma omp begin declare variant match(device={kind(gpu)})
    #include "gpu.h"
    #pragma omp end declare variant        #pragma omp end declare variant
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from omppd.openmp.clause import SelectorReader
from omppd.openmp.directive import parse_directive
from omppd.openmp.matching import Context, keeps_region
from omppd.openmp.model import Selector
from omppd.process import Completed
from omppd.regions.attributes import attributes_as_pragmas
from omppd.regions.blanking import Depth
from omppd.regions.edits import FileEdits
from omppd.regions.listed import Listed
from omppd.regions.source import Sources, levels_climbed
from omppd.regions.trace import Inclusion, Macro, Pragma, Trace, read_trace
from omppd.regions.verdicts import Verdicts, judge_regions
from omppd.regions.view import View
from omppd.support.diagnostics import Diagnostic, Location, Rejected, reject
from omppd.support.errors import ToolFailed
from omppd.support.text import Edit, apply_edits, blanked, digest, is_inside
from omppd.targets.target import Vocabulary

ROUND_LIMIT = 500
REGION_END = "#pragma omppd end"
_REGION_BEGIN = "#pragma omppd begin "


class Preprocessing(NamedTuple):
    """How to preprocess one unit for one target."""

    source: str
    likely_files: Sequence[str]
    definitions: Sequence[str]  # of the macros on the command line
    macro_files: Sequence[str]  # read for their macros alone, so that the output does not show their regions
    own_folders: Sequence[str]  # the compiler's, whose regions are left to it
    # Preprocesses the unit, keeping `#define` lines, with every path in its flags put through the given function.
    run: Callable[[Callable[[str], str]], Completed]
    expand: Callable[[str], str]


class Region(NamedTuple):
    """A region as users see it."""

    begin: Location
    end: Location
    selector: Selector
    kept: bool
    headers: tuple[str, ...]


class Elided(NamedTuple):
    text: str  # a kept region stands between `#pragma omppd begin INDEX` and `#pragma omppd end`
    regions: Sequence[Region] = ()
    files: Mapping[str, bool] = {}  # each file that was read, and whether it is a system header
    macros: Mapping[str, Macro] = {}
    messages: str = ""
    warnings: Sequence[Diagnostic] = ()
    listing: Callable[[], str] = str  # the text with its `#define` and `#undef` lines
    had_attributes: bool = False  # that are pragmas in the text
    locate: Callable[[str], str] | None = None  # where the preprocessor read each file; None if it did not run
    inputs: Callable[[], Sequence[str]] = tuple  # by the compiler's own list, if it made one

    @property
    def kept_regions(self) -> list[Region]:
        return [region for region in self.regions if region.kept]

    @property
    def users_files(self) -> list[str]:
        return [file for file, is_system in self.files.items() if not is_system]


def region_number(pragma: str) -> int | None:
    """The index of the region that this line of an elided text begins, if it begins one."""
    number = pragma.removeprefix(_REGION_BEGIN)
    return int(number) if pragma.startswith(_REGION_BEGIN) and number.isdecimal() else None


class _Round(NamedTuple):
    completed: Completed
    text: str
    trace: Trace
    verdicts: Verdicts
    warnings: list[Diagnostic]
    stray: list[Pragma]  # of an `-imacros` file, whose other text the preprocessor drops
    locate: Callable[[str], str]


class Elision:
    def __init__(
        self, preprocessing: Preprocessing, sources: Sources, folder: str, context: Context, vocabulary: Vocabulary
    ) -> None:
        self._preprocessing = preprocessing
        self._sources = sources
        self._view = View(folder)
        self._context = context
        self._reader = SelectorReader(vocabulary)
        self._editor = FileEdits(sources, self._view, cache(self._looks_elided))

    def run(self) -> Elided:
        depth = self._depth(self._preprocessing.likely_files)
        texts = self._editor.first(self._preprocessing.likely_files, depth)
        tried: set[bytes] = set()
        errors: list[Rejected] = []
        if texts:
            self._allow_searches_by(self._preprocessing.likely_files)
        while True:
            last = self._round(texts)
            shown, files = self._state(texts), [inclusion.file for inclusion in last.verdicts.inclusions]
            self._allow_searches_by([self._view.hide(file) for file in files if self._view.holds(file)])
            read = [self._view.hide(inclusion.file) for inclusion in last.verdicts.inclusions if not inclusion.system]
            if not texts and last.verdicts.spans:
                self._allow_searches_by(read)
            if depth is not Depth.DIRECTIVES:
                depth = self._depth(read)
            wanted = self._editor.next(last.verdicts, depth, viewed=bool(texts))
            texts = self._unread(texts, last) | wanted
            if self._state(texts) == shown:
                break
            errors = self._errors(last) or errors
            tried.add(shown)
            if len(tried) > ROUND_LIMIT or self._state(texts) in tried:
                raise errors[0] if errors else self._unsettled(last)
        if not last.verdicts.errors and not last.verdicts.unclosed:
            # The last round gets the `#line` directives back, which would have confused the line numbers above.
            if last.completed.stderr:
                # The messages may be about elided lines that stayed only to show where a region ends.
                depth = Depth.EVERYTHING
            final = self._editor.next(last.verdicts, depth, viewed=bool(texts), final=True)
            if final != wanted:
                last = self._round(texts | final)
        if errors := self._errors(last):
            raise errors[0]
        if last.completed.status:
            raise ToolFailed(self._view.hide(last.completed.stderr), last.completed.status)
        return self._result(last)

    def _depth(self, paths: Sequence[str]) -> Depth:
        is_hidden = any(
            source.hides_region_pragmas or source.shares_a_region for source in map(self._sources.get, paths)
        )
        is_hidden |= any("variant" in definition for definition in self._preprocessing.definitions)
        return Depth.DIRECTIVES if is_hidden else Depth.TEXT

    def _allow_searches_by(self, paths: Sequence[str]) -> None:
        """These files may name headers that lie above their own folders."""
        by_flags = levels_climbed("".join(f"#define {each}\n" for each in self._preprocessing.definitions))
        if levels := max([by_flags, *(self._sources.get(path).levels_climbed for path in paths)]):
            self._view.search_from(map(os.path.dirname, paths), levels)

    def _looks_elided(self, pragma: str) -> bool:
        directive = parse_directive(pragma)
        try:
            selector = directive and self._reader.read_region(directive, Location(""), None)
        except Rejected:
            return False
        return selector is not None and not keeps_region(selector, self._context)

    def _round(self, texts: dict[str, str]) -> _Round:
        self._view.show(texts, self._editor.spellings)
        locate = self._view.locate if texts else str
        completed = self._preprocessing.run(locate)
        text = attributes_as_pragmas(completed.stdout)
        trace = read_trace(text, locate(self._preprocessing.source), self._preprocessing.expand)
        pragmas = [event for event in trace.events if isinstance(event, Pragma)]
        stray = [pragma for pragma in pragmas if self._preprocessing.macro_files and self._is_in_macro_file(pragma)]
        compilers = set(filter(self._is_the_compilers, {pragma.inclusion for pragma in pragmas}))
        if ignored := {*stray, *(pragma for pragma in pragmas if pragma.inclusion in compilers)}:
            trace.events[:] = [event for event in trace.events if event not in ignored]
        self._reader.warnings = []
        try:
            verdicts = judge_regions(trace, self._context, self._reader)
        except Rejected as error:
            raise self._in_user_paths(error) from None
        if completed.status and verdicts.unclosed:
            lines = re.findall(rf"^{re.escape(trace.innermost.file)}:(\d+):", completed.stderr, re.MULTILINE)
            if lines:
                verdicts.elide_through(trace.innermost, int(lines[-1]))
        return _Round(completed, text, trace, verdicts, list(self._reader.warnings), stray, locate)

    def _is_the_compilers(self, inclusion: Inclusion) -> bool:
        return is_inside(self._view.hide(inclusion.file), self._preprocessing.own_folders)

    def _is_in_macro_file(self, pragma: Pragma) -> bool:
        forced = [found.file for found in pragma.inclusion.with_includers() if not found.line_in_parent]
        names = tuple(f"/{os.path.normpath(name).lstrip('/')}" for name in self._preprocessing.macro_files)
        return any(f"/{self._view.hide(file)}".endswith(names) for file in forced)

    def _unread(self, texts: dict[str, str], last: _Round) -> dict[str, str]:
        """The edited texts of the files that the last round did not reach. The next round keeps them."""
        read = {self._sources.real_path(self._view.hide(inclusion.file)) for inclusion in last.verdicts.inclusions}
        return {path: text for path, text in texts.items() if path not in read}

    def _state(self, texts: dict[str, str]) -> bytes:
        """A digest of what a round depends on: the edited texts, and what the view reaches."""
        return digest(sorted(texts.items()), len(self._editor.spellings), self._view.extent)

    def _errors(self, last: _Round) -> list[Rejected]:
        errors = list(last.verdicts.errors)
        if last.verdicts.unclosed and not last.completed.status:
            text = "'begin declare variant' has no 'end declare variant'"
            way_out = "close the region with '#pragma omp end declare variant'"
            errors.append(reject("unbalanced-region", text, last.verdicts.unclosed, way_out))
        return [self._in_user_paths(error) for error in errors]

    def _unsettled(self, last: _Round) -> Rejected:
        location = (
            last.verdicts.regions[0].begin.location if last.verdicts.regions else Location(self._preprocessing.source)
        )
        text = "where the regions of this unit begin and end depends on what they elide"
        way_out = "define the macros that make region pragmas outside any region"
        return reject("unsupported", text, self._hidden(location), way_out)

    def _hidden(self, location: Location) -> Location:
        return location._replace(file=self._view.hide(location.file))

    def _shown(self, macro: Macro) -> Macro:
        is_viewed = self._view.holds(macro.location.file)
        return macro._replace(location=self._hidden(macro.location)) if is_viewed else macro

    def _in_user_paths(self, error: Rejected) -> Rejected:
        return Rejected(*(found._replace(location=self._hidden(found.location)) for found in error.diagnostics))

    def _result(self, last: _Round) -> Elided:
        definitions = [Edit(start, end, "") for start, end in last.trace.definitions]
        edits = [Edit(pragma.start, pragma.end, "") for pragma in last.stray]
        ends = set()
        for index, (begin, end, _, kept, _) in enumerate(last.verdicts.regions):
            ends |= {begin.start, end.start}
            if kept:
                edits += [Edit(begin.start, begin.end, f"{_REGION_BEGIN}{index}")]
                edits += [Edit(end.start, end.end, REGION_END)]
            else:
                edits.append(Edit(begin.start, end.end, blanked(last.text[begin.start : end.end])))
        pragmas = [event for event in last.trace.events if isinstance(event, Pragma) and event.start not in ends]
        edits += [Edit(pragma.start, pragma.end, pragma.text) for pragma in pragmas]
        hide = self._view.hide
        return Elided(
            text=hide(apply_edits(last.text, definitions + edits)),
            listing=lambda: hide(apply_edits(last.text, edits)),
            regions=[
                Region(
                    self._hidden(begin.location), self._hidden(end.location), selector, kept, tuple(map(hide, files))
                )
                for begin, end, selector, kept, files in last.verdicts.regions
            ],
            files={hide(inclusion.file): inclusion.system for inclusion in last.verdicts.inclusions},
            macros={name: self._shown(macro) for name, macro in last.trace.macros.items()},
            messages=hide(last.completed.stderr),
            locate=last.locate,
            inputs=lambda: list(map(hide, last.completed.inputs())) if isinstance(last.completed, Listed) else [],
            had_attributes=last.text != last.completed.stdout,
            warnings=[warning._replace(location=self._hidden(warning.location)) for warning in last.warnings],
        )
