"""The items of `map` clauses, as paths from a variable to a member. The compiler tells which steps follow a pointer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.build.questions import Examiner, ask
from omppd.kernels.index import index_of
from omppd.kernels.sites import Site, base_variable, find_sites, list_items
from omppd.openmp.directive import closing_parenthesis, split_outside_brackets
from omppd.support.patterns import lazy_pattern
from omppd.support.text import IDENTIFIER
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.unit import Parsed

_MEMBER = lazy_pattern(rf"\s*(\.|->)\s*({IDENTIFIER})")
_DEREFERENCED = lazy_pattern(rf"^\(\s*\*\s*({IDENTIFIER})\s*\)\s*\.")
_TAG = "omppd_answer_"
POINTER, REFERENCE, OWN_MEMBER = "pointer", "reference", "own member"
Fact = tuple[str, str]  # one of those, and an expression


class Path(NamedTuple):
    """One item of a `map` clause."""

    modifiers: str
    spelled: str
    root: str
    steps: tuple[str, ...]  # `->inner`, `.p` and `[:n]` for `r->inner.p[:n]`

    def up_to(self, step: int) -> str:
        return self.root + "".join(self.steps[:step])

    @property
    def first_section(self) -> int:
        return next((number for number, step in enumerate(self.steps) if bounds(step)), len(self.steps))

    @property
    def last_member(self) -> int:
        """The step that names it, or -1."""
        return max((number for number, step in enumerate(self.steps) if step[0] != "["), default=-1)


def bounds(step: str) -> list[str]:
    """The start and the length, if the step is a section."""
    parts = split_outside_brackets(step[1:-1], ":") if step[0] == "[" else []
    return parts if len(parts) == 2 and "?" not in parts[0] else _bounds_of_conditional(parts)


def _bounds_of_conditional(parts: list[str]) -> list[str]:
    """Each `?` takes one of the colons."""
    for stop in range(1, len(parts)):
        start = ":".join(parts[:stop])
        if len(split_outside_brackets(start, "?")) == stop:
            return [start, ":".join(parts[stop:])]
    return []


def _path(modifiers: str, spelled: str) -> Path:
    """What is no such path has no steps."""
    text = _DEREFERENCED.sub(r"\1->", spelled)
    root, steps = base_variable(text), []
    rest = text.removeprefix(root)
    while rest := rest.lstrip():
        if member := _MEMBER.match(rest):
            steps.append(member[1] + member[2])
            rest = rest[member.end() :]
        elif rest[0] == "[" and (end := closing_parenthesis(rest, 0)):
            steps.append(rest[: end + 1])
            rest = rest[end + 1 :]
        else:
            return Path(modifiers, spelled, root, ())
    path = Path(modifiers, spelled, root, tuple(steps))
    return path if path.last_member < path.first_section else path._replace(steps=())


def mapped_paths(unit: Parsed) -> Iterator[tuple[Site, list[Path]]]:
    for site in find_sites(unit):
        if site.directive.model == "omp":
            lists = map(list_items, site.directive.arguments("map"))
            yield site, [_path(modifiers, item) for modifiers, items in lists for item in items]


def possible_facts(unit: Parsed, site: Site, paths: list[Path]) -> list[Fact]:
    facts = []
    for path in paths:
        may_be_own = seems_member_of_this(unit, site, path.root)
        facts += [(OWN_MEMBER, path.root)] if may_be_own else []
        if may_be_own or path.last_member >= 0:
            steps = path.steps[: path.first_section + 1]
            facts += [(POINTER, path.up_to(number)) for number, step in enumerate(steps) if step[0] == "["]
            members = [number + 1 for number, step in enumerate(steps) if step[0] != "["] if unit.tokens.cxx else []
            facts += [(REFERENCE, path.up_to(number)) for number in members]
    return list(dict.fromkeys(facts))


def seems_member_of_this(unit: Parsed, site: Site, name: str) -> bool:
    function = unit.item_at(site.token)
    if not function or not (function.owner or function.is_qualified) or name == "this":
        return False
    namesakes = index_of(unit).by_name.get(name, ())
    is_outer = bool(namesakes) and not any(item.owner for item in namesakes)
    return not is_outer and local_at(unit, site.token, name) is None


def true_facts(unit: Parsed, examine: Examiner, doubts: dict[Site, list[Fact]]) -> dict[Site, set[Fact]]:
    """In a template, those that hold in some instance."""
    asked: list[tuple[Site, Fact]] = []
    edits = []
    for site, facts in doubts.items():
        checks = " ".join(
            _fails_if(fact, f"{_TAG}{len(asked) + at}_", unit.tokens.cxx) for at, fact in enumerate(facts)
        )
        asked += [(site, fact) for fact in facts]
        ending = "" if site.directive.governs_statement else ";"
        edits.append(unit.tokens.replace(site.token, f"if (__extension__({{ {checks} 0; }})) {{}} else {ending}"))
    messages = " ".join(remark.text for remark in ask(examine, unit, edits)) if asked else ""
    answers: dict[Site, set[Fact]] = {site: set() for site in doubts}
    for number in re.findall(rf"{_TAG}(\d+)_", messages):
        site, fact = asked[int(number)]
        answers[site].add(fact)
    return answers


def _fails_if(fact: Fact, tag: str, is_cxx: bool) -> str:
    claim, name = fact
    if not is_cxx:
        return f'_Static_assert(!__builtin_types_compatible_p(__typeof__({name}), __typeof__(&({name})[0])), "{tag}");'
    types, denial = {
        POINTER: (
            f"typedef __typeof__(({name})) omppd_all; typedef __typeof__(*({name})) omppd_one;",
            "__is_same(omppd_all, omppd_one[sizeof(omppd_all) / sizeof(omppd_one)])",
        ),
        REFERENCE: (f"typedef __decltype({name}) omppd_all;", "!__is_same(omppd_all, omppd_all &)"),
        # The two agree for a static member.
        OWN_MEMBER: (
            "typedef __typeof__(*this) omppd_all;",
            f"__is_same(__typeof__(&omppd_all::{name}), __typeof__(&this->{name}))",
        ),
    }[claim]
    return f'{{ {types} static_assert({denial}, "{tag}"); }}'
