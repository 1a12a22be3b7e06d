"""Cutting from a device's text the host code that the compiler rejects there, and nothing else.

Host code may use what only the host's regions declare. No cut can change what device code means unseen:

- A stubbed or sliced function calls a marker, so the build sees whether device code reaches it.
- A function that is only declared cannot be evaluated, and leaves an undefined symbol if it is called.
- A dropped declaration could let a name find another one. So the host's compiler, to which the declaration is no
  error, is asked where it is used, and each use counts as an error too.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from omppd.build.questions import Examiner, Remark, ask
from omppd.kernels.cutting import (
    Cut,
    Cuts,
    cut_edits,
    has_plain_body,
    loses_its_name,
    marker_of,
)
from omppd.kernels.index import counterpart
from omppd.kernels.launchers import find_launchers
from omppd.kernels.roots import exported_to_devices
from omppd.kernels.sites import find_sites, is_in_kernel
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits, without_markers
from omppd.syntax.bodies.locals import local_declarations
from omppd.syntax.declarators import TAGS, list_entries, tag_body
from omppd.syntax.heads import initializers_start
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

# These say that the program is wrong for the device, and not that a declaration lacks something.
_CONTRADICTION = lazy_pattern(
    r"static.assert\w* failed|redefin|redeclar|conflicting|ambiguating|multiple definition|cannot be overloaded"
    r"|differ only in"
)
_DROPPABLE_DIRECTIVES = ("declare reduction", "declare mapper", "threadprivate")
_DROPPED = lazy_pattern(r"omppd dropped (\d+)")


class ExaminedText(NamedTuple):
    """A pass's text, and the compiler for it."""

    unit: Parsed
    examine: Examiner


class Fit(NamedTuple):
    cuts: Cuts
    rejected: frozenset[int] = frozenset()  # tokens of sliced functions
    is_clean: bool = False  # whether the compiler was asked, and found no error

    @property
    def stubbed(self) -> set[Item]:
        return {item for item, cut in self.cuts.items() if cut is Cut.STUB}

    def edits(self, unit: Parsed) -> list[Edit]:
        return cut_edits(unit, self.cuts, self.rejected)


def fit(device: ExaminedText, host: ExaminedText, start: Fit, needed: Collection[str]) -> Fit:
    """Add to the cuts of `start` until the text compiles, or until only errors that no cut can mend are left.

    The functions whose markers are `needed` are device code, and stay whole.
    """
    return _Fitting(device, host, start, needed).run()


