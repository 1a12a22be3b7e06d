"""Where a unit's device code seems to use something, for a message. A link has only the source's name to go by."""

import os
import re

from omppd.kernels.hints import device_stretches, likely_on_device
from omppd.kernels.sites import find_sites
from omppd.support.diagnostics import Location
from omppd.support.patterns import lazy_pattern
from omppd.support.text import c_string, read_text
from omppd.syntax.lexer import without_comments
from omppd.syntax.tokens import Dialect
from omppd.syntax.unit import Parsed

_DIRECTIVE = lazy_pattern(r"^[ \t]*#[ \t]*((?:\\\n|.)*)", re.MULTILINE)
_INCLUDE = lazy_pattern(r'include\s*["<]([^">]+)')


def place_in_device_code(source: str, is_cxx: bool, pattern: str) -> Location:
    """The first such word in a kernel or in what one calls; else the first kernel."""
    unit = Parsed("\n" + _with_headers(source, set()), Dialect(is_cxx, ("omp", "acc"), (), ()))
    functions = sorted((item.start, item.last) for item in likely_on_device(unit))
    indexes = (index for first, last in (*device_stretches(unit), *functions) for index in range(first, last + 1))
    places = [index for index in indexes if re.fullmatch(pattern, unit.tokens.words[index])]
    places += [site.token for site in find_sites(unit) if site.directive.is_kernel]
    return unit.tokens.location(places[0]) if places else Location(source)


def _with_headers(path: str, seen: set[str]) -> str:
    """Its text with every branch of each `#if`, and with the headers that lie beside it."""
    if os.path.realpath(path) in seen or not os.path.isfile(path):
        return ""
    seen.add(os.path.realpath(path))
    text = without_comments(read_text(path))

    def replacement(directive: re.Match[str]) -> str:
        kept = ""
        if directive[1].startswith("pragma"):
            kept = "#" + directive[1].replace("\\\n", " ")
        elif header := _INCLUDE.match(directive[1]):
            kept = _with_headers(os.path.normpath(os.path.join(os.path.dirname(path), header[1])), seen)
        next_line = text.count("\n", 0, directive.end()) + 2
        return f"{kept}\n# {next_line} {c_string(path)}"

    return f"# 1 {c_string(path)}\n{_DIRECTIVE.sub(replacement, text)}\n"
