"""Running one round's compiles side by side, and comparing what they report."""

from collections.abc import Iterator, Mapping
from functools import partial

from omppd.abi.facts import Construct, Facts
from omppd.abi.namesakes import HostView
from omppd.abi.pairing import with_host_signatures
from omppd.abi.types import Type
from omppd.abi.unit_check import UnitCheck
from omppd.build.located_facts import device_facts, host_facts, located, unchecked
from omppd.build.plan import HOST_TYPES, Plan, Purpose, Request
from omppd.build.recipe import Recipe
from omppd.build.remedies.closures import closure_places
from omppd.build.remedies.hidden_variables import with_hidden_variables
from omppd.build.setup import Setup
from omppd.build.type_mentions import TypeMentions
from omppd.kernels.constants.instances import other_instances
from omppd.support.diagnostics import Diagnostic, Place
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled, SharedCodeBuild
from omppd.unit.causes import Causes


class Round:
    """The mappings are by the label of the pass. There are facts and checks only if every compile succeeded."""

    def __init__(self, recipe: Recipe, plan: Plan, compiled: Mapping[str, Compiled]) -> None:
        self.recipe = recipe
        self.plan = plan
        self.compiled = compiled
        self.facts: dict[str, Facts] = {}
        self.checks: dict[str, UnitCheck] = {}
        self.untyped: list[Construct] = []  # the host's kernels that the compile for its types lacks
        self.closures: frozenset[Place] = frozenset()  # of the lambdas and classes that kernels receive
        self.unknown_types: list[Type] = []  # in the signatures of what devices call, and not in the host's facts
        self.keeps_records = True  # whether that compile has the real one's argument records

    @property
    def failed(self) -> bool:
        return any(compiled.status for compiled in self.compiled.values())

    @property
    def records_differ(self) -> bool:
        return any(check.differing_records() for check in self.checks.values())

    def disagreements(self) -> list[Diagnostic]:
        """Every difference between the passes, apart from argument records, which a repair may mend."""
        found: list[Diagnostic] = []
        for check in self.checks.values():
            found += [*check.missing_kernels(), *check.layouts(), *check.routines(), *check.other_instances()]
        return found or [*self._other_instances(), *map(unchecked, self.untyped)]

    def _other_instances(self) -> Iterator[Diagnostic]:
        """Variables whose template arguments may differ, going by the texts, unless their types are known to agree."""
        units = self.plan.units
        for label, check in self.checks.items():
            if units[HOST].tokens.cxx:
                found = other_instances(units[HOST], units[label], self.closures, label)
                yield from (each for each in found if not check.has_same_type(each.names[0], each.location))


def compile_request(setup: Setup, request: Request, label: str) -> Compiled:
    # Only the host's object may come with other files of the user's, such as a module's interface.
    is_users = request.purpose is Purpose.HOST and setup.wants_object
    build = setup.build if is_users else setup.build_for(HOST if label == HOST_TYPES else label)
    if request.purpose is Purpose.HOST:
        text = request.text + setup.host_ending
        return build.host(text, request.is_checked, request.differs, request.unpaired)
    if request.purpose is Purpose.TYPES:
        return build.host_types(request.text)
    target = setup.text(label).target
    if request.purpose is Purpose.TWIN and isinstance(build, SharedCodeBuild):
        return build.twin(target, request.text)
    return build.device(target, request.text)


class Compiles:
    """Remembers each compile, so that a later round runs only those whose requests have changed."""

    def __init__(self, setup: Setup, done: dict[Request, Compiled]) -> None:
        self._setup = setup
        self._done = done

    def run(self, recipe: Recipe, plan: Plan) -> Round:
        # The last label counts, since a device's compile may stand for that of the host's types.
        pending = {request: label for label, request in plan.requests.items() if request not in self._done}
        results = self._setup.runner.map(
            lambda request: compile_request(self._setup, request, pending[request]), pending
        )
        self._done |= zip(pending, results, strict=True)
        round_ = Round(recipe, plan, {label: self._done[request] for label, request in plan.requests.items()})
        if HOST_TYPES in plan.requests and not round_.failed:
            self._check(round_)
        return round_

    def _check(self, round_: Round) -> None:
        setup, compiled, units = self._setup, round_.compiled, round_.plan.units
        real = located(compiled[HOST].facts([]), units[HOST])
        devices = {
            label: device_facts(compiled[label], units[label], real, units[HOST]) for label in round_.plan.checked
        }
        host, round_.untyped, round_.keeps_records = host_facts(
            real, compiled[HOST_TYPES], units[HOST], devices.values()
        )
        for label, facts in devices.items():
            devices[label] = with_hidden_variables(with_host_signatures(host, facts), units[label], host, units[HOST])
            view = HostView(host, facts)
            host = host._replace(entities=host.entities | view.entities())
            round_.unknown_types += view.unknown
        round_.facts = {HOST: host, **devices}
        round_.closures = frozenset(closure_places(host, units[HOST]))
        for label, facts in devices.items():
            causes = Causes(setup.sources, setup.host, setup.text(label))
            mentions = TypeMentions(setup.sources, setup.host, setup.text(label), partial(_both_have, host, facts))
            round_.checks[label] = UnitCheck(host, facts, label, causes, round_.recipe.own_constants, mentions)


def _both_have(host: Facts, device: Facts, type_name: str) -> bool:
    return bool(host.types_named(type_name) and device.types_named(type_name))
