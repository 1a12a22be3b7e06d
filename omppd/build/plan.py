"""From a recipe to the compiles of one round.

A device's text is its lowered one with, in this order: the host's values for its functions' constants; `declare target`
for the variables that it needs; clauses for constants; repairs; code that runs initializers; cuts; and the probes of
the layout check.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple

from omppd.build.recipe import Extent, Folding, Recipe
from omppd.build.remedies.assertions import with_safe_assertions
from omppd.build.remedies.fitting import ExaminedText, Fit, fit
from omppd.build.remedies.function_versions import without_cloned_launchers, without_resolvers
from omppd.build.remedies.initializers import Initializers
from omppd.build.remedies.inline_members import with_members_defined
from omppd.build.remedies.launch_shapes import with_own_shapes
from omppd.build.remedies.local_constants import host_constants
from omppd.build.remedies.local_statics import with_constructors_statics, with_guarded_statics
from omppd.build.remedies.member_maps import with_members_mapped
from omppd.build.remedies.member_reductions import with_members_reduced
from omppd.build.remedies.variable_templates import with_templates_declared
from omppd.build.remedies.whole_updates import with_whole_updates
from omppd.build.setup import Setup
from omppd.kernels.constants.clauses import may_copy_constant_back, read_only_clauses, without_host_copies
from omppd.kernels.constants.device_copies import (
    device_copies,
    inline_members,
    names_only_own_constants,
)
from omppd.kernels.constants.host_functions import Closures
from omppd.kernels.constants.host_values import Rewrite
from omppd.kernels.constants.references import through_functions
from omppd.kernels.cutting import Cut, has_plain_body, marker_of, unneeded_bodies
from omppd.kernels.hints import host_code_at, likely_on_device
from omppd.kernels.index import index_of
from omppd.kernels.initializers import function_may_read_computed_constant
from omppd.kernels.launchers import find_launchers
from omppd.kernels.markers import STRUCT_POINTERS_SECTION
from omppd.kernels.probes import directive_probes, extern_probes, stated_alignments, type_probes
from omppd.kernels.repair import repair_edits
from omppd.kernels.sites import find_sites
from omppd.support.diagnostics import Diagnostic
from omppd.support.text import Edit, apply_edits
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled, SharedCodeBuild
from omppd.unit.agreement import agrees, same_code
from omppd.unit.passes import PassText

# Among the labels of a round's compiles: the host's text once more, cut like a device's, for its types.
HOST_TYPES = "host types"


class Purpose(Enum):
    HOST = "the host's object"
    TYPES = "the host's types"
    DEVICE = "a device's own text"
    TWIN = "the host's text, for a device that cannot take the host pass's code"


class Request(NamedTuple):
    """Equal ones share a compile, within a round and between rounds."""

    purpose: Purpose
    text: str
    kind: str = ""  # of the target
    is_checked: bool = False  # the rest is for the host's object alone
    differs: bool = False
    unpaired: frozenset[str] = frozenset()  # the constants of which each target has its own


class Plan(NamedTuple):
    """By the label of the pass. A device with no request takes the host pass's code."""

    requests: Mapping[str, Request]
    units: Mapping[str, Parsed]  # of the host and of each pass that is checked, before any cut
    fits: Mapping[str, Fit]
    differing: frozenset[str]  # the devices whose code is not the host's
    constants: Mapping[str, Rewrite]
    unset_variables: Sequence[Diagnostic]

    @property
    def checked(self) -> list[str]:
        return [label for label in self.units if label != HOST]

    def is_clean(self, label: str) -> bool:
        """Whether the compiler has been asked about the pass's cut text, and found no error in it."""
        return self.fits[label].is_clean


