"""What the compiler said in several passes, with each message once. A message has up to three parts:

a.c: In function 'run':                  its lead-in
a.c:3:5: warning: unused variable 'n'    its headline
    3 | int n;                           what follows: source lines and notes
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.variants.families import GENERATED_SUFFIX

_COLOUR = lazy_pattern(r"\x1b\[[\d;]*[mK]|\x1b\]8;;[^\a\x1b]*(?:\a|\x1b\\)")
_HEADLINE = lazy_pattern(r"(?P<place>\S.*?): (?P<severity>fatal error|error|warning|sorry, unimplemented|remark): ")
_FOLLOWS = lazy_pattern(r"\s|compilation terminated|\S.*?: note: |$")
# A compiler leaves the lead-in out if it is the same as the last message's.
_LEAD_IN = lazy_pattern(r"In file included from|\s+from \S+:\d+[,:]|\S.*?: (?:In|At) |\S.*?:\d+:\s+required ")
# Diagnostics as JSON or SARIF, which stay whole here and are merged as data later.
_DOCUMENT = lazy_pattern(r'^(?:\[\]$|\[\{"|\{\s*"\$schema")', re.MULTILINE)
_TALLY = lazy_pattern(r"\d+ (?:warning|error)s?(?: and \d+ errors?)? generated")


class _Message(NamedTuple):
    headline: str
    text: str
    passes: list[str]


def plain(text: str) -> str:
    return _COLOUR.sub("", text)


def split_messages(text: str) -> list[tuple[str, str]]:
    """Each message's uncoloured headline, and its text with lead-in, source lines and notes."""
    messages: list[tuple[str, str]] = []
    lead_in = ""
    for line in text.splitlines(keepends=True):
        bare = plain(line)
        if _LEAD_IN.match(bare) and not _HEADLINE.match(bare):
            lead_in += line
        elif messages and _FOLLOWS.match(bare):
            messages[-1], lead_in = (messages[-1][0], messages[-1][1] + lead_in + line), ""
        elif not _TALLY.match(bare):
            messages.append((bare.rstrip("\n"), lead_in + line))
            lead_in = ""
    return [*messages, (lead_in, lead_in)] if lead_in else messages


def merge_messages(by_pass: Mapping[str, str]) -> str:
    """The first pass is the host's. A message that only some passes give names them."""
    if any(map(_DOCUMENT.search, by_pass.values())):
        return "".join(dict.fromkeys(GENERATED_SUFFIX.sub("", said) for said in by_pass.values()))
    merged: dict[tuple[str, int], _Message] = {}
    for label, said in by_pass.items():
        repeats: Counter[str] = Counter()
        for headline, text in split_messages(GENERATED_SUFFIX.sub("", said)):
            # Columns do not count, since macros move them. A template's message may come once for each instance.
            gist = re.sub(r"(:\d+):\d+:", r"\1:", headline, count=1)
            repeats[gist] += 1
            merged.setdefault((gist, repeats[gist]), _Message(headline, text, [])).passes.append(label)
    return "".join(message.text + _note_on_passes(message, list(by_pass)) for message in merged.values())


def _note_on_passes(message: _Message, all_passes: list[str]) -> str:
    found = _HEADLINE.match(message.headline)
    if not found or message.passes == all_passes:
        return ""
    # Device passes skip host code, so a warning there would always be the host's alone.
    if found["severity"] in ("warning", "remark") and all_passes[0] in message.passes:
        return ""
    return f"{found['place']}: note: in the pass for {', '.join(message.passes)}\n"
