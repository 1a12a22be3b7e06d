"""The text between one `#include` and the next, split into tokens once for all the texts that have it.

A unit's passes, and the edited copies of each, differ in a few such pieces and share the rest, which with a large
template library is nearly everything.
"""

import re
from collections import defaultdict
from functools import cached_property
from weakref import WeakValueDictionary

from omppd.support.patterns import lazy_pattern
from omppd.syntax.lexer import COMMENT, TOKEN

OPENERS = ("(", "[", "{")
CLOSERS = (")", "]", "}")
_BRACKETS = frozenset(OPENERS + CLOSERS)
_SKIPPED = rf"\s++|^#(?!pragma).*|{COMMENT}"
_TOKEN = lazy_pattern(rf"(?>(?:{_SKIPPED})*)(?P<token>[(),;]|^#.*|{TOKEN}|\Z)", re.MULTILINE)


class Piece:
    """Its tokens are numbered from 0, and its offsets count from its own start."""

    def __init__(self, text: str) -> None:
        matches = list(_TOKEN.finditer(text))
        while matches and not matches[-1][1]:
            matches.pop()
        self.words = [match[1] for match in matches]
        self.starts = [match.start(1) for match in matches]
        self.pragmas = [index for index, word in enumerate(self.words) if word.startswith("#p")]
        self.openings: list[int] = []  # each is closed by the entry of `closings` in the same place
        self.closings: list[int] = []
        self.unpaired: list[int] = []  # the brackets whose partners stand in other pieces
        self.depth = self.deepest = 0  # the most brackets that it adds to those open before it, and where
        self._pair_brackets()

    @cached_property
    def places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for index, word in enumerate(self.words):
            places[word].append(index)
        return places

    def _pair_brackets(self) -> None:
        unclosed: list[int] = []
        for index in [index for index, word in enumerate(self.words) if word in _BRACKETS]:
            if self.words[index] in OPENERS:
                unclosed.append(index)
                if len(unclosed) - len(self.unpaired) > self.depth:
                    self.depth, self.deepest = self.depth + 1, index
            elif unclosed:
                self.openings.append(unclosed.pop())
                self.closings.append(index)
            else:
                self.unpaired.append(index)
        self.unpaired += unclosed


_in_use: WeakValueDictionary[str, Piece] = WeakValueDictionary()


def piece_of(text: str) -> Piece:
    return _in_use.get(text) or _in_use.setdefault(text, Piece(text))
