"""Repairs for a compiler that maps some members of a struct wrongly.

It leaves out a pointer whose section stands beside another member:

    map(s.n, s.p[:s.n])     becomes     map(s.n, s.p[:s.n]) map(to: s.p)

And a kernel gets, for a pointer to the struct, the address of one of the members. With an empty section it gets that of
the section instead, which runtime/struct_pointers.c makes the struct's:

    map(r->n)               becomes     map(r->n) map(to: r[:0])

A member of an element of an array in the struct lands apart from the struct's other members:

    map(s.n, s.all[k].x)    becomes     map(s.n, s.all[k])

With the whole struct, as in map(r[:1], r->p[:n]), a kernel needs its items in one order, and `target data` crashes.
For all of these, the run time also lets a member's section be empty. It alone mends map(a, a[k].p[:n]).
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from omppd.build.questions import Examiner, ask
from omppd.kernels.index import index_of
from omppd.kernels.markers import MENDED_MAPS_SECTION, STRUCT_POINTERS_SECTION
from omppd.kernels.sites import Site, base_variable, find_sites, list_items, spelled_at
from omppd.openmp.directive import Clause, Directive
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.unit import Parsed

_LAST_BRACKETS = lazy_pattern(r"(?:\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\])+$")
_STRUCT = lazy_pattern(r"(.+?(?:->|\.))\w+(?:\.\w+)*")
_IN_ELEMENT = lazy_pattern(r"([\w.]+(?:->|\.)[\w.]+\[[^]:]*\])\.[\w.]+")
_TAG = "omppd_pointer_"


class _Item(NamedTuple):
    """One item of a `map` clause."""

    clause: Clause  # with this item alone
    whole: str  # `s.inner.p` for `s.inner.p[:n]`
    is_section: bool
    omits_this: bool = False

    @property
    def path(self) -> str:
        return f"this->{self.whole}" if self.omits_this else self.whole

    @property
    def struct(self) -> str:
        """`s.` for `s.inner.p`, and `list->next->` for `list->next->p`. Empty for what is no member."""
        found = _STRUCT.fullmatch(self.path)
        return found[1] if found else ""


def may_need_repair(unit: Parsed) -> bool:
    """Whatever the types of the members are."""
    for site, items in _sites(unit):
        guesses = [set(), *({item.whole} for item in items if item.struct and item.is_section)]
        if _whole_structs(site, items) or _may_skip_attachment(site, items) or _elements(site, items):
            return True
        if any(_added_items(site, items, pointers) for pointers in guesses):
            return True
    return False


def with_members_mapped(unit: Parsed, examine: Examiner) -> Parsed:
    if not may_need_repair(unit):
        return unit
    unit = _with_whole_elements(unit, examine)
    unit = unit.edited([edit for site, items in _sites(unit) for edit in _structs_apart(unit, site, items)])
    pointers, edits, sections = _pointers(unit, examine), [], set()
    for site, items in _sites(unit):
        added, wholes = _added_items(site, items, pointers[site.token]), _whole_structs(site, items)
        if added or wholes:
            directive = _with_items(site.directive, _in_order(site, [*items, *added], pointers[site.token]))
            edits.append(unit.tokens.replace(site.token, spelled_at(site, directive)))
            sections |= {STRUCT_POINTERS_SECTION for item in added if item.struct.endswith(">")}
        if added or wholes or _may_skip_attachment(site, items):
            sections.add(MENDED_MAPS_SECTION)
    return unit.edited([*edits, *(_mark(unit, section) for section in sorted(sections))])


def _with_whole_elements(unit: Parsed, examine: Examiner) -> Parsed:
    """Only those of arrays, which lie inside the struct. The compiler tells which are, from the widened text."""
    sites = [(site, items, elements) for site, items in _sites(unit) if (elements := _elements(site, items))]
    if not sites:
        return unit

    def widened(pointers: dict[int, set[str]]) -> Parsed:
        edits = []
        for site, items, elements in sites:
            wider = {item: each for item, each in elements.items() if each.whole not in pointers.get(site.token, ())}
            # Of two members of one element, that which is copied back decides.
            once = {_spelled(each): each for each in sorted(wider.values(), key=_copies_back)}
            directive = _with_items(site.directive, [*(item for item in items if item not in wider), *once.values()])
            edits += [unit.tokens.replace(site.token, spelled_at(site, directive))] if wider else []
        return unit.edited(edits)

    return widened(_pointers(widened({}), examine))


def _elements(site: Site, items: list[_Item]) -> dict[_Item, _Item]:
    """`s.all[k]` for each `s.all[k].x` that stands beside another member of `s`.

    Only a kernel's may be copied back whole, since in a data region the host may change the rest meanwhile. For the
    same reason none may be copied `always`.
    """
    found = {}
    for item in items:
        inside = _IN_ELEMENT.fullmatch(_spelled(item))
        modifiers = list_items(item.clause.argument or "")[0]
        if inside and "always" not in modifiers and (site.directive.is_kernel or not _copies_back(item)):
            clause = Clause("map", re.sub(r"\bfrom\b", "tofrom", modifiers) + inside[1])
            element = _Item(clause, _LAST_BRACKETS.sub("", inside[1]), is_section=True)
            if any(other.struct == element.struct for other in items):
                found[item] = element
    return found


def _spelled(item: _Item) -> str:
    return list_items(item.clause.argument or "")[1][0].replace(" ", "")


def _copies_back(item: _Item) -> bool:
    return not re.search(r"\b(?:to|alloc)\s*:", list_items(item.clause.argument or "")[0])


def _mark(unit: Parsed, section: str) -> Edit:
    """It makes the link add runtime/struct_pointers.c."""
    variable = f'static const char {section}_mark __attribute__((used, section("{section}"))) = 0;'
    return Edit(len(unit.text), len(unit.text), f'\n# 1 "<omppd>" 3\n{variable}\n')


def _with_items(directive: Directive, items: list[_Item]) -> Directive:
    others = [clause for clause in directive.clauses if clause.name != "map"]
    return directive._replace(clauses=(*(item.clause for item in items), *others))


def _whole_structs(site: Site, items: list[_Item]) -> list[_Item]:
    """Each `r[:1]` that stands beside an `r->p[:n]`, where GCC cannot take that."""
    if "enter" in site.directive.words:
        return []
    structs = {item.struct for item in items if item.is_section} - {"this->"}
    return [item for item in items if item.is_section and not item.struct and f"{item.whole}->" in structs]


def _may_skip_attachment(site: Site, items: list[_Item]) -> bool:
    """Whether it maps a section of an element's member. `enter data` takes that, unless it maps the array too."""
    structs = [item.struct for item in items if item.is_section and "]" in item.struct]
    if "enter" in site.directive.words:
        return any(struct.startswith(item.path) for struct in structs for item in items)
    return bool(structs)


