import click

from omppd.lint import reference
from omppd.lint.rules import ALL, BY_NAME
from omppd.support.diagnostics import nearest
from omppd.support.errors import Refusal


@click.command("rule")
@click.option("--format", "form", type=click.Choice(["text", "markdown"]), default="text", show_default=True)
@click.argument(
    "name", required=False, shell_complete=lambda _, __, typed: [r.name for r in ALL if r.name.startswith(typed)]
)
def command(form: str, name: str | None) -> None:
    """Explain a rule, or list them all."""
    if name is None:
        click.echo(reference.as_list(ALL) if form == "text" else reference.as_page(ALL), nl=False)
    elif name in BY_NAME:
        click.echo(
            reference.as_text(BY_NAME[name]) if form == "text" else reference.as_markdown(BY_NAME[name]), nl=False
        )
    else:
        raise Refusal(f"there is no rule '{name}'{nearest(name, BY_NAME)}", "'omppd rule' lists them")
