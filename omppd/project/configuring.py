"""From an entry to what `open_passes` needs: the unit, its targets, and a compiler or the built-in preprocessor."""

import os
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from omppd.command import options
from omppd.command.arguments import Command
from omppd.process import Runner
from omppd.project.entry import Options, UnitEntry
from omppd.project.target_lists import given_specs, specs_for, trait_folders
from omppd.regions.source import Sources
from omppd.support.diagnostics import Allowances
from omppd.support.environment import find_compiler
from omppd.support.errors import Refusal
from omppd.support.text import encode
from omppd.survey.sources import Survey
from omppd.targets.catalog import Catalog, load_catalog
from omppd.targets.target import Spec, Target
from omppd.unit.passes import Configuration, PassText
from omppd.unit.source import Preprocessor, Unit

if TYPE_CHECKING:
    from omppd.build.setup import Setup
    from omppd.session import Session


class Configured(NamedTuple):
    configuration: Configuration
    command: Command
    allowances: Allowances
    session: "Session | None"  # None without a compiler
    has_default_targets: bool

    def trial_setup(self, texts: Sequence[PassText]) -> "Setup":
        """For the build's own compiles of these passes. They make no object, and write only in a temporary folder."""
        from omppd.build.setup import Setup
        from omppd.toolchains.interface import SideFiles

        assert self.session
        unit, toolchain, runner = self.configuration.unit, self.session.toolchain, self.session.runner
        side_files = SideFiles(runner.temporary(""), "unit", os.path.splitext(unit.source)[1])
        build = toolchain.unit_build(unit, side_files, None)
        return Setup(unit, texts, self.configuration.sources, toolchain, build, runner, wants_object=False)


@contextmanager
def configured(entry: UnitEntry, given: Options) -> Iterator[Configured]:
    """The entry's directory is the working one meanwhile."""
    if not os.path.isfile(entry.path):
        raise Refusal(f"{entry.source} does not exist")
    with chdir(entry.directory), Runner() as runner:
        command = entry.command(given)
        source, specs = command.sources[-1], specs_for(command, given)
        is_cxx = source.language.startswith("c++")
        preprocessor: Preprocessor
        if given.uses_compiler:
            session = session_for(command, given, specs, runner, entry.compiler or ("c++" if is_cxx else "cc"))
            catalog, preprocessor, devices = session.catalog, session.toolchain, session.targets
            unit = session.unit(session.command.sources[-1])
        else:
            from omppd.project.builtin import BuiltinPreprocessor

            session, preprocessor = None, BuiltinPreprocessor()
            catalog = load_catalog(trait_folders(command, given), specs)
            specs = [catalog.canonical(spec) for spec in specs]
            devices = [catalog.target(spec, preprocessor.machine) for spec in specs]
            catalog = catalog.listing(specs)
            unit = Unit(
                source.value, is_cxx, command.models, command.preprocessor_flags(), command.flags(options.COMPILE)
            )
        if not given.exactly_as_built:
            # The report must not get the colours that a terminal would.
            unit, devices = unit._replace(flags=command.flags(options.COMPILE)), named_as_gpus(devices)
        survey = _survey(unit, preprocessor, catalog)
        configuration = Configuration(
            unit, devices, preprocessor, catalog, runner, Sources(), survey, has_compiler=given.uses_compiler
        )
        allowances = Allowances([*given.allowed, *command.own_values("allow")])
        yield Configured(configuration, command, allowances, session, given_specs(command, given) is None)


def session_for(
    command: Command, given: Options, specs: Sequence[Spec], runner: Runner, default_compiler: str = "cc"
) -> "Session":
    """A session as a build of `command` for these targets would have it."""
    from omppd.session import open_session

    try:
        compiler = find_compiler(given.compiler or next(reversed(command.own_values("compiler")), default_compiler))
    except Refusal as refusal:
        raise Refusal(refusal.text, "name another with --compiler=PROGRAM, or lint with --no-compiler") from None
    own = [f"--omppd-targets={','.join(map(str, specs)) or 'none'}"]
    own += [f"--omppd-selectors={folder}" for folder in trait_folders(command, given)]
    words = command.words(options.COMPILE, options.PREPROCESS, options.LANGUAGE, options.INPUT)
    return open_session(Command([*own, *words]), [compiler], runner)


def named_as_gpus(devices: Sequence[Target]) -> list[Target]:
    """Findings are about `nvptx:sm_80`, although it is read as `nvptx:sm_80@cpu`."""
    renamed = (device._replace(label=device.label.removesuffix("@cpu")) for device in devices)
    return list({device.label: device for device in renamed}.values())


def _survey(unit: Unit, preprocessor: Preprocessor, catalog: Catalog) -> Survey:
    macros = {*catalog.vocabulary.macros, *preprocessor.gpu_macros, "__OMPPD__"}
    survey = Survey(macros, preprocessor.standard_folders(unit.cxx), preprocessor.own_folders())
    survey.look_at_text(encode(" ".join(value for _, value in unit.preprocessor_flags)))
    survey.follow_includes(unit.source, unit.preprocessor_flags)
    if unit.has_one_sided_layout:
        survey.assume_the_worst()
    return survey
