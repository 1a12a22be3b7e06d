"""The lines of a C++20 module unit. The language puts each on a line of its own, and no macro may make one.

module;
export module shapes:circle;
import :base;
import "legacy.h";
"""

from collections.abc import Sequence
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.support.text import LineMap, Marker, without_markers

_START = r"\n[ \t]*(export[ \t]+)?"
_NAME = r"[ \t]*((?:[\w.]|[ \t]*:[ \t]*)+)[ \t]*(?:\[\[.*)?;"
_DECLARATION = lazy_pattern(rf"{_START}module[ \t]+(?=\w){_NAME}")
_IMPORT = lazy_pattern(rf"{_START}import\b{_NAME}")
_HEADER_IMPORT = lazy_pattern(rf'{_START}import[ \t]*(["<][^">\n]+[">])')
_FRAGMENT = lazy_pattern(r"\n[ \t]*module[ \t]*;")
_OWN_FUNCTION = lazy_pattern(r'extern void omppd_\w+\(void\) __asm__\("\w+"\);')
# The line markers that name the source and the working folder, which must stay first.
_FIRST_LINES = lazy_pattern(r'(# \d+ "[^\n]*\n)?(?:# \d+ "[^\n]*//"\n)?')


class ModuleUse(NamedTuple):
    provided: str  # the module or partition that others can import from this unit; empty if there is none
    imports: list[str]
    headers: list[str]  # the header units that it imports, in their quotes or brackets
    module: str  # that it belongs to, with no partition; empty if there is none


def module_use(text: str) -> ModuleUse:
    text = "\n" + text
    declaration = _DECLARATION.search(text)
    own = "".join(declaration[2].split()) if declaration else ""
    names = ("".join(found[2].split()) for found in _IMPORT.finditer(text))
    imports = [own.partition(":")[0] + name if name.startswith(":") else name for name in names]
    module = own.partition(":")[0]
    if declaration and not declaration[1] and ":" not in own:
        # An implementation unit imports its own module's interface.
        own, imports = "", [own, *imports]
    return ModuleUse(own, list(dict.fromkeys(imports)), [found[2] for found in _HEADER_IMPORT.finditer(text)], module)


def module_lines(uses: Sequence[ModuleUse]) -> str:
    """A source that provides what the first does, and imports what any does."""
    first, lines = uses[0], []
    if first.module:
        lines.append(f"export module {first.provided};" if first.provided else f"module {first.module};")
    for use in uses:
        lines += [f"import :{name.partition(':')[2]};" for name in use.imports if ":" in name]
        others = (name for name in use.imports if ":" not in name and name != first.module)
        lines += [f"import {name};" for name in (*others, *use.headers)]
    return "".join(f"{line}\n" for line in dict.fromkeys(lines))


def with_module_first(text: str) -> str:
    """Nothing may stand before `module;`, but forced includes and omppd's own declarations would.

    GCC wants all that is between it and the module's declaration to come from a header, so line markers say so.
    """
    first, declaration = _FIRST_LINES.match(text), _DECLARATION.search(text)
    if not first or not first[1] or not declaration:
        return text
    before, behind = text[first.end() - 1 : declaration.start() + 1], text[declaration.start() + 1 :]
    # GCC allows no such declaration in a block of a module's own.
    markers = "".join(f"{marker}\n" for marker in dict.fromkeys(_OWN_FUNCTION.findall(behind)))
    is_first = _FRAGMENT.search(before) and not without_markers(_FRAGMENT.split(before)[0] + "\n").strip()
    if is_first and not markers:
        return text
    behind = _OWN_FUNCTION.sub("", behind)
    lines = LineMap(text)
    source, fragment = lines.at(len(first[1]))._replace(line=1, enters=False), _FRAGMENT.sub("\n", before, count=1)
    entry, way_back = Marker(1, "<omppd>", enters=True), source._replace(returns=True)
    resume = lines.at(declaration.start() + 1)
    return f"{first[0]}{source}\nmodule;\n{entry}\n{first[1][:-1]}{fragment}{markers}{way_back}\n{resume}\n{behind}"
