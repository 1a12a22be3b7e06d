"""Objects and libraries, checked together as a link would check them."""

import os
from collections.abc import Iterator, Sequence

from omppd.binary.elf import Elf
from omppd.command.arguments import Command
from omppd.link.checks import differing_casts, differing_layouts
from omppd.link.inspection import check_is_binary
from omppd.link.targets import choose_targets, missing_passes
from omppd.link.units import read_manifests
from omppd.lint.report import Finding, UnitReport
from omppd.process import Runner
from omppd.project.configuring import session_for
from omppd.project.entry import Options, Unchecked
from omppd.session import Session
from omppd.support.diagnostics import Allowances, Diagnostic
from omppd.support.errors import Refusal
from omppd.survey.link_inputs import device_members
from omppd.targets.catalog import load_catalog
from omppd.targets.target import parse_list, parse_spec
from omppd.toolchains.interface import LinkTarget, LinkUnit


def check_binaries(paths: Sequence[str], given: Options) -> Iterator[UnitReport]:
    """Every member of an archive counts, since only the linker knows which it takes."""
    with Runner() as runner:
        session = session_for(Command([]), given, [], runner) if given.uses_compiler else None
        units: list[LinkUnit] = []
        for path in paths:
            try:
                units += _units_of(path, session)
            except Refusal as refusal:
                yield UnitReport([], [Unchecked(path, refusal.render())], [], units=0)
        allowances, findings = Allowances(given.allowed), []
        for target in _targets(units, given):
            for diagnostic in _problems(session, units, target):
                # The target's name accepts a finding too, as in `--allow missing-pass:amdgcn`.
                named = diagnostic._replace(names=(*diagnostic.names, parse_spec(target.label).name))
                findings += [Finding(remaining, (target.label,)) for remaining in allowances.remaining([named])]
        yield UnitReport(findings, [], [], units=len(paths))


def _units_of(path: str, session: Session | None) -> Iterator[LinkUnit]:
    check_is_binary(path)
    for position, name, content in device_members(path):
        elf = Elf(content, name)
        is_foreign = elf.relocatable and not read_manifests(elf)
        if is_foreign and session and (copy := session.toolchain.linker.adopt(elf, [])):
            elf = Elf.open(copy)
        yield from (LinkUnit(name, manifest, elf, position >= 0, is_foreign) for manifest in read_manifests(elf))


def _targets(units: Sequence[LinkUnit], given: Options) -> list[LinkTarget]:
    specs = parse_list(given.targets) if given.targets else None
    catalog = load_catalog(given.selectors, specs or ())
    listed = None if specs is None else [catalog.canonical(spec) for spec in specs]
    machine = os.uname().machine
    return choose_targets(units, listed, lambda specs: [catalog.target(spec, machine) for spec in specs], defaults=[])


def _problems(session: Session | None, units: Sequence[LinkUnit], target: LinkTarget) -> list[Diagnostic]:
    """As in a link, each check runs only if those before it have found nothing."""
    problems = list(missing_passes(units, [target]))
    if problems or not session:
        return problems
    return list(differing_layouts(session, units, target)) or list(differing_casts(session, units, target))
