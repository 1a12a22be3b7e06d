"""The kernels and data directives of a text, identified so that passes can be paired."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from omppd.abi.facts import Routine
from omppd.openmp.directive import Clause, Directive, device_directives, split_outside_brackets
from omppd.support.diagnostics import Location
from omppd.support.text import IDENTIFIER, is_inside
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.families import GENERATED_SUFFIX

_KEYWORD = "#pragma "
_ROUTINE_LEVELS = ("gang", "worker", "vector", "seq")
DATA_CLAUSES = (
    "map to from is_device_ptr has_device_addr use_device_ptr use_device_addr copy copyin copyout create present "
    "no_create deviceptr delete self host pcopy pcopyin pcopyout pcreate present_or_copy present_or_copyin "
    "present_or_copyout present_or_create attach detach"
).split()
SiteKey = tuple[str, str, int, int]
StatementKey = tuple[str, str, int]


class Site(NamedTuple):
    token: int
    last: int
    directive: Directive
    location: Location  # its column is unique among the sites of its line
    key: SiteKey  # function, file, line and turn: equal in every pass that has the directive
    statement_key: StatementKey  # likewise for its statement, which `#if`s around the directive share


def has_device_code(unit: Parsed) -> bool:
    """The compiler's own headers may declare things for devices; that alone gives a unit no device code."""
    offsets = [offset for model, offset in device_directives(unit.text) if model in unit.dialect.models]
    return any(not is_inside(unit.tokens.lines.at(offset).file, unit.dialect.own_folders) for offset in offsets)


def declare_for_device(names: Sequence[str], models: Sequence[str]) -> str:
    """The directive that gives devices their own copies of variables."""
    return f"#pragma {'omp declare target' if 'omp' in models else 'acc declare copyin'} ({', '.join(names)})"


def _site_directives(tokens: Tokens) -> Iterator[tuple[int, Directive, Location]]:
    for index in tokens.pragmas:
        directive = tokens.directive(index)
        if directive and (directive.is_kernel or directive.moves_data):
            column = tokens.words[index].index(directive.model, len(_KEYWORD)) + 1
            yield index, directive, tokens.location(index)._replace(column=column)


@lru_cache(maxsize=16)
def find_sites(unit: Parsed) -> list[Site]:
    tokens, sites = unit.tokens, []
    turns: Counter[tuple[str, str, int]] = Counter()
    for index, directive, location in _site_directives(tokens):
        item, (file, line, _) = unit.item_at(index), location
        function = GENERATED_SUFFIX.sub("", item.name) if item else ""
        statement = next(found for found in range(index, tokens.count + 1) if tokens.words[found][:1] not in ("#", "{"))
        sites.append(
            Site(
                index,
                statement_end(tokens, index),
                directive,
                location,
                (function, file, line, turns[function, file, line]),
                (function, *tokens.location(statement)[:2]),
            )
        )
        turns[function, file, line] += 1
    return sites


def is_generic(tokens: Tokens, item: Item) -> bool:
    """Whether it is a template, with or without the keyword."""
    if not tokens.cxx or item.is_template:
        return item.is_template
    return item.is_function and "auto" in tokens.words[item.parameters : tokens.partner[item.parameters]]


def is_in_kernel(unit: Parsed, token: int) -> bool:
    return bisect_right(_kernel_bounds(unit), token) % 2 == 1


@lru_cache(maxsize=16)
def _kernel_bounds(unit: Parsed) -> list[int]:
    """The first token of each outermost kernel's statement, and the first behind it."""
    bounds: list[int] = []
    for site in find_sites(unit):
        if site.directive.is_kernel and (not bounds or site.token >= bounds[-1]):
            bounds += [site.token + 1, site.last + 1]
    return bounds


def spelled_at(site: Site, directive: Directive) -> str:
    """A directive as the line that replaces the site's, in the same column."""
    return _in_column(directive, site.location.column)


