"""A command with its compiler identified and its targets resolved."""

from collections.abc import Sequence
from typing import NamedTuple

from omppd.command import options
from omppd.command.arguments import Argument, Command
from omppd.process import Runner
from omppd.support import environment
from omppd.support.diagnostics import Allowances
from omppd.support.errors import Refusal
from omppd.targets.catalog import SHIPPED, Catalog, load_catalog
from omppd.targets.isas import has_processor
from omppd.targets.target import Spec, Target, parse_list
from omppd.toolchains import detect
from omppd.toolchains.interface import Toolchain
from omppd.unit.source import PIPE, Unit


class Session(NamedTuple):
    command: Command
    compiler: list[str]  # any launchers, and then the compiler
    runner: Runner
    toolchain: Toolchain
    catalog: Catalog
    allowances: Allowances
    given_specs: list[Spec] | None  # None if the command names no targets, and the compiler's defaults apply
    host: Target
    targets: list[Target]  # the devices

    def resolve(self, specs: Sequence[Spec]) -> list[Target]:
        return _resolved(specs, self.catalog, self.toolchain)

    def configuration_files(self) -> list[str]:
        """If one of these changes, what omppd remembers of the compiler and the targets is out of date."""
        trait_folders = [SHIPPED, *self.command.own_values("selectors")]
        return [*self.toolchain.programs, *trait_folders, *self.catalog.paths.values()]

    def own_trait_files(self) -> list[str]:
        """Those that a build depends on. The shipped ones are part of omppd, and would break a recipe's `$^`."""
        files = dict.fromkeys(target.trait_file for target in (self.host, *self.targets))
        return [file for file in files if file and not file.startswith(SHIPPED)]

    def sanitizing_flags(self) -> list[str]:
        """What --omppd-sanitize adds to each compile. It asks nothing of a build with no embedded device."""
        if not self.command.sanitizes or not any(target.embedded for target in self.targets):
            return []
        from omppd.toolchains.embedded.sanitizing import compile_flags

        return compile_flags(self.toolchain, self.command.flags(options.COMPILE))

    def unit(self, source: Argument) -> Unit:
        command = self.command
        # A C++ driver takes a .c or .i file for C++, unless -x says otherwise.
        is_promoted = self.toolchain.is_cxx_driver and not source.is_language_given and source.value != "-"
        is_cxx_header = source.language == "header" and not source.value.endswith(".h")
        return Unit(
            source=PIPE if source.is_piped else source.value,
            cxx=source.language.startswith("c++") or is_promoted or is_cxx_header,
            models=command.models,
            preprocessor_flags=command.preprocessor_flags(self.toolchain.driver_takes_md),
            flags=command.flags(options.COMPILE).plus(*command.colour_flags(), *self.sanitizing_flags()),
            preprocessed=command.is_preprocessed(source),
            has_modules=command.uses_modules,
            is_header=source.is_header,
        )


def open_session(command: Command, compiler: Sequence[str], runner: Runner) -> Session:
    """Reads the trait files, and asks the compiler what it is."""
    allowances = Allowances(command.own_values("allow"))
    lists = command.own_values("targets")
    listed = parse_list(lists[-1]) if lists else None
    catalog = load_catalog(command.own_values("selectors"), listed or ())
    # ccache and distcc are of no use to passes, which write several files, under new names each time.
    driver = environment.find_compiler(compiler[-1], past_launchers=True)
    toolchain = detect(driver, command.flags(options.COMPILE), runner)
    if listed is None:
        specs, are_given = toolchain.offloading.specs(command.flags(options.OFFLOAD, options.COMPILE), catalog)
    else:
        specs, are_given = listed, True
    if command.side == "host" and command.stage == "link":
        specs, are_given = [], True
    specs = [catalog.canonical(spec) for spec in specs]
    host, targets = catalog.host(toolchain.machine), _resolved(specs, catalog, toolchain)
    catalog = catalog.listing(specs)
    given_specs = specs if are_given else None
    return Session(command, list(compiler), runner, toolchain, catalog, allowances, given_specs, host, targets)


def _resolved(specs: Sequence[Spec], catalog: Catalog, toolchain: Toolchain) -> list[Target]:
    targets: dict[str, Target] = {}
    for spec in specs:
        target = catalog.target(spec, toolchain.machine)
        isa = "" if spec.isa else toolchain.offloading.default_isa(target)
        if has_processor(catalog.traits[spec.name], isa):
            target = catalog.target(spec._replace(isa=isa), toolchain.machine)
        if not target.embedded and not target.triples:
            text = f"no offload compiler is known for the target '{target.label}'"
            raise Refusal(text, f"write {spec}@cpu to run it on the embedded device")
        if targets.setdefault(target.label, target) != target:
            raise Refusal(f"two trait files are both named '{target.name}'", "rename one")
    return list(targets.values())
