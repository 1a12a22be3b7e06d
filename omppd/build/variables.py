"""Which variables outside functions a device needs its own copy of, going by what the compilers report."""

from collections.abc import Iterator

from omppd.build.questions import ask
from omppd.build.recipe import Recipe, Variable
from omppd.build.rounds import Round
from omppd.build.setup import Setup
from omppd.diagnostics import Diagnostic, Note, Rejected
from omppd.kernels.constants.device_copies import (
    can_copy,
    is_constant,
    may_be_read_only,
    may_run_code,
    variables_named,
)
from omppd.kernels.constants.differences import differences
from omppd.kernels.index import index_of
from omppd.kernels.roots import declared_for_device
from omppd.kernels.sites import find_sites, named_variables
from omppd.syntax.outline import Item
from omppd.targets.target import HOST

_Found = list[tuple[Item, str]]


def with_needed_variables(setup: Setup, round_: Round) -> Recipe | None:
    """None if every device has what it needs.

    A constant that may differ is each target's own, so no kernel may take the host's as an argument. And no kernel can
    bring a device a constant that only a called function reads, or a variable that the host lacks.
    """
    labels = list(round_.checks)
    passed = {name for label in labels for name in _passed_constants(round_, label)}
    wanted, computed = {}, set()
    for label in labels:
        used = list(_used_variables(round_, label))
        at_risk = [] if setup.build.devices_run_initializers else used
        running = _initialized_at_run_time(setup, round_, label, at_risk + _copies_of(round_, label, passed))
        _refuse_unset(round_, label, [variable for variable in at_risk if variable in running])
        # What the host computes when the program starts is no constant to a compiler, and stays an argument.
        computed |= {name for _, name in running}
        wanted[label] = used
    passed -= computed
    copies = {}
    for label in (HOST, *labels):
        unit = round_.plan.units[label]
        found = [*wanted.get(label, ()), *_copies_of(round_, label, passed)]
        new = {Variable(index_of(unit).key(item), name) for item, name in found if can_copy(unit, item, name)}
        copies[label] = round_.recipe.copies.get(label, frozenset()) | new
    is_new = any(copies[label] != round_.recipe.copies.get(label, frozenset()) for label in copies)
    return round_.recipe._replace(copies=copies) if is_new else None


def with_read_only_clauses(round_: Round) -> Recipe:
    """By itself, a compiler copies a static constant back after the kernel, into memory that is read-only."""
    host = round_.plan.units[HOST]
    sites = {site.key: site for site in find_sites(host)}
    found = set()
    for kernel in filter(lambda construct: construct.symbol, round_.facts[HOST].constructs):
        site = sites[kernel.key]
        implicit = {slot.variable for slot in kernel.slots if slot.passing == "tofrom"} - {
            *named_variables(site.directive)
        }
        # A clause could not name a variable that the kernel has to qualify.
        implicit -= {host.tokens.words[at + 1] for at in range(site.token, site.last) if host.tokens.words[at] == "::"}
        found |= {(site.statement_key, name) for name in implicit if may_be_read_only(host, site.token, name)}
    return round_.recipe._replace(read_only=round_.recipe.read_only | found)


def _arguments(round_: Round, label: str) -> set[str]:
    kernels = (construct for construct in round_.facts[label].constructs if construct.symbol)
    return {slot.variable for kernel in kernels for slot in kernel.slots}


def _passed_constants(round_: Round, label: str) -> Iterator[str]:
    host, device = round_.plan.units[HOST], round_.plan.units[label]
    for name in _arguments(round_, HOST) | _arguments(round_, label):
        if _copies_of(round_, label, {name}) and differences(host, device).may_differ([name]):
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


def _initialized_at_run_time(setup: Setup, round_: Round, label: str, variables: _Found) -> _Found:
    """Of these, those whose initializers are no constants."""
    unit, specifier = round_.plan.units[label], setup.build.constant_initializer
    settled = {variable.item for variable in round_.recipe.copies.get(label, ())}
    doubtful = {item for item, _ in variables if may_run_code(unit, item) and index_of(unit).key(item) not in settled}
    if not doubtful:
        return []
    edits = [*round_.plan.fits[label].edits(unit), *(unit.tokens.before(item.start, specifier) for item in doubtful)]
    errors = [remark for remark in ask(setup.examiner(label), unit, edits) if remark.is_error]
    rejected = {unit.item_at(error.tokens[0]) for error in errors if error.tokens}
    return [(item, name) for item, name in variables if item in rejected]


def _refuse_unset(round_: Round, label: str, variables: _Found) -> None:
    tokens, diagnostics = round_.plan.units[label].tokens, []
    for item, name in variables:
        text = f"device code reads '{name}', whose initializer runs when the program starts, and never on {label}"
        note = Note("make it 'constexpr', or pass it to the kernel as an argument")
        diagnostics.append(Diagnostic("unsupported", text, tokens.location(item.name_at), (note,), names=(name,)))
    if diagnostics:
        raise Rejected(*diagnostics)
