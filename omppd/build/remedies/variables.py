"""Which variables outside functions a device needs its own copy of, going by what the compilers report."""

import re
from collections.abc import Iterator

from omppd.abi.facts import Slot
from omppd.build.questions import ask
from omppd.build.recipe import Recipe, VariableKey
from omppd.build.remedies.initializers import NO_CONSTANT
from omppd.build.rounds import Round
from omppd.build.setup import Setup
from omppd.kernels.constants.clauses import may_be_read_only
from omppd.kernels.constants.device_copies import (
    can_copy,
    is_computed_from_types,
    is_constant,
    is_plain_mathematics,
    may_run_code,
    variables_named,
)
from omppd.kernels.constants.differences import differences
from omppd.kernels.index import index_of
from omppd.kernels.initializers import is_hosts, names_reached
from omppd.kernels.roots import declared_for_device
from omppd.kernels.sites import find_sites, named_variables
from omppd.support.diagnostics import Diagnostic, Note
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.declarators import KEYWORDS
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST

_Found = list[tuple[Item, str]]


def with_needed_variables(setup: Setup, round_: Round) -> Recipe:
    """With `declare target` for more variables, if a device needs that.

    A constant that may differ is each target's own, so no kernel may take the host's as an argument. And no kernel can
    bring a device a constant that only a called function reads, or a variable that the host lacks.
    """
    labels = list(round_.checks)
    passed = {name for label in labels for name in _passed_constants(round_, label)}
    wanted = {label: list(_used_variables(round_, label)) for label in labels}
    # What the host computes when the program starts is no constant to a compiler, and stays an argument.
    computed = {
        name
        for label in labels
        for _, name in _computed_at_start(setup, round_, label, _copies_of(round_, label, passed))
    }
    passed -= computed
    if not setup.build.devices_run_initializers:
        # One that a called function reads is declared in every pass, so that they all launch the same initializers.
        for label in labels:
            unit = round_.plan.units[label]
            host = round_.plan.units[HOST]
            wanted[label] = [(item, name) for item, name in wanted[label] if not _asks_the_host(host, unit, item)]
            read = _copies_of(round_, label, {name for _, name in wanted[label]})
            passed |= {name for _, name in _computed_at_start(setup, round_, label, read)}
    copies = dict(round_.recipe.copies)
    for label in (HOST, *labels):
        unit = round_.plan.units[label]
        found = [*wanted.get(label, ()), *_copies_of(round_, label, passed)]
        new = {VariableKey(index_of(unit).key(item), name) for item, name in found if can_copy(unit, item, name)}
        if new:
            copies[label] = copies.get(label, frozenset()) | new
    return round_.recipe._replace(copies=copies)


def _asks_the_host(host: Parsed, unit: Parsed, item: Item) -> bool:
    """Without a copy of the variable, the link is refused.

    A GPU may have a `rand` too, with another answer. And a variable that the initializer reads would become the
    device's, after which no `map` would copy it.
    """
    reached = names_reached(unit, item.start, item.last) - KEYWORDS if may_run_code(unit, item) else ()
    changeable = {name for name in reached for each in variables_named(host, name) if not is_constant(host, each, name)}
    return any(
        is_hosts(unit, name) for name in reached if name in changeable or name in unit.tokens.c_library_functions
    )


def constants_still_passed(round_: Round) -> list[Diagnostic]:
    """The constants of which a device has its own, and for which a kernel receives the host's all the same."""
    diagnostics = []
    for label in round_.checks:
        unit = round_.plan.units[label]
        sites = {site.key: site for site in find_sites(unit)}
        for kernel in round_.facts[label].constructs:
            site = sites.get(kernel.key)
            if not site or not kernel.symbol:
                continue
            for slot in kernel.slots:
                if slot.name in round_.recipe.own_constants and _is_outer_constant(unit, site.token, slot):
                    text = f"'{slot.name}' may differ by target, and this kernel would receive the host's value"
                    note = Note("name it in no clause, or read it in a function that the kernel calls")
                    diagnostics.append(Diagnostic("unsupported", text, site.location, (note,), names=(slot.name,)))
    return list(dict.fromkeys(diagnostics))


