"""The clauses that the host evaluates for a launch, and `host-evaluated`: one whose value differs by target.

A constant `num_teams` or `thread_limit` has the device's value all the same.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from omppd.kernels.sites import Site, find_sites
from omppd.regions.source import Sources
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.support.patterns import lazy_pattern
from omppd.syntax.declarators import KEYWORDS
from omppd.syntax.heads import Head
from omppd.syntax.lexer import names_in
from omppd.syntax.unit import Parsed
from omppd.unit.causes import differing_macros, words_at
from omppd.unit.constants import constant_values, is_constant_name, may_be_hidden

if TYPE_CHECKING:
    from omppd.unit.passes import PassText

SHAPE_CLAUSES = ("num_teams", "thread_limit")
_CLAUSES = (*SHAPE_CLAUSES, "device", "if")
# The device evaluates `if(parallel: n > 1)`.
_FOR_INNER_CONSTRUCT = lazy_pattern(r"(parallel|simd|teams)\s*:")
# A quick test, which saves reading the texts of most units.
MAY_HAVE_CLAUSE = lazy_pattern(rf"\n#pragma.*\b(?:{'|'.join(_CLAUSES)})\s*\(")
_MEMBER = lazy_pattern(r"(?:\.|->)\s*\w+")
# These are `constexpr`, which the text does not show, since standard headers are not read.
_STANDARD_CHOICE = lazy_pattern(r"\bstd\s*::\s*(?:min|max|clamp)\b")
_OPERATORS = {"static_cast", "__builtin_constant_p"}
_QUALIFIED = lazy_pattern(r"::\s*\w+")


class LaunchClause(NamedTuple):
    name: str
    value: str
    token: int  # of its directive


def host_evaluated(sources: Sources, host: "PassText", device: "PassText") -> Iterator[Diagnostic]:
    if host.lowered is device.lowered or not MAY_HAVE_CLAUSE.search(host.lowered.text):
        return
    partners = {site.key: site for site in find_sites(device.lowered)}
    for site in find_sites(host.lowered):
        if site.key not in partners:
            continue
        theirs = {clause.name: clause for clause in launch_clauses(device.lowered, partners[site.key])}
        for clause in launch_clauses(host.lowered, site):
            if clause.name not in theirs or is_constant_clause(device.lowered, theirs[clause.name]):
                continue
            place, on_device = host.lowered.tokens.location(clause.token), theirs[clause.name].value
            if on_device == clause.value:
                if constant := next(_constants_in(clause, host.lowered, device.lowered), None):
                    name, value = constant
                    yield _diagnostic(clause, place, name, f"'{name}' is {value} for {device.label}")
            else:
                # Without a macro behind it, the difference comes from a metadirective, and is meant.
                words = words_at(sources, place, place.line)
                start = words.index(clause.name) if clause.name in words else 0
                if macros := differing_macros(words[start:], host, device):
                    yield _diagnostic(clause, place, macros[0], f"it is {on_device} for {device.label}")


def launch_clauses(unit: Parsed, site: Site) -> Iterator[LaunchClause]:
    """Those of a `teams` directly inside the kernel too."""
    directives = {site.token: site.directive}
    inner = site.token + 2 if unit.tokens.words[site.token + 1] == "{" else site.token + 1
    nested = unit.tokens.directive(inner)
    if site.directive.name == "target" and nested and nested.words[:1] == ("teams",):
        directives[inner] = nested
    for token, directive in directives.items():
        for name, value in directive.clauses:
            # In OpenACC, `device` lists data.
            is_data_clause = directive.model == "acc" and name == "device"
            if name in _CLAUSES and value and not is_data_clause and not _FOR_INNER_CONSTRUCT.match(value):
                yield LaunchClause(name, " ".join(value.split()), token)


def is_constant_clause(unit: Parsed, clause: LaunchClause) -> bool:
    """Whether it is a `num_teams` or `thread_limit` that names only constants from outside the function's body."""
    value = _MEMBER.sub("", _STANDARD_CHOICE.sub("", clause.value))
    names = set(names_in(value)) - (KEYWORDS - {"this"}) - _OPERATORS - _template_parameters(unit, clause.token)
    unqualified = names_in(_QUALIFIED.sub("", value))
    return clause.name in SHAPE_CLAUSES and all(
        is_constant_name(unit, name) and not (name in unqualified and may_be_hidden(unit, clause.token, name))
        for name in names
    )


def _template_parameters(unit: Parsed, index: int) -> set[str]:
    """Of the function and its classes, without those that may stand for a variable."""
    words, item, names = unit.tokens.words, unit.item_at(index), set[str]()
    while item:
        named = (found.name for found in Head(unit.tokens, item).template_parameters if found.name >= 0)
        names.update(words[name] for name in named if words[name - 1] not in ("&", "*"))
        item = item.owner
    return names


def _constants_in(clause: LaunchClause, host: Parsed, device: Parsed) -> Iterator[tuple[str, str]]:
    """Each per-target constant that it names, with the device's value."""
    for name in names_in(_MEMBER.sub("", clause.value)):
        values = constant_values(host, device, name)
        if values and not may_be_hidden(host, clause.token, name):
            yield name, values[1]


def _diagnostic(clause: LaunchClause, place: Location, culprit: str, on_device: str) -> Diagnostic:
    text = (
        f"the host evaluates {clause.name}({clause.value}), so the value that '{culprit}' has on a device is not used"
    )
    way_out = "make the whole value a constant, or choose it" if clause.name in SHAPE_CLAUSES else "choose the value"
    note = Note(f"{on_device}; {way_out} on the host, at run time")
    return Diagnostic("host-evaluated", text, place, (note,), "warning", (culprit, clause.name))
