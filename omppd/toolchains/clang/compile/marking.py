"""A text prepared so that Clang's names for its kernels say which directive each came from.

Clang names a kernel for the inode and line of the file that the line markers give. If there is no such file, it takes
the text's own inode and line. So each directive is put in a file that cannot exist: its own, with a slash added.

                                # 7 "a.c/"
    #pragma omp target    ->    #pragma omp target
                                # 8 "a.c"
"""

import re
from typing import NamedTuple

from omppd.support.diagnostics import Location
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, LineMap, apply_edits

_SITE = lazy_pattern(r"#pragma( +)omp +target\b")
_FIRST_COLUMN = len("#pragma ") + 1


class Marked(NamedTuple):
    text: str
    sites: dict[int, Location]  # by the line of `text`


def mark_sites(text: str) -> Marked:
    lines = LineMap(text)
    edits, sites, line, counted = [], {}, 1, 0
    for offset, directive in lines.directives:
        if found := _SITE.match(directive):
            marker, turn = lines.at(offset), len(found[1]) - 1
            line, counted = line + text.count("\n", counted, offset) + 1, offset
            sites[line] = Location(marker.file, marker.line, _FIRST_COLUMN + turn)
            # A data directive is known by its column, which Clang takes from the `#`.
            before, behind = marker._replace(file=marker.file + "/"), marker._replace(line=marker.line + 1)
            marked = f"{before}\n{' ' * turn}{directive}\n{behind}"
            edits.append(Edit(offset, offset + len(directive), marked))
            line += 1
    return Marked(apply_edits(text, edits), sites)


def data_site(file: str, line: int, column: int) -> Location:
    return Location(file.removesuffix("/"), line, _FIRST_COLUMN + column - 1)


def unmarked_messages(messages: str) -> str:
    return re.sub(r"/(?=:\d+:)", "", messages)