def _is_outer_constant(unit: Parsed, token: int, slot: Slot) -> bool:
    is_outer = slot.is_outer or local_at(unit, token, slot.name) is None
    scopes = set(re.findall(r"\w+", slot.variable)[:-1])
    meant = [item for item in variables_named(unit, slot.name) if scopes.issuperset(filter(None, item.scope))]
    innermost = max(meant, key=lambda item: len(item.scope), default=None)
    return is_outer and innermost is not None and is_constant(unit, innermost, slot.name)


def with_read_only_clauses(round_: Round) -> Recipe:
    """By itself, a compiler copies a static constant back after the kernel, into memory that is read-only."""
    host = round_.plan.units[HOST]
    sites = {site.key: site for site in find_sites(host)}
    found = set()
    for kernel in filter(lambda construct: construct.symbol, round_.facts[HOST].constructs):
        site = sites[kernel.key]
        implicit = {slot.name for slot in kernel.slots if slot.passing == "tofrom"} - {*named_variables(site.directive)}
        if site.directive.model == "acc":
            # GCC passes a scalar that the device has too, unless a data clause names it.
            implicit |= {slot.name for slot in kernel.slots} & round_.recipe.own_constants
        found |= {(site.statement_key, name) for name in implicit if may_be_read_only(host, site.token, name)}
    return round_.recipe._replace(read_only=round_.recipe.read_only | found)


def _arguments(round_: Round, label: str) -> set[str]:
    kernels = (construct for construct in round_.facts[label].constructs if construct.symbol)
    return {slot.name for kernel in kernels for slot in kernel.slots}


def _passed_constants(round_: Round, label: str) -> Iterator[str]:
    host, device = round_.plan.units[HOST], round_.plan.units[label]
    for name in _arguments(round_, HOST) | _arguments(round_, label):
        copies = _copies_of(round_, label, {name})
        is_unknown = any(is_computed_from_types(device, *copy) for copy in copies)
        if is_unknown or (copies and differences(host, device, with_bodies=True).may_differ([name])):
            yield name


def _copies_of(round_: Round, label: str, names: set[str]) -> _Found:
    unit = round_.plan.units[label]
    found = ((item, name) for name in sorted(names) for item in variables_named(unit, name))
    return [(item, name) for item, name in found if is_constant(unit, item, name) and can_copy(unit, item, name)]


def _used_variables(round_: Round, label: str) -> Iterator[tuple[Item, str]]:
    """The constants that device code reads, and the variables that it uses and the host lacks."""
    host, device = round_.plan.units[HOST], round_.plan.units[label]
    reads = round_.facts[label].reads
    for name in sorted(reads | _arguments(round_, label)):
        for item in variables_named(device, name):
            is_used = not variables_named(host, name) or (name in reads and is_constant(device, item, name))
            if is_used and (can_copy(device, item, name) or declared_for_device(device).covers(item)):
                yield item, name


def _computed_at_start(setup: Setup, round_: Round, label: str, variables: _Found) -> _Found:
    """Of these, those whose initializers are no constants."""
    unit = round_.plan.units[label]
    doubtful = {item for item, _ in variables if may_run_code(unit, item)}
    if setup.build.devices_run_initializers:
        # GCC takes these for constants, so each target must have its own under every compiler.
        doubtful = {item for item in doubtful if not is_plain_mathematics(unit, item)}
    if not doubtful:
        return []
    edits = [unit.tokens.before(item.start, setup.build.constant_initializer) for item in doubtful]
    if label in round_.plan.fits:
        edits += round_.plan.fits[label].edits(unit)
    errors = [remark for remark in ask(setup.examiner(label), unit, edits) if NO_CONSTANT in remark.text]
    rejected = {unit.item_at(error.tokens[0]) for error in errors if error.tokens}
    return [(item, name) for item, name in variables if item in rejected]
