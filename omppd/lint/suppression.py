"""Comments that accept a finding: `// omppd-allow: RULE[:NAME], …` on its line, or alone on the line above."""

from omppd.regions.source import Source
from omppd.support.diagnostics import Diagnostic
from omppd.support.patterns import lazy_pattern

_ENTRY = r"[\w-]+(?::[\w:$.+-]+)?"
_COMMENT = lazy_pattern(rf"(?://|/\*)\s*omppd-allow\s*[:=]\s*({_ENTRY}(?:\s*,\s*{_ENTRY})*)")


def is_suppressed(diagnostic: Diagnostic, source: Source) -> bool:
    index = source.index_of(diagnostic.location.line)
    if index < 0 or "omppd-allow" not in source.text:
        return False
    lists = _COMMENT.findall(source.lines[index].text)
    while index > 0 and (above := _COMMENT.match(source.lines[index - 1].text.lstrip())):
        lists.append(above[1])
        index -= 1
    allowed = {entry.strip() for listed in lists for entry in listed.split(",")}
    return not allowed.isdisjoint([diagnostic.rule, *(f"{diagnostic.rule}:{name}" for name in diagnostic.names)])