class _Fitting:
    def __init__(self, device: ExaminedText, host: ExaminedText, start: Fit, needed: Collection[str]) -> None:
        self._device = device
        self._host = host
        self._unit = device.unit
        self._tokens = device.unit.tokens
        self._needed = needed
        self._cuts = dict(start.cuts)
        self._rejected = set(start.rejected)

    def run(self) -> Fit:
        while errors := self._errors() or self._uses_of_dropped():
            before = Fit(dict(self._cuts), frozenset(self._rejected))
            for error in errors:
                self._mend(error, before)
            if self._cuts == before.cuts and self._rejected == before.rejected:
                self._restore_causes(errors)
                return Fit(self._cuts, frozenset(self._rejected))
        return Fit(self._cuts, frozenset(self._rejected), is_clean=True)

    def _edits(self) -> list[Edit]:
        return cut_edits(self._unit, self._cuts, self._rejected)

    def _errors(self) -> list[Remark]:
        return [remark for remark in ask(self._device.examine, self._unit, self._edits()) if remark.is_error]

    def _mend(self, error: Remark, before: Fit) -> None:
        """Cut at the error; or, where that cannot help, at the use that instantiated the code."""
        for token in error.tokens:
            item = self._unit.item_at(token)
            if not item or is_in_kernel(self._unit, token):
                return
            if item.body >= 0 and marker_of(self._unit, item) in self._needed:
                continue
            if self._can_slice(item) and token not in before.rejected and before.cuts.get(item) is not Cut.STUB:
                self._rejected.update([token, *self._uses_of_untyped(item, token)])
                self._cut(item, Cut.SLICE)
                return
            holder, cut = self._cut_for(item, token)
            if before.cuts.get(holder) not in (cut, Cut.DROP) and self._may_cut(holder, cut, error):
                self._cut(holder, cut)
                return

    def _uses_of_untyped(self, item: Item, token: int) -> list[int]:
        """A compiler that rejects the type of a parameter or a local says nothing about the uses of it."""
        words = self._tokens.words
        names: set[str] = set()
        for first, stop, declared, parts in local_declarations(self._tokens, item):
            type_stop = parts[0].name if parts else first
            is_deduced = "auto" in words[first:type_stop]
            deciding = range(first, stop if is_deduced else type_stop)
            if token in deciding or any(words[index] in names for index in deciding):
                names |= declared
        return [index for index in range(max(token, item.body), item.last) if words[index] in names]

    def _cut(self, item: Item, cut: Cut) -> None:
        """Of several cuts of one item, the deepest counts."""
        depths = [Cut.SLICE, Cut.STUB, Cut.DECLARE, Cut.DROP]
        self._cuts[item] = max(cut, self._cuts.get(item, cut), key=depths.index)

    def _can_slice(self, item: Item) -> bool:
        return item in find_launchers(self._unit) and has_plain_body(self._tokens, item)

    def _cut_for(self, item: Item, token: int) -> tuple[Item, Cut]:
        """The least that takes the token out of the text."""
        if item.body >= 0 and token >= initializers_start(self._tokens, item):
            is_stubbed = token > item.body and has_plain_body(self._tokens, item)
            return item, Cut.STUB if is_stubbed else Cut.DECLARE
        while item.owner and _shapes_its_class(item):
            item = item.owner
        return item, Cut.DROP

    def _may_cut(self, item: Item, cut: Cut, error: Remark) -> bool:
        if any(item.first <= site.token <= item.last for site in find_sites(self._unit)):
            return False
        if cut is Cut.STUB:
            return True
        if item in exported_to_devices(self._unit):
            return False
        if cut is Cut.DECLARE:
            return True
        if self._tokens.words[item.head].startswith("#"):
            directive = self._tokens.directive(item.head)
            if not directive or directive.name not in _DROPPABLE_DIRECTIVES:
                return False
        return not _CONTRADICTION.search(error.text) and bool(counterpart(item, self._unit, self._host.unit))

    def _nameless(self) -> list[Item]:
        return [item for item, cut in self._cuts.items() if loses_its_name(self._tokens, item, cut, self._rejected)]

    def _unusable(self) -> list[Item]:
        return [*self._nameless(), *(item for item, cut in self._cuts.items() if cut is Cut.DECLARE)]

    def _uses_of_dropped(self) -> list[Remark]:
        """Where the host's text, cut alike, uses what the device's has lost. Each names the item by its first token."""
        host, nameless = self._host.unit, self._nameless()
        if not nameless:
            return []
        remaining = set(re.findall(r"\w+", without_markers(apply_edits(self._unit.text, self._edits()))))
        doubtful = {item for item in nameless if item.is_operator or not remaining.isdisjoint(item.declares)}
        if not doubtful:
            return []
        cuts = {}
        marks: list[Edit] = []
        for item, cut in self._cuts.items():
            twin = counterpart(item, self._unit, host)
            if twin and item in doubtful:
                marks += _deprecated(host.tokens, twin, f"omppd dropped {item.first}")
            if twin and cut is Cut.SLICE and twin in find_launchers(host):
                cuts[twin] = Cut.SLICE
            elif twin and has_plain_body(host.tokens, twin):
                cuts[twin] = Cut.STUB
        remarks = ask(self._host.examine, host, [*cut_edits(host, cuts), *marks])
        if any(remark.is_error for remark in remarks):
            # The answer may be incomplete, so any of them may be in use.
            return [Remark(True, f"omppd dropped {item.first}", []) for item in doubtful]
        uses = [remark for remark in remarks if _DROPPED.search(remark.text)]
        return [found for use in uses if (found := self._in_device_text(use))]

    def _in_device_text(self, use: Remark) -> Remark | None:
        """None if the device's text does not have the code that makes this use."""
        removed = [edit for edit in self._edits() if edit.end > edit.start and not edit.replacement.startswith("#")]
        tokens = []
        for host_token in use.tokens:
            token = self._same_token(host_token)
            if token is None or any(edit.start <= self._tokens.starts[token] < edit.end for edit in removed):
                break
            tokens.append(token)
        return use._replace(tokens=tokens) if tokens else None

    def _same_token(self, host_token: int) -> int | None:
        """Macros may have moved it along its line."""
        host = self._host.unit
        holder = host.item_at(host_token)
        item = holder and counterpart(holder, host, self._unit)
        if not holder or not item:
            return None
        place = host.tokens.location(host_token)[:2]
        on_line = [at for at in range(item.first, item.last + 1) if self._tokens.location(at)[:2] == place]
        word = host.tokens.words[host_token]
        turn = sum(
            host.tokens.words[at] == word and host.tokens.location(at)[:2] == place
            for at in range(holder.first, host_token)
        )
        alike = [at for at in on_line if self._tokens.words[at] == word]
        if not alike and (word.isidentifier() or not on_line):
            return None
        return alike[min(turn, len(alike) - 1)] if alike else on_line[0]

    def _restore_causes(self, errors: list[Remark]) -> None:
        """Put back the declarations that the errors are about, so that the compiler says what is wrong with them."""
        names: set[str] = set()
        firsts = {int(found[1]) for error in errors if (found := _DROPPED.search(error.text))}
        for error in errors:
            names.update(name for quoted in re.findall(r"'(.*?)'", error.text) for name in re.findall(r"\w+", quoted))
        while causes := [item for item in self._unusable() if item.first in firsts or names & item.declares]:
            for item in causes:
                del self._cuts[item]
                names |= self._tokens.mentions(item.first, item.last)


def _shapes_its_class(member: Item) -> bool:
    """Without such a member, the class would have another layout."""
    if member.is_function:
        return "virtual" in member.specifiers
    return member.name_at >= 0 and not member.specifiers & {"static", "typedef", "friend"}


def _deprecated(tokens: Tokens, item: Item, message: str) -> Iterator[Edit]:
    """So that the compiler reports each use of the item.

    `int f(real);` becomes `__attribute__((deprecated("…"))) int f(real);`.
    """
    attribute = f'__attribute__((deprecated("{message}")))'
    words = tokens.words
    if words[item.start] == "using":
        if item.declares:
            yield tokens.behind(item.start + 1, attribute)
        return
    if item.name_at >= 0:
        yield tokens.before(item.start, attribute)
    tag = next((index for index in tokens.level(item.start, item.head_stop) if words[index] in TAGS), -1)
    body = tag_body(tokens, tag, item.last)[1] if tag >= 0 and not item.is_function else -1
    if body >= 0:
        yield tokens.behind(tokens.past(tag + 1, *TAGS) - 1, attribute)
    if body >= 0 and words[tag] == "enum":
        for first, _, _ in list_entries(tokens, body + 1, tokens.partner[body]):
            yield tokens.behind(first, attribute)
