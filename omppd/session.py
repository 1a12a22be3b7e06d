"""What the steps of one command share."""

from collections.abc import Sequence

from omppd.command import options
from omppd.command.arguments import Argument, Command
from omppd.compile.job import is_piped
from omppd.process import Runner
from omppd.support import environment
from omppd.support.console import Console
from omppd.support.diagnostics import Allowances
from omppd.support.errors import Refusal
from omppd.targets.catalog import SHIPPED, Catalog
from omppd.targets.target import Spec, Target, parse_list
from omppd.toolchains import detect
from omppd.toolchains.interface import Toolchain
from omppd.toolchains.probe import probe
from omppd.unit.source import PIPE, Unit


class Session:
    def __init__(
        self, command: Command, compiler: Sequence[str], runner: Runner, console: Console | None = None
    ) -> None:
        self.command = command
        self.runner = runner
        self.compiler = list(compiler)
        self.allowances = Allowances(command.own_values("allow"))
        lists = command.own_values("targets")
        self._listed = parse_list(lists[-1]) if lists else None
        self.catalog = Catalog(command.own_values("selectors"), self._listed or ())
        self._console = console or Console()
        # Passes write more than one file, and under new names each time, so they are of no use to ccache or distcc.
        self._driver = environment.find_compiler(compiler[-1], past_launchers=True)
        self.toolchain: Toolchain = detect(self._driver, command.words(options.COMPILE), runner)
        self.only_plans = command.only_plans
        self.colour = command.colour_flags()
        self.given_specs = self._given_specs()
        self.targets = self.resolve(
            self.toolchain.default_specs(self.catalog) if self.given_specs is None else self.given_specs
        )
        self.host = self.catalog.host(self.toolchain.machine)

    def _given_specs(self) -> list[Spec] | None:
        """The targets that the command names, by omppd's flag or the compiler's."""
        flags = self.command.words(options.OFFLOAD, options.COMPILE)
        specs = self._listed if self._listed is not None else self.toolchain.specs_in_flags(flags, self.catalog)
        return None if specs is None else [self.catalog.canonical(spec) for spec in specs]

    def resolve(self, specs: Sequence[Spec]) -> list[Target]:
        targets: dict[str, Target] = {}
        for spec in specs:
            target = self.catalog.target(spec, self.toolchain.machine)
            isa = "" if spec.isa else self.toolchain.default_isa(target)
            if isa in self.catalog.traits[spec.name].get("isas", ()):
                target = self.catalog.target(spec._replace(isa=isa), self.toolchain.machine)
            if not target.embedded and not target.triples:
                text = f"no offload compiler is known for the target '{target.label}'"
                raise Refusal(text, f"write {spec}@cpu to run it on the embedded device")
            if targets.setdefault(target.label, target) != target:
                raise Refusal(f"two trait files are both named '{target.name}'", "rename one")
        return list(targets.values())

    def configuration_files(self) -> list[str]:
        """Those whose change makes stale what was learnt of the compiler and the targets."""
        programs = probe(self._driver, self.command.words(options.COMPILE), self.runner).programs
        return [*programs, SHIPPED, *self.command.own_values("selectors"), *self.catalog.paths.values()]

    def unit(self, source: Argument) -> Unit:
        command = self.command
        # A C++ driver takes a .c or .i file for C++, unless -x says otherwise.
        is_promoted = self.toolchain.is_cxx_driver and not source.is_language_given and source.value != "-"
        return Unit(
            source=PIPE if is_piped(source) else source.value,
            cxx=source.language.startswith("c++") or is_promoted,
            models=command.models,
            preprocessor_flags=command.preprocessor_flags(),
            flags=(*command.words(options.COMPILE), *self.colour),
            preprocessed=command.is_preprocessed(source),
        )

    def say(self, text: str) -> None:
        self._console.say(text)

    def print(self, text: str) -> None:
        self._console.print(text)

    def plan(self, job: str, reason: str, command: Sequence[str] = ()) -> None:
        import shlex

        shown = shlex.join(command).replace(self.runner.scratch, "$TMP")
        self.print(f"{job}: {reason}\n" + (f"    {shown}\n" if command else ""))
