"""Objects and libraries, checked together as a link would check them."""

import os
from collections.abc import Iterator, Sequence

from omppd.binary.elf import Elf
from omppd.command.arguments import Command
from omppd.link.checks import differing_layouts, targets_with_hazards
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
from omppd.targets.catalog import Catalog
from omppd.targets.target import parse_list
from omppd.toolchains.interface import LinkTarget, LinkUnit


def check_binaries(paths: Sequence[str], given: Options) -> Iterator[UnitReport]:
    """A report for each file. Every member of an archive counts, since only the linker knows which it takes."""
    with Runner() as runner:
        reader = _Reader(given, runner)
        units: list[LinkUnit] = []
        for path in paths:
            try:
                units += reader.units_of(path)
            except Refusal as refusal:
                yield UnitReport([], [Unchecked(path, refusal.render())], [])
        allowances, findings, unchecked = Allowances(given.allowed), [], []
        for target in _targets(units, given):
            try:
                for diagnostic in _problems(reader, units, target):
                    # The target's name accepts a finding too, as in `--allow missing-pass:amdgcn`.
                    named = diagnostic._replace(names=(*diagnostic.names, target.label.partition(":")[0]))
                    findings += [Finding(remaining, (target.label,)) for remaining in allowances.remaining([named])]
            except Refusal as refusal:
                unchecked.append(Unchecked(paths[0], refusal.render()))
        yield UnitReport(findings, unchecked, [], units=len(paths))


def _targets(units: Sequence[LinkUnit], given: Options) -> list[LinkTarget]:
    specs = parse_list(given.targets) if given.targets else None
    catalog = Catalog(given.selectors, specs or ())
    listed = None if specs is None else [catalog.canonical(spec) for spec in specs]
    machine = os.uname().machine
    return choose_targets(units, listed, lambda specs: [catalog.target(spec, machine) for spec in specs], defaults=[])


def _problems(reader: "_Reader", units: Sequence[LinkUnit], target: LinkTarget) -> Iterator[Diagnostic]:
    if missing := list(missing_passes(units, [target])):
        yield from missing
        return
    yield from differing_layouts(units, [target])
    if targets_with_hazards(units, [target]) and reader.uses_compiler:
        from omppd.link.casts import wrong_casts

        yield from wrong_casts(reader.session(units[0].manifest.compiler), units, target)


class _Reader:
    def __init__(self, given: Options, runner: Runner) -> None:
        self._given = given
        self._runner = runner
        self.uses_compiler = given.uses_compiler

    def session(self, family: str = "") -> Session:
        session = session_for(Command([]), self._given, [], self._runner)
        if family and family != session.toolchain.family:
            raise Refusal(f"these objects were compiled by {family}", "name that compiler with --compiler=PROGRAM")
        return session

    def units_of(self, path: str) -> Iterator[LinkUnit]:
        check_is_binary(path)
        for position, name, content in device_members(path):
            elf = Elf(content, name)
            manifests = read_manifests(elf)
            is_foreign = not manifests and elf.relocatable and self.uses_compiler
            if is_foreign and (copy := self.session().toolchain.linker.adopt(elf, [])):
                elf = Elf.open(copy)
                manifests = read_manifests(elf)
            yield from (LinkUnit(name, manifest, elf, position >= 0, is_foreign) for manifest in manifests)
