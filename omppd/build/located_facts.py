"""A compiler's facts, tied to the sites of the text that it compiled."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from omppd.abi.facts import Construct, Facts
from omppd.abi.pairing import pair, with_host_lambdas
from omppd.kernels.constants.declarations import nested_bodies
from omppd.kernels.index import index_of
from omppd.kernels.probes import probe_name
from omppd.kernels.sites import Site, find_sites, is_generic, named_instances, routine_levels
from omppd.support.diagnostics import Diagnostic, Note, reject
from omppd.syntax.bodies.lambdas import lambda_turns_differ
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.toolchains.interface import Compiled
from omppd.variants.families import GENERATED_SUFFIX, base_name_of


def located(facts: Facts, lowered: Parsed) -> Facts:
    sites = {site.location: site for site in find_sites(lowered)}
    constructs = (_locate(construct, sites.get(construct.location), lowered) for construct in facts.constructs)
    return facts._replace(constructs=list(filter(None, constructs)), routines=routine_levels(lowered))


def device_facts(device: Compiled, lowered: Parsed, host: Facts, host_lowered: Parsed) -> Facts:
    facts = located(device.facts([entry.symbol for entry in host.variable_table]), lowered)
    has_lambdas = any("Ul" in construct.parent for construct in host.constructs)
    turns_differ = has_lambdas and lambda_turns_differ(host_lowered, lowered)
    return facts._replace(constructs=with_host_lambdas(host.constructs, facts.constructs, turns_differ))


def _locate(construct: Construct, site: Site | None, lowered: Parsed) -> Construct | None:
    if not site and construct.symbol:
        text = "omppd cannot find the directive of this kernel in the source"
        raise reject("unsupported", text, construct.location, "write it as '#pragma omp target'")
    if not site or bool(construct.symbol) != site.directive.is_kernel:
        # The compiler adds data directives of its own.
        return None
    types = construct.types
    if not construct.symbol:
        names = enumerate(name for name, _ in named_instances(site.directive))
        types = {name: types[probe] for number, name in names if (probe := probe_name(site, number)) in types}
    return construct._replace(
        parent=_as_the_user_named_it(construct.parent, lowered),
        key=site.key,
        statement_key=site.statement_key,
        types=types,
        is_in_template=_is_in_template(lowered, site),
    )


def _is_in_template(unit: Parsed, site: Site) -> bool:
    tokens, item = unit.tokens, unit.item_at(site.token)
    if not item:
        return False
    generic, opening = _generic_bodies(tokens, item), tokens.enclosing[site.token]
    while opening > item.start and opening not in generic:
        opening = tokens.enclosing[opening]
    return is_generic(tokens, item) or opening in generic


@lru_cache(maxsize=16)
def _generic_bodies(tokens: Tokens, item: Item) -> set[int]:
    """The `{` of each generic lambda in a function."""
    bodies = nested_bodies(tokens, item.start, item.last)
    return {first for start, (first, _) in bodies if not {"auto", "<"}.isdisjoint(tokens.words[start:first])}


def _as_the_user_named_it(symbol: str, unit: Parsed) -> str:
    """`_Z1fIiEvv` for `_Z17f__omppd_0123abcdIiEvv`. A pass in which a variant applies may have renamed the base."""
    for suffix in reversed(list(GENERATED_SUFFIX.finditer(symbol))):
        before, behind = symbol[: suffix.start()], symbol[suffix.end() :]
        name = before
        # In a C++ symbol, a name stands behind its length.
        for length in re.finditer(r"(?=([1-9]\d*))", before):
            if length.end(1) + int(length[1]) == suffix.end():
                name = before[length.end(1) :]
                before = f"{before[: length.start()]}{len(name)}{name}"
                break
        # Beside a base that kept its name, a variant must not pass for it: its lambdas would be taken for the base's.
        is_variant = name in index_of(unit).by_name and name + suffix[0] != base_name_of(name)
        if not is_variant:
            symbol = before + behind
    return symbol


class HostFacts(NamedTuple):
    facts: Facts
    untyped: list[Construct]  # the kernels that the compile for its types lacks
    records_agree: bool  # between the two compiles


def host_facts(real: Facts, for_types: Compiled, lowered: Parsed, devices: Iterable[Facts]) -> HostFacts:
    """The records and tables of the real host pass, with the types of a cheap one."""
    typed = located(for_types.facts(_wanted_symbols(real, devices)), lowered)
    partners = pair(real.constructs, with_host_lambdas(real.constructs, typed.constructs, turns_differ=False))
    pairs = list(zip(real.constructs, partners, strict=True))
    constructs = [_with_types(mine, other) if other else mine for mine, other in pairs]
    # Not every compiler says where the data directives of a pass without debug information stand.
    if all(construct.symbol for construct in constructs):
        constructs += [construct for construct in typed.constructs if not construct.symbol]
    return HostFacts(
        real._replace(
            constructs=constructs,
            types=typed.types,
            entities=typed.entities,
            code=typed.code,
            types_named=typed.types_named,
        ),
        [mine for mine, other in pairs if mine.symbol and not other],
        all(sorted(mine.record) == sorted(other.record) for mine, other in pairs if other),
    )


def _wanted_symbols(host: Facts, devices: Iterable[Facts]) -> list[str]:
    """The host's view of what only a device's code uses is needed too."""
    symbols = [entry.symbol for entry in host.variable_table]
    for device in devices:
        symbols += [*device.needs, *device.defines]
    return list(dict.fromkeys(symbols))


def _with_types(real: Construct, typed: Construct) -> Construct:
    """With debug information, a compiler may also say more of each argument."""
    slots = typed.slots if typed.record == real.record else real.slots
    return real._replace(
        slots=slots,
        types=typed.types,
        declarations=typed.declarations,
        by_mappers=typed.by_mappers,
        typed_as=typed.symbol,
    )


def unchecked(kernel: Construct) -> Diagnostic:
    text = "the compiler gave no types for this kernel, so omppd cannot check it"
    note = Note("--omppd-allow=unsupported builds it unchecked")
    return Diagnostic("unsupported", text, kernel.location, (note,), names=(kernel.key[0],))
