"""What the compiler said in several passes, told once."""

import re
from collections.abc import Mapping

from omppd.lower.variants.families import GENERATED_SUFFIX

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]|\x1b\]8;;[^\a\x1b]*(?:\a|\x1b\\)")
_HEADLINE = re.compile(r"(?P<place>\S.*?): (?P<severity>fatal error|error|warning|sorry, unimplemented|remark): ")
_FOLLOWS = re.compile(r"\s|compilation terminated|\S.*?: note: |$")
# Says where the next message stands. A compiler leaves it out when the place has not changed.
_LEAD_IN = re.compile(r"In file included from|\s+from \S+:\d+[,:]|\S.*?: (?:In|At) |\S.*?:\d+:\s+required ")
_TALLY = re.compile(r"\d+ (?:warning|error)s?(?: and \d+ errors?)? generated")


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
    texts: dict[tuple[str, int], str] = {}
    givers: dict[tuple[str, int], list[str]] = {}
    for label, said in by_pass.items():
        counts: dict[str, int] = {}
        for headline, text in split_messages(GENERATED_SUFFIX.sub("", said)):
            # A column may differ with the text before it. A pass may repeat a message, for each template instance.
            headline = re.sub(r"(:\d+):\d+:", r"\1:", headline, count=1)
            counts[headline] = counts.get(headline, 0) + 1
            texts.setdefault((headline, counts[headline]), text)
            givers.setdefault((headline, counts[headline]), []).append(label)
    merged = []
    for key, text in texts.items():
        merged.append(text)
        found = _HEADLINE.match(key[0])
        # Device passes skip host code, so a warning there would always be the host's alone.
        is_host_warning = found and found["severity"] == "warning" and givers[key][0] == next(iter(by_pass))
        if found and len(givers[key]) < len(by_pass) and not is_host_warning:
            merged.append(f"{found['place']}: note: in the pass for {', '.join(givers[key])}\n")
    return "".join(merged)
