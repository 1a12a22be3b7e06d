import os
from importlib import import_module

import click

from omppd.cli import options

_RENDERERS = {"text": "text", "json": "data", "sarif": "sarif"}
_FLAGS = "omppd.compiler_flags"


class _WithCompilerFlags(click.Command):
    """Any number of paths may stand before `--`, so click alone could not tell them from the flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_FLAGS] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


@click.command("lint", cls=_WithCompilerFlags)
@options.targets
@click.option("--format", "form", type=click.Choice(list(_RENDERERS)), default="text", show_default=True)
@click.option("--portable", is_flag=True, help="Also find macros that plain GCC or Clang would give other values.")
@click.option("--no-compiler", is_flag=True, help="Run no compiler, and so no rule that needs layouts.")
@click.option("--allow", metavar="RULE[:NAME]", multiple=True, help="Accept a finding, for all names or for one.")
@options.builds
@click.option("-I", "folders", metavar="DIR", multiple=True, help="Search for headers here.")
@click.option("-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="Define a macro.")
@click.option("--color", type=click.Choice(["auto", "always", "never"]), default="auto", show_default=True)
@options.compiler
@options.selectors
@click.argument("paths", nargs=-1, type=click.Path(readable=False), metavar="[PATH]... [-- FLAGS]")
@click.pass_context
def command(
    context: click.Context,
    targets: str | None,
    form: str,
    portable: bool,
    no_compiler: bool,
    allow: tuple[str, ...],
    builds: tuple[str, ...],
    folders: tuple[str, ...],
    macros: tuple[str, ...],
    color: str,
    compiler: str | None,
    selectors: tuple[str, ...],
    paths: tuple[str, ...],
) -> None:
    """Find variant conflicts without building.

    A PATH is a source, a header, a folder, a compile_commands.json, or an object or library. FLAGS are the compiler's.

    The exit status is 0 with no finding, 1 with findings, and 2 if something could not be checked.
    """
    from omppd.lint.formats.text import closing_remarks
    from omppd.lint.run import lint
    from omppd.project.entry import Options
    from omppd.project.inputs import gather
    from omppd.project.target_lists import checked_options

    flags = [*(f"-I{os.path.abspath(folder)}" for folder in folders), *(f"-D{macro}" for macro in macros)]
    given = Options(targets, compiler, not no_compiler, selectors, allow, (*flags, *context.meta[_FLAGS]))
    given = checked_options(given)
    report = lint(gather(paths, builds), given, portable)
    if color == "auto" and (os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"):
        color = "never"
    rendered = import_module(f"omppd.lint.formats.{_RENDERERS[form]}").render(report)
    click.echo(rendered, nl=False, color={"always": True, "never": False}.get(color))
    click.echo(closing_remarks(report), nl=False, err=True)
    context.exit(report.status)
