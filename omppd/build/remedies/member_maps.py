"""The repair for a compiler that maps the members of structs wrongly. It gets plain sections in their place, and a list
of the steps that lead to each, from which runtime/members.c maps the struct:

    map(r->n, r->p[2:n])     becomes     { int *n_at = &r->n; double *p_at = &r->p[2];
                                           omppd_steps = {r, n_at,  r, r->p, p_at};
                                           map(n_at[0:1], p_at[0:n]) map(alloc: omppd_steps[:0])

Only omppd's link adds that run time, so the items that the compiler gets right are kept.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from omppd.abi.member_helpers import helper_name
from omppd.build.questions import Examiner
from omppd.build.remedies.member_paths import (
    OWN_MEMBER,
    POINTER,
    REFERENCE,
    Fact,
    Path,
    bounds,
    mapped_paths,
    possible_facts,
    true_facts,
)
from omppd.kernels.markers import STRUCT_POINTERS_SECTION
from omppd.kernels.sites import Site, spelled_at
from omppd.openmp.directive import Clause, Directive
from omppd.support.diagnostics import reject
from omppd.support.text import Edit
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.unit import Parsed

_END, _VARIABLE, _POINTER, _ITEM, _KEPT_ITEM = range(5)  # as in runtime/members.c
# Its alignment tells the list of steps from the other items.
_STEPS_TYPE = "struct __attribute__((aligned(1 << 27))) omppd_step { char omppd_first; }"


class _Member(NamedTuple):
    given: Path
    path: Path  # from `this`, if it is a member function's own
    hops: tuple[int, ...]  # the steps that follow a pointer
    has_reference: bool

    @property
    def is_pointers_section(self) -> bool:
        return bool(self.hops) and self.hops[-1] > self.path.last_member

    @property
    def depth(self) -> int:
        """How many pointer members lead to the struct that it names a member of."""
        return sum(0 < hop <= self.path.last_member for hop in self.hops)

    @property
    def is_in_element(self) -> bool:
        return any(step[0] == "[" for step in self.path.steps[: self.path.last_member])


class _Repair(NamedTuple):
    """Of the items that start at one variable."""

    members: list[_Member]
    replaces: bool  # or else it only adds their steps
    needs_run_time: bool  # without it the result would be worse than the compiler's own


def may_need_repair(unit: Parsed) -> bool:
    """Whatever the types of the members are."""
    return bool(_doubts(unit))


def with_members_mapped(unit: Parsed, examine: Examiner) -> Parsed:
    if not (doubts := _doubts(unit)):
        return unit
    facts, edits, needs_run_time = true_facts(unit, examine, doubts), [], False
    for site, paths in mapped_paths(unit):
        if site in facts and (repairs := list(_repairs(site, paths, facts[site]))):
            edits += _edits(unit, site, paths, repairs)
            needs_run_time |= any(repair.needs_run_time for repair in repairs)
    if needs_run_time:
        mark = f"static const char {STRUCT_POINTERS_SECTION} __attribute__((unused)) = 0;"
        edits.append(Edit(len(unit.text), len(unit.text), f'\n# 1 "<omppd>" 3\n{mark}\n'))
    return unit.edited(edits)


def _doubts(unit: Parsed) -> dict[Site, list[Fact]]:
    """What must be asked about each directive that some answers would have repaired."""
    doubts = {}
    for site, paths in mapped_paths(unit):
        facts = possible_facts(unit, site, paths)
        own, pointers = ({fact for fact in facts if fact[0] == claim} for claim in (OWN_MEMBER, POINTER))
        guesses = [set(), pointers, *({fact} for fact in pointers)]
        if any(next(_repairs(site, paths, guess | own), None) for guess in guesses):
            doubts[site] = facts
    return doubts


def _member(given: Path, facts: Collection[Fact]) -> _Member:
    hops = [at for at, step in enumerate(given.steps) if step[0] == "-" or (POINTER, given.up_to(at)) in facts]
    has_reference = any((REFERENCE, given.up_to(at + 1)) in facts for at in range(len(given.steps)))
    if (OWN_MEMBER, given.root) not in facts or (not given.steps and given.spelled != given.root):
        return _Member(given, given, tuple(hops), has_reference)
    path = given._replace(root="this", steps=(f"->{given.root}", *given.steps))
    return _Member(given, path, (0, *(hop + 1 for hop in hops)), has_reference)


def _repairs(site: Site, paths: list[Path], facts: Collection[Fact]) -> Iterator[_Repair]:
    items = [_member(path, facts) for path in paths]
    for root in dict.fromkeys(item.path.root for item in items):
        named = [item for item in items if item.path.root == root]
        members = [item for item in named if item.path.last_member >= 0]
        plain = [item for item in members if not item.has_reference]
        repair = _repair(site.directive, plain, len(members) < len(named)) if plain else None
        if repair and repair.needs_run_time and len(plain) < len(members):
            reference = next(item.given.spelled for item in members if item.has_reference)
            text = f"this release of GCC cannot map the reference in '{reference}' beside '{plain[0].given.spelled}'"
            raise reject(
                "unsupported", text, site.location, "map the whole struct, and what it refers to by a name of its own"
            )
        if repair and len(plain) == len(members):
            yield repair


def _repair(directive: Directive, members: list[_Member], has_whole: bool) -> _Repair | None:
    """None where the compiler's items are right, or the run time can mend them unaided."""
    is_own, is_behind_pointer = members[0].path.root == "this", members[0].hops[:1] == (0,)
    sections = [member for member in members if member.is_pointers_section]
    data = [member for member in members if not member.is_pointers_section]
    replaced = _Repair(members, replaces=True, needs_run_time=True)
    # It neither attaches nor detaches `s.r` for `s.r->n`.
    if any(member.depth for member in data):
        return replaced
    # Nor does it attach `s.rows[k]` for `s.rows[k][:n]`.
    if any(section.path.steps[section.hops[-1] - 1][0] == "[" for section in sections) and not (
        is_own and directive.is_kernel
    ):
        return replaced
    if "exit" in directive.words:
        return None
    # A member function's kernel has all of its object.
    if is_own and directive.is_kernel:
        return replaced if any(member.depth for member in members) else None
    # It gives a kernel the address of a member for that of the struct.
    if data and is_behind_pointer and directive.is_kernel:
        return replaced
    # It leaves a pointer out of the struct, and a member of an element too. A kernel that has only those gets it whole.
    has_struct = not directive.is_kernel or not all(member.is_in_element for member in data)
    elements = [member for member in data if member.is_in_element]
    if data and has_struct and not has_whole and (sections or (elements and len(data) > 1)):
        return replaced
    # It crashes.
    if sections and is_behind_pointer and directive.name == "target data":
        return replaced._replace(needs_run_time=bool(data) or not all(map(_stays_unattached, sections)))
    if any(map(_stays_unattached, sections)) and "enter" not in directive.words:
        return replaced._replace(needs_run_time=bool(data) or not all(map(_stays_unattached, sections)))
    # Later kernels must learn where the struct is.
    if elements and is_behind_pointer and not has_whole:
        return replaced._replace(needs_run_time=False)
    if is_behind_pointer and directive.is_kernel:
        is_deep = has_whole and any(member.depth for member in members)
        return _Repair(members, replaces=is_deep, needs_run_time=is_deep)
    return None


