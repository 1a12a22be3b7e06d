"""For a compiler that forgets to map a struct's pointer when it maps both what that points to and another member.

map(s.n, s.p[:s.n])     becomes     map(s.n, s.p[:s.n]) map(alloc: s.p)
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.build.questions import Examiner, ask
from omppd.kernels.sites import Site, base_variable, find_sites, list_items, spelled_at
from omppd.openmp.directive import Clause
from omppd.support.patterns import lazy_pattern
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.unit import Parsed

_LAST_BRACKETS = lazy_pattern(r"(?:\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\])+$")
_STRUCT = lazy_pattern(r"(.+?)(?:->|\.)\w+(?:\.\w+)*")
_TAG = "omppd_pointer_"


class _Section(NamedTuple):
    site: Site
    member: str


def doubtful_sections(unit: Parsed) -> list[_Section]:
    """Leaving a struct takes no repair, since libgomp removes its members together."""
    sites = [site for site in find_sites(unit) if site.directive.model == "omp" and "exit" not in site.directive.words]
    return [_Section(site, member) for site in sites for member in _doubtful_members(unit, site)]


def with_pointer_members(unit: Parsed, examine: Examiner) -> Parsed:
    sections = doubtful_sections(unit)
    if not sections:
        return unit
    pointers = _pointers(unit, examine, sections)
    edits = []
    for site in find_sites(unit):
        if members := [section.member for section in pointers if section.site is site]:
            clauses = (*site.directive.clauses, Clause("map", f"alloc: {', '.join(members)}"))
            edits.append(unit.tokens.replace(site.token, spelled_at(site, site.directive._replace(clauses=clauses))))
    return unit.edited(edits)


def _members(unit: Parsed, site: Site) -> dict[str, str]:
    """Each item of its `map` clauses, without the section that it may end in."""
    items = (item.replace(" ", "") for clause in site.directive.arguments("map") for item in list_items(clause)[1])
    return {item: _LAST_BRACKETS.sub("", item) for item in (_with_this(unit, site, item) for item in items)}


def _with_this(unit: Parsed, site: Site, item: str) -> str:
    """A name that turns out to be no member fails the compiler's question, and is left alone."""
    function, name = unit.item_at(site.token), base_variable(item)
    may_have_this = function is not None and (function.owner is not None or function.is_qualified)
    is_member = may_have_this and item.startswith(name) and name != "this" and local_at(unit, site.token, name) is None
    return f"this->{item}" if is_member else item


def _struct_of(member: str) -> str:
    """`s` for `s.inner.p`, and `list->next` for `list->next->p`. Empty for what is no member."""
    found = _STRUCT.fullmatch(member)
    return found[1] if found else ""


def _doubtful_members(unit: Parsed, site: Site) -> Iterator[str]:
    """Those of which it maps a section beside another member, and neither they nor what holds them."""
    members = _members(unit, site)
    structs = [_struct_of(member) for member in members.values()]
    for member, struct in zip(members.values(), structs, strict=True):
        is_mapped = any(member == whole or member.startswith(f"{whole}.") for whole in members)
        if struct and structs.count(struct) > 1 and not is_mapped:
            yield member


def _pointers(unit: Parsed, examine: Examiner, sections: list[_Section]) -> list[_Section]:
    """The compiler tells them from arrays. A struct of which only pointers' sections are named is mapped whole."""
    edits = []
    for site in {section.site.token: section.site for section in sections}.values():
        checks = " ".join(
            _fails_for_pointer(section.member, f"{_TAG}{number}_", unit.tokens.cxx)
            for number, section in enumerate(sections)
            if section.site is site
        )
        ending = ";" if "enter" in site.directive.words else ""
        edits.append(unit.tokens.replace(site.token, f"if (__extension__({{ {checks} 0; }})) {{}} else {ending}"))
    messages = " ".join(remark.text for remark in ask(examine, unit, edits))
    pointers = [sections[number] for number in sorted(set(map(int, re.findall(rf"{_TAG}(\d+)_", messages))))]
    return [section for section in pointers if _has_other_member(unit, section, pointers)]


def _has_other_member(unit: Parsed, section: _Section, pointers: list[_Section]) -> bool:
    own = {other.member for other in pointers if other.site is section.site}
    struct = _struct_of(section.member)
    return any(member not in own and _struct_of(member) == struct for member in _members(unit, section.site).values())


def _fails_for_pointer(member: str, tag: str, is_cxx: bool) -> str:
    if is_cxx:
        types = f"typedef __typeof__(({member})) omppd_all; typedef __typeof__(*({member})) omppd_one;"
        is_array = "__is_same(omppd_all, omppd_one[sizeof(omppd_all) / sizeof(omppd_one)])"
        return f'{{ {types} static_assert({is_array}, "{tag}"); }}'
    return f'_Static_assert(!__builtin_types_compatible_p(__typeof__({member}), __typeof__(&({member})[0])), "{tag}");'
