import textwrap

import click

from omppd.cli import options
from omppd.command.arguments import Command
from omppd.process import Runner
from omppd.session import Session, open_session
from omppd.support.environment import find_compiler
from omppd.support.errors import Refusal
from omppd.targets.catalog import SHIPPED, load_catalog
from omppd.targets.target import HOST, Spec


@click.command("targets")
@options.compiler
@options.selectors
def command(compiler: str | None, selectors: tuple[str, ...]) -> None:
    """List the known targets, and what this machine can build."""
    catalog = load_catalog(selectors)
    names = sorted(catalog.traits, key=lambda name: (name != HOST, name))
    try:
        with Runner() as runner:
            given = Command(["-fopenmp", "--omppd-targets=none", *(f"--omppd-selectors={each}" for each in selectors)])
            session = open_session(given, [find_compiler(compiler or "cc")], runner)
            click.echo(session.toolchain.release_warning, nl=False, err=True)
            click.echo(f"with {session.toolchain.version}:")
            states = dict(zip(names, session.runner.map(lambda name: _state(session, name), names), strict=True))
    except Refusal as refusal:
        states = {name: [f"cannot build: {refusal.text}", *refusal.notes] for name in names}
    for name in names:
        traits, path = catalog.traits[name], catalog.paths[name]
        lines = states[name]
        if "isas" in traits:
            lines.append(f"ISAs: {' '.join(traits['isas'])}")
        if not path.startswith(SHIPPED):
            lines.append(f"trait file: {path}")
        click.echo(f"\n{name:<9} {traits.get('description', '')}".rstrip())
        for line in lines:
            click.echo(textwrap.fill(line, 100, initial_indent=" " * 10, subsequent_indent=" " * 12))


def _refusal(session: Session, spec: Spec) -> Refusal | None:
    try:
        session.toolchain.offloading.check_installed(session.resolve([session.catalog.canonical(spec)])[0])
    except Refusal as refusal:
        return refusal
    return None


def _state(session: Session, name: str) -> list[str]:
    if name == HOST:
        return ["always built"]
    embedded = session.resolve([session.catalog.canonical(Spec(name, embedded=True))])[0]
    isas = [isa for isa in session.catalog.traits[name].get("isas", ()) if not _refusal(session, Spec(name, isa))]
    refusal = _refusal(session, Spec(name))
    if isas:
        lines = [f"can build: {' '.join(isas)} (default {embedded.isa})"]
    else:
        lines = [f"cannot build: {refusal.text}", *refusal.notes[:1]] if refusal else ["can build"]
    if embedded.label != name and not _refusal(session, Spec(name, embedded=True)):
        lines.append(f"{name}@cpu runs on the embedded device")
    return lines