def _structs_apart(unit: Parsed, site: Site, items: list[_Item]) -> Iterator[Edit]:
    """Gives the whole structs of a `target data` a directive of their own, around it."""
    if not site.directive.is_kernel and (wholes := _whole_structs(site, items)):
        shared = tuple(clause for clause in site.directive.clauses if clause.name in ("if", "device"))
        outer = _with_items(site.directive._replace(clauses=shared), wholes)
        inner = _with_items(site.directive, [item for item in items if item not in wholes])
        yield unit.tokens.before(site.token, str(outer))
        yield unit.tokens.replace(site.token, spelled_at(site, inner))


def _in_order(site: Site, items: list[_Item], pointers: Collection[str]) -> list[_Item]:
    """GCC crashes if it must move several pointers before their sections, and the run time needs each empty section
    just before its struct. If GCC must move `r[:1]`, it leaves behind what gives `r` its value. It keeps its list
    backwards, and turns it again when it splits a combined construct.
    """

    def place(item: _Item) -> tuple[int, str, bool]:
        return -len(item.struct), item.struct, not (item.is_section and item.whole in pointers)

    ordered = sorted(items, key=place)
    return ordered[::-1] if site.directive.is_kernel and site.directive.name != "target" else ordered


def _sites(unit: Parsed) -> Iterator[tuple[Site, list[_Item]]]:
    """Leaving a struct takes no repair, since libgomp removes its members together."""
    for site in find_sites(unit):
        if site.directive.model == "omp" and "exit" not in site.directive.words:
            lists = map(list_items, site.directive.arguments("map"))
            yield site, [_item(unit, site, modifiers, item) for modifiers, items in lists for item in items]


