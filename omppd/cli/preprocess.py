import click

from omppd.cli import options
from omppd.regions.source import Sources
from omppd.support.diagnostics import rendered
from omppd.support.errors import write_to
from omppd.support.text import without_markers
from omppd.survey.sources import Survey
from omppd.targets.target import HOST
from omppd.unit.front import Front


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
    listed = "none" if target == HOST else target.removesuffix("@cpu") + "@cpu"
    with options.session_for(file, listed, compiler, selectors, flags) as session:
        unit = session.unit(session.command.sources[-1])
        survey = Survey((), (), ())
        survey.follow_includes(unit.source, unit.preprocessor_flags)
        front = Front(unit, Sources(), session.toolchain, session.catalog.vocabulary, session.runner)
        (text,) = front.texts(session.targets or [session.host], survey.files)
        write_to(2, text.elided.messages + rendered(session.allowances.enforce(text.warnings)))
        write_to(1, without_markers(text.lowered.text) if session.command.has("-P") else text.lowered.text)
