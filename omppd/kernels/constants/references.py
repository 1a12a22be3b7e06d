"""References outside functions to a constant of which each target has its own.

A kernel that names such a reference gets the host's object, whatever is declared for the device. A function does not:

    constexpr auto &cfg = defaults;           constexpr auto &cfg = defaults;
                                              static constexpr decltype(cfg) omppd_referent_cfg() { return cfg; }
    #pragma omp target                        #pragma omp target
      n = cfg.lanes;                            n = omppd_referent_cfg().lanes;
"""

from collections.abc import Collection

from omppd.kernels.constants.clauses import means_a_constant
from omppd.kernels.constants.device_copies import variables_named
from omppd.kernels.sites import find_sites
from omppd.support.text import Edit
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


def through_functions(unit: Parsed, own_constants: Collection[str]) -> list[Edit]:
    tokens, edits = unit.tokens, []
    used: dict[Item, str] = {}
    for site in find_sites(unit):
        if not (tokens.cxx and site.directive.is_kernel):
            continue
        for index in range(site.token + 1, site.last):
            name = tokens.words[index]
            items = variables_named(unit, name)
            if len(items) != 1 or not _refers_to_one_of(unit, items[0], own_constants):
                continue
            if tokens.words[index - 1] not in (".", "->") and means_a_constant(unit, index, name):
                used[items[0]] = name
                edits.append(tokens.replace(index, f"omppd_referent_{name}()"))
    for item, name in used.items():
        storage = "constexpr" if "constexpr" in item.specifiers else "inline"
        function = f"static {storage} decltype({name}) omppd_referent_{name}() {{ return {name}; }}"
        edits.append(tokens.declare_behind(item.last, function))
    return edits


def _refers_to_one_of(unit: Parsed, item: Item, names: Collection[str]) -> bool:
    is_reference = unit.tokens.words[item.name_at - 1] == "&" and len(item.declares) == 1
    is_plain = item.owner is not None or not item.is_template
    return is_reference and is_plain and not unit.tokens.mentions(item.name_at, item.last).isdisjoint(names)
