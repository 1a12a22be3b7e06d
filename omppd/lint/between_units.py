"""What a link would refuse of the sources of one run. It takes their objects, which are made in a temporary folder."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory, mkdtemp

from omppd.binary.elf import Elf
from omppd.command import options
from omppd.command.arguments import Command
from omppd.command.properties import SIDE_OUTPUT
from omppd.compile.job import Job
from omppd.compile.routes import start_attempt
from omppd.link.checks import differing_casts, differing_layouts
from omppd.link.targets import recorded_targets
from omppd.link.units import read_manifests
from omppd.lint.partners import partners_of, source_name
from omppd.lint.places import placed, shown_path
from omppd.lint.report import Finding, Linkable, UnitReport
from omppd.lint.suppression import is_suppressed
from omppd.lint.workers import in_workers
from omppd.process import Runner
from omppd.project.configuring import configured, session_for
from omppd.project.entry import Options, Unchecked, UnitEntry
from omppd.regions.source import Sources
from omppd.support.diagnostics import Allowances, Diagnostic, Location, Note, Rejected
from omppd.support.errors import Refusal
from omppd.toolchains.interface import LinkTarget, LinkUnit


def check_together(first: Sequence[Linkable], every: Sequence[Linkable], given: Options, base: str) -> UnitReport:
    """It starts with the `first` units, and adds whichever of the others may share a symbol with those it has."""
    report, sources = UnitReport([], [], [], units=0), Sources()
    with TemporaryDirectory(prefix="omppd-") as folder:
        make = partial(_make_object, given=given, folder=folder, base=base)
        units: list[LinkUnit] = []
        taken, pending = list(first), list(first)
        while pending:
            found: list[Linkable] = []
            for linkable, made in zip(pending, in_workers(make, [each.entry for each in pending]), strict=True):
                if isinstance(made, Unchecked):
                    report.failures.append(made)
                elif made:
                    elf, name = Elf.open(made), shown_path(linkable.entry.path, base)
                    own = [LinkUnit(name, manifest, elf, False, False) for manifest in read_manifests(elf)]
                    units += own
                    found += partners_of(linkable, _names_in(own), every)
            pending = [linkable for linkable in dict.fromkeys(found) if linkable not in taken]
            taken += pending
        allowances = Allowances([*given.allowed, *(allowed for linkable in taken for allowed in linkable.allowed)])
        directories = [linkable.entry.directory for linkable in taken]
        for label, problem in _problems(units, given, first[0].entry.compiler or "cc"):
            diagnostic = _as_the_lint_says(problem, directories)
            source = sources.get(diagnostic.location.file)
            if allowances.remaining([diagnostic]) and not is_suppressed(diagnostic, source):
                report.findings.append(placed(Finding(diagnostic, (label.removesuffix("@cpu"),)), sources, base))
    return report


def _make_object(entry: UnitEntry, given: Options, folder: str, base: str) -> str | Unchecked | None:
    """Its path. None if a rule refuses the unit, which the unit's own check has reported."""
    path = os.path.join(mkdtemp(dir=folder), "unit.o")
    try:
        with configured(entry, given) as unit:
            assert unit.session
            session, command = unit.session, unit.session.command
            allowed = [f"--omppd-allow={each}" for each in (*given.allowed, *unit.command.own_values("allow"))]
            flags = command.flags(options.COMPILE, options.PREPROCESS, options.LANGUAGE, options.INPUT)
            command = Command([*command.own_words, *allowed, *flags.without(SIDE_OUTPUT), "-c", "-o", path])
            start_attempt(Job(command, session.compiler, session.runner, command.sources[-1])).run()
    except Rejected:
        return None
    except Refusal as refusal:
        return Unchecked(shown_path(entry.path, base), refusal.render())
    return path


def _names_in(units: Sequence[LinkUnit]) -> set[str]:
    """Of what their device code defines or needs, apart from the routines of OpenMP and OpenACC."""
    codes = [unit.code_for(target) for unit in units for target in recorded_targets([unit])]
    names = {source_name(symbol) for code in codes for symbol in (*code.defines, *code.needs)}
    return {name for name in names if not name.startswith(("omp_", "acc_"))}


def _problems(units: Sequence[LinkUnit], given: Options, compiler: str) -> Iterator[tuple[str, Diagnostic]]:
    """With the label of the target. As in a link, casts are followed only if the layouts agree."""
    with Runner() as runner:
        session = session_for(Command([]), given, [], runner, compiler)
        for target in recorded_targets(units):
            linked = _without_rivals([unit for unit in units if unit.serves(target)], target)
            problems = list(differing_layouts(session, linked, target))
            for problem in problems or differing_casts(session, linked, target):
                yield target.label, problem


def _without_rivals(units: Sequence[LinkUnit], target: LinkTarget) -> list[LinkUnit]:
    """If several units define a symbol that another needs, nothing says which of them is in its program."""
    definitions = Counter(symbol for unit in units for symbol in unit.code_for(target).defines)
    ambiguous = {symbol for unit in units for symbol in unit.code_for(target).needs if definitions[symbol] > 1}
    return [unit for unit in units if ambiguous.isdisjoint(unit.code_for(target).defines)]


def _as_the_lint_says(diagnostic: Diagnostic, directories: Sequence[str]) -> Diagnostic:
    """With GPUs' own names, and with paths that do not depend on the directory in which a unit is compiled."""

    def located(location: Location) -> Location:
        paths = (os.path.join(directory, location.file) for directory in directories)
        return location._replace(file=next(filter(os.path.isfile, paths), location.file))

    notes = [Note(note.text.replace("@cpu", ""), note.location and located(note.location)) for note in diagnostic.notes]
    text = diagnostic.text.replace("@cpu", "")
    return diagnostic._replace(text=text, location=located(diagnostic.location), notes=tuple(notes))