def _in_column(directive: Directive, column: int) -> str:
    return _KEYWORD.ljust(column - 1) + str(directive).removeprefix(_KEYWORD)


def without_host_clauses(directive: Directive) -> Directive:
    """Without the clauses that say only whether, where and when the host launches it."""
    return directive._replace(clauses=tuple(each for each in directive.clauses if not _is_for_host(each, directive)))


def _is_for_host(clause: Clause, directive: Directive) -> bool:
    argument = clause.argument or ""
    if directive.model == "acc":
        return clause.name in ("if", "async", "wait")
    if clause.name == "if":
        # On a combined construct, it also says whether threads start.
        return (argument.startswith("target") and ":" in argument) or {"parallel", "simd", "loop"}.isdisjoint(
            directive.words
        )
    return clause.name == "depend" or (clause.name == "device" and not argument.startswith("ancestor"))


def routine_levels(unit: Parsed) -> dict[str, Routine]:
    """By the name of each OpenACC routine."""
    tokens = unit.tokens
    routines: dict[str, Routine] = {}
    for index in tokens.pragmas:
        directive, item = tokens.directive(index), unit.item_at(index)
        if directive and item and directive.model == "acc" and directive.name == "routine":
            name = GENERATED_SUFFIX.sub("", directive.argument or item.name)
            level = next((clause.name for clause in directive.clauses if clause.name in _ROUTINE_LEVELS), "seq")
            # Overloads share a name.
            earlier = routines.get(name) or Routine((), tokens.location(max(index, item.name_at)))
            routines[name] = earlier._replace(levels=tuple(dict.fromkeys((*earlier.levels, level))))
    return routines


def with_distinct_columns(unit: Parsed) -> Parsed:
    """Macros and repeated headers put several sites on one line. Columns let the compiler's output tell them apart."""
    seen: Counter[tuple[str, int]] = Counter()
    edits = []
    for index, directive, location in _site_directives(unit.tokens):
        column = len(_KEYWORD) + 1 + seen[location[:2]]
        seen[location[:2]] += 1
        if column != location.column:
            edits.append(unit.tokens.replace(index, _in_column(directive, column)))
    return unit.edited(edits)


def list_items(argument: str) -> tuple[str, list[str]]:
    """A data clause's modifiers with their colon, and its items."""
    *modifiers, items = split_outside_brackets(argument, ":")
    return "".join(f"{part}: " for part in modifiers), split_outside_brackets(items, ",")


def base_variable(list_item: str) -> str:
    """`p` for `p->x[0:n]` or `(*p).x`."""
    found = re.search(rf"(?:::)?{IDENTIFIER}(?:\s*(?:<[^[\]]*>\s*)?::\s*{IDENTIFIER})*", list_item)
    return found[0] if found else ""


def member_path(list_item: str) -> str:
    """`->inner.x` for `p->inner.x[0:n]` or `(*p).inner.x`."""
    count = 1
    while count:
        list_item, count = re.subn(r"\[[^][]*\]", "", list_item)
    path = "".join(re.findall(rf"(?:\.|->){IDENTIFIER}", list_item.replace(" ", "")))
    return re.sub(r"^\.", "->", path) if list_item.lstrip("( ").startswith("*") else path


def named_variables(directive: Directive) -> list[str]:
    return list(dict.fromkeys(name for name, _ in named_instances(directive)))


def named_instances(directive: Directive) -> list[tuple[str, str]]:
    """Each variable, with its template arguments if it has any."""
    # In OpenMP, `device` takes a number.
    clauses = [*DATA_CLAUSES, "device"] if directive.model == "acc" else DATA_CLAUSES
    items = [item for argument in directive.arguments(*clauses) for item in list_items(argument)[1]]
    parts = (item.partition(name) for item in items if (name := base_variable(item)))
    return list(dict.fromkeys((name, "".join(re.findall(r"^\s*<[^[\]]*(?<!-)>", rest))) for _, name, rest in parts))
