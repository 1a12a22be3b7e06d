"""A source file for the page: highlighted by Pygments, and each line marked by the targets that keep it."""

from typing import NamedTuple

from pygments import lex
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType, is_token_subtype

from omppd.explain.model import KEPT, Explanation, MacroRow, RegionRow
from omppd.syntax import lexer

# The first that a token belongs to gives its class in the style sheet.
_STYLES = {
    Token.Comment.PreprocFile: "string",
    Token.Comment.Preproc: "directive",
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.String: "string",
    Token.Number: "number",
}
_TESTS_OR_DEFINES = ("define", "undef", "if", "ifdef", "ifndef", "elif", "elifdef", "elifndef")


class Fragment(NamedTuple):
    text: str
    style: str = ""
    macro: MacroRow | None = None  # if it is the name of one that differs by target


class ListedLine(NamedTuple):
    spans: list[Fragment]
    keepers: list[int] | None  # the positions of the targets that keep it; None outside any region
    expands_macros: bool


def listing(explanation: Explanation, file: str, text: str) -> list[ListedLine]:
    highlighted = _highlighted(text.removesuffix("\n"), {macro.name: macro for macro in explanation.macros})
    regions = _innermost_regions(explanation, file, len(highlighted))
    lines = []
    for number, spans in enumerate(highlighted, 1):
        keepers = None
        if region := regions.get(number):
            keepers = [position for position, each in enumerate(region.verdicts.values()) if each.verdict == KEPT]
        keyword, _ = lexer.split_directive("".join(span.text for span in spans)) or ("", "")
        lines.append(ListedLine(spans, keepers, keyword not in _TESTS_OR_DEFINES))
    return lines


def _innermost_regions(explanation: Explanation, file: str, length: int) -> dict[int, RegionRow]:
    """By line. Regions come outermost first, so an inner one overwrites."""
    found: dict[int, RegionRow] = {}
    for region in explanation.regions:
        if file in (region.begin.file, region.end.file) or file in region.headers:
            first = region.begin.line if region.begin.file == file else 1
            last = region.end.line if region.end.file == file else length
            found |= dict.fromkeys(range(first, last + 1), region)
    return found


def _highlighted(text: str, macros: dict[str, MacroRow]) -> list[list[Fragment]]:
    lines: list[list[Fragment]] = [[]]
    # Pygments needs a line break behind the last line.
    highlighter = get_lexer_by_name("cpp", stripnl=False)
    for kind, token in lex(text + "\n", highlighter):
        first, *others = (_spans(part, _style(kind), macros) for part in token.split("\n"))
        lines[-1] += first
        lines += others
    return lines[:-1]


def _style(kind: _TokenType) -> str:
    return next((style for family, style in _STYLES.items() if is_token_subtype(kind, family)), "")


def _spans(text: str, style: str, macros: dict[str, MacroRow]) -> list[Fragment]:
    """To Pygments a directive is one token, so the macros in it are still to be found."""
    if style == "directive" and not macros.keys().isdisjoint(lexer.names_in(text)):
        return [Fragment(piece[0], style, macros.get(piece[0])) for piece in lexer.pieces(text)]
    return [Fragment(text, style, None if style in ("comment", "string") else macros.get(text))]
