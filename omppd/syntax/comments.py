"""The comments that mark a deliberate fall-through, put back into preprocessed text so that no new warning appears."""

from collections.abc import Callable
from functools import cache

from omppd.support.patterns import lazy_pattern
from omppd.syntax.unit import Parsed

_COMMENTS_BEFORE_LABEL = lazy_pattern(r"((?:(?:/\*(?s:.*?)\*/|//.*)\s*+)++)((?:\w+\s*:\s*)*?(?:case|default)\b)?")
_COMMENT_TEXT = lazy_pattern(r"/\*((?s:.*?))\*/|//(.*)")


def with_fall_through_comments(unit: Parsed, read_source: Callable[[str], str]) -> Parsed:
    @cache
    def comments_by_line(file: str) -> dict[int, str]:
        text, found, line, counted = read_source(file), {}, 1, 0
        for match in _COMMENTS_BEFORE_LABEL.finditer(text):
            if match[2]:
                line, counted = line + text.count("\n", counted, match.end()), match.end()
                bodies = [" ".join("".join(body).split()) for body in _COMMENT_TEXT.findall(match[1])]
                found[line] = "".join(f"/* {body.replace('*/', '')} */" for body in bodies)
        return found

    tokens, edits = unit.tokens, []
    for index in sorted(tokens.places("case") + tokens.places("default")):
        if tokens.words[index - 1] != "=":
            file, line, _ = tokens.location(index)
            if comment := comments_by_line(file).get(line):
                edits.append(tokens.before(index, comment.replace("#", " ")))
    return unit.edited(edits)
