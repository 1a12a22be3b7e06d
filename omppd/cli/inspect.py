import json
from typing import Any

import click

from omppd.link.inspection import describe_file


@click.command("inspect")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
def command(form: str, file: str) -> None:
    """Show the passes, kernels and crossing types in a file.

    FILE is an object, an archive, a shared library or an executable.
    """
    description = describe_file(file)
    if form == "json":
        click.echo(json.dumps(description, indent=2))
        return
    if not description["units"]:
        click.echo(f"{file}: no device code from omppd")
    for name in description["foreign"]:
        click.echo(f"{name}: device code that the compiler made by itself")
    for unit in description["units"]:
        # A file's name may be in any encoding.
        click.echo("\n".join(_lines(unit)).encode(errors="replace"))


def _lines(unit: dict[str, Any]) -> list[str]:
    passes = ["host", *map(_pass_line, unit["passes"])]
    if unit["serves_any_gpu"]:
        passes.append("any other GPU: the host's device code")
    kernels, types = [], []
    for kernel in unit["kernels"]:
        kernels.append(_at(kernel["symbol"], kernel["location"]))
        kernels += [f"  {argument['clause']}: {argument['type']}" for argument in kernel["arguments"]]
    for type_ in unit["types"]:
        types += [_at(type_["name"], type_["location"]), *(f"  {row}" for row in type_["rows"])]
    variables = [f"{variable['symbol']}, {variable['size']} bytes" for variable in unit["variables"]]
    lines = [f"{unit['object']}: {unit['source']} ({unit['made_by']})"]
    sections = {"passes": passes, "kernels": kernels, "variables": variables, "crossing types": types}
    for heading, rows in sections.items():
        if rows:
            lines += [f"  {heading}:", *(f"    {row}" for row in rows)]
    return lines


def _pass_line(found: dict[str, Any]) -> str:
    code = "the host's device code" if found["agrees_with_host"] else "its own device code"
    own = f", which alone has {', '.join(found['own_variables'])}" if found["own_variables"] else ""
    return f"{found['target']}: {code}{own}"


def _at(name: str, location: str | None) -> str:
    return f"{name} at {location}" if location else name
