"""Putting a marked copy of a text before the compiler.

A line marker puts each place of interest in a file of its own, so a message says exactly which place it is about:

    int (*p)(int) =
    # 1 "omppd_place_7"
    f;
    # 12 "a.c"

    omppd_place_7:1:1: warning: 'f' is deprecated: omppd_mark_0 [-Wdeprecated-declarations]

The copy need not compile: a device's text may use names that only the host has, and a mark may break the code near it.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from omppd.errors import Refusal, ToolFailed
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.text import Edit, Marker, apply_edits
from omppd.variants.editor import Editor, declare_base
from omppd.variants.families import GENERATED_SUFFIX
from omppd.variants.overloads import Overload
from omppd.variants.setting import Setting

_MESSAGE = re.compile(r"^(.*?):(\d+)(?::\d+)?: (warning|error|note): (.*)", re.MULTILINE)
_PLACE = re.compile(r"omppd_place_(\d+)")
_MARK = re.compile(r"omppd_mark_(\d+)")
_SILENCING = re.compile(r"^#pragma\s+(?:GCC|clang)\s+diagnostic\b.*", re.MULTILINE)
_GAVE_UP = re.compile(r"confused by earlier errors|internal compiler error|fatal error")
# It draws a message only if the compiler reads to the end.
_LAST_WORD = """
# 1 "omppd_end"
extern int omppd_end __attribute__((deprecated)); enum { omppd_reached = sizeof omppd_end };
"""


class Message(NamedTuple):
    file: str
    line: int
    severity: str
    text: str

    @property
    def place(self) -> int | None:
        found = _PLACE.fullmatch(self.file)
        return int(found[1]) if found else None

    @property
    def mark(self) -> int | None:
        found = _MARK.search(self.text) if self.severity == "warning" else None
        return int(found[1]) if found else None


def place_marker(place: int) -> Marker:
    return Marker(1, f"omppd_place_{place}")


def deprecation(mark: int) -> str:
    return f'__attribute__((deprecated("omppd_mark_{mark}")))'


def deleted_copy(tokens: Tokens, item: Item, name: str) -> str:
    """A function like the item's that is an error to use. The error's note has the item's name for its place."""
    head = Head(tokens, item)
    of_template = {position: found for position, found in head.defaults.items() if position < 0}
    copy = head.copy().named(name).with_defaults(of_template).without(head.specifiers(["virtual", "extern", '"C"']))
    code = f"{place_marker(item.name_at)}\n{copy.text} = delete;"
    return f'extern "C++" {{\n{code} }}' if item.has_c_linkage else code


def messages_in(said: str) -> list[Message]:
    return [Message(file, int(line), severity, text) for file, line, severity, text in _MESSAGE.findall(said)]


def holders(overload: Overload) -> list[Item]:
    """The declarations that bear the function's name in a copy: its bases, or with none a variant."""
    return overload.bases or overload.items[:1]


class Question:
    """A copy in which each name means its base, and every variant has a name of its own."""

    def __init__(self, setting: Setting, overloads: Sequence[Overload]) -> None:
        self._setting = setting
        self.tokens = setting.unit.tokens
        self.editor = Editor(self.tokens)
        self._overloads = overloads
        self.attributes: dict[Overload, str] = {}  # for a base that must be declared ahead of its first variant
        self._places: dict[int, tuple[int, int]] = {}

    def put_at_place(self, place: int, first: int, last: int) -> None:
        """Messages about the tokens from `first` to `last` will have this place."""
        self._places[place] = (first, last)

    def mark(self, item: Item, attribute: str) -> None:
        is_one_of_several = len(item.declares) > 1
        self.editor.insert(Head(self.tokens, item).stop if is_one_of_several else item.start, attribute)

    def ask(self) -> list[Message]:
        examine = self._setting.of_pass.examine
        assert examine
        text = apply_edits(self.tokens.text, [*self._markers(), *self.neutral_edits(), *self._without_deprecations()])
        completed = examine(_SILENCING.sub("", text) + _LAST_WORD, False)
        messages = messages_in(completed.stderr)
        if not any(message.file == "omppd_end" for message in messages) or _GAVE_UP.search(completed.stderr):
            raise self._no_answer(completed.status)
        return messages

    def neutral_edits(self) -> list[Edit]:
        for overload in self._overloads:
            kept = holders(overload)
            if overload.bases:
                declare_base(self.editor, overload, overload.name, self.attributes.get(overload, ""))
            for variant in overload.variants:
                if variant.is_plain or variant.item not in kept:
                    self.editor.set_apart(overload, variant)
        return self.editor.edits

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

    def _no_answer(self, status: int) -> Refusal:
        """Most likely the user's own text is broken, and the compiler can say how."""
        examine = self._setting.of_pass.examine
        assert examine
        plain = apply_edits(self.tokens.text, Question(self._setting, self._overloads).neutral_edits())
        completed = examine(plain, False)
        errors = [line for line in completed.stderr.splitlines(keepends=True) if "error" in line]
        if completed.status or status < 0:
            return ToolFailed(GENERATED_SUFFIX.sub("", "".join(errors)), completed.status or status)
        name = self._overloads[0].name
        return Refusal(f"the compiler stopped before it had said where '{name}' is used [unsupported]")
