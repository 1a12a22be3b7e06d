"""The context in which selectors are judged, at each place of one pass's text."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from omppd.diagnostics import Location, Rejected, reject
from omppd.lower.run_time import RunTimeTests
from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.unit import Parsed
from omppd.selector.clause import SelectorReader
from omppd.selector.matching import Context
from omppd.selector.model import BadSelector, Selector
from omppd.selector.scoring import Ranked, rank


class Pass(NamedTuple):
    """What lowering knows of a pass besides its text."""

    context: Context
    regions: Sequence[Selector]  # by the index in `#pragma omppd begin INDEX`
    reader: SelectorReader
    run_time: RunTimeTests
    # The context of a function with this `target` attribute, such as "avx2".
    with_target_attribute: Callable[[str], Context]
    compiler_has_dispatch: bool


def no_dispatch(location: Location) -> Rejected:
    text = "this compiler cannot honour 'dispatch', 'adjust_args' or 'append_args'"
    return reject("unsupported", text, location, "use GCC 15 or later, or call the variant by its own name")


class _Change(NamedTuple):
    token: int
    context: Context
    region: Selector | None
    region_begin: int
    pushed_targets: tuple[str, ...]


class Setting:
    def __init__(self, unit: Parsed, lowered_pass: Pass) -> None:
        self.unit = unit
        self.of_pass = lowered_pass

    @cached_property
    def _changes(self) -> list[_Change]:
        tokens = self.unit.tokens
        changes = [_Change(-1, self.of_pass.context, None, -1, ("",))]
        regions: list[tuple[Selector | None, int]] = [(None, -1)]
        for index in tokens.pragmas:
            words, context, pushed = tokens.words[index].split(None, 3), changes[-1].context, changes[-1].pushed_targets
            if words[1:3] == ["omppd", "begin"]:
                regions.append((self.of_pass.regions[int(words[3])], index))
            elif words[1:3] == ["omppd", "end"]:
                regions.pop()
            elif words[1:2] == ["GCC"]:
                pushed = _after_option_pragma(pushed, " ".join(words[2:]))
            elif directive := tokens.directive(index):
                context = context.after(directive)
            changes.append(_Change(index, context, *regions[-1], pushed))
        return changes

    def _change_at(self, index: int) -> _Change:
        return self._changes[bisect_right(self._changes, index, key=lambda change: change.token) - 1]

    def region_at(self, index: int) -> Selector | None:
        return self._change_at(index).region

    def variant_selector(self, item: Item) -> Selector | None:
        """The selector under which a function's definition is a variant, if it is one."""
        change = self._change_at(item.start)
        if item.owner and change.region_begin > item.owner.first:
            text = "a region in a class body cannot hold a member function"
            way_out = "call a free function that has the variants, or put the whole class in the region"
            raise reject("unsupported", text, self.unit.tokens.location(item.start), way_out)
        is_specialization = self.unit.tokens.words[item.head : item.head + 3] == ["template", "<", ">"]
        return None if item.owner or item.is_qualified or is_specialization else change.region

    def context_at(self, index: int) -> Context:
        change, item = self._change_at(index), self.unit.item_at(index)
        context, constructs = change.context, self.unit.constructs_at(index)
        if constructs[:1] != ("target",):
            own = change.region.constructs if change.region and item and item.body >= 0 else []
            front = ["target"] * (not context.target.is_host and "target" not in own)
            constructs = (*front, *own, *constructs)
        attribute = ",".join(filter(None, (change.pushed_targets[-1], self._target_attribute(item) if item else "")))
        if attribute and context.target.isa_macros:
            context = context._replace(predefines=self.of_pass.with_target_attribute(attribute).predefines)
        return context._replace(constructs=constructs)

    @cached_property
    def _target_attributes(self) -> dict[tuple[tuple[str, ...], str], str]:
        words = self.unit.tokens.words
        found = {}
        for item in self.unit.all_items:
            for index in range(item.head, item.body if item.body >= 0 else item.last) if item.is_function else ():
                if words[index] in ("target", "__target__") and words[index + 1] == "(" and words[index + 2][:1] == '"':
                    operands = words[index + 2 : self.unit.tokens.partner[index + 1]]
                    found[item.scope, item.name] = "".join(word.strip('"') for word in operands)
        return found

    def _target_attribute(self, item: Item) -> str:
        return self._target_attributes.get((item.scope, item.name), "")

    def rank_at(self, index: int, selectors: Sequence[Selector]) -> list[Ranked]:
        try:
            return rank(selectors, self.context_at(index))
        except BadSelector as error:
            raise reject("unsupported", str(error), self.unit.tokens.location(index)) from None

    def condition_at(self, index: int, ranked: Ranked) -> str:
        """The expression that says whether a candidate's run-time parts hold."""
        tests = [f"({ranked.match.condition})"] * bool(ranked.match.condition)
        if ranked.match.target_device:
            location = self.unit.tokens.location(index)
            in_kernel = self.unit.constructs_at(index)[:1] == ("target",)
            tests.append(self.of_pass.run_time.test(ranked.match.target_device, in_kernel, location))
        return " && ".join(tests)


def _after_option_pragma(pushed: tuple[str, ...], pragma: str) -> tuple[str, ...]:
    """Follow `#pragma GCC target` and the pragmas that save and restore it."""
    if pragma.startswith("target"):
        added = "".join(character for character in pragma[len("target") :] if character not in '()" ')
        return (*pushed[:-1], f"{pushed[-1]},{added}".strip(","))
    changed = {"push_options": (*pushed, pushed[-1]), "pop_options": pushed[:-1] or ("",)}
    return (*pushed[:-1], "") if pragma == "reset_options" else changed.get(pragma, pushed)