class Planner:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        host, checks_all = setup.host, setup.checks_every_pass
        if not checks_all and any(agrees(host, text) for text in setup.devices):
            # Only a checked pass shows what its kernels map, and what its functions read.
            lacks_initializers = host.lowered.dialect.cxx and not setup.build.devices_run_initializers
            checks_all = may_copy_constant_back(host.lowered) or (
                lacks_initializers and function_may_read_computed_constant(host.lowered)
            )
        self._guarded = {text.label: self._with_guards(text) for text in setup.texts}
        self.checked = [
            text
            for text in setup.devices
            if checks_all or not agrees(host, text) or self._guarded[text.label] is not text.lowered
        ]
        self.twins = [text for text in setup.devices if text not in self.checked and setup.why_twin(text.target)]
        self._lowered = with_own_shapes(setup, {text.label: self._amended(text) for text in (host, *self.checked)})
        if setup.build.devices_run_initializers:
            self._lowered = with_templates_declared(setup, self._lowered)
        self._initializers = Initializers(setup)
        self._parsed: dict[str, Parsed] = {}
        self._worked_around = cache(lambda unit, workaround: workaround(unit) if workaround else unit)
        self.with_host_constants = cache(self._with_host_constants)
        self._fitted: dict[object, Fit] = {}

    def _with_guards(self, text: PassText) -> Parsed:
        build = self._setup.build
        if build.devices_run_initializers or text.target.is_host or text.target.embedded:
            return text.lowered
        unit = with_constructors_statics(text.lowered)
        return with_guarded_statics(unit, self._setup.examiner(text.label), build.constant_initializer)

    def _amended(self, text: PassText) -> Parsed:
        unit = with_safe_assertions(with_whole_updates(self._guarded[text.label]))
        if self._setup.devices and not self._setup.build.devices_run_initializers:
            unit = with_members_defined(unit)
        if self._setup.devices and isinstance(self._setup.build, SharedCodeBuild):
            unit = without_cloned_launchers(unit)
        elif text.label != HOST:
            unit = without_resolvers(unit)
        if self._setup.devices and self._setup.build.copies_reduced_members:
            unit = with_members_reduced(unit)
        if self._setup.devices and self._setup.build.forgets_pointer_members:
            unit = with_members_mapped(unit, self._setup.examiner(text.label))
        return unit

    def plan(self, recipe: Recipe) -> Plan:
        host_lowered = self._worked_around(self._lowered[HOST], recipe.workaround)
        rewritten = {
            text.target.label: self.with_host_constants(text.target.label, recipe.workaround, recipe.closures)
            for text in self.checked
        }
        if recipe.host_folding is Folding.PREVENTED:
            edits = {edit: None for _, rewrite in rewritten.values() for edit in rewrite.host_edits}
            host_lowered = self._with(host_lowered, list(edits))
        units = {HOST: self._edited(host_lowered, HOST, recipe)}
        units |= {label: self._edited(unit, label, recipe) for label, (unit, _) in rewritten.items()}
        constants = {label: rewrite for label, (_, rewrite) in rewritten.items()}
        units, unset = self._initializers.added(units)
        if not self.checked:
            return Plan(self._requests(units[HOST].text, {}, False, recipe), units, {}, frozenset(), {}, unset)
        fitted = self._setup.runner.map(lambda label: self._fit(units, label, recipe), units)
        fits = dict(zip(units, fitted, strict=True))
        texts = self._cut_texts(units, fits, recipe)
        # Devices whose cut text is the host's have the host's code, unless a later round finds a marker in it.
        differing = frozenset(
            label
            for label, text in texts.items()
            if not (same_code(text, texts[HOST]) or same_code(units[label].text, units[HOST].text))
        )
        host_text = units[HOST].text
        if not self._setup.wants_object:
            # With no probes, which would count as variables of the user's.
            host_text = apply_edits(host_text, fits[HOST].edits(units[HOST]))
        return Plan(self._requests(host_text, texts, bool(differing), recipe), units, fits, differing, constants, unset)

    def _with_host_constants(
        self, label: str, workaround: Callable[[Parsed], Parsed] | None, closures: Closures
    ) -> tuple[Parsed, Rewrite]:
        host, device = (
            ExaminedText(self._worked_around(self._lowered[each], workaround), self._setup.examiner(each))
            for each in (HOST, label)
        )
        rewrite = host_constants(host, device, closures, label, self._setup.takes_shortcuts)
        return self._with(device.unit, rewrite.edits), rewrite

    def _with(self, unit: Parsed, edits: list[Edit]) -> Parsed:
        """Equal texts stay one object from round to round, so that each is read once."""
        edited = unit.edited(edits)
        return self._parsed.setdefault(edited.text, edited) if edits else unit

    def _edited(self, unit: Parsed, label: str, recipe: Recipe) -> Parsed:
        if recipe.silenced:
            pragmas = "\n".join(f'#pragma GCC diagnostic ignored "-W{name}"' for name in recipe.silenced)
            unit = self._with(unit, [unit.tokens.before(0, pragmas)])
        if copies := recipe.copies.get(label):
            variables = [(item, name) for key, name in sorted(copies) if (item := index_of(unit).find(key))]
            edits = [*device_copies(unit, variables), *without_host_copies(unit, recipe.own_constants)]
            edits += through_functions(unit, recipe.own_constants)
            if label != HOST:
                edits += inline_members(unit, variables)
            unit = self._with(unit, edits)
        if recipe.read_only:
            unit = self._with(unit, read_only_clauses(unit, recipe.read_only))
        if repairs := recipe.repairs.get(label):
            broken = (site for site in find_sites(unit) if site.key in repairs)
            edits = [edit for site in broken for edit in repair_edits(unit, site, repairs[site.key])]
            unit = self._with(unit, edits)
        return unit

    def _fit(self, units: Mapping[str, Parsed], label: str, recipe: Recipe) -> Fit:
        unit = units[label]
        start = _cuts_by_recipe(unit, label, recipe)
        if label not in recipe.fitted:
            return start
        key = (unit, self._kind(label), frozenset(start.cuts.items()), start.rejected, recipe.needed)
        if key not in self._fitted:
            device, host = (ExaminedText(units[each], self._setup.examiner(each)) for each in (label, HOST))
            self._fitted[key] = fit(device, host, start, recipe.needed)
        return self._fitted[key]

    def _cut_texts(self, units: Mapping[str, Parsed], fits: Mapping[str, Fit], recipe: Recipe) -> dict[str, str]:
        # The link may need the host's view of what only a device's code uses, so every pass probes the same names.
        probed: set[str] = set()
        if recipe.has_extern_probes:
            probed = {name for unit in units.values() for item in likely_on_device(unit) for name in item.declares}
        return {label: _with_probes(unit, fits[label], probed) for label, unit in units.items()}

    def _requests(self, host_text: str, texts: Mapping[str, str], differs: bool, recipe: Recipe) -> dict[str, Request]:
        unpaired = frozenset(
            name for name in recipe.own_constants if names_only_own_constants(self._lowered[HOST], name)
        )
        # A repaired pointer to a struct is right only with omppd's run time, so no other link may take the object.
        differs = differs or STRUCT_POINTERS_SECTION in host_text
        requests = {HOST: Request(Purpose.HOST, host_text, "", bool(texts), differs, unpaired)}
        for label, text in texts.items():
            if label == HOST:
                requests[HOST_TYPES] = Request(
                    Purpose.TYPES, text + type_probes(recipe.wanted_types, self._setup.unit.cxx)
                )
            else:
                requests[label] = Request(Purpose.DEVICE, text, self._kind(label))
        for each in self.checked:
            if self._setup.shows_host_types(each.target) and requests[each.label].text == requests[HOST_TYPES].text:
                requests[HOST_TYPES] = requests[each.label]
        for twin in self.twins:
            requests[twin.target.label] = Request(Purpose.TWIN, host_text, self._kind(twin.target.label))
        return requests

    def _kind(self, label: str) -> str:
        return self._setup.build.kind_of(self._setup.text(label).target)


