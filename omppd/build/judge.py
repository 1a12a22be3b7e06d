"""Whether a round is the last, or what the next must do otherwise.

Each rule only ever adds to the recipe, or moves a pass on to its next extent, so the rounds come to an end.
"""

from collections.abc import Callable, Iterable

from omppd.abi.dwarf_index import all_names_in, is_template_instance
from omppd.build.messages import error_lines, warnings_in
from omppd.build.plan import HOST_TYPES, Planner
from omppd.build.recipe import Extent, Folding, Reason, Recipe, Retry
from omppd.build.remedies.macro_warnings import MacroWarnings
from omppd.build.remedies.repairs import REPAIR_STAGES, repairs_for, with_more_uses
from omppd.build.remedies.variables import with_needed_variables, with_read_only_clauses
from omppd.build.remedies.wanted_types import with_wanted_types, without_rejected_types
from omppd.build.rounds import Round
from omppd.build.setup import Setup
from omppd.kernels.cutting import marker_of
from omppd.kernels.hints import host_code_at
from omppd.kernels.launchers import find_launchers
from omppd.kernels.markers import marker_in
from omppd.kernels.sites import find_sites
from omppd.support.diagnostics import Diagnostic
from omppd.targets.target import HOST

# Whether these findings end the build, so that a repair would be wasted.
Stops = Callable[[list[Diagnostic]], bool]


