"""The page's source text, with each line marked by the targets that keep it."""

import re
from collections.abc import Iterator, Mapping

from omppd.explain.markup import Html, joined, tag
from omppd.explain.model import KEPT, Explanation, Macro, Region
from omppd.support.text import CHARACTER, IDENTIFIER, NUMBER, RAW_STRING, STRING

_KEYWORDS = frozenset(
    "auto bool break case char class const constexpr continue default do double else enum extern float for goto if "
    "inline int long namespace return short signed sizeof static struct switch template typedef typename union "
    "unsigned using void volatile while".split()
)
_PIECE = re.compile(
    rf"(?P<comment>/\*(?s:.*?)(?:\*/|\Z)|//.*)|(?P<string>{RAW_STRING}|{STRING}|{CHARACTER})"
    rf"|(?P<directive>^[ \t]*#[ \t]*(?:pragma[ \t]+(?:omp|acc)\b|\w+))|(?P<name>{IDENTIFIER})|(?P<number>{NUMBER})"
    r"|[^\w/\"'\n#]+|(?s:.)",
    re.MULTILINE,
)


def anchor(files: Mapping[str, str], file: str, line: int) -> str:
    return f"f{list(files).index(file)}-{line}"


def listing(explanation: Explanation, files: Mapping[str, str], file: str) -> Html:
    macros = {macro.name: macro for macro in explanation.macros}
    lines = list(_highlighted(files[file].removesuffix("\n"), macros))
    innermost = _innermost_regions(explanation, file, len(lines))
    rows = []
    for number, code in enumerate(lines, 1):
        region = innermost.get(number)
        keeps = [not region or region.verdicts[label].verdict == KEPT for label in explanation.targets]
        bars = (tag("i", css=f"t{position} on" if kept and region else "") for position, kept in enumerate(keeps))
        keepers = [position for position, kept in enumerate(keeps) if kept]
        tint = f"t{keepers[0]}" if len(keepers) == 1 else "several" if keepers else "none"
        rows.append(
            tag(
                "div",
                tag("span", str(number), css="number"),
                tag("span", *bars, css="bars"),
                tag("code", code),
                css=f"line region {tint}" if region else "line",
                id=anchor(files, file, number),
                data_kept=" ".join(map(str, keepers)) or "none" if region else "",
            )
        )
    return tag(
        "section",
        tag("h2", file.removeprefix("./"), css="path"),
        tag("div", tag("div", *rows), css="listing"),
        css="card",
    )


def _innermost_regions(explanation: Explanation, file: str, length: int) -> dict[int, Region]:
    """By line. Regions come outermost first, so an inner one overwrites."""
    found: dict[int, Region] = {}
    for region in explanation.regions:
        if file in (region.begin.file, region.end.file) or file in region.headers:
            first = region.begin.line if region.begin.file == file else 1
            last = region.end.line if region.end.file == file else length
            found |= dict.fromkeys(range(first, last + 1), region)
    return found


def _highlighted(text: str, macros: Mapping[str, Macro]) -> Iterator[Html]:
    """A line at a time, although a comment may span several."""
    line: list[str] = []
    directive = ""
    for piece in _PIECE.finditer(text):
        kind = "keyword" if piece[0] in _KEYWORDS else piece.lastgroup
        directive = piece[0] if kind == "directive" else "" if piece[0] == "\n" else directive
        if kind == "name" and piece[0] in macros:
            line.append(_macro(macros[piece[0]], is_use=not re.search("def|if", directive)))
            continue
        for position, part in enumerate(piece[0].split("\n")):
            if position:
                yield joined(line)
                line = []
            line.append(tag("span", part, css=kind) if kind and kind != "name" else part)
    yield joined(line)


def _macro(macro: Macro, is_use: bool) -> Html:
    values = {label: found.value or "defined" if found else "undefined" for label, found in macro.values.items()}
    title = "\n".join(f"{label}: {value}" for label, value in values.items())
    # The style sheet shows the chosen target's value, so that it is no part of the text that readers copy.
    chips = (tag("span", css=f"chip t{position}", data_value=value) for position, value in enumerate(values.values()))
    return tag("span", macro.name, *(chips if is_use else ()), css="macro", title=title)
