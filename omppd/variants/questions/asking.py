"""Putting a marked copy of a text before the compiler.

The copy need not compile: a device's text may use names that only the host has, and a mark may break the code near it.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from omppd.support.diagnostics import Rejected, unsupported
from omppd.support.errors import ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.variants.choices import Chain, Choice, chain_at
from omppd.variants.families import GENERATED_SUFFIX
from omppd.variants.overloads import Overload
from omppd.variants.questions.marks import Message, messages_in, place_marker
from omppd.variants.rewriting.editor import Editor, declare_base
from omppd.variants.rewriting.forwarders import Forwarders, can_forward
from omppd.variants.rewriting.fronts import Front, callee_names
from omppd.variants.setting import Setting

_SILENCING = lazy_pattern(r"^#pragma\s+(?:GCC|clang)\s+diagnostic\b.*", re.MULTILINE)
_GAVE_UP = lazy_pattern(r"confused by earlier errors|internal compiler error|fatal error")
# It draws a message only if the compiler reads to the end.
_LAST_WORD = """
# 1 "omppd_end"
extern int omppd_end __attribute__((deprecated)); enum { omppd_reached = sizeof omppd_end };
"""


def holders(overload: Overload) -> list[Item]:
    """The declarations that bear the function's name in a copy: its bases, or with none a variant."""
    return overload.bases or overload.items[:1]


def _every_choice(setting: Setting, overload: Overload) -> Chain:
    """For a template: a chain that gives what most calls get, and instantiates all else that a use can get."""
    tokens = setting.unit.tokens
    items = [*overload.items, *overload.family.named_variants]
    is_template = any(item.is_template or (item.is_function and Head(tokens, item).is_template) for item in items)
    if not is_template or not can_forward(tokens, overload) or overload.items[0].is_specialization:
        return ()
    chains = [chain_at(setting, overload, place) for place in setting.places]
    chosen = dict.fromkeys([chains[0][-1].variant, *(choice.variant for chain in chains for choice in chain), None])
    possible = [variant for variant in chosen if variant or overload.bases]
    if not any(possible):
        return ()
    return (*(Choice(variant, "0") for variant in possible[1:]), Choice(possible[0]))


class Question:
    """A copy in which each name means its base, and every variant has a name of its own."""

    def __init__(self, setting: Setting, overloads: Sequence[Overload], looks_into_templates: bool = False) -> None:
        """A compiler resolves the uses in a template's body only if something calls it. With `looks_into_templates`,
        a template's name therefore means a forwarder to its base and all its variants.
        """
        self._setting = setting
        self.unit = setting.unit
        self.tokens = setting.unit.tokens
        self.editor = Editor(self.unit)
        self._overloads = overloads
        chains = ((found, _every_choice(setting, found)) for found in overloads if looks_into_templates)
        self._forwarded = {overload: chain for overload, chain in chains if chain}
        self._marks: Mapping[Overload | None, str] = {}
        self._places: dict[int, tuple[int, int]] = {}

    def put_at_place(self, place: int, first: int, last: int) -> None:
        """Messages about the tokens from `first` to `last` will have this place."""
        self._places[place] = (first, last)

    def mark(self, functions: Mapping[Item, Overload | None], marks: Mapping[Overload | None, str]) -> None:
        """Give each declaration the mark of its function. None stands for all that have no variants."""
        self._marks = marks
        replaced = {item for overload in self._forwarded for item in (*overload.items, *overload.sequels)}
        for item, function in functions.items():
            if item not in replaced:
                is_one_of_several = len(item.declares) > 1
                self.editor.insert(Head(self.tokens, item).stop if is_one_of_several else item.start, marks[function])

    def ask(self) -> list[Message]:
        messages, failure = self.ask_as_far_as_possible()
        if failure:
            raise failure()
        return messages

    def ask_as_far_as_possible(self) -> tuple[list[Message], Callable[[], Exception] | None]:
        """If the compiler gave up before the end: what it had said by then, and how to tell the user."""
        examine = self._setting.of_pass.examine
        assert examine
        text = apply_edits(self.tokens.text, [*self._markers(), *self.renaming_edits(), *self._without_deprecations()])
        completed = examine(_SILENCING.sub("", text) + _LAST_WORD, False)
        messages = messages_in(completed.stderr)
        if not any(message.file == "omppd_end" for message in messages) or _GAVE_UP.search(completed.stderr):
            return messages, lambda: self._no_answer(completed.status)
        return messages, None

    def renaming_edits(self) -> list[Edit]:
        editor = self.editor
        for overload in self._overloads:
            mark = self._marks.get(overload, "")
            if chain := self._forwarded.get(overload):
                names = callee_names(self.tokens, overload, chain)
                forwarders = Forwarders(editor, overload, names, checks_moves=False)
                Front(editor, overload, chain, forwarders, mark, self._marks.get(None, "")).take_the_name()
                continue
            if overload.bases:
                declare_base(editor, overload, overload.name, attributes=mark)
            for variant in overload.variants:
                if variant.is_plain or variant.item not in holders(overload):
                    editor.set_apart(overload, variant)
        return editor.edits

    def _markers(self) -> Iterable[Edit]:
        tokens = self.tokens
        for last in {last for _, last in self._places.values()}:
            yield Edit(tokens.end(last), tokens.end(last), f"\n{tokens.lines.at(tokens.end(last))}\n")
        for place, (first, _) in self._places.items():
            yield Edit(tokens.starts[first], tokens.starts[first], f"\n{place_marker(place)}\n")

    def _without_deprecations(self) -> Iterable[Edit]:
        """A compiler is silent inside a function that is deprecated itself."""
        for index, word in enumerate(self.tokens.words):
            if word in ("deprecated", "__deprecated__"):
                yield self.tokens.replace(index, "omppd_not_deprecated")

    def _no_answer(self, status: int) -> ToolFailed | Rejected:
        """Most likely the user's own text is broken, and the compiler can say how."""
        examine = self._setting.of_pass.examine
        assert examine
        unmarked = apply_edits(self.tokens.text, Question(self._setting, self._overloads).renaming_edits())
        completed = examine(unmarked, False)
        errors = [line for line in completed.stderr.splitlines(keepends=True) if "error" in line]
        if completed.status or status < 0:
            return ToolFailed(GENERATED_SUFFIX.sub("", "".join(errors)), completed.status or status)
        name = self._overloads[0].name
        return unsupported(
            f"the compiler stopped before it had said where '{name}' is used",
            "call it by a name that no other function has",
        )
