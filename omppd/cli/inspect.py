import json
from typing import Any

import click

from omppd.driver.inspection import describe_file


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
        click.echo("\n".join(_lines(unit)))


def _lines(unit: dict[str, Any]) -> list[str]:
    lines = [f"{unit['object']}: {unit['source']} ({unit['made_by']})", "  passes:", "    host"]
    for found in unit["passes"]:
        lines.append(
            f"    {found['target']}: "
            + ("the host's device code" if found["agrees_with_host"] else "its own device code")
        )
    lines += ["    any other GPU: the host's device code"] * unit["serves_any_gpu"]
    lines += ["  kernels:"] * bool(unit["kernels"])
    for kernel in unit["kernels"]:
        lines.append(f"    {kernel['symbol']}" + (f" at {kernel['location']}" if kernel["location"] else ""))
        lines += [f"      {argument['clause']}: {argument['type']}" for argument in kernel["arguments"]]
    lines += ["  variables:"] * bool(unit["variables"])
    lines += [f"    {variable['symbol']}, {variable['size']} bytes" for variable in unit["variables"]]
    lines += ["  crossing types:"] * bool(unit["types"])
    for type_ in unit["types"]:
        lines += [
            f"    {type_['name']}" + (f" at {type_['location']}" if type_["location"] else ""),
            *(f"      {row}" for row in type_["rows"]),
        ]
    return lines
