"""What a question puts into the text, and how that shows in the compiler's messages.

A line marker puts each *place* of interest in a file of its own, and a *mark* on a declaration draws a message at each
use. So a message says exactly which place uses which declaration:

    int f(int) __attribute__((deprecated("omppd_mark_0")));
    int (*p)(int) =
    # 1 "omppd_place_7"
    f;
    # 12 "a.c"

    omppd_place_7:1:1: warning: 'f' is deprecated: omppd_mark_0 [-Wdeprecated-declarations]
"""

import re
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.support.text import Marker
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens

_MESSAGE = lazy_pattern(r"^(.*?):(\d+)(?::\d+)?: (warning|error|note): (.*)", re.MULTILINE)
_PLACE = lazy_pattern(r"omppd_place_(\d+)")
_MARK = lazy_pattern(r"omppd_mark_(\d+)")


class Message(NamedTuple):
    file: str
    line: int
    severity: str
    text: str

    @property
    def place(self) -> int | None:
        found = _PLACE.fullmatch(self.file)
        return int(found[1]) if found else None

    @property
    def mark(self) -> int | None:
        found = _MARK.search(self.text) if self.severity == "warning" else None
        return int(found[1]) if found else None


def messages_in(said: str) -> list[Message]:
    return [Message(file, int(line), severity, text) for file, line, severity, text in _MESSAGE.findall(said)]


def place_marker(place: int) -> Marker:
    return Marker(1, f"omppd_place_{place}")


def deprecation(mark: int) -> str:
    return f'__attribute__((deprecated("omppd_mark_{mark}")))'


def diagnosis(mark: int) -> str:
    """Clang's own mark. It drops a deprecation that stands in a declaration with an error, but not this."""
    return f'__attribute__((diagnose_if(1, "omppd_mark_{mark}", "warning")))'


def deleted_copy(tokens: Tokens, item: Item, name: str) -> str:
    """A function like the item's that is an error to use. The error's note has the item's name for its place."""
    head = Head(tokens, item)
    of_template = {position: found for position, found in head.defaults.items() if position < 0}
    copy = head.copy().named(name).with_defaults(of_template).without(head.specifiers(["virtual", "extern", '"C"']))
    code = f"{place_marker(item.name_at)}\n{copy.text} = delete;"
    return f'extern "C++" {{\n{code} }}' if item.has_c_linkage else code
