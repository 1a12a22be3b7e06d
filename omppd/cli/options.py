"""Options that several commands share."""

import click

compiler = click.option("--compiler", metavar="PROGRAM", help="The compiler to ask. Default: cc, or c++ for C++.")
selectors = click.option(
    "--selectors", metavar="DIR", multiple=True, help="A folder of your own trait files, searched first."
)
flags = click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[-- FLAGS]")
builds = click.option("-p", "builds", metavar="BUILD_DIR", multiple=True, help="The folder of a compile_commands.json.")
targets = click.option(
    "--targets",
    metavar="LIST",
    help="Default: those in the compile commands, else nvptx, amdgcn and each ISA that a selector names.",
)
