from importlib.resources import files

import click

from omppd.cli.stand_ins import StandIns


@click.command("makefile")
@click.option("--project", default="", hidden=True)
@click.option("--path", hidden=True)
@click.option("--program", hidden=True)
@click.option("--compiler", "compilers", multiple=True, hidden=True)
@click.argument("flags", nargs=-1, metavar="")
def command(
    project: str, path: str | None, program: str | None, compilers: tuple[str, ...], flags: tuple[str, ...]
) -> None:
    """Print the path of the make fragment.

    In a Makefile:

    \b
        include $(shell omppd makefile)

    Then run make OMPPD_TARGETS=LIST.
    """
    # The options are for the fragment's own questions.
    if path is not None:
        click.echo(StandIns(project, flags, compilers).for_search_path(path))
    elif program is not None:
        click.echo(StandIns(project, flags, compilers).for_program(program))
    elif flags:
        raise click.UsageError("This command takes no arguments.")
    else:
        # make splits an `include` line at spaces.
        click.echo(str(files("omppd") / "hooks" / "omppd.mk").replace(" ", "\\ "))
