"""The macros that differ by target, and the source lines that use them.

Preprocessed text shows `(float *)pool` where the source has `(REAL *)pool`, and the layout check needs to know that.
So the output of `-E` takes these along, since it may be compiled on a machine that lacks the sources.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from omppd.regions.source import Source, Sources
from omppd.syntax.lexer import names_in, without_comments
from omppd.unit.passes import PassText

_LONGEST_STATEMENT = 20  # lines


def per_target_macros(texts: Sequence[PassText]) -> tuple[set[str], set[str]]:
    """The user's macros whose expansions can differ; and the macros that those expand to."""
    differing = set()
    uses: dict[str, set[str]] = defaultdict(set)
    used_by: dict[str, set[str]] = defaultdict(set)
    for text in texts:
        for name, macro in text.elided.macros.items():
            is_in_system_header = text.elided.files.get(macro.location.file, False)
            if is_in_system_header:
                continue
            others = (other.elided.macros.get(name) for other in texts)
            if any(not other or other.definition != macro.definition for other in others):
                differing.add(name)
            for word in names_in(macro.definition):
                uses[name].add(word)
                used_by[word].add(name)
    leading = _reached(differing, used_by)
    return leading, _reached(leading, uses)


def _reached(names: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    found = set(names)
    pending = list(found)
    while pending:
        new = edges.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def statements_with(macros: set[str], texts: Sequence[PassText], sources: Sources) -> dict[str, str]:
    """Each of the user's files that names one of the macros, with all but the statements that do so left empty."""
    if not macros:
        return {}
    mention = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(macros)))})\b")
    files = dict.fromkeys(file for text in texts for file in text.elided.users_files)
    return {file: _excerpts(sources.get(file), mention) for file in files if mention.search(sources.get(file).text)}


def _excerpts(source: Source, mention: re.Pattern[str]) -> str:
    """Without comments, so that a cache still knows the unit after an edit of one."""
    lines = source.lines

    def code(index: int) -> str:
        return re.sub(r"[ \t]+(?=\n|\Z)", "", without_comments(lines[index].text))

    def ends_statement(index: int) -> bool:
        return not 0 <= index < len(lines) or code(index).rstrip().endswith((";", "{", "}"))

    kept: set[int] = set()
    for index, line in enumerate(lines):
        if mention.search(line.text) and mention.search(code(index)):
            first = last = index
            while index - first < _LONGEST_STATEMENT and not ends_statement(first - 1):
                first -= 1
            while last - index < _LONGEST_STATEMENT and not ends_statement(last):
                last += 1
            kept.update(range(first, last + 1))
    text = "".join(code(at) if at in kept else line.blanked for at, line in enumerate(lines))
    # Any line past the end reads as the last one, so that must be empty.
    return text.rstrip() + "\n\n"
