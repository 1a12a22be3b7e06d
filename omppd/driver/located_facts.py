"""A compiler's facts, tied to the sites of the text that it compiled."""

from omppd.abi.facts import Construct, Facts
from omppd.abi.pairing import pair
from omppd.diagnostics import Diagnostic, Note, reject
from omppd.lower.prune import probe_name
from omppd.lower.sites import Site, find_sites, named_variables
from omppd.lower.syntax.unit import Parsed
from omppd.toolchains.interface import Compiled


def located(facts: Facts, lowered: Parsed) -> Facts:
    sites = {site.location: site for site in find_sites(lowered)}
    return facts._replace(
        constructs=[
            found for construct in facts.constructs if (found := _locate(construct, sites.get(construct.location)))
        ]
    )


def _locate(construct: Construct, site: Site | None) -> Construct | None:
    if not site and construct.symbol:
        text = "omppd cannot find the directive of this kernel in the source"
        raise reject("unsupported", text, construct.location, "write it as '#pragma omp target'")
    if not site or bool(construct.symbol) != site.directive.is_kernel:
        # The compiler adds data directives of its own.
        return None
    types = construct.types
    if not construct.symbol:
        names = enumerate(named_variables(site.directive))
        types = {name: types[probe] for number, name in names if (probe := probe_name(site, number)) in types}
    return construct._replace(key=site.key, statement_key=site.statement_key, types=types)


def host_facts(real: Compiled, for_types: Compiled, lowered: Parsed) -> tuple[Facts, list[Construct]]:
    """The records and tables of the real host pass, with the types of a cheap one; and any kernel left without."""
    facts = located(real.facts([]), lowered)
    typed = located(for_types.facts([entry.symbol for entry in facts.variable_table]), lowered)
    pairs = list(zip(facts.constructs, pair(facts.constructs, typed.constructs), strict=True))
    constructs = [_with_types(mine, other) if other else mine for mine, other in pairs]
    # Not every compiler says where the data directives of a pass without debug information stand.
    if not any(not construct.symbol for construct in constructs):
        constructs += [construct for construct in typed.constructs if not construct.symbol]
    untyped = [mine for mine, other in pairs if mine.symbol and not other]
    return facts._replace(constructs=constructs, types=typed.types, entities=typed.entities), untyped


def _with_types(real: Construct, typed: Construct) -> Construct:
    """With debug information, a compiler may also say more of each argument."""
    slots = typed.slots if typed.record == real.record else real.slots
    return real._replace(slots=slots, types=typed.types, casts=typed.casts)


def unchecked(kernel: Construct) -> Diagnostic:
    text = "the compiler gave no types for this kernel, so omppd cannot check it"
    note = Note("--omppd-allow=unsupported builds it unchecked")
    return Diagnostic("unsupported", text, kernel.location, (note,), names=(kernel.key[0],))
