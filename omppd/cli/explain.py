import sys

import click

from omppd.cli import options


@click.command("explain")
@options.targets
@click.option("--format", "form", type=click.Choice(["text", "json", "html"]), default="text", show_default=True)
@click.option("--no-compiler", is_flag=True, help="Run no compiler, and so show no layouts.")
@options.builds
@options.compiler
@options.selectors
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@options.flags
@click.pass_context
def command(
    context: click.Context,
    targets: str | None,
    form: str,
    no_compiler: bool,
    builds: tuple[str, ...],
    compiler: str | None,
    selectors: tuple[str, ...],
    file: str,
    flags: tuple[str, ...],
) -> None:
    """Show what each target sees of a file, and why.

    That is its regions, the macros that differ, and which variant wins. JSON and HTML add the layouts that cross.
    """
    from omppd.explain import explanation
    from omppd.project.configuring import configured
    from omppd.project.entry import Options
    from omppd.project.inputs import entry_for
    from omppd.project.named_isas import open_for_reading
    from omppd.project.target_lists import checked_options

    given = checked_options(Options(targets, compiler, not no_compiler, selectors, flags=flags))
    with configured(entry_for(file, builds), given) as unit:
        unit, passes = open_for_reading(unit)
        sys.stderr.write(explanation.problems(passes))
        if passes.host:
            sys.stdout.write(explanation.rendered(unit, passes, form))
    context.exit(1 if passes.failures else 0)
