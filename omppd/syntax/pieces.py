"""The text between one `#include` and the next, split into tokens once for all the texts that have it.

A unit's passes, and the edited copies of each, differ in a few such pieces and share the rest, which with a large
template library is nearly everything.
"""

import re
from collections import defaultdict
from functools import cached_property
from itertools import accumulate, chain
from weakref import WeakValueDictionary

from omppd.support.patterns import lazy_pattern
from omppd.syntax.lexer import COMMENT, TOKEN

OPENERS = ("(", "[", "{")
CLOSERS = (")", "]", "}")
_BRACKETS = frozenset(OPENERS + CLOSERS)
_SKIPPED = rf"\s++|^#(?!pragma).*|{COMMENT}"
_NUMBER = r"[-+]?\.?\d(?:[eEpP][-+]|[0-9a-zA-Z.])*+"
_ELEMENT = rf"(?:{_NUMBER}|\{{(?:[\s,]*+{_NUMBER})++[\s,]*+\}})"
# Hundreds of plain numbers in a row, as in a table, count as one token. Nothing needs to tell them apart.
_TABLE = rf"(?=[-{{\d]){_ELEMENT}(?:\s*+,\s*+{_ELEMENT}(?=\s*,)){{256,}}+"
_TOKEN = lazy_pattern(rf"((?>(?:{_SKIPPED})*))([(),;]|^#.*|{_TABLE}|{TOKEN}|\Z)", re.MULTILINE)
_LONGEST_WORD = 512


def _on_one_line(word: str) -> str:
    return word.replace("\n", " ") if len(word) > _LONGEST_WORD and '"' not in word else word


class Piece:
    """Its tokens are numbered from 0, and its offsets count from its own start."""

    def __init__(self, text: str) -> None:
        # For each token: the space before it, the token, and the fence of a raw string.
        parts = _TOKEN.split(text)
        self._spaces, words = parts[1::4], parts[2::4]
        while words and not words[-1]:
            words.pop()
        has_table = max(map(len, words), default=0) > _LONGEST_WORD
        self.words = list(map(_on_one_line, words)) if has_table else words
        self.pragmas = [index for index, word in enumerate(words) if word.startswith("#p")] if "#p" in text else []
        self.partners: dict[int, int] = {}  # of the brackets
        self.unpaired: list[int] = []  # the brackets whose partners stand in other pieces
        self.depth = self.deepest = 0  # the most brackets that it adds to those open before it, and where
        self._pair_brackets()

    @cached_property
    def starts(self) -> list[int]:
        ends = accumulate(map(len, chain.from_iterable(zip(self._spaces, self.words, strict=False))))
        return list(ends)[::2]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.words)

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
                opening = self.partners[index] = unclosed.pop()
                self.partners[opening] = index
            else:
                self.unpaired.append(index)
        self.unpaired += unclosed


_in_use: WeakValueDictionary[str, Piece] = WeakValueDictionary()


def piece_of(text: str) -> Piece:
    return _in_use.get(text) or _in_use.setdefault(text, Piece(text))
