"""A pass's text without the code that no device reaches.

That code may use what only the host's regions declare, and skipping it saves most of a C++ pass. Reach goes by name,
so it errs towards keeping.
"""

from typing import NamedTuple

from omppd.lower.prune.reach import Reach
from omppd.lower.sites import Site, find_sites, named_variables
from omppd.lower.syntax.declarators import TAGS, tag_body
from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.tokens import Tokens
from omppd.lower.syntax.unit import Parsed
from omppd.text import Edit, apply_edits

PROBE = "omppd_moved_"
EXTERN_PROBE = "omppd_extern_"


class Pruned(NamedTuple):
    text: str
    left_out: frozenset[str]  # functions whose bodies are gone


def prune(unit: Parsed, host_names: frozenset[str]) -> Pruned:
    sites = find_sites(unit)
    reach = Reach(unit, sites, host_names)
    return Pruned(
        apply_edits(
            unit.text, _probes(unit.tokens, sites) + _extern_probes(unit, reach.device_items()) + reach.edits()
        ),
        reach.left_out(),
    )


def unpruned(unit: Parsed) -> Pruned:
    return Pruned(apply_edits(unit.text, _probes(unit.tokens, find_sites(unit))), frozenset())


def declared_names(unit: Parsed) -> frozenset[str]:
    return frozenset(name for item in unit.items for name in item.declares)


def probe_name(site: Site, number: int) -> str:
    return f"{PROBE}{site.key[2]}_{site.key[3]}_{number}"


def _stated_alignments(tokens: Tokens) -> list[Edit]:
    """Debug information shows packing only through an alignment that was asked for. Asking for 1 changes no layout."""
    words = tokens.words
    if {"packed", "__packed__"}.isdisjoint(words) and not any("pack" in words[index] for index in tokens.pragmas):
        return []
    tags = [
        index
        for index, word in enumerate(words)
        if word in TAGS - {"enum"} and words[index - 1] not in ("enum", "<", ",")
    ]
    bodies = [tag_body(tokens, tag, tokens.count)[1] for tag in tags]
    return [tokens.behind(tokens.partner[body], "__attribute__((aligned(1)))") for body in bodies if body >= 0]


def _extern_probes(unit: Parsed, items: list[Item]) -> list[Edit]:
    """Not every compiler gives debug information for a variable that another unit defines."""
    tokens, edits, seen = unit.tokens, [], set()
    for item in items:
        if (
            "extern" in item.specifiers
            and item.name
            and not item.is_function
            and not item.is_template
            and (item.scope, item.name) not in seen
        ):
            seen.add((item.scope, item.name))
            probe = f"static __typeof__({item.name}) *{EXTERN_PROBE}{item.name} __attribute__((used));"
            edits.append(tokens.declare_behind(item.last, probe))
    return edits


def _probes(tokens: Tokens, sites: list[Site]) -> list[Edit]:
    """A data directive leaves no trace in debug information, so a pointer is declared to each variable it moves."""
    edits = _stated_alignments(tokens)
    for site in sites:
        if site.directive.moves_data:
            probes = [
                f"__typeof__({name}) *{probe_name(site, number)} __attribute__((unused));"
                for number, name in enumerate(named_variables(site.directive))
            ]
            edits += [tokens.before(site.token, "{ " + " ".join(probes)), tokens.behind(site.last, "}")]
    return edits
