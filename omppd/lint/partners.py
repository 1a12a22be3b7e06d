"""Which sources may share a symbol of their device code, judged by the names in their files.

Only those need objects, to be checked together. A name that macros paste together is missed, and left to the link.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from omppd.abi.demangling import demangled, without_parameters
from omppd.abi.facts import Facts
from omppd.kernels.index import index_of
from omppd.lint.report import Linkable
from omppd.support.patterns import lazy_pattern
from omppd.support.text import IDENTIFIER, read_text
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

_INNERMOST_ARGUMENTS = lazy_pattern(r"<[^<>]*>|\[abi:\w+\]")


def source_name(symbol: str) -> str:
    """`fill` for the symbol of `void grid<int>::fill<2>(float) const`, and `operator` for any operator's."""
    name, count = without_parameters(demangled(symbol)), 1
    if re.search(r"\boperator\b", name):
        return "operator"
    while count:
        name, count = _INNERMOST_ARGUMENTS.subn("", name)
    names = [word for word in re.findall(IDENTIFIER, name) if word not in ("const", "volatile")]
    return names[-1] if names else symbol


def shared_names(unit: Parsed, facts: Facts) -> set[str]:
    """Of what a pass's device code may take from the user's other units, or give to them."""
    declared = index_of(unit).by_name
    operators = [item for item in unit.all_items if item.is_operator]

    def items(name: str) -> Sequence[Item]:
        return operators if name == "operator" else declared.get(name, ())

    needed = {name for name in map(source_name, facts.needs) if items(name) or name not in unit.tokens.standard_words}
    return needed | {name for name in map(source_name, facts.defines) if not all(map(_is_in_every_user, items(name)))}


def _is_in_every_user(item: Item) -> bool:
    """Whether each unit that uses this function has a copy of its own."""
    is_inline = item.owner is not None or not item.specifiers.isdisjoint({"static", "inline", "constexpr"})
    return item.body >= 0 and (is_inline or item.is_template)


def partners_of(unit: Linkable, names: Collection[str], every: Iterable[Linkable]) -> list[Linkable]:
    """The other units whose files mention one of these names."""
    others = (other for other in every if other.entry.path != unit.entry.path)
    return [other for other in others if any(not _words_in(file).isdisjoint(names) for file in other.files)]


def units_with_partners(every: Sequence[Linkable]) -> list[Linkable]:
    """Of those that the lint has compiled. The others have the host's layouts on every target."""
    return [unit for unit in every if unit.names and partners_of(unit, unit.names, every)]


@cache
def _words_in(path: str) -> frozenset[str]:
    try:
        return frozenset(re.findall(IDENTIFIER, read_text(path)))
    except OSError:
        return frozenset()
