"""How C and C++ text splits into tokens, comments and lines. It serves sources, preprocessed text and clauses alike.

    words("n /* rows */ += 1'000")    gives    ["n", "+=", "1'000"]

`||`, `>>`, `++` and `--` are two tokens each, and so is a literal with a prefix, such as `L"x"`.
"""

import re
from collections.abc import Iterator

from omppd.support.patterns import lazy_pattern
from omppd.support.text import CHARACTER, IDENTIFIER, NUMBER, RAW_STRING, STRING

_SPLICE = r"\\[ \t]*\n"
_PUNCTUATOR = r"::|->|&&|<<|##|\.\.\.|[-+*/%&|^!=<>]=|\S"
# These are for readers that search a large text with one pattern of their own, for speed.
COMMENT = rf"/\*(?s:.*?)(?:\*/|\Z)|//(?:{_SPLICE}|.)*+"
# Names and numbers are matched whole: the `'` of `1'000` is no quote, and the `R` of `VAR"x"` starts no raw string.
_WORD_OR_LITERAL = rf"{RAW_STRING}|{IDENTIFIER}|{NUMBER}|{STRING}|{CHARACTER}"
TOKEN = rf"{_WORD_OR_LITERAL}|{_PUNCTUATOR}"
LITERAL = rf"\b{RAW_STRING}|\b{NUMBER}|{STRING}|{CHARACTER}"

_PIECE = lazy_pattern(
    rf"(?P<space>\s+)|(?P<comment>{COMMENT})|(?P<string>{RAW_STRING}|{STRING})|(?P<name>{IDENTIFIER})"
    rf"|(?P<number>{NUMBER})|(?P<character>{CHARACTER})|(?P<punctuator>{_PUNCTUATOR})"
)
_COMMENT_OR_WORD = lazy_pattern(rf"(?P<comment>{COMMENT})|{_WORD_OR_LITERAL}")
# The first alternative is a shortcut for a line with no quote, slash or backslash.
_LOGICAL_LINE = lazy_pattern(rf"[^\n\"'/\\]*+(?:\n|\Z)|(?:{_SPLICE}|{COMMENT}|{_WORD_OR_LITERAL}|.)*+\n?")
_DIRECTIVE = lazy_pattern(r"\s*(?:#|%:)\s*(\w*)(.*)", re.DOTALL)


def pieces(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """All of a text. Each piece's `lastgroup` is space, comment, string, character, name, number or punctuator."""
    return _PIECE.finditer(text, start)


def tokens_of(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    return (piece for piece in pieces(text, start) if piece.lastgroup not in ("space", "comment"))


def words(text: str) -> list[str]:
    return [token[0] for token in tokens_of(text)]


def names_in(text: str) -> list[str]:
    """The identifiers and keywords that stand outside comments and literals."""
    return [piece[0] for piece in pieces(text) if piece.lastgroup == "name"]


def without_comments(text: str) -> str:
    """With spaces in place of each comment, so that all else keeps its line and column."""

    def blanked(piece: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", piece[0]) if piece["comment"] else piece[0]

    return _COMMENT_OR_WORD.sub(blanked, text) if "/" in text else text


def without_splices(text: str) -> str:
    """With each line that ends in a backslash joined to the next."""
    return re.sub(_SPLICE, "", text) if "\\" in text else text


def logical_lines(text: str) -> list[str]:
    """Each with its line break. A backslash, a comment or a raw string can carry one over several lines."""
    return [line[0] for line in _LOGICAL_LINE.finditer(text) if line[0]]


def logical_line_at(text: str, start: int) -> str:
    line = _LOGICAL_LINE.match(text, start)
    assert line
    return line[0]


def split_directive(logical_line: str) -> tuple[str, str] | None:
    """`("define", "N 4")` for `# define N 4 // rows`. None for a line that is no preprocessing directive."""
    if "#" not in logical_line and "%:" not in logical_line:
        return None
    directive = _DIRECTIVE.match(without_comments(without_splices(logical_line)))
    return (directive[1], directive[2].replace("\n", " ").strip()) if directive else None
