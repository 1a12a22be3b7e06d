"""`host-evaluated`: a clause that the host evaluates, with a value that differs by target."""

import re
from collections.abc import Iterator

from omppd.kernels.sites import Site, find_sites
from omppd.regions.source import Sources
from omppd.support.diagnostics import Diagnostic, Note
from omppd.syntax.unit import Parsed
from omppd.unit.causes import differing_macros, words_at
from omppd.unit.front import PassText

_CLAUSES = ("num_teams", "thread_limit", "device", "if")


def _launch_clauses(unit: Parsed, site: Site) -> Iterator[tuple[str, str, int]]:
    """Each clause's name, value and token, those of a `teams` directly inside the kernel too."""
    inner = site.token + 1 + (unit.tokens.words[site.token + 1] == "{")
    nested = unit.tokens.directive(inner)
    directives = [(site.directive, site.token)]
    directives += (
        [(nested, inner)] if nested and nested.words[:1] == ("teams",) and site.directive.name == "target" else []
    )
    for directive, token in directives:
        for name, value in directive.clauses:
            if name in _CLAUSES and value and not re.match(r"(parallel|simd|teams)\s*:", value):
                yield name, "".join(value.split()), token


def host_evaluated(sources: Sources, host: PassText, device: PassText) -> Iterator[Diagnostic]:
    partners = {site.key: site for site in find_sites(device.lowered)}
    for site in find_sites(host.lowered):
        partner = partners.get(site.key)
        theirs = {name: value for name, value, _ in _launch_clauses(device.lowered, partner)} if partner else {}
        for name, value, token in _launch_clauses(host.lowered, site):
            place = host.lowered.tokens.location(token)
            if theirs.get(name, value) == value:
                continue
            # Without a macro behind it, the difference is a metadirective's, and meant.
            words = words_at(sources, place, place.line)
            if macros := differing_macros(words[words.index(name) :] if name in words else words, host, device):
                text = (
                    f"the host evaluates {name}({value}), so the value that '{macros[0]}' has on a device is not used"
                )
                note = Note(
                    f"it is {theirs[name]} for {device.target.label}; choose the value on the host, at run time"
                )
                yield Diagnostic("host-evaluated", text, place, (note,), "warning", (macros[0], name))
