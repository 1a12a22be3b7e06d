import os

import click

from omppd.cli import options
from omppd.project.configuring import configured
from omppd.project.entry import Options, UnitEntry, language_of
from omppd.support.diagnostics import rendered
from omppd.support.errors import write_to
from omppd.support.text import without_markers
from omppd.targets.target import HOST
from omppd.unit.bundle import read_bundle
from omppd.unit.passes import open_passes


@click.command("preprocess")
@click.option("--target", required=True, metavar="TARGET", help="'host', or NAME[:ISA] as in --omppd-targets.")
@options.compiler
@options.selectors
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@options.flags
def command(target: str, compiler: str | None, selectors: tuple[str, ...], file: str, flags: tuple[str, ...]) -> None:
    """Print one target's preprocessed text.

    Its regions are elided, and its variants and metadirectives chosen.
    """
    if "," in target:
        raise click.BadParameter("give one target", param_hint="--target")
    given = Options("none" if target == HOST else target, compiler, True, selectors, (), flags, exactly_as_built=True)
    with configured(UnitEntry(os.getcwd(), file, language_of(file)), given) as unit:
        if bundle := read_bundle(unit.configuration):
            text = bundle.for_devices(unit.configuration.devices, file).texts[-1]
        else:
            passes = open_passes(unit.configuration, wants_host=False)
            passes.raise_failure()
            text = passes.texts[-1]
            write_to(2, text.elided.messages + rendered(unit.allowances.enforce(passes.warnings[text.label])))
        write_to(1, without_markers(text.lowered.text) if unit.command.has("-P") else text.lowered.text)