class Judge:
    def __init__(self, setup: Setup, planner: Planner, stops: Stops) -> None:
        self._setup = setup
        self._planner = planner
        self._stops = stops
        self._macro_warnings = MacroWarnings(setup)

    def retry(self, round_: Round) -> Retry | None:
        if any(compiled.status < 0 for compiled in round_.compiled.values()):
            return None
        rules = [
            (Reason.COMPILER_CRASH, self._compiler_crash),
            (Reason.MACRO_WARNING, self._macro_warning),
            (Reason.HOST_CODE_WARNING, self._host_code_warning),
        ]
        if round_.failed:
            rules += [
                (Reason.CONSTANT_REQUIRED, _constant_required),
                (Reason.HOST_CODE_REJECTED, self._host_code_rejected),
                (Reason.PROBE_REJECTED, self._probe_rejected),
                (Reason.HOST_CODE_IN_THE_WAY, self._failed_beyond_fitting),
                (Reason.SLICE_REJECTED, self._slice_rejected),
            ]
        elif round_.checks:
            rules += [
                (Reason.LAMBDA_ON_DEVICE, self._lambda_on_device),
                (Reason.HOST_CODE_IN_THE_WAY, self._rejected_body_needed),
                (Reason.BODY_NEEDED, self._body_needed),
                (Reason.INSTANCE_LOST, self._instance_lost),
                (Reason.KERNEL_LOST, self._kernel_lost),
                (Reason.CLOSURE_CONSTANT, self._closure_constant),
                (Reason.VARIABLE_NEEDED, lambda round_: with_needed_variables(self._setup, round_)),
                (Reason.CONSTANT_COPIED_BACK, with_read_only_clauses),
                (Reason.CONSTANT_FOLDED, self._constant_folded),
                (Reason.RECORDS_DIFFER, self._records_differ),
                (Reason.TYPE_WANTED, with_wanted_types),
            ]
        for reason, rule in rules:
            recipe = rule(round_)
            if recipe and recipe != round_.recipe:
                return Retry(reason, recipe)
        return None

    def _compiler_crash(self, round_: Round) -> Recipe | None:
        messages = "".join(compiled.messages for compiled in round_.compiled.values())
        return round_.recipe._replace(workaround=round_.recipe.workaround or self._setup.build.workaround(messages))

    def _macro_warning(self, round_: Round) -> Recipe | None:
        recipe = round_.recipe
        spurious = self._macro_warnings.spurious(round_.compiled[HOST].messages)
        return recipe._replace(silenced=tuple(dict.fromkeys((*recipe.silenced, *spurious))))

    def _host_code_warning(self, round_: Round) -> Recipe | None:
        """A device's macros, or a declaration that it lacks, may draw a warning that says nothing about the program."""
        on_host = set(warnings_in(round_.compiled[HOST].messages))
        places = round_.recipe.warned_at
        for label in round_.plan.checked:
            if own := {
                warning[:2] for warning in warnings_in(round_.compiled[label].messages) if warning not in on_host
            }:
                places = places.union(*host_code_at(round_.plan.units[label], own).values())
        return round_.recipe._replace(warned_at=places)

    def _failed_devices(self, round_: Round) -> list[str]:
        """Those with an error that is not simply the host's."""
        on_host = set(error_lines(round_.compiled[HOST].messages))
        failed = [label for label in round_.plan.checked if round_.compiled[label].status]
        if not round_.compiled[HOST].status:
            return failed
        return [label for label in failed if not on_host.issuperset(error_lines(round_.compiled[label].messages))]

    def _host_code_rejected(self, round_: Round) -> Recipe | None:
        return round_.recipe._replace(fitted=round_.recipe.fitted.union(self._failed_devices(round_)))

    def _probe_rejected(self, round_: Round) -> Recipe | None:
        """The compile for the host's types has no error of the user's, if the host's own has none."""
        recipe, compiled = round_.recipe, round_.compiled
        if compiled[HOST].status and self._setup.wants_object:
            return None
        has_failed_for_types = HOST_TYPES in compiled and compiled[HOST_TYPES].status
        if has_failed_for_types and recipe.wanted_types:
            return without_rejected_types(recipe, compiled[HOST_TYPES].messages)
        if has_failed_for_types and not recipe.has_extern_probes:
            return _with_extent(recipe, [HOST], Extent.WHOLE)
        if has_failed_for_types or any(map(round_.plan.is_clean, self._failed_devices(round_))):
            return recipe._replace(has_extern_probes=False)
        return None

    def _failed_beyond_fitting(self, round_: Round) -> Recipe | None:
        """Some errors come only with code generation, as for GPU assembly that a launcher's host code calls."""
        recipe = round_.recipe
        labels = [label for label in self._failed_devices(round_) if round_.plan.is_clean(label)]
        return _with_extent(
            recipe, [label for label in labels if recipe.extent(label) is Extent.LIKELY], Extent.KERNELS
        )

    def _slice_rejected(self, round_: Round) -> Recipe | None:
        recipe = round_.recipe
        labels = [label for label in self._failed_devices(round_) if recipe.extent(label) is Extent.KERNELS]
        return _with_extent(recipe, [label for label in labels if not round_.plan.is_clean(label)], Extent.WHOLE)

    def _rejected_body_needed(self, round_: Round) -> Recipe | None:
        """A `declare target` function becomes device code even if only a launcher's host code calls it."""
        recipe = round_.recipe
        labels = [label for label in recipe.fitted if _markers(round_, label) and recipe.extent(label) is Extent.LIKELY]
        return _with_extent(recipe, labels, Extent.KERNELS)

    def _lambda_on_device(self, round_: Round) -> Recipe | None:
        markers = [marker for label in round_.plan.checked for marker in _markers(round_, label)]
        return round_.recipe._replace(closures=round_.recipe.closures.with_needed(markers))

    def _body_needed(self, round_: Round) -> Recipe | None:
        markers = (marker for label in round_.plan.checked for marker in _markers(round_, label))
        return round_.recipe._replace(needed=round_.recipe.needed.union(markers))

    def _instance_lost(self, round_: Round) -> Recipe | None:
        """GCC does not instantiate a member that is only a template's argument, so a cut body may be what did."""
        labels = []
        for label in round_.plan.checked:
            instances = filter(is_template_instance, round_.facts[label].needs)
            names = {name for symbol in instances for name in all_names_in(symbol)}
            items = round_.plan.units[label].all_items if names else ()
            if any(item.is_template and item.body >= 0 and item.name in names for item in items):
                labels.append(label)
        return _with_extent(round_.recipe, labels, Extent.WHOLE)

    def _kernel_lost(self, round_: Round) -> Recipe | None:
        """It may stand in a branch that this pass never takes, or in a template whose callers were cut."""
        recipe = round_.recipe
        if round_.untyped or not round_.keeps_records:
            recipe = _with_extent(recipe, [HOST], Extent.WHOLE)
        for label, check in round_.checks.items():
            unit = round_.plan.units[label]
            in_text = {key for site in find_sites(unit) for key in (site.key, site.statement_key)}
            lost = [host for host in check.unmatched() if host.key in in_text or host.statement_key in in_text]
            if lost and recipe.extent(label) is Extent.LIKELY:
                recipe = _with_extent(recipe, [label], Extent.KERNELS)
            elif any(host.symbol for host in lost) and recipe.extent(label) is Extent.KERNELS:
                recipe = _with_extent(recipe, [label], Extent.WHOLE)
            elif any(host.symbol for host in lost):
                # If a caller of the template does not compile, the compiler's message says more than omppd's could.
                callers = find_launchers(unit).keys() & round_.plan.fits[label].stubbed
                recipe = recipe._replace(needed=recipe.needed.union(marker_of(unit, item) for item in callers))
        return recipe

    def _closure_constant(self, round_: Round) -> Recipe | None:
        """Only the compiler can tell which functions make, on the host, the lambdas that kernels run."""
        recipe, planner = round_.recipe, self._planner
        closures = recipe.closures._replace(places=recipe.closures.places | round_.closures)
        for label in round_.plan.checked:
            before, after = (
                planner.with_host_constants(label, recipe.workaround, known)[0] for known in (recipe.closures, closures)
            )
            if before.text != after.text:
                return recipe._replace(closures=closures)
        return None

    def _constant_folded(self, round_: Round) -> Recipe | None:
        recipe, planner = round_.recipe, self._planner
        rewrites = (
            planner.with_host_constants(label, recipe.workaround, recipe.closures)[1] for label in round_.checks
        )
        if recipe.host_folding is not Folding.ALLOWED or not any(rewrite.host_edits for rewrite in rewrites):
            return None
        is_needed = round_.records_differ or round_.disagreements()
        return recipe._replace(host_folding=Folding.PREVENTED) if is_needed else None

    def _records_differ(self, round_: Round) -> Recipe | None:
        recipe = round_.recipe
        if not round_.records_differ or (not recipe.repairs and self._stops(round_.disagreements())):
            return None
        if recipe.repairs and not recipe.later_repairs:
            return recipe._replace(repairs=with_more_uses(round_))
        stages = (
            recipe.later_repairs if recipe.repairs else tuple(repairs_for(round_, stage) for stage in REPAIR_STAGES)
        )
        return recipe._replace(repairs=stages[0], later_repairs=stages[1:])


def _constant_required(round_: Round) -> Recipe | None:
    is_cause = round_.recipe.host_folding is Folding.PREVENTED and round_.compiled[HOST].status
    return round_.recipe._replace(host_folding=Folding.NEEDED) if is_cause else None


def _with_extent(recipe: Recipe, labels: Iterable[str], extent: Extent) -> Recipe:
    return recipe._replace(extents={**recipe.extents, **dict.fromkeys(labels, extent)})


def _markers(round_: Round, label: str) -> list[str]:
    return [marker.name for marker in map(marker_in, round_.facts[label].needs) if marker]
