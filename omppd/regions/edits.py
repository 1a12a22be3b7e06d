"""The edited text of each file that a round of preprocessing should see."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence

from omppd.regions.blanking import Depth, Span, blank, by_inclusion
from omppd.regions.guess import Guess, guess_spans
from omppd.regions.source import Sources
from omppd.regions.trace import Inclusion
from omppd.regions.verdicts import Verdicts
from omppd.regions.view import View
from omppd.support.diagnostics import Location, reject


class FileEdits:
    """Inclusions name their files as the preprocessor did, so with the view's prefix when read through it."""

    def __init__(self, sources: Sources, view: View, is_elided: Callable[[str], bool]) -> None:
        self._sources = sources
        self._view = view
        self._is_elided = is_elided
        self._guesses: dict[str, list[Guess]] = {}
        # New text for the `#include` lines that would miss the view, by their file and by which reading of it.
        self._redirected: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
        self._system_headers: set[str] = set()
        # The names of the files that hold only one end of a region. If the `#include` of such a file were blanked,
        # no later round could see that end. So those lines always stay, and with any such file nothing is guessed.
        self._sharing: set[str] = set()
        self.spellings: set[str] = set()

    def _guessed(self, path: str) -> list[Guess]:
        path = self._sources.real_path(path)
        if not self._sharing and path not in self._guesses:
            self._guesses[path] = guess_spans(self._sources.get(path), self._is_elided)
        return self._guesses.get(path, [])

    def first(self, paths: Sequence[str], depth: Depth) -> dict[str, str]:
        texts = {path: source.text for path, source in self._sources.piped.items()}
        self._sharing = {os.path.basename(path) for path in paths if self._sources.get(path).shares_a_region}
        for path in paths:
            if spans := [guess.span for guess in self._guessed(path)]:
                texts[self._sources.real_path(path)] = blank(self._sources.get(path), spans, depth, {}, False)
                self.spellings.add(path)
        return texts

    def next(self, verdicts: Verdicts, depth: Depth, viewed: bool, final: bool = False) -> dict[str, str]:
        """The texts for the files that were read. `viewed` says whether the round went through the view."""
        readings: dict[str, list[Inclusion]] = defaultdict(list)
        turns: dict[Inclusion, tuple[str, int]] = {}
        for inclusion in verdicts.inclusions:
            if self._is_still_read(inclusion, verdicts, depth) and (not inclusion.parent or inclusion.parent in turns):
                path = self._sources.real_path(self._view.hide(inclusion.file))
                turns[inclusion] = (path, len(readings[path]))
                readings[path].append(inclusion)
        edited = {path for inclusion, (path, _) in turns.items() if verdicts.spans.get(inclusion)}
        edited |= {path for path, _ in self._redirected} | self._sources.piped.keys()
        for inclusion in reversed(turns):
            if viewed and turns[inclusion][0] in edited and not self._view.holds(inclusion.file):
                edited.add(self._redirect(inclusion, turns))
        edited |= {path for path, guesses in self._guesses.items() if guesses}

        texts = {}
        for key, path in enumerate(sorted(edited & readings.keys())):
            self.spellings |= {self._view.hide(inclusion.file) for inclusion in readings[path]}
            versions = [
                self._version(inclusion, turns[inclusion], verdicts, depth, final) for inclusion in readings[path]
            ]
            texts[path] = by_inclusion(versions, key)
            if path in self._system_headers:
                texts[path] = f"#pragma GCC system_header\n#line 1\n{texts[path]}"
        return texts

    def _is_still_read(self, inclusion: Inclusion, verdicts: Verdicts, depth: Depth) -> bool:
        if inclusion not in verdicts.gone and inclusion not in verdicts.unbalanced:
            return True
        is_kept = inclusion in verdicts.unbalanced or os.path.basename(inclusion.file) in self._sharing
        return is_kept and depth is not Depth.EVERYTHING

    def _redirect(self, inclusion: Inclusion, turns: dict[Inclusion, tuple[str, int]]) -> str:
        """An absolute `#include`, or a search folder that is not on the command line, leads out of the view."""
        if not inclusion.parent or not inclusion.line_in_parent or '"' in inclusion.file:
            text = "omppd cannot elide the regions of this header where the compiler finds it"
            raise reject("unsupported", text, Location(inclusion.file), "name its folder with -I or -isystem")
        located = self._view.locate(inclusion.file)
        self._redirected[turns[inclusion.parent]][inclusion.line_in_parent] = f'#include "{located}"'
        if inclusion.system:
            self._system_headers.add(turns[inclusion][0])
        return turns[inclusion.parent][0]

    def _version(
        self, inclusion: Inclusion, turn: tuple[str, int], verdicts: Verdicts, depth: Depth, final: bool
    ) -> str:
        source = self._sources.get(turn[0])
        seen = {source.lines[source.index_of(line)].number for line in verdicts.begin_lines[inclusion] if source.lines}
        # A region that an `#if` skips can stay blanked. Restoring it would only cost another round.
        skipped: list[Span] = [
            guess.span for guess in self._guessed(turn[0]) if guess.self_contained and guess.span.after not in seen
        ]
        replaced = dict(self._redirected.get(turn, {}))
        if depth is not Depth.EVERYTHING:
            inside = (header for header in verdicts.unbalanced | verdicts.gone if header.parent is inclusion)
            kept = [header.line_in_parent for header in inside if self._is_still_read(header, verdicts, depth)]
            kept += source.lines_including(self._sharing)
            replaced = dict.fromkeys(kept, "") | replaced
        return blank(source, verdicts.spans.get(inclusion, []) + skipped, depth, replaced, final)
