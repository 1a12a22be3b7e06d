"""The kernels and data directives of a text, identified so that passes can be paired."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from omppd.diagnostics import Location
from omppd.lower.syntax.statements import statement_end
from omppd.lower.syntax.unit import Parsed
from omppd.selector.directive import Directive, split_outside_brackets
from omppd.text import IDENTIFIER, is_inside

_KEYWORD = "#pragma "
_DEVICE_CODE = re.compile(r"\n#pragma\s+(?:(acc)\b|(omp)\s+(?:begin\s+)?(?:declare[\s_]+)?target)")
DATA_CLAUSES = (
    "map to from is_device_ptr has_device_addr use_device_ptr use_device_addr copy copyin copyout create present "
    "no_create deviceptr delete self host pcopy pcopyin pcopyout pcreate"
).split()


class Site(NamedTuple):
    token: int
    last: int
    directive: Directive
    location: Location  # its column is unique among the sites of its line
    key: tuple[str, str, int, int]  # function, file, line and turn: equal in every pass that has the directive
    statement_key: tuple[str, str, int]  # likewise for its statement, which `#if`s around the directive share


def has_device_code(unit: Parsed) -> bool:
    """The compiler's own headers may declare things for devices; that alone gives a unit no device code."""
    found = [match for match in _DEVICE_CODE.finditer(unit.text) if (match[1] or match[2]) in unit.dialect.models]
    return any(not is_inside(unit.tokens.lines.at(match.end()).file, unit.dialect.own_folders) for match in found)


def declare_for_device(names: Sequence[str], models: Sequence[str]) -> str:
    """The directive that gives devices their own copies of variables."""
    return f"#pragma {'omp declare target' if 'omp' in models else 'acc declare copyin'} ({', '.join(names)})"


def find_sites(unit: Parsed) -> list[Site]:
    tokens, sites = unit.tokens, []
    turns: Counter[tuple[str, str, int]] = Counter()
    for index in tokens.pragmas:
        directive = tokens.directive(index)
        if not directive or not (directive.is_kernel or directive.moves_data):
            continue
        item, (file, line, _) = unit.item_at(index), tokens.location(index)
        function = item.name if item else ""
        statement = next(found for found in range(index, tokens.count + 1) if tokens.words[found][:1] not in ("#", "{"))
        sites.append(
            Site(
                index,
                statement_end(tokens, index),
                directive,
                Location(file, line, tokens.words[index].index(directive.model, len(_KEYWORD)) + 1),
                (function, file, line, turns[function, file, line]),
                (function, *tokens.location(statement)[:2]),
            )
        )
        turns[function, file, line] += 1
    return sites


def spelled_at(site: Site, directive: Directive) -> str:
    """A directive as the line that replaces the site's, in the same column."""
    return _KEYWORD.ljust(site.location.column - 1) + str(directive).removeprefix(_KEYWORD)


def with_distinct_columns(unit: Parsed) -> Parsed:
    """Macros and repeated headers put several sites on one line. Columns let the compiler's output tell them apart."""
    seen: Counter[tuple[str, int]] = Counter()
    edits = []
    for site in find_sites(unit):
        column = len(_KEYWORD) + 1 + seen[site.location[:2]]
        seen[site.location[:2]] += 1
        if column != site.location.column:
            moved = site._replace(location=site.location._replace(column=column))
            edits.append(unit.tokens.replace(site.token, spelled_at(moved, site.directive)))
    return unit.edited(edits)


def list_items(argument: str) -> tuple[str, list[str]]:
    """A data clause's modifiers with their colon, and its items."""
    *modifiers, items = split_outside_brackets(argument, ":")
    return "".join(f"{part}: " for part in modifiers), split_outside_brackets(items, ",")


def base_variable(list_item: str) -> str:
    """`p` for `p->x[0:n]` or `(*p).x`."""
    found = re.search(rf"(?:::)?{IDENTIFIER}(?:\s*::\s*{IDENTIFIER})*", list_item)
    return found[0] if found else ""


def named_variables(directive: Directive) -> list[str]:
    items = [item for argument in directive.arguments(*DATA_CLAUSES) for item in list_items(argument)[1]]
    return list(dict.fromkeys(filter(None, map(base_variable, items))))
