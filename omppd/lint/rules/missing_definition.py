import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.lint.analysis.device_code import likely_device_code
from omppd.lint.analysis.uses import undeclared_uses
from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject
from omppd.lint.view import View
from omppd.regions.elide import Extent
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, STARTS_EXPRESSION, TAGS, WITH_OPERAND

_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)")
_KEYWORDS = {*BUILTIN_TYPES, *SPECIFIERS, *STARTS_EXPRESSION, *TAGS, *WITH_OPERAND}.union(
    "if for while switch catch operator this true false alignof typeid static_assert requires auto".split()
)
_LOOKS_STANDARD = re.compile(r"_|M_|.*_(?:t|MAX|MIN|EPSILON)$|(?:NULL|NAN|INFINITY|HUGE_VALF?|EOF|FILE|I|bool)$")


class _Definer(NamedTuple):
    location: Location
    region: Extent
    is_called: bool  # a function, or a macro that may stand for one
    targets: list[str]


def check(subject: Subject) -> Iterator[Finding]:
    definers = _definers(subject)
    for view in subject.views if definers else ():
        declared = {name for item in view.unit.items for name in item.declares}
        mentioned = view.tokens.mentions(0, view.tokens.count) & definers.keys()
        lacking = {name for name in mentioned - declared if view.label not in definers[name].targets}
        lacking = {name for name in lacking if not _may_come_from_elsewhere(subject, view, name, definers[name])}
        for name, location in _uses(subject, view, lacking, definers).items() if lacking else ():
            yield view.found(_diagnostic(name, location, definers[name]))


def _definers(subject: Subject) -> dict[str, _Definer]:
    definers: dict[str, _Definer] = {}
    for view in subject.views:
        for name, location, region, is_called in _defined_in_regions(view):
            definer = definers.setdefault(name, _Definer(location, region, is_called, []))
            definer.targets.extend({view.label} - set(definer.targets))
    definers = dict(_from_standard_headers(subject)) | definers
    # A region may be for a target that is not on the list.
    for region in {region for view in subject.views for region in view.elided.regions if not region.kept}:
        source = subject.bench.sources.get(region.begin.file)
        stop = source.index_of(region.end.line) if region.end.file == region.begin.file else 0
        for line in source.lines[source.index_of(region.begin.line) : stop]:
            if defined := _DEFINE.match(line.text):
                location = Location(region.begin.file, line.number)
                definers.setdefault(defined[1], _Definer(location, region, not defined[1].isupper(), []))
    return definers


def _defined_in_regions(view: View) -> Iterator[tuple[str, Location, Extent, bool]]:
    for event in view.macro_events:
        if event.region and event.definition is not None and not event.is_system:
            yield event.name, event.location, event.region, not event.name.isupper()
    for item in view.unit.items if view.keeps_regions else ():
        if region := view.region_at(item.start):
            location = view.tokens.location(max(item.start, item.name_at))
            yield from ((name, location, region, item.is_function) for name in sorted(item.declares))


def _from_standard_headers(subject: Subject) -> Iterator[tuple[str, _Definer]]:
    """What a pass has only because one of its regions includes a standard header."""
    provides = subject.bench.abridging.provides
    # Passes that share a text have their headers under the label of the first.
    labels = {view.label: next(v.label for v in subject.views if v.elided is view.elided) for view in subject.views}
    mentioned: set[str] = set()
    for view in subject.views:
        regions = (region for region in view.elided.regions if region.kept)
        if region := next((found for found in regions if any(map(view.elided.files.get, found.headers))), None):
            mentioned = mentioned or {word for other in subject.views for word in other.tokens.words} - _KEYWORDS
            for name in sorted(mentioned):
                if name[:1].isalpha() and provides(labels[view.label], name):
                    having = [label for label, first in labels.items() if provides(first, name)]
                    yield name, _Definer(region.begin, region, True, having)


def _may_come_from_elsewhere(subject: Subject, view: View, name: str, definer: _Definer) -> bool:
    if name in view.elided.macros or name.startswith("__builtin_") or name in view.tokens.standard_words:
        return True
    if subject.bench.job.is_header:
        return "host" not in definer.targets
    return subject.bench.lacks_headers and (definer.is_called or bool(_LOOKS_STANDARD.match(name)))


def _uses(subject: Subject, view: View, names: set[str], definers: dict[str, _Definer]) -> dict[str, Location]:
    """The first use of each name that counts."""
    anywhere = list(undeclared_uses(view.text.lowered, names))
    if view.text.target.is_host or not anywhere or not subject.host:
        return {name: location for name, location, _ in reversed(anywhere)}
    # What another device has, this one is meant to have too, even where no kernel uses it yet.
    for_devices = {name for name in names if definers[name].targets != ["host"]}
    counted = [
        use for use in anywhere if use.name in for_devices and not (use.is_in_function and subject.has_device_code)
    ]
    if subject.has_device_code:
        counted += undeclared_uses(likely_device_code(view.text.lowered), names)
    return {name: location for name, location, _ in reversed(counted)}


def _diagnostic(name: str, location: Location, definer: _Definer) -> Diagnostic:
    only = f", for {', '.join(definer.targets)} only" if definer.targets else ""
    notes = (
        Note(f"it is defined here under match({definer.region.selector}){only}", definer.location),
        Note("add a region for the target, or a default behind the regions"),
    )
    return Diagnostic(
        RULE.name, f"'{name}' is used, but not every target has a definition", location, notes, names=(name,)
    )


RULE = Rule(
    name="missing-definition",
    severity="error",
    in_a_build="the compiler's message",
    finds="A name that regions define for some targets, and that another uses without one.",
    why="""
        The gap shows only when that target is built. A device's pass counts for the code that the device reaches,
        so host code may use what only the host's regions define.
    """,
    example="""
        #pragma omp begin declare variant match(device={arch(nvptx)})
        #define WARP 32
        #pragma omp end declare variant
        #pragma omp begin declare variant match(device={kind(host)})
        #define WARP 1
        #pragma omp end declare variant
        int warp = WARP;
    """,
    remedy="""
        Add a region for the target, or a default behind the regions: `#ifndef WARP` for a macro, a base for a
        function.
    """,
    check=check,
)
