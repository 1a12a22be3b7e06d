from collections.abc import Iterator
from typing import NamedTuple

from omppd.lint.analysis.device_code import likely_device_code
from omppd.lint.analysis.macro_history import macro_history
from omppd.lint.analysis.uses import undeclared_uses
from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.project.builtin import BuiltinPreprocessor
from omppd.project.entry import is_header
from omppd.regions.elide import Region
from omppd.regions.source import Sources
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.support.patterns import lazy_pattern
from omppd.syntax.declarators import KEYWORDS
from omppd.syntax.lexer import names_in, split_directive
from omppd.targets.target import HOST
from omppd.unit.passes import Passes, PassText

_LOOKS_STANDARD = lazy_pattern(r"_|M_|.*_(?:t|MAX|MIN|EPSILON)$|(?:NULL|NAN|INFINITY|HUGE_VALF?|EOF|FILE|I|bool)$")


class _Definer(NamedTuple):
    location: Location
    region: Region
    is_called: bool  # a function, or a macro that may stand for one
    targets: list[str]


def check(passes: Passes) -> Iterator[Finding]:
    definers = _definers(passes)
    if not definers:
        return
    for text in passes.texts:
        declared = {name for item in text.written.items for name in item.declares}
        lacking = {
            name
            for name in (text.tokens.mentions(0, text.tokens.count) & definers.keys()) - declared
            if text.label not in definers[name].targets
            and not _may_come_from_elsewhere(passes, text, name, definers[name])
        }
        if lacking:
            for name, location in _uses(passes, text, lacking, definers).items():
                yield found_in(text, _diagnostic(name, location, definers[name]))


def _definers(passes: Passes) -> dict[str, _Definer]:
    definers: dict[str, _Definer] = {}
    for text in passes.texts:
        for name, definer in _defined_in_regions(text):
            targets = definers.setdefault(name, definer).targets
            if text.label not in targets:
                targets.append(text.label)
    definers = dict(_from_standard_headers(passes)) | definers
    # A region may be for a target that is not on the list.
    for region in dict.fromkeys(region for text in passes.texts for region in text.elided.regions if not region.kept):
        for name, definer in _macros_written_in(region, passes.configuration.sources):
            definers.setdefault(name, definer)
    return definers


def _defined_in_regions(text: PassText) -> Iterator[tuple[str, _Definer]]:
    if not text.elided.kept_regions:
        return
    for event in macro_history(text):
        if event.region and event.definition is not None and not event.is_system:
            yield event.name, _Definer(event.location, event.region, not event.name.isupper(), [])
    for item in text.written.items:
        if region := text.region_at(item.start):
            location = text.tokens.location(max(item.start, item.name_at))
            yield from ((name, _Definer(location, region, item.is_function, [])) for name in sorted(item.declares))


def _macros_written_in(region: Region, sources: Sources) -> Iterator[tuple[str, _Definer]]:
    if region.end.file != region.begin.file:
        return
    source = sources.get(region.begin.file)
    for line in source.lines[source.index_of(region.begin.line) : source.index_of(region.end.line)]:
        keyword, rest = split_directive(line.text) or ("", "")
        if keyword == "define" and (names := names_in(rest)):
            yield names[0], _Definer(Location(region.begin.file, line.number), region, not names[0].isupper(), [])


def _from_standard_headers(passes: Passes) -> Iterator[tuple[str, _Definer]]:
    """What a pass has only because one of its regions includes a standard header."""
    for text in passes.texts:
        including = (region for region in text.elided.kept_regions if any(map(text.elided.files.get, region.headers)))
        if region := next(including, None):
            mentioned = {word for other in passes.texts for word in other.tokens.vocabulary if word[:1].isalpha()}
            for name in sorted(mentioned - KEYWORDS):
                if _has_from_standard_header(text, name):
                    having = [other.label for other in passes.texts if _has_from_standard_header(other, name)]
                    yield name, _Definer(region.begin, region, True, having)


def _has_from_standard_header(text: PassText, name: str) -> bool:
    return any(header.provides(name) for header in text.standard_headers)


def _may_come_from_elsewhere(passes: Passes, text: PassText, name: str, definer: _Definer) -> bool:
    if name in text.elided.macros or name.startswith("__builtin_") or name in text.tokens.standard_words:
        return True
    if is_header(passes.configuration.unit.source):
        # The file that includes it may give the host its default.
        return HOST not in definer.targets
    preprocessor = passes.configuration.preprocessor
    has_skipped_headers = isinstance(preprocessor, BuiltinPreprocessor) and bool(preprocessor.unread_headers)
    return has_skipped_headers and (definer.is_called or bool(_LOOKS_STANDARD.match(name)))


def _uses(passes: Passes, text: PassText, names: set[str], definers: dict[str, _Definer]) -> dict[str, Location]:
    """The first use of each name that counts. For a device, a use in a function counts if the device reaches it."""
    uses = list(undeclared_uses(text.lowered, names))
    if uses and passes.host and text is not passes.host:
        # What another device has, this one is meant to have too, even where no kernel uses it yet.
        uses = [use for use in uses if definers[use.name].targets != [HOST]]
        if passes.has_device_code:
            uses = [use for use in uses if not use.is_in_function]
            uses += undeclared_uses(likely_device_code(text.lowered), names)
    return {use.name: use.location for use in reversed(uses)}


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
        The gap shows only when that target is built. For a device, only the code that it can reach counts,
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