def _stays_unattached(section: _Member) -> bool:
    """As `v[k].p[:n]` does, where `v` is a pointer."""
    return len(section.hops) > 1 and section.path.steps[section.hops[-2]][0] == "["


def _edits(unit: Parsed, site: Site, paths: list[Path], repairs: list[_Repair]) -> list[Edit]:
    tokens, directive = unit.tokens, site.directive
    address = "__builtin_addressof" if tokens.cxx else "&"
    clauses = {path: Clause("map", path.modifiers + path.spelled) for path in paths}
    helpers: dict[str, str] = {}
    steps: list[tuple[object, ...]] = []
    added = [Clause("map", f"{'release' if 'exit' in directive.words else 'alloc'}: omppd_steps[:0]")]
    for repair in repairs:
        stand_in = _stand_in(directive, repair, paths)
        added += [Clause("map", f"alloc: {stand_in}")] if stand_in else []
        # The device may have such a pointer too. Only a construct with an end can detach it again.
        root = repair.members[0].path.root
        is_global = directive.governs_statement and root != "this" and local_at(unit, site.token, root) is None
        for member in repair.members:
            steps += _steps(member, address, bool(stand_in), is_global)
            steps.append((_ITEM if repair.replaces else _KEPT_ITEM, 0, f"{address}({_start(member.path)})", 0))
            if repair.replaces:
                name = _helper_name(member.given, len(helpers))
                helpers[name], section = _as_section(member.path)
                clauses[member.given] = Clause("map", member.given.modifiers + name + section)
    declarations = "".join(
        f"__typeof__({address}({place})) {name} = {address}({place}); " for name, place in helpers.items()
    )
    words = ", ".join(f"(unsigned long)({word})" for step in steps for word in step)
    declarations += f"unsigned long omppd_words[] = {{{words}, {_END}}}; "
    declarations += f"{_STEPS_TYPE} *omppd_steps = (struct omppd_step *)(void *)omppd_words;"
    others = [clause for clause in directive.clauses if clause.name != "map"]
    repaired = directive._replace(clauses=(*(clauses[path] for path in _in_order(directive, paths)), *added, *others))
    return [
        tokens.quietly_before(site.token, f"{{ {declarations}"),
        tokens.replace(site.token, spelled_at(site, repaired)),
        tokens.behind(site.last, "}"),
    ]


