"""Where statements end, and which OpenMP constructs enclose a token."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from omppd.syntax.declarators import is_attribute
from omppd.syntax.tokens import Tokens, is_identifier

_RANGE_DEPTHS = {"begin metadirective": 1, "end metadirective": -1}


def condition_of(tokens: Tokens, keyword: int) -> int:
    """The `(` of an `if`, `for`, `while`, `switch` or `catch`."""
    return keyword + 1 if tokens.words[keyword + 1] == "(" else keyword + 2


def after_label(tokens: Tokens, index: int) -> int | None:
    words = tokens.words
    if words[index] == "case":
        return next((colon + 1 for colon in tokens.level(index, tokens.count) if words[colon] == ":"), None)
    return index + 2 if words[index + 1] == ":" and is_identifier(words[index]) else None


def statement_end(tokens: Tokens, index: int) -> int:
    """The last token of the statement that starts here, its pragmas included."""
    words = tokens.words
    unfinished: list[str] = []
    while True:
        word = words[index]
        if word[:1] == "#" and _precedes_statement(tokens, index):
            index += 1
        elif word in ("if", "for", "while", "switch"):
            if word == "if":
                unfinished.append(word)
            index = tokens.after(condition_of(tokens, index))
        elif word == "do":
            unfinished.append("do")
            index += 1
        elif (labelled := after_label(tokens, index)) is not None:
            index = labelled
        elif is_attribute(tokens, index):
            index = tokens.after(index)
        else:
            last = _simple_end(tokens, index)
            while unfinished and not (unfinished[-1] == "if" and words[last + 1] == "else"):
                last = _simple_end(tokens, last + 1) if unfinished.pop() == "do" else last
            if not unfinished:
                return last
            unfinished.pop()
            index = last + 2


def _precedes_statement(tokens: Tokens, index: int) -> bool:
    directive = tokens.directive(index)
    return directive.governs_statement if directive else tokens.words[index + 1] not in ("}", "")


def _simple_end(tokens: Tokens, index: int) -> int:
    words = tokens.words
    if words[index][:1] == "#":
        return _range_end(tokens, index)
    if words[index] == "{":
        return tokens.partner[index]
    if words[index] == "try" and tokens.cxx:
        return after_handlers(tokens, tokens.after(index + 1)) - 1
    for found in tokens.level(index, tokens.count):
        if words[found] in (";", "}"):
            return found if words[found] == ";" else max(index, found - 1)
    return tokens.count - 1


def _range_end(tokens: Tokens, pragma: int) -> int:
    """A `begin metadirective` and its end make one statement; any other pragma is one by itself."""
    depth = 0
    for position in range(bisect_left(tokens.pragmas, pragma), len(tokens.pragmas)):
        directive = tokens.directive(tokens.pragmas[position])
        depth += _RANGE_DEPTHS.get(directive.name, 0) if directive else 0
        if depth <= 0:
            return tokens.pragmas[position]
    return pragma


def after_handlers(tokens: Tokens, index: int) -> int:
    while tokens.cxx and tokens.words[index] == "catch":
        index = tokens.after(tokens.after(index + 1))
    return index


def statements_in(tokens: Tokens, block: int) -> Iterator[tuple[int, int]]:
    """The first and last token of each statement of a block."""
    first = block + 1
    while first < tokens.partner[block]:
        last = max(first, statement_end(tokens, first))
        yield first, last
        first = last + 1


class Constructs:
    """The construct lists of one function, before anything is put at their front."""

    def __init__(self, tokens: Tokens, first: int, last: int) -> None:
        self._changes: list[tuple[int, tuple[str, ...]]] = [(-1, ())]
        enclosing: list[tuple[int, tuple[str, ...]]] = []
        for index in [*tokens.pragmas_in(first, last), last + 2]:
            while enclosing and enclosing[-1][0] < index:
                end = enclosing.pop()[0]
                self._changes.append((end + 1, enclosing[-1][1] if enclosing else ()))
            directive = tokens.directive(index) if index <= last else None
            if directive and directive.model == "omp" and directive.governs_statement:
                outer = enclosing[-1][1] if enclosing and not directive.is_kernel else ()
                leaves = (directive.name,) if directive.moves_data else directive.words
                enclosing.append((statement_end(tokens, index), outer + leaves))
                self._changes.append((index + 1, outer + leaves))

    def at(self, index: int) -> tuple[str, ...]:
        return self._changes[bisect_right(self._changes, index, key=lambda change: change[0]) - 1][1]
