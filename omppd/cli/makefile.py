from importlib.resources import files

import click


@click.command("makefile")
def command() -> None:
    """Print the path of the make fragment.

    In a Makefile, behind any line that sets CC or CXX:

    \b
        include $(shell omppd makefile)

    Then run make OMPPD_TARGETS=LIST.
    """
    # make splits an `include` line at spaces.
    click.echo(str(files("omppd") / "hooks" / "omppd.mk").replace(" ", "\\ "))