def _stand_in(directive: Directive, repair: _Repair, paths: list[Path]) -> str:
    """An item for the variable, which no clause names any more. Otherwise a kernel would map it by the defaults."""
    root = repair.members[0].path.root
    is_named = root == "this" or any(path.root == root and path.last_member < 0 for path in paths)
    if is_named or not directive.is_kernel or not repair.replaces:
        return ""
    if repair.members[0].hops[:1] == (0,):
        return f"{root}[:0]" if directive.arguments("defaultmap") else ""
    return root if any(not member.hops and not member.is_in_element for member in repair.members) else ""


def _steps(member: _Member, address: str, has_stand_in: bool, is_global: bool) -> Iterator[tuple[object, ...]]:
    root = member.path.root
    if member.hops[:1] != (0,):
        yield _VARIABLE, f"sizeof({root})" if has_stand_in else 0, f"{address}({root})", f"__alignof__({root})"
    for hop in member.hops:
        pointer = member.path.up_to(hop)
        yield _POINTER, f"&({pointer})" if hop or is_global else 0, pointer, f"__alignof__(*({pointer}))"


def _start(path: Path) -> str:
    return path.root + "".join(f"[{parts[0] or 0}]" if (parts := bounds(step)) else step for step in path.steps)


def _as_section(path: Path) -> tuple[str, str]:
    """An element, and the subscripts that make the item out of its address."""
    at = path.first_section
    array = path.up_to(at)
    if at == len(path.steps):
        return array, "[0:1]"
    start, length = bounds(path.steps[at])
    length = length or f"sizeof({array}) / sizeof({array}[0]) - ({start or 0})"
    return f"{array}[{start or 0}]", f"[0:{length}]{''.join(path.steps[at + 1 :])}"


def _helper_name(path: Path, number: int) -> str:
    steps = ("[]" if step[0] == "[" else step for step in path.steps[: path.first_section])
    return helper_name(path.root.replace("::", "_") + "".join(steps), number)


def _in_order(directive: Directive, paths: list[Path]) -> list[Path]:
    """If GCC must move `r[:1]` before `r->p[:n]`, it leaves behind what gives `r` its value. It keeps its list
    backwards, and turns it again when it splits a combined construct.
    """
    is_combined = directive.is_kernel and directive.name != "target"
    return sorted(paths, key=lambda path: (path.last_member < 0) != is_combined)