def _item(unit: Parsed, site: Site, modifiers: str, spelled: str) -> _Item:
    plain = spelled.replace(" ", "")
    whole, name = _LAST_BRACKETS.sub("", plain), base_variable(spelled)
    is_member = plain.startswith(name) and _seems_member_of_this(unit, site, name)
    return _Item(Clause("map", modifiers + spelled), whole, plain.endswith("]"), is_member)


def _seems_member_of_this(unit: Parsed, site: Site, name: str) -> bool:
    function = unit.item_at(site.token)
    if not function or not (function.owner or function.is_qualified) or name == "this":
        return False
    namesakes = index_of(unit).by_name.get(name, ())
    is_outer = bool(namesakes) and not any(item.owner for item in namesakes)
    return not is_outer and local_at(unit, site.token, name) is None


def _added_items(site: Site, items: list[_Item], pointers: Collection[str]) -> list[_Item]:
    """A struct needs none if it is mapped whole, or if only the sections of `pointers` are named.

    But on `target data`, GCC crashes at `r->p[:n]` without `r->p`.
    """
    added = []
    for struct in dict.fromkeys(item.struct for item in items if item.struct):
        members = [item for item in items if item.struct == struct]
        sections = [item for item in members if item.is_section and item.whole in pointers]
        # A member function's kernel has all of its object.
        is_whole = struct == "this->" and site.directive.is_kernel
        crashes = site.directive.name == "target data" and bool(re.fullmatch(r"(?!this->)\w+->", struct))
        is_spared = len(sections) == len(members) and not crashes
        if is_whole or is_spared or any(item.path == struct.rstrip("->.") for item in items):
            continue
        wholes = [f"{item.path}." for item in members if not item.is_section]
        for item in sections:
            if not f"{item.path}.".startswith(tuple(wholes)):
                added.append(item._replace(clause=Clause("map", f"to: {item.whole}"), is_section=False))
        if site.directive.is_kernel and re.fullmatch(r"\w+->", struct):
            added.append(_Item(Clause("map", f"to: {struct[:-2]}[:0]"), f"{struct}omppd_start", True))
    return added


def _pointers(unit: Parsed, examine: Examiner) -> dict[int, set[str]]:
    """By the token of each site, the members whose sections it maps and that are no arrays. The compiler tells."""
    pointers: dict[int, set[str]] = {site.token: set() for site, _ in _sites(unit)}
    asked: list[tuple[int, str]] = []
    edits = []
    for site, items in _sites(unit):
        checks = ""
        for item in items:
            if item.struct and item.is_section:
                checks += _fails_for_pointer(item.whole, f"{_TAG}{len(asked)}_", unit.tokens.cxx)
                asked.append((site.token, item.whole))
        if checks:
            ending = ";" if "enter" in site.directive.words else ""
            edits.append(unit.tokens.replace(site.token, f"if (__extension__({{ {checks} 0; }})) {{}} else {ending}"))
    messages = " ".join(remark.text for remark in ask(examine, unit, edits)) if edits else ""
    for number in re.findall(rf"{_TAG}(\d+)_", messages):
        token, member = asked[int(number)]
        pointers[token].add(member)
    return pointers


def _fails_for_pointer(member: str, tag: str, is_cxx: bool) -> str:
    if is_cxx:
        types = f"typedef __typeof__(({member})) omppd_all; typedef __typeof__(*({member})) omppd_one;"
        is_array = "__is_same(omppd_all, omppd_one[sizeof(omppd_all) / sizeof(omppd_one)])"
        return f'{{ {types} static_assert({is_array}, "{tag}"); }}'
    return f'_Static_assert(!__builtin_types_compatible_p(__typeof__({member}), __typeof__(&({member})[0])), "{tag}");'