def _cuts_by_recipe(unit: Parsed, label: str, recipe: Recipe) -> Fit:
    """Those that are made without asking the compiler."""
    tokens, launchers, extent = unit.tokens, find_launchers(unit), recipe.extent(label)
    cuts = {} if extent is Extent.WHOLE else dict.fromkeys(unneeded_bodies(unit, recipe.needed), Cut.STUB)
    warned = {} if label == HOST else host_code_at(unit, recipe.warned_at)
    sliced = launchers if extent is Extent.KERNELS else {}
    for item in [*warned, *sliced]:
        if has_plain_body(tokens, item) and marker_of(unit, item) not in recipe.needed:
            cuts[item] = Cut.SLICE if item in launchers else Cut.STUB
    # C only warns about a call of an undeclared function. A slice must lose it from an initializer too.
    calls = (index for item in warned for index in range(item.body, item.last) if tokens.words[index + 1] == "(")
    return Fit(cuts, frozenset(index for index in calls if tokens.location(index)[:2] in recipe.warned_at))


def types_of(setup: Setup, label: str) -> Compiled:
    """One pass, compiled for its types alone."""
    unit = setup.text(label).lowered
    stubs = _cuts_by_recipe(unit, label, Recipe())
    compiled = setup.build.host_types(_with_probes(unit, stubs, set()))
    if not compiled.status or label == HOST:
        return compiled
    device, host = (ExaminedText(setup.text(each).lowered, setup.examiner(each)) for each in (label, HOST))
    return setup.build.host_types(_with_probes(unit, fit(device, host, stubs, ()), set()))


def _with_probes(unit: Parsed, fitted: Fit, probed: set[str]) -> str:
    items = [item for item in unit.items if item not in fitted.cuts and not probed.isdisjoint(item.declares)]
    probes = [*stated_alignments(unit.tokens), *directive_probes(unit), *extern_probes(unit, items)]
    return apply_edits(unit.text, [*probes, *fitted.edits(unit)])
