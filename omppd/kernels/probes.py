"""Declarations that make a compiler put into debug information what it would leave out."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from omppd.kernels.sites import Site, find_sites, named_instances
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.declarators import TAGS, tag_body
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

PROBE = "omppd_moved_"
# Before the name of a variable or function that another unit defines.
EXTERN_PROBE = "omppd_extern_"
TYPE_PROBE_FILE = "<omppd type {}>"
# An explicit instantiation may name a private type too.
_WANTED_IN_CXX = """
# 1 "<omppd>" 3
template <class T, int N> struct omppd_wanted { static T *pointer[sizeof(T) > 0]; };
template <class T, int N> __attribute__((used)) T *omppd_wanted<T, N>::pointer[sizeof(T) > 0];
"""
_ENDS_REFERENCE = lazy_pattern(r"&(?: \) (?:\[ [^][]*\] ?)+)?$")  # as in `T &` and `T (&)[2]`
_CLASS_KEYS = TAGS - {"enum"}
_PACKED = frozenset({"packed", "__packed__"})
_ALIGNED = frozenset({"aligned", "__aligned__", "alignas", "_Alignas"})


def probe_name(site: Site, number: int) -> str:
    return f"{PROBE}{site.key[2]}_{site.key[3]}_{number}"


def directive_probes(unit: Parsed) -> list[Edit]:
    """A data directive leaves no trace in debug information, so a pointer is declared to each variable it moves.

    #pragma omp target update to(x)    becomes    { __typeof__(x) *omppd_moved_7_0_0;
                                                  #pragma omp target update to(x)
                                                  }
    """
    tokens, edits = unit.tokens, []
    for site in find_sites(unit):
        if site.directive.moves_data:
            probes = [
                f"__typeof__({name}{arguments}) *{probe_name(site, number)} __attribute__((unused));"
                for number, (name, arguments) in enumerate(named_instances(site.directive))
            ]
            edits += [tokens.before(site.token, "{ " + " ".join(probes)), tokens.behind(site.last, "}")]
    return edits


def stated_alignments(tokens: Tokens) -> list[Edit]:
    """Debug information shows packing only through an alignment that was asked for, so packed types ask for 1."""
    words = tokens.words
    changes = _packing_changes(tokens)
    if len(changes) == 1 and _PACKED.isdisjoint(tokens.vocabulary):
        return []
    edits = []
    for tag in sorted(index for key in _CLASS_KEYS for index in tokens.places(key) if words[index - 1] != "enum"):
        is_template_parameter = tokens.cxx and words[tag - 1] in ("<", ",")
        body = -1 if is_template_parameter else tag_body(tokens, tag, tokens.count)[1]
        if body < 0:
            continue
        end = tokens.after(body)
        while words[end] in ("__attribute__", "__attribute"):
            end = tokens.after(end + 1)
        # It would override an alignment of the type's own.
        is_aligned = not _ALIGNED.isdisjoint([*words[tag:body], *words[tokens.after(body) : end]])
        is_under_pragma = changes[bisect_left(changes, (tag, False)) - 1][1]
        if not is_aligned and (is_under_pragma or not _PACKED.isdisjoint(words[tag:end])):
            edits.append(tokens.behind(tokens.partner[body], "__attribute__((aligned(1)))"))
    return edits


def _packing_changes(tokens: Tokens) -> list[tuple[int, bool]]:
    """Each `#pragma pack`, and whether it leaves packing on."""
    changes, saved = [(-1, False)], []
    for index in tokens.pragmas:
        if pragma := re.match(r"#pragma\s+pack\b(.*)", tokens.words[index]):
            arguments, is_on = re.findall(r"\w+", pragma[1]), changes[-1][1]
            if "push" in arguments:
                saved.append(is_on)
            elif "pop" in arguments and saved:
                is_on = saved.pop()
            changes.append((index, bool(arguments) and (is_on or arguments[-1] not in ("push", "pop"))))
    return changes


def extern_probes(unit: Parsed, items: Iterable[Item]) -> list[Edit]:
    """A pointer to each of these types, and to each of these variables and functions that another unit defines.

    extern int limit;    becomes    extern int limit; static __typeof__(limit) *omppd_extern_limit;
    """
    declarations = Counter(item.name for item in unit.items if item.is_function)
    defined = {item.name for item in unit.items if item.body >= 0}
    probes = {}
    for item in items:
        if item.owner or item.is_qualified or item.is_template or item.name in defined:
            continue
        is_overloaded = unit.tokens.cxx and (declarations[item.name] > 1 or item.name in unit.tokens.standard_words)
        if (item.is_function and is_overloaded) or unit.tokens.is_in_standard_header(item.start):
            continue
        for symbol, type_ in _probed(unit.tokens, item):
            probe = f"static __typeof__({type_}) *{EXTERN_PROBE}{symbol} __attribute__((used));"
            probes[item.scope, symbol] = unit.tokens.declare_behind(item.last, probe)
    return list(probes.values())


def type_probes(names: Sequence[str], cxx: bool) -> str:
    """To end a text with: a use of each of these types. A message about one names its position.

    struct cell    becomes    static struct cell *omppd_wanted_0;
    box<int>       becomes    template struct omppd_wanted<box<int>, 0>;
    """
    text = _WANTED_IN_CXX if cxx and names else ""
    for position, name in enumerate(names):
        text += f'\n# 1 "{TYPE_PROBE_FILE.format(position)}" 3\n'
        if cxx:
            text += f"template struct omppd_wanted<{name}, {position}>;\n"
        else:
            text += f"static {name} *omppd_wanted_{position} __attribute__((used));\n"
    return text


def _probed(tokens: Tokens, item: Item) -> Iterator[tuple[str, str]]:
    words = tokens.words
    is_alias = words[item.start] == "using" and words[item.start + 2] == "="
    # Nothing can point to a reference.
    if is_alias:
        if not _ENDS_REFERENCE.search(tokens.spelling(item.start, item.last - 1)):
            yield f"type_{words[item.start + 1]}", words[item.start + 1]
    elif item.name.isidentifier() and "typedef" in item.specifiers:
        if words[item.name_at - 1] not in ("&", "&&"):
            yield f"type_{item.name}", item.name
    elif item.name.isidentifier() and ("extern" in item.specifiers or item.is_function):
        is_unusable = not {"delete", "deprecated", "__deprecated__", "auto"}.isdisjoint(words[item.head : item.last])
        if not is_unusable:
            yield item.name, item.name
    tag = item.start + 1 if words[item.start] == "typedef" else item.start
    name, body = tag_body(tokens, tag, item.last) if words[tag] in _CLASS_KEYS else (-1, -1)
    if name >= 0 and body >= 0 and words[name - 1] != "::":
        yield f"type_{words[name]}", f"{words[tag]} {words[name]}"
