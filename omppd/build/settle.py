"""The loop: plan, run and judge, until a round is the last."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from omppd.abi.dwarf_index import all_names_in
from omppd.abi.facts import is_static_local
from omppd.build.judge import Judge, Stops
from omppd.build.messages import error_lines, names_quoted_from
from omppd.build.plan import HOST_TYPES, Plan, Planner, Purpose, Request
from omppd.build.recipe import Extent, Reason, Recipe
from omppd.build.remedies.variables import constants_still_passed
from omppd.build.rounds import Compiles, Round, compile_request
from omppd.build.setup import Setup
from omppd.support.diagnostics import Diagnostic
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled, SharedCodeBuild


class Outcome(NamedTuple):
    unrepaired: Round  # the last round with the user's own directives, whose messages are the ones shown
    final: Round  # the last that compiled, if `unrepaired` did
    obstacle: str  # why a further repair did not compile
    retries: list[Reason]

    def told(self, setup: Setup) -> dict[str, Compiled]:
        """The compile whose messages stand for each pass."""
        compiled = self.unrepaired.compiled
        told = {text.target.label: compiled.get(text.target.label, compiled[HOST]) for text in setup.texts}
        if self.unrepaired.failed and not any(each.status for each in told.values()):
            told[HOST] = compiled[HOST_TYPES]
        return told

    def constants_not_passed(self) -> list[Diagnostic]:
        """The constants that omppd had to turn into kernel arguments, if a device's errors mention one."""
        round_, found = self.unrepaired, []
        for label, rewrite in round_.plan.constants.items():
            if round_.compiled[label].status and not round_.compiled[HOST].status:
                said = round_.compiled[label].messages
                found += [each for each in rewrite.passed if names_quoted_from(said, each.location) & set(each.names)]
        return found

    def disagreements(self, setup: Setup) -> list[Diagnostic]:
        """What is wrong with passes that compiled, before any repair."""
        return [*self.unrepaired.disagreements(), *self.unrepaired.plan.unset_variables]

    def after_repair(self) -> list[Diagnostic]:
        # A repair may pass further variables to a kernel, and those are checked too.
        found = self.final.disagreements() if self.final is not self.unrepaired else []
        found += constants_still_passed(self.final)
        for label, check in self.final.checks.items():
            statics = filter(is_static_local, self.final.facts[label].reads)
            reads = {name for symbol in statics for name in all_names_in(symbol)}
            found += [each for each in self.final.plan.constants[label].unset if not reads.isdisjoint(each.names)]
            for kernels in check.differing_records():
                mismatch = check.capture_mismatch(*kernels, self.obstacle)
                passed = self.final.plan.constants[label].passed
                found += [cause for cause in passed if _explains(cause, mismatch)] or [mismatch]
        return found


def _explains(constant: Diagnostic, mismatch: Diagnostic) -> bool:
    """Whether the device's kernel takes a constant as an argument, and the host's compiler will not pass it."""
    is_before = constant.location.file == mismatch.location.file and constant.location.line <= mismatch.location.line
    return is_before and not set(constant.names).isdisjoint(mismatch.names[1:])


def _first_recipe(setup: Setup) -> Recipe:
    whole = {text.target.label: Extent.WHOLE for text in setup.texts}
    return Recipe() if setup.takes_shortcuts else Recipe(extents=whole)


def settle(setup: Setup, stops: Stops, done: dict[Request, Compiled] | None = None) -> Outcome:
    """`done` lets several calls for one unit share their compiles."""
    planner, compiles = Planner(setup), Compiles(setup, {} if done is None else done)
    judge = Judge(setup, planner, stops)
    recipe, rounds, retries = _first_recipe(setup), [], []
    while True:
        rounds.append(compiles.run(recipe, planner.plan(recipe)))
        retry = judge.retry(rounds[-1])
        if not retry:
            break
        recipe = retry.recipe
        retries.append(retry.reason)
        setup.runner.log.again(f"{setup.unit.source} was compiled", retry.reason)
    last = rounds[-1]
    unrepaired = [round_ for round_ in rounds if not round_.recipe.repairs][-1]
    if last is unrepaired or not last.failed:
        return Outcome(unrepaired, last, "", retries)
    compiled_last = [round_ for round_ in rounds if not round_.failed and round_.recipe.repairs != last.recipe.repairs]
    return Outcome(unrepaired, compiled_last[-1], _first_error(last.compiled), retries)


def _first_error(compiled: Mapping[str, Compiled]) -> str:
    for label, each in compiled.items():
        if errors := error_lines(each.messages):
            return f"the pass for {label} cannot take them all: {errors[0].partition(': ')[2]}"
    return ""


def plan_first_round(setup: Setup) -> None:
    """For `--omppd-plan`. Whether there will be another round depends on what these compiles report."""
    log, source = setup.runner.log, setup.unit.source
    plan = Planner(setup).plan(_first_recipe(setup))
    first_with: dict[Request, str] = {}
    for label in (text.target.label for text in setup.texts):
        request, heading = plan.requests.get(label), f"{source}: pass for {label}"
        if not request:
            log.comment(f"{heading}: shared with host, whose text is the same")
        elif first_with.setdefault(request, label) != label:
            log.comment(f"{heading}: shared with {first_with[request]}")
        else:
            log.step(f"{heading}: {_why(setup, plan, label)}", partial(compile_request, setup, request, label))
    if (request := plan.requests.get(HOST_TYPES)) and request.purpose is Purpose.TYPES:
        heading = f"{source}: check: the host's types, to compare layouts, kernels and argument records"
        log.step(heading, partial(compile_request, setup, request, HOST_TYPES))
    log.comment(f"{source}: omppd then makes one object from the results")


def _why(setup: Setup, plan: Plan, label: str) -> str:
    if label == HOST:
        return "from its own text" if setup.devices else "alone, since there is no device code"
    if plan.requests[label].purpose is Purpose.TWIN:
        return setup.why_twin(setup.text(label).target)
    if label in plan.differing:
        return "its device code differs from the host's"
    if isinstance(setup.build, SharedCodeBuild):
        return "to make sure that its device code is the host's, as it seems to be"
    return "this compiler makes each target's code itself"
