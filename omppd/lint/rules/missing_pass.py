from collections.abc import Iterator, Sequence
from typing import Any

from omppd.lint.job import Settings
from omppd.lint.report import Failure, Finding, UnitReport
from omppd.lint.rules.rule import Rule
from omppd.support.diagnostics import Allowances, Diagnostic, Location, Note
from omppd.support.errors import Refusal
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, parse_list, parse_spec


def check_binaries(paths: Sequence[str], settings: Settings) -> Iterator[UnitReport]:
    units: dict[str, list[dict[str, Any]]] = {}
    for path in paths:
        from omppd.link.inspection import describe_file

        try:
            units[path] = describe_file(path)["units"]
        except Refusal as refusal:
            yield UnitReport([], [Failure(path, refusal.render())], [])
    # Libraries may carry more targets than a program needs.
    objects = [unit for path in units if path.endswith(".o") for unit in units[path]]
    wanted = _listed(settings) if settings.targets else [spec for unit in objects for spec in _passes(unit)]
    allowances = Allowances(settings.allowed)
    for path, found in units.items():
        findings = [_lack(path, unit, spec) for unit in found for spec in wanted if not _serves(unit, spec)]
        yield UnitReport([finding for finding in findings if allowances.remaining([finding.diagnostic])], [], [])


def _listed(settings: Settings) -> list[Spec]:
    specs = parse_list(settings.targets or "none")
    catalog = Catalog(settings.selectors, specs)
    canonical = map(catalog.canonical, specs)
    return [spec._replace(name=catalog.target(spec, "").name) for spec in canonical]


def _passes(unit: dict[str, Any]) -> list[Spec]:
    return [parse_spec(found["target"]) for found in unit["passes"]]


def _serves(unit: dict[str, Any], wanted: Spec) -> bool:
    if unit["serves_any_gpu"] and not wanted.embedded and wanted.name != "cpu":
        return True
    return any(wanted in (spec, spec._replace(isa="")) for spec in _passes(unit))


def _lack(path: str, unit: dict[str, Any], wanted: Spec) -> Finding:
    text = f"{unit['object']} has no pass for {wanted}"
    note = Note(f"it was compiled from {unit['source']} for {', '.join(map(str, _passes(unit))) or 'the host alone'}")
    names = (f"{unit['object']} {wanted}", unit["object"], wanted.name)
    return Finding(Diagnostic(RULE.name, text, Location(path), (note,), names=names), (str(wanted),))


RULE = Rule(
    name="missing-pass",
    severity="error",
    in_a_build="error",
    finds="An object that lacks a target that the link builds.",
    why="""
        The link cannot make that target's image, since the object holds no code for it. Lint checks the objects and
        libraries that it is given against `--targets`, or else against the targets of the objects among them, as a
        link would.
    """,
    example="""
        omppdcc -fopenmp --omppd-targets=nvptx@cpu -c kernel.c
        omppd lint --targets nvptx@cpu,amdgcn@cpu kernel.o
    """,
    remedy="""
        Compile every unit of a program with the same `--omppd-targets`.
    """,
    example_language="sh",
)
